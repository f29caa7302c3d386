// Posts and their completions, and the extensions.
#include <array>

#include "test/device/device.h"
#include "test/differential/transcript.h"

namespace test::differential {
namespace {

using namespace std::chrono_literals;

CASE(posts_with_no_segments) {
    auto& [client, server] = connected_sides();
    auto* const unread = reinterpret_cast<DAT_LMR_TRIPLET*>(77);
    for (const uint64_t value : {1, 2}) CALL(dat_ep_post_recv(server.ep, 0, unread, cookie(value), plain));
    CALL(dat_ep_post_send(client.ep, 0, unread, cookie(3), plain));
    CALL(dat_ep_post_rdma_write(client.ep, 0, nullptr, cookie(4), nullptr, plain));
    CALL(dat_ep_post_rdma_read(client.ep, 0, nullptr, cookie(5), nullptr, plain));
    CALL(dat_ib_post_rdma_write_immed(client.ep, 0, nullptr, cookie(6), nullptr, 0x01020304, plain));
    for (int index = 0; index < 4; ++index) EVENT(client.requests);
    for (int index = 0; index < 2; ++index) EVENT(server.receives);
}

CASE(fields_of_a_completion) {
    auto& [client, server] = connected_sides();
    for (int count = 0; count < 2; ++count) must(receive(server.ep, server.buffer(8).local()));
    must(send(client.ep, client.buffer(8).local()));
    see("operation of a receive", next_event(server.receives).event_data.dto_completion_event_data.operation);
    must(dat_ep_disconnect(server.ep, DAT_CLOSE_ABRUPT_FLAG));
    see("number of a flushed receive", next_event(server.receives).event_number);
}

CASE(empty_segments) {
    auto& [client, server] = connected_sides();
    Buffer& source = client.buffer(pattern(1000));
    Buffer& inbox = server.buffer(1000);
    std::array segments{source.local(0, 500), source.local(500, 0), source.local(500)};
    must(receive(server.ep, inbox.local()));
    CALL(dat_ep_post_send(client.ep, 3, segments.data(), cookie(1), plain));
    if (EVENT(client.requests).event_data.dto_completion_event_data.status != DAT_DTO_SUCCESS) return;
    EVENT(server.receives);
    see_bytes("inbox", inbox.bytes);
}

CASE(sizes_that_nobody_checks) {
    Sides& sides = lasting<Sides>();
    auto& [client, server] = sides;
    DAT_EP_ATTR attributes = Side::attributes();
    attributes.max_message_size = attributes.max_rdma_size = 8;
    client.ep = client.add_ep("client EP", attributes);
    sides.connect();
    Buffer& source = client.buffer(pattern(1000));
    Buffer& target = server.buffer(1000);
    must(receive(server.ep, server.buffer(1000).local()));
    CALL(send(client.ep, source.local(), 1));
    CALL(write(client.ep, source.local(), target.remote(0, 0), 2));
    CALL(read(client.ep, source.local(), target.remote(0, 1), 3));
    for (int index = 0; index < 3; ++index) EVENT(client.requests);
    see_bytes("target", target.bytes);
}

CASE(small_send_with_no_key) {
    auto& [client, server] = connected_sides();
    const auto unregistered = pattern(8);
    Buffer& inbox = server.buffer(8);
    must(receive(server.ep, inbox.local()));
    CALL(send(client.ep, {reinterpret_cast<uintptr_t>(unregistered.data()), 8, 0}, 1));
    if (EVENT(client.requests).event_data.dto_completion_event_data.status != DAT_DTO_SUCCESS) return;
    EVENT(server.receives);
    see_bytes("inbox", inbox.bytes);
}

CASE(posts_in_the_wrong_state) {
    Sides& sides = lasting<Sides>();
    auto& [client, server] = sides;
    const DAT_LMR_TRIPLET segment = client.buffer(24).local();
    step("unconnected");
    CALL(send(client.ep, segment));
    client.start_connect(nullptr, server);
    step("pending");
    CALL(send(client.ep, segment));
    must(dat_cr_accept(server.next_request(), server.ep, 0, nullptr));
    next_event(client.connections);
    next_event(server.connections);
    must(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG));
    next_event(client.connections);
    step("disconnected");
    CALL(send(client.ep, segment, 1));
    EVENT(client.requests);
    CALL(receive(client.ep, segment, 2));
    EVENT(client.receives);
}

CASE(too_many_segments) {
    auto& [client, server] = connected_sides();
    auto segments = client.buffer(1000).pieces(100);
    CALL(dat_ep_post_send(client.ep, 100, segments.data(), {}, plain));
    CALL(dat_ep_post_recv(client.ep, 100, segments.data(), {}, plain));
}

CASE(full_queues) {
    Sides& sides = lasting<Sides>();
    auto& [client, server] = sides;
    client.ep = client.add_ep("client EP", Side::attributes(3));
    sides.connect();
    const DAT_LMR_TRIPLET segment = client.buffer(24).local();
    for (uint64_t value = 0; value < 4; ++value) {
        CALL(receive(client.ep, segment, value));
        CALL(send(client.ep, segment, value));  // The peer has no receive, so they all wait.
    }
    step("flushed");
    must(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG));
    for (int index = 0; index < 3; ++index) {
        EVENT(client.receives);
        EVENT(client.requests);
    }
}

void fill_the_request_queue(int flags) {
    Sides& sides = lasting<Sides>();
    auto& [client, server] = sides;
    client.ep = client.add_ep("client EP", Side::attributes(2));
    sides.connect();
    const DAT_LMR_TRIPLET segment = client.buffer(24).local();
    const DAT_RMR_TRIPLET remote = server.buffer(24).remote();
    for (uint64_t value = 0; value < 3; ++value) {
        CALL(write(client.ep, segment, remote, value, flags));
        settle();
    }
}

