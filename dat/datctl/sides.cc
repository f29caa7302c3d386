#include "dat/datctl/sides.h"

#include <cinttypes>
#include <cstdio>

#include "dat/datctl/output.h"

namespace datctl {
namespace {

volatile std::sig_atomic_t is_told_to_stop = 0;

}  // namespace

int serve(const Sides& sides, const char* command) {
    for (const int number : {SIGTERM, SIGINT}) std::signal(number, [](int) { is_told_to_stop = 1; });
    Server server{sides.adapter, sides.qualifier};
    std::printf("Serving. Run: datctl %s %s --to %s --qualifier %" PRIu64 "\n", command,
                printable(sides.adapter).c_str(), format_address(server.location().address).c_str(),
                server.location().qualifier);
    std::fflush(stdout);
    do {
        server.serve_one(is_told_to_stop);
    } while (is_told_to_stop == 0 && !sides.once);
    return 0;
}

ClientSide::ClientSide(const Sides& sides)
    : sides_{sides},
      own_server_{sides.to.empty() ? std::make_optional<ChildServer>(sides.adapter) : std::nullopt},
      session_{sides.adapter},
      hosts_{own_server_ ? std::vector{format_address(own_server_->location().address)} : sides.to} {}

Client ClientSide::connect(const std::string& host, uint32_t largest_message) {
    return {session_, own_server_ ? own_server_->location() : Location{parse_address(host), sides_.qualifier},
            largest_message, std::chrono::duration<double>{sides_.timeout}};
}

}  // namespace datctl
