// The calls whose instructions callgrind counts, on the test device. Each figure is a dump of its own, which is
// named after the kind of work and its number of segments.
//
//   call-counts ADAPTER main|worker    through DAT, with whichever libraries are loaded, in that thread
//   call-counts                        the same work in bare verbs calls
#include <infiniband/verbs.h>
#include <valgrind/callgrind.h>

#include <future>
#include <iostream>

#include "test/device/device.h"
#include "test/support/node.h"
#include "test/support/process.h"

namespace test {
namespace {

constexpr int warm_up_rounds = 600;
constexpr int rounds = 100;
constexpr int max_segments = 17;
/// Too long to be sent inline, which would be other work.
constexpr size_t message_size = 1024;

enum class Work { send, write, immediate };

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
void figure(const std::string& kind, int segments, Round round) {
    for (int warm_up = 0; warm_up < (segments <= 1 ? warm_up_rounds : 1); ++warm_up) round();
    CALLGRIND_DUMP_STATS_AT("warm-up 0");
    for (int count = 0; count < rounds; ++count) round();
    const std::string name = kind + ' ' + std::to_string(segments);
    CALLGRIND_DUMP_STATS_AT(name.c_str());
}

/// A post and the dequeue of its completion are counted, on the one side or the other.
template <Work work, bool is_shared = false, class Calls>
void count_posts(Calls& calls, const std::string& kind, bool counts_request) {
    for (int segments = 1; segments <= calls.segment_limit(is_shared); ++segments) {
        calls.use_segments(segments);
        figure(kind, segments, [&] {
            if (work != Work::write)
                counted_if(!counts_request, [&] { return calls.template post_receive<is_shared>(); });
            counted_if(counts_request, [&] { return calls.template post<work, is_shared>() && calls.take_request(); });
            if (work != Work::write) counted_if(!counts_request, [&] { return calls.take_receive(); });
        });
    }
}

template <class Calls>
void count(Calls& calls) {
    count_posts<Work::send>(calls, "send", true);
    count_posts<Work::send>(calls, "receive", false);
    count_posts<Work::write>(calls, "write", true);
    count_posts<Work::send, true>(calls, "SRQ", false);
    if (calls.has_immediate_data()) {
        count_posts<Work::immediate>(calls, "immediate", true);
        count_posts<Work::immediate>(calls, "immediate-receive", false);
    }
    figure("empty-dequeue", 0, [&] { counted_if(true, [&] { return !calls.take_receive(); }); });
}

class DatCalls {
public:
    explicit DatCalls(const char* adapter) : client_{adapter}, server_{adapter} {
        DAT_EP_ATTR attributes = client_.defaults();
        attributes.max_recv_iov = attributes.max_request_iov = attributes.max_rdma_write_iov = segments_;
        attributes.max_recv_dtos = attributes.max_request_dtos = 16;
        // Some cards take fewer segments for an SRQ, or have none.
        for (shared_segments_ = segments_; shared_segments_ > 0; --shared_segments_) {
            DAT_SRQ_ATTR shared{16, shared_segments_, 0};
            if (dat_srq_create(server_.ia, server_.pz, &shared, &srq_) == DAT_SUCCESS) break;
        }
        connect(client_, senders_[0] = client_.make_ep(&attributes), server_,
                server_.ep = server_.make_ep(&attributes));
        if (shared_segments_ > 0)
            connect(client_, senders_[1] = client_.make_ep(&attributes), server_, server_.make_ep(&attributes, srq_));
    }

    [[nodiscard]] int segment_limit(bool is_shared) const { return is_shared ? shared_segments_ : segments_; }
    /// The reference's attributes claim it on iWARP too, so this tries it.
    bool has_immediate_data() {
        return post_receive<false>() && post<Work::immediate, false>() && take_request() && take_receive();
    }
    void use_segments(int count) {
        count_ = count;
        outgoing_ = outbox_.pieces(count);
        incoming_ = inbox_.pieces(count);
    }
    template <Work work, bool is_shared>
    bool post() {
        DAT_EP_HANDLE ep = senders_[is_shared ? 1 : 0];
        if (work == Work::send) return dat_ep_post_send(ep, count_, outgoing_.data(), {}, plain) == DAT_SUCCESS;
        return (work == Work::write ? dat_ep_post_rdma_write(ep, count_, outgoing_.data(), {}, &target_, plain)
                                    : dat_ib_post_rdma_write_immed(ep, count_, outgoing_.data(), cookie(0), &target_, 1,
                                                                   plain)) == DAT_SUCCESS;
    }
    template <bool is_shared>
    bool post_receive() {
        return (is_shared ? dat_srq_post_recv(srq_, count_, incoming_.data(), {})
                          : dat_ep_post_recv(server_.ep, count_, incoming_.data(), {}, plain)) == DAT_SUCCESS;
    }
    bool take_request() { return dat_evd_dequeue(client_.requests, &event_) == DAT_SUCCESS; }
    bool take_receive() { return dat_evd_dequeue(server_.receives, &event_) == DAT_SUCCESS; }

