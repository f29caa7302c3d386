#include <poll.h>

#include <atomic>
#include <csignal>
#include <future>

#include "test/support/fixtures.h"
#include "test/support/process.h"

namespace test {
namespace {

DAT_RETURN post_software(DAT_EVD_HANDLE evd, uintptr_t value = 0) {
    DAT_EVENT event{};
    event.event_number = DAT_SOFTWARE_EVENT;
    event.event_data.software_event_data.pointer = reinterpret_cast<void*>(value);
    return dat_evd_post_se(evd, &event);
}

DAT_RETURN wait(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout = patience, DAT_COUNT threshold = 1,
                DAT_COUNT* remaining = nullptr) {
    DAT_EVENT event{};
    DAT_COUNT unwanted = 0;
    return dat_evd_wait(evd, timeout, threshold, &event, remaining != nullptr ? remaining : &unwanted);
}

/// Returns once another thread is waiting on the EVD, which must be empty.
void await_waiter(DAT_EVD_HANDLE evd) {
    DAT_EVENT event{};
    require(eventually(
                [&] { return gives(dat_evd_dequeue(evd, &event), DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_WAITER); }),
            "a thread waits");
}

std::future<DAT_RETURN> wait_elsewhere(DAT_EVD_HANDLE evd, DAT_COUNT threshold = 1) {
    auto outcome = std::async(std::launch::async, [=] { return wait(evd, patience, threshold); });
    await_waiter(evd);
    return outcome;
}

bool is_still_waiting(const std::future<DAT_RETURN>& outcome) {
    return outcome.wait_for(std::chrono::microseconds{a_moment}) == std::future_status::timeout;
}

DAT_EVD_PARAM query_evd(DAT_EVD_HANDLE evd) {
    DAT_EVD_PARAM param{};
    must(dat_evd_query(evd, DAT_EVD_FIELD_ALL, &param));
    return param;
}

struct Events : OneNode {
    DAT_EVD_HANDLE evd = node.make_evd(DAT_EVD_SOFTWARE_FLAG, 4);
};

TEST_F(Events, ComeOutInOrderUntilTheQueueIsEmpty) {
    for (uintptr_t value = 1; value <= 4; ++value) must(post_software(evd, value));
    EXPECT_DAT(post_software(evd), DAT_QUEUE_FULL);
    DAT_EVENT event{};
    for (uintptr_t value = 1; value <= 4; ++value) {
        must(dat_evd_dequeue(evd, &event));
        EXPECT_EQ(event.event_data.software_event_data.pointer, reinterpret_cast<void*>(value));
        EXPECT_EQ(event.evd_handle, evd);
    }
    EXPECT_DAT(dat_evd_dequeue(evd, &event), DAT_QUEUE_EMPTY);
}

TEST_F(Events, NoCompletionIsTheBareValueThatConsumersCompareWith) {
    DAT_EVENT event{};
    EXPECT_EQ(dat_evd_dequeue(node.receives, &event), DAT_RETURN{DAT_QUEUE_EMPTY});
    EXPECT_EQ(wait(node.receives, 0), DAT_RETURN{DAT_TIMEOUT_EXPIRED});
    EXPECT_EQ(wait(node.receives, 1000), DAT_RETURN{DAT_TIMEOUT_EXPIRED});
}

TEST_F(Events, BadArgumentsAreRefused) {
    DAT_EVD_HANDLE made = nullptr;
    DAT_EVENT event{};
    DAT_COUNT remaining = 0;
    EXPECT_BAD_ARGUMENT(dat_evd_create(node.ia, 0, nullptr, DAT_EVD_DTO_FLAG, &made), 2);
    EXPECT_DAT(dat_evd_create(node.ia, INT32_MAX, nullptr, DAT_EVD_DTO_FLAG, &made), DAT_INSUFFICIENT_RESOURCES,
               DAT_RESOURCE_TEVD);
    EXPECT_DAT(dat_evd_create(node.ia, 1, node.pz, DAT_EVD_DTO_FLAG, &made), DAT_INVALID_HANDLE,
               DAT_INVALID_HANDLE_CNO);
    EXPECT_BAD_ARGUMENT(dat_evd_create(node.ia, 1, nullptr, DAT_EVD_DTO_FLAG, nullptr), 5);
    EXPECT_BAD_ARGUMENT(wait(evd, 0, 0), 3);
    EXPECT_BAD_ARGUMENT(wait(evd, 0, 5), 3);
    EXPECT_BAD_ARGUMENT(dat_evd_wait(evd, 0, 1, nullptr, &remaining), 4);
    EXPECT_BAD_ARGUMENT(dat_evd_wait(evd, 0, 1, &event, nullptr), 5);
    EXPECT_BAD_ARGUMENT(dat_evd_dequeue(evd, nullptr), 2);
    EXPECT_BAD_ARGUMENT(dat_evd_post_se(evd, &event), 2);
    EXPECT_DAT(dat_evd_modify_cno(evd, node.pz), DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_CNO);
    EXPECT_DAT(dat_evd_free(node.receives), DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_IN_USE);
    EXPECT_DAT(dat_evd_free(node.async_events), DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_IN_USE);
}

TEST_F(Events, WaitEndsAtItsThresholdAndNotBefore) {
    auto outcome = wait_elsewhere(evd, 3);
    EXPECT_DAT(wait(evd), DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_WAITER);
    must(post_software(evd));
    must(post_software(evd));
    EXPECT_TRUE(is_still_waiting(outcome));
    must(post_software(evd));
    EXPECT_DAT(outcome.get(), DAT_SUCCESS);

    DAT_COUNT remaining = 0;
    const auto start = std::chrono::steady_clock::now();
    EXPECT_DAT(wait(evd, a_moment, 3, &remaining), DAT_TIMEOUT_EXPIRED);
    EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::microseconds{a_moment});
    EXPECT_EQ(remaining, 2);
}

TEST_F(Events, UnwaitableDismissesTheWaiterUntilItIsCleared) {
    auto outcome = wait_elsewhere(evd);
    must(dat_evd_set_unwaitable(evd));
    EXPECT_DAT(outcome.get(), DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_UNWAITABLE);
    EXPECT_DAT(wait(evd), DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_UNWAITABLE);
    EXPECT_NE(query_evd(evd).evd_state & DAT_EVD_STATE_UNWAITABLE, 0);
    must(dat_evd_clear_unwaitable(evd));
    must(post_software(evd));
    EXPECT_DAT(wait(evd), DAT_SUCCESS);
}

TEST_F(Events, FreeAndCloseAbortTheirWaiters) {
    auto on_freed = wait_elsewhere(evd);
    auto on_completions = wait_elsewhere(node.receives);
    auto on_async = wait_elsewhere(node.async_events);
    must(dat_evd_free(evd));
    EXPECT_DAT(on_freed.get(), DAT_ABORT);
    node.close();
    EXPECT_DAT(on_completions.get(), DAT_ABORT);
    EXPECT_DAT(on_async.get(), DAT_ABORT);
}

TEST_F(Events, ResizeKeepsWhatIsQueued) {
    for (uintptr_t value = 1; value <= 3; ++value) must(post_software(evd, value));
    EXPECT_DAT(dat_evd_resize(evd, 2), DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_IN_USE);
    EXPECT_BAD_ARGUMENT(dat_evd_resize(evd, 0), 2);
    must(dat_evd_resize(evd, 100));
    must(dat_evd_resize(node.receives, 2000));
    EXPECT_EQ(query_evd(evd).evd_qlen, 100);
    for (uintptr_t value = 4; value <= 100; ++value) must(post_software(evd, value));
    for (uintptr_t value = 1; value <= 100; ++value) {
        ASSERT_EQ(next_event(evd).event_data.software_event_data.pointer, reinterpret_cast<void*>(value));
    }
}

TEST_F(Events, SignalInterruptsOnlyAWaitForCompletions) {
    struct sigaction action {};
    action.sa_handler = [](int) {};
    sigaction(SIGUSR1, &action, nullptr);
    for (DAT_EVD_HANDLE waited : {node.receives, evd}) {
        std::packaged_task<DAT_RETURN()> task{[=] { return wait(waited); }};
        auto outcome = task.get_future();
        std::thread thread{std::move(task)};
        await_waiter(waited);
        for (int round = 0; round < (waited == evd ? 3 : 500) && is_still_waiting(outcome); ++round)
            pthread_kill(thread.native_handle(), SIGUSR1);
        if (waited == evd) must(post_software(evd));
        EXPECT_DAT(outcome.get(), waited == evd ? DAT_SUCCESS : DAT_INTERRUPTED_CALL);
        thread.join();
    }
}

struct Notification : Connected {
    Notification() {
        must(dat_cno_create(server.ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &cno));
        must(receive(server.ep, inbox.local()));
    }

