// A plain TCP client of an ofi service point, for tests that play a peer which misbehaves.
#pragma once

#include <unistd.h>

#include "providers/ofi/hello.h"
#include "test/support/node.h"
#include "test/support/process.h"

namespace test {

template <class T>
std::vector<uint8_t> bytes_of(const T& value, size_t size = sizeof(T)) {
    const auto* start = reinterpret_cast<const uint8_t*>(&value);
    return {start, start + size};
}

class RawClient {
public:
    using Hello = dapl::ofi::Hello;

    explicit RawClient(Node& server) {
        sockaddr_in address = *reinterpret_cast<sockaddr_in*>(server.limits.ia_address_ptr);
        address.sin_port = htons(server.listen());
        require(::connect(socket_, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0, "it listens");
    }
    ~RawClient() { close(socket_); }
    RawClient(const RawClient&) = delete;
    RawClient& operator=(const RawClient&) = delete;

    void say(const std::vector<uint8_t>& bytes) const { ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL); }
    [[nodiscard]] Hello hear() const {
        Hello hello;
        require(recv(socket_, &hello, sizeof hello, MSG_WAITALL) == sizeof hello, "it answers");
        return hello;
    }
    /// Frames may follow this.
    void join(Node& server, DAT_EP_HANDLE ep) const {
        say(bytes_of(Hello{.kind = Hello::Kind::req, .qualifier = server.qualifier}));
        must(dat_cr_accept(server.next_request(), ep, 0, nullptr));
        require(hear().kind == Hello::Kind::rep, "it accepts");
        say(bytes_of(Hello{.kind = Hello::Kind::rtu}));
        expect_event(server.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    }
    void wait_until_hung_up() const {
        for (char byte = 0; recv(socket_, &byte, 1, 0) > 0;) {}
    }

private:
    int socket_ = socket(AF_INET, SOCK_STREAM, 0);
};

}  // namespace test
