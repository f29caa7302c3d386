// EVDs and CNOs.
#include <atomic>
#include <thread>

#include "test/differential/transcript.h"

namespace test::differential {
namespace {

DAT_RETURN post_software(DAT_EVD_HANDLE evd, intptr_t value) {
    DAT_EVENT event{};
    event.event_number = DAT_SOFTWARE_EVENT;
    event.event_data.software_event_data.pointer = reinterpret_cast<void*>(value);
    return dat_evd_post_se(evd, &event);
}

DAT_EVD_HANDLE named_evd(const Side& side, int flags, DAT_COUNT length, DAT_CNO_HANDLE cno = nullptr) {
    DAT_EVD_HANDLE evd = side.make_evd(flags, length, cno);
    name(evd, "the EVD");
    return evd;
}

DAT_CNO_HANDLE named_cno(const Side& side, DAT_OS_WAIT_PROXY_AGENT agent = {}) {
    DAT_CNO_HANDLE cno = nullptr;
    must(dat_cno_create(side.ia, agent, &cno));
    name(cno, "the CNO");
    return cno;
}

CASE(evd_flags) {
    const Side& side = one_side();
    for (uint32_t flags = 0; flags < 0x200; flags += flags % 0x10 == 0 ? 1 : 0xF) {
        step("flags " + std::to_string(flags));
        DAT_EVD_HANDLE evd = nullptr;
        if (!CALL(dat_evd_create(side.ia, 7, nullptr, bits<DAT_EVD_FLAGS>(flags), &evd))) continue;
        DAT_EVENT event{};
        DAT_COUNT remaining = 0;
        see_evd(evd, bits<DAT_EVD_PARAM_MASK>(UINT32_MAX));
        CALL(dat_evd_dequeue(evd, &event));
        CALL(dat_evd_wait(evd, 1, 1, &event, &remaining));
        CALL(dat_evd_free(evd));
    }
}

CASE(evd_lengths) {
    const Side& side = one_side();
    for (const int flags : {DAT_EVD_DTO_FLAG, DAT_EVD_CONNECTION_FLAG}) {
        for (const DAT_COUNT length : {-1, 0, 1, 2, 8, 100, 2000, side.limits.max_evd_qlen + 1}) {
            step("flags " + std::to_string(flags) + ", length " + std::to_string(std::min(length, 9999)));
            DAT_EVD_HANDLE evd = nullptr;
            if (CALL(dat_evd_create(side.ia, length, nullptr, bits<DAT_EVD_FLAGS>(flags), &evd))) see_evd(evd);
        }
    }
}

CASE(evd_query) {
    const Side& side = one_side();
    DAT_EVD_PARAM param{};
    CALL(dat_evd_query(side.receives, DAT_EVD_FIELD_ALL, nullptr));
    CALL(dat_evd_query(side.receives, bits<DAT_EVD_PARAM_MASK>(0), &param));
    SEE(param.evd_state);
    CALL(dat_evd_disable(side.receives));
    CALL(dat_evd_set_unwaitable(side.receives));
    see_evd(side.receives);
    CALL(dat_evd_free(side.receives));
}

CASE(software_events) {
    const Side& side = one_side();
    DAT_EVD_HANDLE evd = named_evd(side, DAT_EVD_SOFTWARE_FLAG, 3);
    DAT_EVENT event{};
    DAT_COUNT remaining = -1;
    CALL(dat_evd_post_se(evd, nullptr));
    CALL(dat_evd_post_se(evd, &event));
    for (intptr_t value = 1; value <= 3; ++value) CALL(post_software(evd, value));
    for (const DAT_COUNT threshold : {0, 4, 3, 3, 1}) {
        step("threshold " + std::to_string(threshold));
        if (CALL(dat_evd_wait(evd, 1000, threshold, &event, &remaining))) see_event("event", event);
        SEE(remaining);
    }
    step("");
    CALL(dat_evd_wait(evd, 0, 1, nullptr, &remaining));
    CALL(dat_evd_wait(evd, 0, 1, &event, nullptr));
    CALL(dat_evd_dequeue(evd, nullptr));
    CALL(post_software(side.connections, 1));
}

CASE(resizing_an_evd_that_has_events) {
    DAT_EVD_HANDLE evd = named_evd(one_side(), DAT_EVD_SOFTWARE_FLAG, 3);
    for (intptr_t value = 1; value <= 3; ++value) must(post_software(evd, value));
    EVENT(evd);
    CALL(dat_evd_resize(evd, 50));
    see_evd(evd);
    for (int count = 0; count < 2; ++count) EVENT(evd);
}

CASE(too_many_software_events) {
    const Side& side = one_side();
    DAT_EVD_HANDLE evd = named_evd(side, DAT_EVD_SOFTWARE_FLAG, 2);
    for (intptr_t value = 1; value <= 3; ++value) CALL(post_software(evd, value));
    ANY_EVENT(side.async_events);
    CALL(dat_evd_resize(evd, 1));
    EVENT(evd);
}

CASE(resizing_a_dto_evd) {
    const Side& side = one_side();
    expect_a_hang();
    CALL(dat_evd_resize(side.receives, 2000));
}

CASE(waiters) {
    const Side& side = one_side();
    for (DAT_EVD_HANDLE evd : {side.receives, side.connections}) {
        step(evd == side.receives ? "DTO" : "connection");
        DAT_RETURN woken = 0;
        std::thread waiter{[&] {
            DAT_EVENT event{};
            DAT_COUNT remaining = 0;
            woken = dat_evd_wait(evd, 2'000'000, 1, &event, &remaining);
        }};
        settle();
        DAT_EVENT event{};
        DAT_COUNT remaining = 0;
        CALL(dat_evd_dequeue(evd, &event));
        CALL(dat_evd_wait(evd, 0, 1, &event, &remaining));
        CALL(dat_evd_set_unwaitable(evd));
        waiter.join();
        CALL(woken);
        CALL(dat_evd_wait(evd, 0, 1, &event, &remaining));
        CALL(dat_evd_dequeue(evd, &event));
        CALL(dat_evd_clear_unwaitable(evd));
        CALL(dat_evd_wait(evd, 1, 1, &event, &remaining));
    }
}

CASE(notifiers) {
    const Side& side = one_side();
    DAT_CNO_HANDLE cno = named_cno(side);
    DAT_EVD_HANDLE evd = named_evd(side, DAT_EVD_SOFTWARE_FLAG, 8, cno);
    DAT_EVD_HANDLE triggered = side.pz;
    DAT_CNO_PARAM param{};
    CALL(dat_cno_query(cno, bits<DAT_CNO_PARAM_MASK>(UINT32_MAX), &param));
    SEE(param.ia_handle);
    SEE(param.proxy_type);
    SEE(param.proxy.agent.proxy_agent_func == nullptr);
    CALL(dat_cno_wait(cno, 1000, &triggered));
    SEE(triggered);
    must(post_software(evd, 1));
    CALL(dat_cno_wait(cno, patience, &triggered));
    SEE(triggered);
    EVENT(evd);
    step("disabled");
    CALL(dat_evd_disable(evd));
    must(post_software(evd, 2));
    CALL(dat_cno_wait(cno, 1000, &triggered));
    EVENT(evd);
    step("freeing");
    CALL(dat_cno_free(cno));
    CALL(dat_evd_modify_cno(evd, side.pz));
    CALL(dat_evd_modify_cno(evd, nullptr));
    CALL(dat_cno_free(cno));
}

CASE(notifier_with_events_left) {
    const Side& side = one_side();
    DAT_CNO_HANDLE cno = named_cno(side);
    DAT_EVD_HANDLE evd = named_evd(side, DAT_EVD_SOFTWARE_FLAG, 8, cno);
    DAT_EVD_HANDLE triggered = nullptr;
    for (const intptr_t value : {1, 2}) must(post_software(evd, value));
    CALL(dat_cno_wait(cno, patience, &triggered));
    EVENT(evd);
    step("one event is left");
    CALL(dat_cno_wait(cno, 1000, &triggered));
    EVENT(evd);
    must(post_software(evd, 3));
    EVENT(evd);
    step("the event has been taken");
    CALL(dat_cno_wait(cno, 1000, &triggered));
}

void wait_for_a_completion_on_a_cno(bool is_another_adapters) {
    Sides& sides = lasting<Sides>();
    DAT_CNO_HANDLE cno = named_cno(is_another_adapters ? sides.client : sides.server);
    sides.server.receives = named_evd(sides.server, DAT_EVD_DTO_FLAG, 8, cno);
    see_evd(sides.server.receives);
    sides.server.ep = sides.server.add_ep("server EP", Side::attributes());
    sides.connect();
    must(receive(sides.server.ep, sides.server.buffer(8).local(), 1));
    must(send(sides.client.ep, sides.client.buffer(8).local()));
    DAT_EVD_HANDLE triggered = nullptr;
    DAT_EVENT event{};
    CALL(dat_cno_wait(cno, patience, &triggered));
    SEE(triggered);
    if (CALL(dat_evd_dequeue(sides.server.receives, &event))) see_event("event", event);
}

CASE(notifier_of_completions) { wait_for_a_completion_on_a_cno(false); }
CASE(notifier_of_another_adapter) { wait_for_a_completion_on_a_cno(true); }

CASE(notifier_that_comes_late) {
    auto& [client, server] = connected_sides();
    DAT_CNO_HANDLE cno = named_cno(server);
    CALL(dat_evd_modify_cno(server.receives, cno));
    must(receive(server.ep, server.buffer(8).local()));
    must(send(client.ep, client.buffer(8).local()));
    DAT_EVD_HANDLE triggered = nullptr;
    CALL(dat_cno_wait(cno, 1'000'000, &triggered));
}

CASE(agent) {
    static std::atomic<int> calls;
    static std::atomic<DAT_EVD_HANDLE> given;
    const Side& side = one_side();
    const auto agent = [](void* /*data*/, DAT_EVD_HANDLE evd) {
        given = evd;
        ++calls;
    };
    DAT_CNO_HANDLE cno = named_cno(side, {nullptr, agent});
    DAT_EVD_HANDLE evd = named_evd(side, DAT_EVD_SOFTWARE_FLAG, 8, cno);
    for (const intptr_t value : {1, 2}) {
        must(post_software(evd, value));
        settle();
        SEE(calls.load());
        SEE(given.load());
    }
}

/// The server's EVD has room for two completions, and gets `count`.
void receive_into_a_short_evd(uint64_t count) {
    Sides& sides = lasting<Sides>();
    Side& server = sides.server;
    server.receives = named_evd(server, DAT_EVD_DTO_FLAG, 2);
    server.ep = server.add_ep("server EP", Side::attributes());
    sides.connect();
    for (uint64_t index = 0; index < count; ++index) {
        must(receive(server.ep, server.buffer(8).local(), index));
        must(send(sides.client.ep, sides.client.buffer(8).local()));
        next_event(sides.client.requests);
    }
    for (uint64_t index = 0; index < count; ++index) EVENT(server.receives);
    ANY_EVENT(server.async_events);
}

CASE(completions_that_fit_the_rounded_cq) { receive_into_a_short_evd(3); }

CASE(overflow_of_a_connection_evd) {
    Sides& sides = lasting<Sides>();
    Side& client = sides.client;
    client.connections = named_evd(client, DAT_EVD_CONNECTION_FLAG, 1);
    for (const char* ep_name : {"first EP", "second EP"}) {
        client.start_connect(client.add_ep(ep_name, Side::attributes()), sides.server);
        must(dat_cr_reject(sides.server.next_request(), 0, nullptr));
        settle();
    }
    ANY_EVENT(client.async_events);
    ANY_EVENT(client.connections);
    ANY_EVENT(client.connections);
}

/// A waiter is asleep when a completion comes that the EP's flags say is not worth waking for.
void wait_for_a_quiet_completion(int endpoint_flags, int receive_flags) {
    Sides& sides = lasting<Sides>();
    Side& server = sides.server;
    DAT_EP_ATTR attributes = Side::attributes();
    attributes.recv_completion_flags = bits<DAT_COMPLETION_FLAGS>(endpoint_flags);
    server.receives = named_evd(server, DAT_EVD_DTO_FLAG, 8);
    server.ep = server.add_ep("server EP", attributes);
    sides.connect();
    must(receive(server.ep, server.buffer(8).local(), 1, receive_flags));
    const DAT_LMR_TRIPLET message = sides.client.buffer(8).local();
    const std::jthread sender{[&] {
        settle();
        must(send(sides.client.ep, message));
    }};
    const auto start = std::chrono::steady_clock::now();
    constexpr std::chrono::microseconds timeout{1'000'000};
    see_event("server.receives", server.receives, timeout.count());
    see("woken before the timeout", std::chrono::steady_clock::now() - start < timeout);
}

CASE(unsolicited_receive) { wait_for_a_quiet_completion(DAT_COMPLETION_SOLICITED_WAIT_FLAG, plain); }

CASE(unsignalled_receive) {
    wait_for_a_quiet_completion(DAT_COMPLETION_UNSIGNALLED_FLAG, DAT_COMPLETION_UNSIGNALLED_FLAG);
}

CASE(quiet_receives_as_specified) {
    setenv("DAPL_LEGACY_EVENTS", "0", 1);
    unsolicited_receive();
    unsignalled_receive();
}

}  // namespace
}  // namespace test::differential