CASE(queue_full_of_finished_requests) { fill_the_request_queue(plain); }
CASE(queue_full_of_suppressed_requests) { fill_the_request_queue(DAT_COMPLETION_SUPPRESS_FLAG); }

VERBS_CASE(graceful_disconnect_with_work_in_flight) {
    auto& [client, server] = connected_sides();
    device::set({.work_time = 200ms});
    must(write(client.ep, client.buffer(24).local(), server.buffer(24).remote(), 1));
    CALL(dat_ep_disconnect(client.ep, DAT_CLOSE_GRACEFUL_FLAG));
    EVENT(client.requests);
}

CASE(refused_write) {
    auto& [client, server] = connected_sides();
    must(write(client.ep, client.buffer(1000).local(), server.buffer(1000, DAT_MEM_PRIV_READ_FLAG).remote(), 1));
    EVENT(client.requests);
    EVENT(client.connections);
    see_status(client.ep);
}

CASE(message_longer_than_its_receive) {
    auto& [client, server] = connected_sides();
    must(receive(server.ep, server.buffer(100).local(), 1));
    must(send(client.ep, client.buffer(1000).local(), 2));
    EVENT(server.receives);
}

CASE(segment_outside_its_region) {
    auto& [client, server] = connected_sides();
    must(receive(server.ep, server.buffer(2000).local(), 1));
    CALL(send(client.ep, client.buffer(1000).local(0, 2000), 2));
    EVENT(client.requests);
}

CASE(extension_straight_after_an_accept) {
    auto& [client, server] = lasting<Sides>();
    Buffer& target = client.buffer(8);
    DAT_LMR_TRIPLET source = server.buffer(pattern(8)).local();
    const DAT_RMR_TRIPLET remote = target.remote();
    must(receive(client.ep, client.buffer(8).local(), 1));
    client.start_connect(nullptr, server);
    must(dat_cr_accept(server.next_request(), server.ep, 0, nullptr));
    CALL(dat_ib_post_rdma_write_immed(server.ep, 1, &source, cookie(2), &remote, 7, plain));
    EVENT(server.requests);
    EVENT(client.receives);
    see_bytes("target", target.bytes);
}

CASE(counters) {
    auto& [client, server] = connected_sides();
    must(receive(server.ep, server.buffer(100).local()));
    must(send(client.ep, client.buffer(30).local()));
    must(write(client.ep, client.buffer(50).local(), server.buffer(50).remote()));
    for (DAT_EVD_HANDLE evd : {client.requests, client.requests, server.receives}) next_event(evd);
    std::array<DAT_UINT64, DCNT_EP_ALL_COUNTERS> values{};
    if (!CALL(dat_ib_query_counters(client.ep, DCNT_EP_ALL_COUNTERS, values.data(), 1))) return;
    for (const DAT_UINT64 value : values) SEE(static_cast<int64_t>(value));
}

/// Two UD endpoints.
struct DatagramSides : Sides {
    DatagramSides() {
        DAT_EP_ATTR attributes = Side::attributes();
        attributes.service_type = bits<DAT_SERVICE_TYPE>(DAT_IB_SERVICE_TYPE_UD);
        attributes.max_message_size = 256;
        client.ep = client.add_ep("client EP", attributes);
        server.ep = server.add_ep("server EP", attributes);
    }
};

bool lacks_datagrams() { return one_side().named("DAT_IB_UD").empty(); }

CASE(datagrams) {
    if (lacks_datagrams()) return;
    Sides& sides = lasting<DatagramSides>();
    auto& [client, server] = sides;
    const auto [active, passive] = resolve(client, client.ep, server, server.ep);
    for (const DAT_EVENT& event : {active, passive}) {
        see_event("established", event);
        SEE(extension_of(event).type);
        SEE(extension_of(event).status);
        const auto& data = event.event_data.connect_event_data;
        see_bytes("private data", {static_cast<const uint8_t*>(data.private_data), 5});
    }
    see_status(client.ep);
    see_status(server.ep);
    DAT_IB_EXTENSION_EVENT_DATA peer = extension_of(active);
    Buffer& inbox = server.buffer(140);
    DAT_LMR_TRIPLET source = client.buffer(pattern(100)).local();
    must(receive(server.ep, inbox.local(), 1));
    CALL(send(client.ep, source));
    CALL(dat_ib_ud_cm_free(client.ep, peer.context));
    see_bytes("private data after the free",
              {static_cast<const uint8_t*>(active.event_data.connect_event_data.private_data), 5});
    CALL(dat_ib_post_send_ud(client.ep, 1, &source, &peer.remote_ah, cookie(2), plain));
    EVENT(client.requests);
    EVENT(server.receives);
    see_bytes("inbox", std::span{inbox.bytes}.subspan(40));
    CALL(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG));
    CALL(dat_ib_ud_ah_free(client.ep, &peer.remote_ah));
}

CASE(unanswered_datagram_connect) {
    if (lacks_datagrams()) return;
    Sides& sides = lasting<DatagramSides>();
    sides.client.start_connect(nullptr, sides.server, {}, 50'000);
    ANY_EVENT(sides.client.connections);
}

CASE(unanswered_datagram_connect_with_legacy_events) {
    setenv("DAPL_LEGACY_EVENTS", "1", 1);
    unanswered_datagram_connect();
}

}  // namespace
}  // namespace test::differential