    DAT_CNO_PARAM query_cno(DAT_CNO_HANDLE which) const {
        DAT_CNO_PARAM param{};
        must(dat_cno_query(which, DAT_CNO_FIELD_ALL, &param));
        EXPECT_EQ(param.ia_handle, server.ia);
        return param;
    }

    DAT_CNO_HANDLE cno{};
    DAT_EVD_HANDLE woken{};
    Buffer& inbox = server.buffer(8);
    Buffer& message = client.buffer(pattern(8));
};

TEST_F(Notification, WaitNamesTheDispatcherThatHasNews) {
    must(dat_evd_modify_cno(server.receives, cno));
    DAT_EVD_HANDLE software = server.make_evd(DAT_EVD_SOFTWARE_FLAG, 4, cno);
    EXPECT_EQ(query_evd(software).cno_handle, cno);
    EXPECT_EQ(dat_cno_wait(cno, a_moment, &woken), DAT_RETURN{DAT_QUEUE_EMPTY});

    must(send(client.ep, message.local()));
    must(dat_cno_wait(cno, patience, &woken));
    EXPECT_EQ(woken, server.receives);
    expect_success(server.receives);
    must(post_software(software));
    must(dat_cno_wait(cno, patience, &woken));
    EXPECT_EQ(woken, software);

    EXPECT_BAD_ARGUMENT(dat_cno_wait(cno, 0, nullptr), 3);
    EXPECT_DAT(dat_cno_free(cno), DAT_INVALID_STATE, DAT_INVALID_STATE_CNO_IN_USE);
    must(dat_evd_free(software));
    must(dat_evd_modify_cno(server.receives, nullptr));
    EXPECT_DAT(dat_cno_free(cno), DAT_SUCCESS);
}

TEST_F(Notification, EventThatAWaiterLeavesBehindTriggersIt) {
    must(dat_evd_modify_cno(server.receives, cno));
    auto outcome = std::async(std::launch::async, [&] { return wait(server.receives, 10 * a_moment, 2); });
    await_waiter(server.receives);
    must(send(client.ep, message.local()));
    EXPECT_DAT(outcome.get(), DAT_TIMEOUT_EXPIRED);
    must(dat_cno_wait(cno, patience, &woken));
    EXPECT_EQ(woken, server.receives);
}

TEST_F(Notification, WaitVisitsNoIdleDispatcher) {
    DAT_EVD_HANDLE idle = server.make_evd(DAT_EVD_DTO_FLAG, 4, cno);
    const auto times_armed = [&] {
        std::array<DAT_UINT64, DCNT_EVD_ALL_COUNTERS> counters{};
        must(dat_query_counters(idle, DCNT_EVD_ALL_COUNTERS, counters.data(), 0));
        return counters[DCNT_EVD_WAIT_NOTIFY];
    };
    EXPECT_EQ(times_armed(), 1U);
    for (int count = 0; count < 3; ++count) EXPECT_EQ(dat_cno_wait(cno, 100, &woken), DAT_RETURN{DAT_QUEUE_EMPTY});
    EXPECT_EQ(times_armed(), 1U);
}

TEST_F(Notification, DisabledDispatcherTriggersNothingUntilEnabled) {
    DAT_EVD_HANDLE software = server.make_evd(DAT_EVD_SOFTWARE_FLAG, 4, cno);
    must(dat_evd_disable(software));
    must(post_software(software));
    EXPECT_DAT(dat_cno_trigger(cno, &woken), DAT_QUEUE_EMPTY);
    must(dat_evd_enable(software));
    must(dat_cno_trigger(cno, &woken));
    EXPECT_EQ(woken, software);
    EXPECT_BAD_ARGUMENT(dat_cno_trigger(cno, nullptr), 2);
}

TEST_F(Notification, DescriptorIsReadableWhileItIsTriggered) {
    DAT_FD descriptor = -1;
    EXPECT_BAD_ARGUMENT(dat_cno_fd_create(server.ia, nullptr, &cno), 2);
    must(dat_cno_fd_create(server.ia, &descriptor, &cno));
    EXPECT_EQ(query_cno(cno).proxy.fd, descriptor);
    must(dat_evd_modify_cno(server.receives, cno));
    pollfd readable{descriptor, POLLIN, 0};
    EXPECT_EQ(poll(&readable, 1, 0), 0);

    must(send(client.ep, message.local()));
    ASSERT_EQ(poll(&readable, 1, patience / 1000), 1);
    must(dat_cno_trigger(cno, &woken));
    EXPECT_EQ(woken, server.receives);
    EXPECT_EQ(poll(&readable, 1, 0), 0);
}

TEST_F(Notification, AgentIsCalledOnceAndMayCallBack) {
    std::promise<DAT_RETURN> called;
    const auto agent = [](void* promise, DAT_EVD_HANDLE evd) {
        DAT_EVENT event{};
        static_cast<std::promise<DAT_RETURN>*>(promise)->set_value(dat_evd_dequeue(evd, &event));
    };
    must(dat_cno_modify_agent(cno, {&called, agent}));
    EXPECT_EQ(query_cno(cno).proxy_type, DAT_PROXY_TYPE_AGENT);
    must(dat_evd_modify_cno(server.receives, cno));
    auto outcome = called.get_future();
    must(send(client.ep, message.local()));
    ASSERT_EQ(outcome.wait_for(std::chrono::microseconds{patience}), std::future_status::ready);
    EXPECT_DAT(outcome.get(), DAT_SUCCESS);
    EXPECT_EQ(query_cno(cno).proxy_type, DAT_PROXY_TYPE_NONE);

    // A second call of the agent would take this event, and throw because its promise is kept already.
    DAT_EVD_HANDLE software = server.make_evd(DAT_EVD_SOFTWARE_FLAG, 4, cno);
    must(post_software(software));
    EXPECT_TRUE(eventually([&] { return dat_cno_wait(cno, 0, &woken) == DAT_SUCCESS && woken == software; }));
    expect_event(software, DAT_SOFTWARE_EVENT);
    server.close();
}

TEST_F(Notification, AgentThatWaitsLeavesItsAdapterWorking) {
    struct Waiting {
        DAT_EVD_HANDLE evd;
        std::promise<DAT_RETURN> result;
    } waiting{server.make_evd(DAT_EVD_CONNECTION_FLAG), {}};
    const auto agent = [](void* state, DAT_EVD_HANDLE) {
        static_cast<Waiting*>(state)->result.set_value(wait(static_cast<Waiting*>(state)->evd));
    };
    must(dat_cno_modify_agent(cno, {&waiting, agent}));
    must(post_software(server.make_evd(DAT_EVD_SOFTWARE_FLAG, 4, cno)));
    await_waiter(waiting.evd);

    // Both need the server's service thread, and the second ends the agent's wait.
    must(send(client.ep, message.local()));
    expect_success(client.requests);
    server.connections = waiting.evd;
    client.start_connect(client.make_ep(), server);
    must(dat_cr_accept(server.next_request(), server.make_ep(), 0, nullptr));
    EXPECT_DAT(waiting.result.get_future().get(), DAT_SUCCESS);
    server.close();
}

struct Waking : TwoNodes {
    void connect_with(DAT_COMPLETION_FLAGS request_flags, DAT_COMPLETION_FLAGS receive_flags) {
        for (Node* node : {&client, &server}) {
            DAT_EP_PARAM param{};
            param.ep_attr.request_completion_flags = request_flags;
            param.ep_attr.recv_completion_flags = receive_flags;
            must(dat_ep_modify(
                node->ep, DAT_EP_FIELD_EP_ATTR_REQUEST_COMPLETION_FLAGS | DAT_EP_FIELD_EP_ATTR_RECV_COMPLETION_FLAGS,
                &param));
        }
        for (int count = 0; count < 8; ++count) must(receive(server.ep, server.buffer(8).local()));
        connect(client, client.ep, server, server.ep);
    }

