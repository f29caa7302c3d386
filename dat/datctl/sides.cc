#include "dat/datctl/sides.h"

#include <cinttypes>
#include <cstdio>
#include <optional>

#include "dat/datctl/server.h"

namespace datctl {
namespace {

volatile std::sig_atomic_t is_told_to_stop = 0;

void serve(const Sides& sides, const char* command) {
    for (const int number : {SIGTERM, SIGINT}) std::signal(number, [](int) { is_told_to_stop = 1; });
    Server server{sides.adapter, sides.qualifier};
    std::printf("Serving. Run: datctl %s %s --to %s --qualifier %" PRIu64 "\n", command, sides.adapter.c_str(),
                format_address(server.location().address).c_str(), server.location().qualifier);
    std::fflush(stdout);
    do {
        server.serve_one(is_told_to_stop);
    } while (is_told_to_stop == 0 && !sides.once);
}

}  // namespace

void run_side(const Sides& sides, const char* command, const std::function<void(Client&)>& test) {
    if (sides.serve) return serve(sides, command);

    std::optional<ChildServer> own_server;
    if (sides.to.empty()) own_server.emplace(sides.adapter);
    Client client{sides.adapter,
                  own_server ? own_server->location() : Location{parse_address(sides.to), sides.qualifier}};
    test(client);
}

}  // namespace datctl
