// The calls whose instructions callgrind counts, on the test device. Each figure is a dump of its own.
//
//   call-counts ADAPTER    through DAT, with whichever libraries are loaded
//   call-counts            the same work in bare verbs calls
#include <infiniband/verbs.h>
#include <valgrind/callgrind.h>

#include <iostream>

#include "test/device/device.h"
#include "test/support/node.h"
#include "test/support/process.h"

namespace test {
namespace {

constexpr int rounds = 10'000;
/// Too long to be sent inline, which would be other work.
constexpr size_t message_size = 1024;

thread_local bool is_counting = false;

void toggle() {
    if (is_counting) CALLGRIND_TOGGLE_COLLECT;
}

template <class Body>
void counted_if(bool is_counted, Body body) {
    is_counting = is_counted;
    toggle();
    const bool has_worked = body();
    toggle();
    is_counting = false;
    if (!has_worked) throw std::runtime_error{"a call failed"};
}

template <class Round>
void figure(const std::string& name, Round round) {
    for (int warm_up = 0; warm_up < rounds; ++warm_up) round();
    CALLGRIND_ZERO_STATS;
    for (int count = 0; count < rounds; ++count) round();
    CALLGRIND_DUMP_STATS_AT(name.c_str());
}

template <class Calls>
void count(Calls& calls) {
    device::on_crossing = toggle;    // The device's own work is not counted.
    device::set({.work_time = {}});  // So that no poll is empty.
    for (const int segments : {1, 16}) {
        calls.use_segments(segments);
        for (const bool is_send : {true, false}) {
            figure((is_send ? "send-" : "receive-") + std::to_string(segments), [&] {
                counted_if(!is_send, [&] { return calls.post_receive(); });
                counted_if(is_send, [&] { return calls.post_send() && calls.take_send(); });
                counted_if(!is_send, [&] { return calls.take_receive(); });
            });
        }
    }
    figure("empty", [&] { counted_if(true, [&] { return !calls.take_receive(); }); });
}

class DatCalls {
public:
    explicit DatCalls(const char* adapter) : client_{adapter}, server_{adapter} {
        DAT_EP_ATTR attributes = client_.defaults();
        attributes.max_recv_iov = attributes.max_request_iov = 16;
        client_.ep = client_.make_ep(&attributes);
        server_.ep = server_.make_ep(&attributes);
        connect(client_, client_.ep, server_, server_.ep);
    }

    void use_segments(int count) {
        count_ = count;
        outgoing_ = client_.buffer(message_size).pieces(count);
        incoming_ = server_.buffer(message_size).pieces(count);
    }
    bool post_send() { return dat_ep_post_send(client_.ep, count_, outgoing_.data(), {}, plain) == DAT_SUCCESS; }
    bool post_receive() { return dat_ep_post_recv(server_.ep, count_, incoming_.data(), {}, plain) == DAT_SUCCESS; }
    bool take_send() { return dat_evd_dequeue(client_.requests, &event_) == DAT_SUCCESS; }
    bool take_receive() { return dat_evd_dequeue(server_.receives, &event_) == DAT_SUCCESS; }

private:
    Node client_;
    Node server_;
    int count_{};
    std::vector<DAT_LMR_TRIPLET> outgoing_;
    std::vector<DAT_LMR_TRIPLET> incoming_;
    DAT_EVENT event_{};
};

/// One queue pair that is connected to itself. The process ends without freeing it.
class VerbsCalls {
public:
    VerbsCalls() {
        ibv_context* context = ibv_open_device(ibv_get_device_list(nullptr)[0]);
        ibv_pd* pd = ibv_alloc_pd(context);
        key_ = ibv_reg_mr_iova2(pd, bytes_.data(), bytes_.size(), address(), IBV_ACCESS_LOCAL_WRITE)->lkey;
        const auto queue = [&] { return ibv_create_cq(context, 16, nullptr, nullptr, 0); };
        ibv_qp_init_attr wanted{nullptr, queue(), queue(), nullptr, {16, 16, 16, 16, 0}, IBV_QPT_RC, 0};
        qp_ = ibv_create_qp(pd, &wanted);
        ibv_qp_attr attributes{};
        ibv_port_attr port{};
        ibv_query_port(context, 1, &port);
        attributes.port_num = attributes.ah_attr.port_num = 1;
        attributes.ah_attr.dlid = port.lid;
        attributes.dest_qp_num = qp_->qp_num;
        const auto move_to = [&](ibv_qp_state state, int mask) {
            attributes.qp_state = state;
            require(ibv_modify_qp(qp_, &attributes, IBV_QP_STATE | mask) == 0, "the queue pair starts");
        };
        move_to(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
        move_to(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                                 IBV_QP_MIN_RNR_TIMER);
        move_to(IBV_QPS_RTS,
                IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC);
    }

    void use_segments(int count) {
        count_ = count;
        segments_.assign(count, {address(), static_cast<uint32_t>(message_size / count), key_});
    }
    bool post_send() {
        ibv_send_wr work;
        work.wr_id = 0;
        work.next = nullptr;
        work.sg_list = segments_.data();
        work.num_sge = count_;
        work.opcode = IBV_WR_SEND;
        work.send_flags = IBV_SEND_SIGNALED;
        ibv_send_wr* refused;
        return ibv_post_send(qp_, &work, &refused) == 0;
    }
    bool post_receive() {
        ibv_recv_wr work{0, nullptr, segments_.data(), count_};
        ibv_recv_wr* refused;
        return ibv_post_recv(qp_, &work, &refused) == 0;
    }
    bool take_send() { return ibv_poll_cq(qp_->send_cq, 1, &completion_) == 1; }
    bool take_receive() { return ibv_poll_cq(qp_->recv_cq, 1, &completion_) == 1; }

private:
    uint64_t address() { return reinterpret_cast<uintptr_t>(bytes_.data()); }

    std::vector<uint8_t> bytes_ = pattern(message_size);
    uint32_t key_{};
    ibv_qp* qp_{};
    int count_{};
    std::vector<ibv_sge> segments_;
    ibv_wc completion_{};
};

}  // namespace
}  // namespace test

int main(int count, char** arguments) try {
    if (count > 1) {
        test::DatCalls calls{arguments[1]};
        test::count(calls);
        std::_Exit(0);  // The reference can hang in its teardown.
    }
    test::VerbsCalls calls;
    test::count(calls);
    return 0;
} catch (const std::exception& failure) {
    std::cerr << "call-counts: " << failure.what() << '\n';
    return 1;
}