    Buffer& message = client.buffer(pattern(8));
};

TEST_F(Waking, EveryCompletionWakesWhateverTheFlagsOfItsEndpointSay) {
    connect_with(DAT_COMPLETION_UNSIGNALLED_FLAG, DAT_COMPLETION_SOLICITED_WAIT_FLAG);
    std::array outcomes{wait_elsewhere(client.requests), wait_elsewhere(server.receives)};
    must(send(client.ep, message.local(), 1, DAT_COMPLETION_UNSIGNALLED_FLAG));
    for (auto& outcome : outcomes) {
        EXPECT_EQ(outcome.wait_for(std::chrono::microseconds{patience / 2}), std::future_status::ready);
        EXPECT_DAT(outcome.get(), DAT_SUCCESS);
    }
}

struct FilteredWaking : Waking {
    const Setting as_specified{"DAPL_LEGACY_EVENTS", "0"};
};

TEST_F(FilteredWaking, EndpointThatWakesForAllReachesACnoThatWaitedForSolicitedMessages) {
    connect_with(plain, DAT_COMPLETION_SOLICITED_WAIT_FLAG);
    DAT_CNO_HANDLE cno = nullptr;
    must(dat_cno_create(server.ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &cno));
    must(dat_evd_modify_cno(server.receives, cno));
    DAT_EP_ATTR attributes = server.defaults();
    attributes.recv_completion_flags = plain;
    DAT_EP_HANDLE sender = client.make_ep();
    DAT_EP_HANDLE receiver = server.make_ep(&attributes);
    connect(client, sender, server, receiver);
    must(receive(receiver, server.buffer(8).local()));
    must(send(sender, message.local()));
    DAT_EVD_HANDLE woken = nullptr;
    EXPECT_DAT(dat_cno_wait(cno, patience, &woken), DAT_SUCCESS);
}

TEST_F(FilteredWaking, UnsignalledCompletionIsQueuedAndWakesNobody) {
    connect_with(DAT_COMPLETION_UNSIGNALLED_FLAG, plain);
    EXPECT_DAT(wait(client.requests, 0, 2), DAT_TIMEOUT_EXPIRED);
    auto outcome = wait_elsewhere(client.requests);
    must(send(client.ep, message.local(), 1, DAT_COMPLETION_UNSIGNALLED_FLAG));
    expect_success(server.receives);
    EXPECT_TRUE(is_still_waiting(outcome));
    must(send(client.ep, message.local(), 2));
    EXPECT_DAT(outcome.get(), DAT_SUCCESS);
    EXPECT_EQ(expect_success(client.requests).user_cookie.as_64, 2U);
}

TEST_F(FilteredWaking, OnlyASolicitedMessageWakesAReceiverThatAsksForThat) {
    connect_with(plain, DAT_COMPLETION_SOLICITED_WAIT_FLAG);
    const bool can_tell = (server.provider.completion_flags_supported & DAT_COMPLETION_SOLICITED_WAIT_FLAG) != 0;
    EXPECT_DAT(wait(server.receives, 0, 2), DAT_TIMEOUT_EXPIRED);
    auto outcome = wait_elsewhere(server.receives);
    if (can_tell) {  // A device that cannot must still wake for the solicited one.
        must(send(client.ep, message.local()));
        expect_success(client.requests);
        EXPECT_TRUE(is_still_waiting(outcome));
    }
    must(send(client.ep, message.local(), 0, DAT_COMPLETION_SOLICITED_WAIT_FLAG));
    EXPECT_EQ(outcome.wait_for(std::chrono::microseconds{patience / 2}), std::future_status::ready);
    EXPECT_DAT(outcome.get(), DAT_SUCCESS);
}

TEST_F(Waking, OverflowIsReportedAndLosesNoEvent) {
    must(dat_evd_resize(server.receives, 2));
    connect_with(plain, plain);
    for (int count = 0; count < 6; ++count) {
        must(send(client.ep, message.local()));
        expect_success(client.requests);
    }
    for (int count = 0; count < 6; ++count) expect_success(server.receives);
    const auto report =
        expect_event(server.async_events, DAT_ASYNC_ERROR_EVD_OVERFLOW).event_data.asynch_error_event_data;
    EXPECT_EQ(report.dat_handle, server.receives);
    EXPECT_TRUE(stays_empty(server.async_events));
}

TEST_F(Waking, CancelledWaiterLeavesItsObjectUsable) {
    connect_with(plain, plain);
    DAT_CNO_HANDLE cno = nullptr;
    must(dat_cno_create(server.ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &cno));
    const auto cancel = [](auto body) {
        std::thread thread{body};
        pthread_cancel(thread.native_handle());
        thread.join();
    };
    cancel([&] { wait(server.receives, DAT_TIMEOUT_INFINITE); });
    must(dat_evd_modify_cno(server.receives, cno));
    DAT_EVD_HANDLE woken = nullptr;
    cancel([&] { dat_cno_wait(cno, DAT_TIMEOUT_INFINITE, &woken); });

    must(send(client.ep, message.local()));
    EXPECT_DAT(dat_cno_wait(cno, patience, &woken), DAT_SUCCESS);
    expect_success(server.receives);
}

TEST_F(Waking, WaiterThatIsCancelledAsItsEventIsReadyDoesNotLoseIt) {
    connect_with(plain, plain);
    must(send(client.ep, message.local()));
    expect_success(client.requests);
    DAT_EVENT event{};
    std::thread{[&] {
        pthread_cancel(pthread_self());
        DAT_COUNT remaining = 0;
        dat_evd_wait(server.receives, patience, 1, &event, &remaining);
    }}.join();
    if (event.event_number == 0) event = next_event(server.receives);
    EXPECT_EQ(event.event_number, DAT_DTO_COMPLETION_EVENT);
}

TEST(Cancellation, NoCallButAWaitActsOnIt) {
    std::atomic<bool> has_finished{};
    Node server;
    must(receive(server.ep, server.buffer(8).local()));
    server.listen();
    std::thread thread{[&] {
        pthread_cancel(pthread_self());
        const auto poll_for = [](DAT_EVD_HANDLE evd) {
            DAT_EVENT event{};
            while (dat_evd_dequeue(evd, &event) != DAT_SUCCESS) std::this_thread::yield();
            return event;
        };
        Node client;
        must(receive(client.ep, client.buffer(8).local()));
        client.start_connect(client.ep, server);
        must(
            dat_cr_accept(poll_for(server.arrivals).event_data.cr_arrival_event_data.cr_handle, server.ep, 0, nullptr));
        poll_for(client.connections);
        must(send(client.ep, client.buffer(8).local()));
        poll_for(client.requests);
        must(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG));
        client.close();
        has_finished = true;
    }};
    thread.join();
    EXPECT_TRUE(has_finished);
}

}  // namespace
}  // namespace test
