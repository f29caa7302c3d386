// The fault sweep through DAT 1.2, whose own part is the translation of segments and events.
#include "test/dat12/node.h"
#include "test/sweep/sweep.h"

namespace test::v1 {
namespace {

using namespace test::faults;

void await_success(DAT_EVD_HANDLE evd) {
    DAT_EVENT event{};
    await([&] { return ATTEMPT(dat_evd_dequeue(evd, &event)) == DAT_SUCCESS; });
    const auto status = event.event_data.dto_completion_event_data.status;
    if (status != DAT_DTO_SUCCESS) give_up("status", status);
}

TEST(Version1Sweep, RegisterAndEachPostOfManySegments) {
    const Setting quiet{"DAPL_LOG", "silent"};
    const Setting few_receives{"DAPL_UCM_QP_SIZE", "8"};
    sweep([] {
        Node server;
        Node client;
        client.connect(server);
        Buffer& source = client.buffer(120);
        Buffer& target = server.buffer(120);
        auto outgoing = source.pieces(12);
        auto incoming = target.pieces(12);
        DAT_HANDLE made = nullptr;
        begin();
        STEP(dat_lmr_create(client.ia, DAT_MEM_TYPE_VIRTUAL, {source.bytes.data()}, 120, client.pz,
                            DAT_MEM_PRIV_ALL_FLAG, &made, nullptr, nullptr, nullptr, nullptr));
        STEP(dat_ep_create(client.ia, client.pz, client.receives, client.requests, client.connections, nullptr, &made));
        STEP(dat_lmr_sync_rdma_read(client.ia, outgoing.data(), 12));
        STEP(dat_ep_post_recv(server.ep, 12, incoming.data(), {}, plain));
        STEP(dat_ep_post_send(client.ep, 12, outgoing.data(), {}, plain));
        STEP(dat_ep_post_rdma_write(client.ep, 12, outgoing.data(), {}, &target.remote, plain));
        STEP(dat_ep_post_rdma_read(client.ep, 12, outgoing.data(), {}, &target.remote, plain));
        for (int count = 0; count < 3; ++count) await_success(client.requests);
        await_success(server.receives);
    });
}

}  // namespace
}  // namespace test::v1
