// datctl: looks at DAT adapters, and tries them.
#include <CLI/CLI.hpp>
#include <cstdio>

#include "dat/datctl/commands.h"

namespace {

constexpr int failed = 1;
constexpr int misused = 2;

void add_sides(CLI::App& command, datctl::Sides& sides) {
    command.add_option("ADAPTER", sides.adapter, "A name from dat.conf")->required();
    auto* serve = command.add_flag("--serve", sides.serve, "Be the server only, until SIGTERM or SIGINT");
    command.add_flag("--once", sides.once, "Stop serving after one client")->needs(serve);
    command.add_option("--to", sides.to, "Be the client only, of the server at this host or address")->excludes(serve);
    command.add_option("--qualifier", sides.qualifier, "The server's connection qualifier; 0 lets it choose")
        ->capture_default_str();
}

int run(int count, char** arguments) {
    CLI::App program{"Looks at DAT adapters, and tries them.", "datctl"};
    program.set_version_flag("--version", PACKAGE_STRING);
    program.footer("Exit status: 0 if all is well, 1 if not, 2 for bad usage.");
    program.require_subcommand(1);

    datctl::Sides sides;
    auto* ping = program.add_subcommand("ping", "Check the data of send, RDMA write and RDMA read, and time them");
    ping->footer("Example: datctl ping ofa-v2-shm");
    add_sides(*ping, sides);

    try {
        program.parse(count, arguments);
    } catch (const CLI::ParseError& problem) {
        return program.exit(problem) == 0 ? 0 : misused;
    }
    return datctl::ping(sides);
}

}  // namespace

int main(int count, char** arguments) {
    try {
        return run(count, arguments);
    } catch (const std::exception& failure) {
        std::fflush(stdout);
        std::fprintf(stderr, "datctl: %s\n", failure.what());
        return failed;
    }
}
