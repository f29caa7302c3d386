// The scenarios of the fault sweep, on the adapter that DAPL_TEST_ADAPTER names.
#include "test/sweep/sweep.h"

#include <poll.h>

#include "test/support/fixtures.h"
#include "test/support/process.h"

namespace test::faults {
namespace {

/// A request that is lost for want of memory ends with this.
constexpr DAT_TIMEOUT connect_timeout = 500'000;

/// Its close meets the failures too, and must succeed.
struct Stage : Node {
    Stage() = default;
    ~Stage() {
        EXPECT_DAT(ia != nullptr ? ATTEMPT(dat_ia_close(std::exchange(ia, nullptr), DAT_CLOSE_ABRUPT_FLAG)) : 0,
                   DAT_SUCCESS);
    }
    Stage(const Stage&) = delete;
    Stage& operator=(const Stage&) = delete;
};

/// Gives up at an event with another number, or at any event on `unless`.
DAT_EVENT await_event(DAT_EVD_HANDLE evd, int number, DAT_EVD_HANDLE unless = nullptr) {
    DAT_EVENT event{};
    await([&] {
        DAT_COUNT remaining = 0;
        const DAT_RETURN result = ATTEMPT(dat_evd_wait(evd, 5000, 1, &event, &remaining));
        if (DAT_GET_TYPE(result) != DAT_TIMEOUT_EXPIRED) check(result);
        if (result != DAT_SUCCESS && unless != nullptr && dat_evd_dequeue(unless, &event) == DAT_SUCCESS)
            give_up("event", event.event_number);
        return result == DAT_SUCCESS;
    });
    if (static_cast<int>(event.event_number) != number) give_up("event", event.event_number);
    return event;
}

void await_success(DAT_EVD_HANDLE evd, int number = DAT_DTO_COMPLETION_EVENT) {
    const DAT_DTO_COMPLETION_STATUS status = await_event(evd, number).event_data.dto_completion_event_data.status;
    if (status != DAT_DTO_SUCCESS) give_up("status", status);
}

DAT_CR_HANDLE ask(Node& client, DAT_EP_HANDLE ep, Node& server, int number = DAT_CONNECTION_REQUEST_EVENT) {
    uint64_t question = 1;
    STEP(dat_ep_connect(ep, server.limits.ia_address_ptr, server.qualifier, connect_timeout, sizeof question, &question,
                        DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
    return await_event(server.arrivals, number, client.connections).event_data.cr_arrival_event_data.cr_handle;
}

/// `body(client, server)` sets the rest of the stage, and calls begin().
template <class Body>
void sweep_pair(bool is_connected, Body body) {
    sweep([&] {
        Stage server;
        Stage client;
        server.listen();
        if (is_connected) connect(client, client.ep, server, server.ep);
        body(client, server);
    });
}

struct Sweep : testing::Test {
    // ucm repeats a lost message sooner, and has fewer receives to post.
    const std::array<Setting, 5> settings{{{"DAPL_UCM_REP_TIME", "5"},
                                           {"DAPL_UCM_RTU_TIME", "5"},
                                           {"DAPL_UCM_DREP_TIME", "5"},
                                           {"DAPL_UCM_QP_SIZE", "8"},
                                           {"DAPL_LOG", "silent"}}};
};

TEST_F(Sweep, Open) {
    const std::string name = adapter_name();
    const std::string same_file = std::string{"/"} + std::getenv("DAT_OVERRIDE");
    sweep([&] {
        struct ReadAgain {
            ~ReadAgain() { dat_registry_list_providers(0, &count, nullptr); }
            DAT_COUNT count{};
        } read_again;
        const Setting other_name{"DAT_OVERRIDE", same_file};
        DAT_EVD_HANDLE async_events = nullptr;
        DAT_IA_HANDLE ia = nullptr;
        begin();
        STEP(dat_ia_open(name.c_str(), 8, &async_events, &ia));
        EXPECT_DAT(ATTEMPT(dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG)), DAT_SUCCESS);
    });
}

TEST_F(Sweep, MakeEachObjectAndCloseGracefully) {
    std::vector<uint8_t> bytes(5000);
    sweep([&] {
        Stage node;
        const bool has_windows = node.limits.max_rmrs > 0;
        DAT_HANDLE pz{}, lmr{}, rmr{}, cno{}, evd{}, ep{}, psp{};  // NOLINT(readability-isolate-declaration)
        DAT_FD descriptor = 0;
        DAT_CONN_QUAL qualifier = 0;
        begin();
        STEP(dat_pz_create(node.ia, &pz));
        STEP(dat_lmr_create(node.ia, DAT_MEM_TYPE_VIRTUAL, {bytes.data()}, bytes.size(), pz, DAT_MEM_PRIV_ALL_FLAG,
                            DAT_VA_TYPE_VA, &lmr, nullptr, nullptr, nullptr, nullptr));
        if (has_windows) STEP(dat_rmr_create(pz, &rmr));
        STEP(dat_cno_fd_create(node.ia, &descriptor, &cno));
        STEP(dat_evd_create(node.ia, 8, cno, DAT_EVD_DTO_FLAG, &evd));
        STEP(dat_evd_resize(evd, 500));
        STEP(dat_ep_create(node.ia, pz, evd, nullptr, node.connections, nullptr, &ep));
        STEP(dat_psp_create_any(node.ia, &qualifier, node.arrivals, DAT_PSP_CONSUMER_FLAG, &psp));

        // Nothing that gives back may fail, whatever else does.
        const auto must_free = [](DAT_RETURN (*release)(DAT_HANDLE), std::initializer_list<DAT_HANDLE> handles) {
            for (DAT_HANDLE each : handles) must(each != nullptr ? ATTEMPT(release(each)) : 0);
        };
        must_free(dat_psp_free, {psp});
        must_free(dat_ep_free, {ep, node.ep});
        must_free(dat_rmr_free, {rmr});
        must_free(dat_lmr_free, {lmr});
        must_free(dat_evd_free, {evd, node.arrivals, node.connections, node.receives, node.requests});
        must_free(dat_cno_free, {cno});
        must_free(dat_pz_free, {pz, node.pz});
        must(ATTEMPT(dat_ia_close(std::exchange(node.ia, nullptr), DAT_CLOSE_GRACEFUL_FLAG)));
    });
}

TEST_F(Sweep, ConnectAcceptAndCloseAbruptly) {
    sweep_pair(false, [](Node& client, Node& server) {
        begin();
        DAT_CR_HANDLE cr = ask(client, client.ep, server);
        STEP(dat_cr_accept(cr, server.ep, 0, nullptr));
        await_event(server.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
        await_event(client.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    });
}

TEST_F(Sweep, RejectARequestThatCameWithAnEndpoint) {
    sweep_pair(false, [](Node& client, Node& server) {
        must(dat_psp_create_any(server.ia, &server.qualifier, server.arrivals, DAT_PSP_PROVIDER_FLAG, &server.psp));
        begin();
        DAT_CR_HANDLE cr = ask(client, client.ep, server);
        STEP(dat_cr_reject(cr, 0, nullptr));
        await_event(client.connections, DAT_CONNECTION_EVENT_PEER_REJECTED);
    });
}

TEST_F(Sweep, SendWriteAndRead) {
    sweep_pair(true, [](Node& client, Node& server) {
        for (const size_t size : {size_t{24}, size_t{100'000}}) {
            client.buffer(pattern(size));
            server.buffer(size);
        }
        begin();
        for (auto [from, to] = std::pair{client.buffers.begin(), server.buffers.begin()}; from != client.buffers.end();
             ++from, ++to) {
            // With an empty segment, a list of twelve is copied to the heap.
            const DAT_COUNT count = client.segments_up_to(12);
            auto outgoing = from->pieces(count - 1);
            auto incoming = to->pieces(count - 1);
            for (auto* list : {&outgoing, &incoming}) list->emplace_back();
            const DAT_RMR_TRIPLET target = to->remote();
            STEP(dat_ep_post_recv(server.ep, count, incoming.data(), {}, plain));
            STEP(dat_ep_post_send(client.ep, count, outgoing.data(), {}, plain));
            await_success(client.requests);
            await_success(server.receives);
            STEP(dat_ep_post_rdma_write(client.ep, count, outgoing.data(), {}, &target, plain));
            await_success(client.requests);
            const DAT_COUNT read_count = std::min(count, client.limits.max_iov_segments_per_rdma_read);
            STEP(dat_ep_post_rdma_read(client.ep, read_count, outgoing.data(), {}, &target, plain));
            await_success(client.requests);
            require(to->bytes == from->bytes, "the data is right");
        }
    });
}

TEST_F(Sweep, ExtensionsAndBinds) {
    SKIP_WITHOUT(Node{}, DAT_IB_ATTR_FETCH_AND_ADD);
    sweep_pair(true, [](Node& client, Node& server) {
        Buffer& own = client.buffer(8);
        DAT_LMR_TRIPLET local = own.local();
        DAT_RMR_TRIPLET remote = server.buffer(8).remote();
        std::array<DAT_RMR_HANDLE, 2> windows{};
        must(dat_rmr_create(client.pz, windows.data()));
        must(dat_rmr_create_for_ep(client.pz, &windows[1]));
        must(receive(server.ep, server.buffer(8).local()));
        begin();
        STEP(dat_ib_post_rdma_write_immed(client.ep, 1, &local, cookie(0), &remote, 7, plain));
        STEP(dat_ib_post_fetch_and_add(client.ep, DAT_UINT64{1}, &local, cookie(0), &remote, plain));
        STEP(dat_ib_post_cmp_and_swap(client.ep, DAT_UINT64{1}, DAT_UINT64{2}, &local, cookie(0), &remote, plain));
        for (int count = 0; count < 3; ++count) await_success(client.requests, DAT_IB_DTO_EVENT);
        for (DAT_RMR_HANDLE rmr : windows) {
            STEP(dat_rmr_bind(rmr, own.lmr, &local, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, client.ep, {}, plain,
                              nullptr));
            await_event(client.requests, DAT_RMR_BIND_COMPLETION_EVENT);
            const DAT_LMR_TRIPLET nothing{};
            STEP(dat_rmr_bind(rmr, own.lmr, &nothing, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, client.ep, {}, plain,
                              nullptr));
            await_event(client.requests, DAT_RMR_BIND_COMPLETION_EVENT);
        }
    });
}

TEST_F(Sweep, NotifierThatIsWatchedByItsDescriptor) {
    sweep_pair(true, [](Node& client, Node& server) {
        pollfd notifier{-1, POLLIN, 0};
        DAT_CNO_HANDLE cno = nullptr;
        must(dat_cno_fd_create(server.ia, &notifier.fd, &cno));
        const DAT_LMR_TRIPLET message = client.buffer(8).local();
        for (int count = 0; count < 3; ++count) must(receive(server.ep, server.buffer(8).local()));
        begin();
        STEP(dat_evd_modify_cno(server.receives, cno));
        for (int count = 0; count < 3; ++count) {
            STEP(send(client.ep, message));
            await([&] { return poll(&notifier, 1, 5) > 0; });
            await_success(server.receives);
        }
    });
}

TEST_F(Sweep, SharedReceives) {
    if (Node{}.provider.srq_supported == DAT_FALSE) GTEST_SKIP() << "the device lacks shared receive queues";
    sweep_pair(false, [](Node& client, Node& server) {
        DAT_LMR_TRIPLET inbox = server.buffer(8).local();
        const DAT_LMR_TRIPLET message = client.buffer(8).local();
        DAT_SRQ_ATTR attributes{2, 1, 0};
        DAT_SRQ_HANDLE srq = nullptr;
        must(dat_srq_create(server.ia, server.pz, &attributes, &srq));
        connect(client, client.ep, server, server.make_ep(nullptr, srq));
        const bool can_grow = !server.named("DAT_IB_SRQ_RESIZE").empty();
        begin();
        DAT_HANDLE other = nullptr;
        STEP(dat_srq_create(server.ia, server.pz, &attributes, &other));
        STEP(dat_ep_create_with_srq(server.ia, server.pz, server.receives, server.requests, server.connections, srq,
                                    nullptr, &other));
        if (can_grow) STEP(dat_srq_resize(srq, 50));
        STEP(dat_srq_post_recv(srq, 1, &inbox, {}));
        STEP(dat_srq_set_lw(srq, 1));
        STEP(send(client.ep, message));
        await_success(client.requests);
        await_success(server.receives);
    });
}

TEST_F(Sweep, Datagrams) {
    SKIP_WITHOUT(Node{}, DAT_IB_ATTR_UD);
    sweep_pair(false, [](Node& client, Node& server) {
        const DAT_EP_ATTR attributes = client.datagram_attributes();
        DAT_EP_HANDLE far = server.make_ep(&attributes);
        must(receive(far, server.buffer(100).local()));
        DAT_LMR_TRIPLET message = client.buffer(8).local();
        begin();
        DAT_EP_HANDLE near = nullptr;
        STEP(dat_ep_create(client.ia, client.pz, client.receives, client.requests, client.connections, &attributes,
                           &near));
        DAT_CR_HANDLE cr = ask(client, near, server, DAT_IB_UD_CONNECTION_REQUEST_EVENT);
        STEP(dat_cr_accept(cr, far, 0, nullptr));
        await_event(server.connections, DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED);
        auto destination =
            extension_of(await_event(client.connections, DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED)).remote_ah;
        STEP(dat_ib_post_send_ud(near, 1, &message, &destination, cookie(0), plain));
        await_success(client.requests, DAT_IB_DTO_EVENT);
    });
}

TEST_F(Sweep, DisconnectAndReset) {
    for (const DAT_CLOSE_FLAGS flags : {DAT_CLOSE_GRACEFUL_FLAG, DAT_CLOSE_ABRUPT_FLAG}) {
        sweep_pair(true, [&](Node& client, Node& server) {
            must(receive(client.ep, client.buffer(8).local()));
            must(
                write(client.ep, client.buffer(8).local(), server.buffer(8).remote(), 0, DAT_COMPLETION_SUPPRESS_FLAG));
            begin();
            must(ATTEMPT(dat_ep_disconnect(client.ep, flags)));
            await_event(client.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
            await_event(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
            STEP(dat_ep_reset(client.ep));
        });
    }
}

TEST(SteadyState, PostsAndPollsOfUpToEightSegmentsAllocateNothing) {
    Node client;
    Node server;
    connect(client, client.ep, server, server.ep);
    Buffer& source = client.buffer(64);
    Buffer& target = server.buffer(64);
    const DAT_RMR_TRIPLET remote = target.remote();
    for (const int count : {1, client.segments_up_to(8)}) {
        auto outgoing = source.pieces(count);
        auto incoming = target.pieces(count);
        long before = 0;
        for (int round = 0; round < 1000; ++round) {
            if (round == 10) before = own_allocations();
            must(dat_ep_post_recv(server.ep, count, incoming.data(), {}, plain));
            must(dat_ep_post_rdma_write(client.ep, count, outgoing.data(), {}, &remote, DAT_COMPLETION_SUPPRESS_FLAG));
            must(dat_ep_post_send(client.ep, count, outgoing.data(), {}, plain));
            DAT_EVENT event{};
            for (int left = 2; left > 0;) {
                for (DAT_EVD_HANDLE evd : {server.receives, client.requests})
                    left -= dat_evd_dequeue(evd, &event) == DAT_SUCCESS ? 1 : 0;
            }
        }
        EXPECT_EQ(own_allocations(), before) << count;
    }
}

}  // namespace
}  // namespace test::faults
