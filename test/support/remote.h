// A server in another process, for tests that stop or kill their peer.
#pragma once

#include <unistd.h>

#include <cstring>

#include "test/support/node.h"
#include "test/support/process.h"

namespace test {

/// What a client needs to know of a server.
struct Card {
    sockaddr_in6 address;
    DAT_CONN_QUAL qualifier;
    DAT_RMR_TRIPLET memory;
};

inline Card card_of(Node& node, DAT_RMR_TRIPLET memory = {}) {
    Card card{{}, node.listen(), memory};
    std::memcpy(&card.address, node.limits.ia_address_ptr, sizeof card.address);
    return card;
}

inline void start_connect(DAT_EP_HANDLE ep, Card card, std::span<const uint8_t> private_data = {}) {
    must(dat_ep_connect(ep, reinterpret_cast<sockaddr*>(&card.address), card.qualifier, DAT_TIMEOUT_INFINITE,
                        static_cast<DAT_COUNT>(private_data.size()), const_cast<uint8_t*>(private_data.data()),
                        DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
}

inline void accept_next(Node& node) {
    must(dat_cr_accept(node.next_request(), node.ep, 0, nullptr));
    expect_event(node.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
}

/// A client's whole life: it writes over the server's memory again and again, until a write fails.
inline void write_without_pause(const Card& card) {
    Node node;
    start_connect(node.ep, card);
    expect_event(node.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    const DAT_LMR_TRIPLET source = node.buffer(pattern(card.memory.segment_length)).local();
    do {
        must(write(node.ep, source, card.memory));
    } while (next_completion(node.requests).status == DAT_DTO_SUCCESS);
}

/// Make it before any Node. The child exposes a buffer, runs `body(node, buffer)`, and then idles.
class Remote {
public:
    template <class Body>
    explicit Remote(Body body, size_t size = 1 << 20)
        : child{[&] {
              Node node;
              Buffer& memory = node.buffer(size);
              pipe.put(card_of(node, memory.remote()));
              body(node, memory);
              for (;;) pause();
          }},
          card{pipe.take<Card>()} {}

    void connect(Node& client) const {
        start_connect(client.ep, card);
        expect_event(client.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    }

    Pipe pipe;
    Child child;
    Card card;
};

}  // namespace test
