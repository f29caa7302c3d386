// The calls of the test device's data path. They queue work, and hand out its completions.
#include <pthread.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <utility>

#include "test/device/objects.h"

namespace test::device {
namespace {

/// A post returns its error, and leaves errno stale.
template <class Work, class Post>
int post(const ibv_context* context, const char* name, Work* work, Work** refused, Post post_one) {
    if (std::is_same_v<Work, ibv_send_wr> && driver_of(context).requests_are_cancellation_points) pthread_testcancel();
    const Call call;
    int result = Call::fails(name) ? errno : 0;
    for (; work != nullptr && result == 0; work = work->next) result = post_one(*(*refused = work));
    errno = EDOM;
    return result;
}

bool is_refused_in_error(const QueuePair& pair) {
    return pair.state == IBV_QPS_ERR && driver_of(pair.context).refuses_posts_in_error;
}

template <class Work>
bool has_bad_segment_count(const ibv_context* context, const Work& work, uint32_t max_sge) {
    return std::cmp_greater(work.num_sge, max_sge) || (work.num_sge == 0 && driver_of(context).refuses_empty_lists);
}

int name_bind(const QueuePair& pair, Request& request) {
    const ibv_mr* region = request.work.bind_mw.bind_info.mr;
    if (region == nullptr) return EFAULT;  // Most drivers would crash.
    const auto known = fabric().regions.find(region->lkey);
    if (driver_of(pair.context).has_private_mr && (known == fabric().regions.end() || known->second != region))
        return EINVAL;
    request.window = request.work.bind_mw.mw->handle;
    request.region_key = region->lkey;
    return 0;
}

int post_request(QueuePair& pair, const ibv_send_wr& work) {
    const ibv_qp_cap& capacity = pair.attributes.cap;
    if (is_refused_in_error(pair)) return -EINVAL;
    if (pair.state < IBV_QPS_RTS || std::cmp_greater(work.num_sge, capacity.max_send_sge)) return EINVAL;
    if (work.opcode == IBV_WR_RDMA_READ &&
        has_bad_segment_count(pair.context, work, driver_of(pair.context).max_sge_rd))
        return EINVAL;
    if (work.opcode == IBV_WR_RDMA_WRITE_WITH_IMM && !driver_of(pair.context).has_immediate_data) return EINVAL;
    if (pair.requests_posted - pair.requests_freed >= capacity.max_send_wr) return ENOMEM;

    Request request{.work = work, .segments = {work.sg_list, work.sg_list + work.num_sge}};
    if ((work.send_flags & IBV_SEND_INLINE) != 0) {
        if (length_of(request.segments) > capacity.max_inline_data) return EINVAL;
        if (driver_of(pair.context).inlines_only_one_segment && work.num_sge > 1) request.segments.resize(1);
        for (const ibv_sge& each : request.segments)
            std::copy_n(reinterpret_cast<const uint8_t*>(each.addr), each.length, std::back_inserter(request.inlined));
    }
    if (pair.qp_type == IBV_QPT_UD) request.path = static_cast<AddressHandle*>(work.wr.ud.ah)->path;
    if (const int problem = work.opcode == IBV_WR_BIND_MW ? name_bind(pair, request) : 0; problem != 0) return problem;
    request.sequence = ++pair.requests_posted;
    pair.requests.push_back(std::move(request));
    pair.state == IBV_QPS_ERR ? pair.fail() : pair.ring();
    return 0;
}

int post_send(ibv_qp* qp, ibv_send_wr* work, ibv_send_wr** refused) {
    return post(qp->context, "ibv_post_send", work, refused, [&](const ibv_send_wr& each) {
        Call::write_to_stream();
        return post_request(*static_cast<QueuePair*>(qp), each);
    });
}

int bind_window(ibv_qp* qp, ibv_mw* mw, ibv_mw_bind* request) {
    ibv_send_wr work{};
    work.wr_id = request->wr_id;
    work.opcode = IBV_WR_BIND_MW;
    work.send_flags = request->send_flags;
    work.bind_mw = {mw, ibv_inc_rkey(mw->rkey), request->bind_info};
    ibv_send_wr* refused = nullptr;
    const int result = post_send(qp, &work, &refused);
    if (result == 0) mw->rkey = work.bind_mw.rkey;
    return result;
}

Receive receive_of(const ibv_recv_wr& work) { return {work.wr_id, {work.sg_list, work.sg_list + work.num_sge}}; }

int post_receive(ibv_qp* qp, ibv_recv_wr* work, ibv_recv_wr** refused) {
    auto& pair = *static_cast<QueuePair*>(qp);
    return post(qp->context, "ibv_post_recv", work, refused, [&](const ibv_recv_wr& each) {
        const ibv_qp_cap& capacity = pair.attributes.cap;
        if (is_refused_in_error(pair) || has_bad_segment_count(qp->context, each, capacity.max_recv_sge))
            return -EINVAL;
        if (pair.state == IBV_QPS_RESET || pair.srq != nullptr) return EINVAL;
        if (pair.receive_slots_in_use >= capacity.max_recv_wr) return ENOMEM;
        ++pair.receive_slots_in_use;
        pair.receives.push_back(receive_of(each));
        pair.state == IBV_QPS_ERR ? pair.fail() : pair.wake_peer();
        return 0;
    });
}

int post_shared(ibv_srq* srq, ibv_recv_wr* work, ibv_recv_wr** refused) {
    auto& shared = *static_cast<SharedQueue*>(srq);
    return post(srq->context, "ibv_post_srq_recv", work, refused, [&](const ibv_recv_wr& each) {
        if (has_bad_segment_count(srq->context, each, shared.attributes.max_sge)) return EINVAL;
        if (shared.slots_in_use >= shared.attributes.max_wr) return ENOMEM;
        ++shared.slots_in_use;
        shared.receives.push_back(receive_of(each));
        for (const uint32_t number : std::exchange(shared.waiting_senders, {})) {
            if (QueuePair* sender = fabric().find(number)) sender->ring();
        }
        return 0;
    });
}

/// The driver takes each segment's address for a pointer, whatever its key says.
void scatter_from_cqe(const Completion& completion) {
    std::span rest{completion.payload};
    for (const ibv_sge& segment : completion.segments) {
        const size_t size = std::min<size_t>(segment.length, rest.size());
        std::copy_n(rest.begin(), size, reinterpret_cast<uint8_t*>(segment.addr));
        rest = rest.subspan(size);
    }
}

int poll(ibv_cq* cq, int room, ibv_wc* completions) {
    const Call call;
    static_cast<CompletionQueue*>(cq)->touch();
    auto& entries = static_cast<CompletionQueue*>(cq)->entries;
    int count = 0;
    for (; count < room && !entries.empty(); entries.pop_front()) {
        scatter_from_cqe(entries.front());
        entries.front().free_slots();
        completions[count++] = entries.front().entry;
    }
    if (fabric().engine) fabric().engine->run_due_tasks();
    return count;
}

int arm(ibv_cq* cq, int solicited_only) {
    const Call call;
    if (Call::fails("ibv_req_notify_cq")) return errno;
    if (solicited_only != 0 && !driver_of(cq->context).arms_for_solicited) return -EOPNOTSUPP;
    using enum CompletionQueue::Armed;
    auto& armed = static_cast<CompletionQueue*>(cq)->armed;
    armed = std::max(armed, solicited_only != 0 ? for_solicited : for_any);
    return 0;
}

}  // namespace

void Completion::free_slots() const {
    if (frees == Frees::shared_receive && fabric().shared_queues.contains(shared_queue)) --shared_queue->slots_in_use;
    QueuePair* pair = fabric().find(entry.qp_num);
    if (pair == nullptr) return;
    if (frees == Frees::requests) pair->requests_freed = std::max(pair->requests_freed, requests_done);
    if (frees == Frees::receive && pair->receive_slots_in_use > 0) --pair->receive_slots_in_use;
}

Delivery last_delivery() {
    const Call call;
    return fabric().last_delivery;
}

void deliver(const Delivery& delivery) {
    const Call call;
    static_cast<CompletionQueue*>(delivery.queue)->push({.entry = delivery.completion}, false);
}

void CompletionQueue::touch() const {
    if (!has_lost_its_memory) return;
    std::fputs("test device: a CQ is used after a refused resize has unmapped it\n", stderr);
    std::abort();
}

void CompletionQueue::push(Completion completion, bool is_solicited) {
    auto& owner = *static_cast<Context*>(context);
    if (has_overrun || owner.is_lost) return;
    if (std::ssize(entries) >= cqe) {
        has_overrun = true;
        return owner.raise(IBV_EVENT_CQ_ERR, this);
    }
    fabric().last_delivery = {this, completion.entry};
    const bool is_urgent = is_solicited || completion.entry.status != IBV_WC_SUCCESS;
    entries.push_back(std::move(completion));
    if (armed < (is_urgent ? Armed::for_solicited : Armed::for_any)) return;
    armed = Armed::no;
    if (channel != nullptr) static_cast<Channel*>(channel)->events.push(this);
}

void add_data_path(ibv_context_ops& operations) {
    operations.post_send = post_send;
    operations.post_recv = post_receive;
    operations.post_srq_recv = post_shared;
    operations.bind_mw = bind_window;
    operations.poll_cq = poll;
    operations.req_notify_cq = arm;
}

}  // namespace test::device