    /// As a program's main thread does before it starts a progress thread.
    void use_first() {
        use_segments(1);
        for (int round = 0; round < warm_up_rounds; ++round)
            require(post_receive<false>() && post<Work::send, false>() && take_request() && take_receive(),
                    "a message passes");
    }

private:
    Node client_;
    Node server_;
    Buffer& outbox_ = client_.buffer(message_size, DAT_MEM_PRIV_ALL_FLAG);
    Buffer& inbox_ = server_.buffer(message_size, DAT_MEM_PRIV_ALL_FLAG);
    DAT_RMR_TRIPLET target_ = inbox_.remote();
    int segments_ = client_.segments_up_to(max_segments);
    int shared_segments_{};
    DAT_SRQ_HANDLE srq_{};
    std::array<DAT_EP_HANDLE, 2> senders_{};  ///< The second one's peer has the SRQ.
    int count_{};
    std::vector<DAT_LMR_TRIPLET> outgoing_;
    std::vector<DAT_LMR_TRIPLET> incoming_;
    DAT_EVENT event_{};
};

/// QPs that are connected to themselves. The process ends without freeing them.
class VerbsCalls {
public:
    VerbsCalls() {
        ibv_context* context = ibv_open_device(ibv_get_device_list(nullptr)[0]);
        ibv_pd* pd = ibv_alloc_pd(context);
        mr_ = ibv_reg_mr_iova2(pd, bytes_.data(), bytes_.size(), address(),
                               IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
        for (ibv_cq** cq : {&send_cq_, &recv_cq_}) *cq = ibv_create_cq(context, 16, nullptr, nullptr, 0);
        ibv_srq_init_attr shared{nullptr, {16, max_segments, 0}};
        srq_ = ibv_create_srq(pd, &shared);
        qps_ = {make_qp(pd, nullptr), make_qp(pd, srq_)};
    }

    static int segment_limit(bool /*is_shared*/) { return max_segments; }
    static bool has_immediate_data() { return true; }
    void use_segments(int count) {
        count_ = count;
        segments_.assign(count, {address(), static_cast<uint32_t>(message_size / count), mr_->lkey});
    }
    template <Work kind, bool is_shared>
    bool post() {
        ibv_send_wr work;
        work.wr_id = 0;
        work.next = nullptr;
        work.sg_list = segments_.data();
        work.num_sge = count_;
        work.opcode =
            kind == Work::send ? IBV_WR_SEND : (kind == Work::write ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_WRITE_WITH_IMM);
        work.send_flags = IBV_SEND_SIGNALED;
        if (kind != Work::send) work.wr.rdma = {address(), mr_->rkey};
        if (kind == Work::immediate) work.imm_data = 1;
        ibv_send_wr* refused;
        return ibv_post_send(qps_[is_shared ? 1 : 0], &work, &refused) == 0;
    }
    template <bool is_shared>
    bool post_receive() {
        ibv_recv_wr work{0, nullptr, segments_.data(), count_};
        ibv_recv_wr* refused;
        return (is_shared ? ibv_post_srq_recv(srq_, &work, &refused) : ibv_post_recv(qps_[0], &work, &refused)) == 0;
    }
    bool take_request() { return ibv_poll_cq(send_cq_, 1, &completion_) == 1; }
    bool take_receive() { return ibv_poll_cq(recv_cq_, 1, &completion_) == 1; }

private:
    ibv_qp* make_qp(ibv_pd* pd, ibv_srq* srq) {
        ibv_qp_init_attr wanted{nullptr,    send_cq_, recv_cq_, srq, {16, 16, max_segments, max_segments, 0},
                                IBV_QPT_RC, 0};
        ibv_qp* qp = ibv_create_qp(pd, &wanted);
        ibv_qp_attr attributes{};
        ibv_port_attr port{};
        ibv_query_port(pd->context, 1, &port);
        attributes.port_num = attributes.ah_attr.port_num = 1;
        attributes.ah_attr.dlid = port.lid;
        attributes.dest_qp_num = qp->qp_num;
        attributes.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
        const auto move_to = [&](ibv_qp_state state, int mask) {
            attributes.qp_state = state;
            require(ibv_modify_qp(qp, &attributes, IBV_QP_STATE | mask) == 0, "the queue pair starts");
        };
        move_to(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
        move_to(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                                 IBV_QP_MIN_RNR_TIMER);
        move_to(IBV_QPS_RTS,
                IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC);
        return qp;
    }
    uint64_t address() { return reinterpret_cast<uintptr_t>(bytes_.data()); }

    std::vector<uint8_t> bytes_ = pattern(message_size);
    ibv_mr* mr_{};
    ibv_cq* send_cq_{};
    ibv_cq* recv_cq_{};
    ibv_srq* srq_{};
    std::array<ibv_qp*, 2> qps_{};  ///< The second one has the SRQ.
    int count_{};
    std::vector<ibv_sge> segments_;
    ibv_wc completion_{};
};

}  // namespace
}  // namespace test

int main(int count, char** arguments) try {
    test::device::on_crossing = test::toggle;  // The device's own work is not counted.
    test::device::set({.work_time = {}});      // So that no poll is empty.
    if (count > 2) {
        test::DatCalls calls{arguments[1]};
        calls.use_first();
        const bool is_worker = std::string_view{arguments[2]} == "worker";
        std::async(is_worker ? std::launch::async : std::launch::deferred, [&] { test::count(calls); }).get();
        std::_Exit(0);  // The reference can hang in its teardown.
    }
    test::VerbsCalls calls;
    test::count(calls);
    return 0;
} catch (const std::exception& failure) {
    std::cerr << "call-counts: " << failure.what() << '\n';
    return 1;
}
