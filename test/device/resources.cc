// The test device's part of libibverbs that makes and frees objects. As on a card, one that is in use
// refuses to go, and so stays in the ledger.
#include <sys/mman.h>
#include <unistd.h>

#include "test/device/objects.h"

using namespace test::device;

namespace {

/// Makes an object in a domain, unless the test wants `name` to fail.
template <class Object>
Object* make_in(ibv_pd* pd, const char* name = __builtin_FUNCTION()) {
    if (Call::fails(name)) return nullptr;
    auto* object = new Object{{}};
    object->context = pd->context;
    object->pd = pd;
    ++static_cast<Domain*>(pd)->users;
    return object;
}

template <class Object>
int free_in_domain(Object* object) {
    --static_cast<Domain*>(object->pd)->users;
    static_cast<Context*>(object->context)->forget(object);
    delete object;
    return 0;
}

bool can_pin(void* address, size_t length, bool is_written) {
    const uintptr_t slack = reinterpret_cast<uintptr_t>(address) % sysconf(_SC_PAGESIZE);
    const int advice = is_written ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
    char* start = static_cast<char*>(address) - slack;
    return madvise(start, 0, advice) != 0 || madvise(start, length + slack, advice) == 0;
}

void count_users(QueuePair& pair, int change) {
    for (ibv_cq* cq : {pair.send_cq, pair.recv_cq}) static_cast<CompletionQueue*>(cq)->users += change;
    if (pair.srq != nullptr) static_cast<SharedQueue*>(pair.srq)->users += change;
}

ibv_mw* allocate_window(ibv_pd* pd, ibv_mw_type type) {
    const Call call;
    auto* window = make_in<Window>(pd, "ibv_alloc_mw");
    if (window == nullptr) return nullptr;
    window->type = type;
    window->rkey = ++fabric().last_number << 8;
    fabric().windows.insert(window);
    return window;
}

int free_window(ibv_mw* mw) {
    const Call call;
    auto* window = static_cast<Window*>(mw);
    window->unbind();
    fabric().windows.erase(window);
    return free_in_domain(window);
}

}  // namespace

void test::device::add_windows(ibv_context_ops& operations) {
    operations.alloc_mw = allocate_window;
    operations.dealloc_mw = free_window;
}

void Window::unbind() {
    if (region == nullptr) return;
    --region->windows;
    region = nullptr;
    fabric().keys.erase(bound_key);
}

ibv_pd* ibv_alloc_pd(ibv_context* context) {
    const Call call;
    return Call::fails() ? nullptr : new Domain{{context, 0}};
}

int ibv_dealloc_pd(ibv_pd* pd) {
    const Call call;
    if (static_cast<Domain*>(pd)->users > 0) return EBUSY;
    delete static_cast<Domain*>(pd);
    return 0;
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, size_t length, uint64_t iova, unsigned access) {
    const Call call;
    const bool is_pinned = can_pin(addr, length, (access & IBV_ACCESS_LOCAL_WRITE) != 0);
    errno = EFAULT;
    auto* region = is_pinned ? make_in<Region>(pd, "ibv_reg_mr") : nullptr;
    if (region == nullptr) return nullptr;
    region->addr = addr;
    region->length = length;
    region->lkey = region->rkey = ++fabric().last_number << 8;
    fabric().keys[region->lkey] = {pd, iova, reinterpret_cast<uintptr_t>(addr), length, access};
    return region;
}

ibv_mr*(ibv_reg_mr)(ibv_pd* pd, void* addr, size_t length, int access) {
    return ibv_reg_mr_iova2(pd, addr, length, reinterpret_cast<uintptr_t>(addr), access);
}

int ibv_dereg_mr(ibv_mr* mr) {
    const Call call;
    if (static_cast<Region*>(mr)->windows > 0) return EBUSY;
    fabric().keys.erase(mr->lkey);
    return free_in_domain(static_cast<Region*>(mr));
}

ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr* /*attr*/) {
    const Call call;
    return make_in<AddressHandle>(pd);
}

int ibv_destroy_ah(ibv_ah* ah) {
    const Call call;
    return free_in_domain(static_cast<AddressHandle*>(ah));
}

ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
    const Call call;
    if (Call::fails()) return nullptr;
    auto* channel = new Channel{{context, 0, 0}};
    channel->fd = channel->events.descriptor();
    return channel;
}

int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
    const Call call;
    if (channel->refcnt > 0) return EBUSY;
    delete static_cast<Channel*>(channel);
    return 0;
}

ibv_cq* ibv_create_cq(ibv_context* context, int cqe, void* cq_context, ibv_comp_channel* channel, int /*comp_vector*/) {
    const Call call;
    if (Call::fails()) return nullptr;
    auto* queue = new CompletionQueue{{context, channel, cq_context, 0, cqe, {}, {}, 0, 0}};
    if (channel != nullptr) ++channel->refcnt;
    fabric().completion_queues.insert(queue);
    return queue;
}

int ibv_resize_cq(ibv_cq* cq, int cqe) {
    const Call call;
    if (Call::fails()) return errno;
    cq->cqe = cqe;
    return 0;
}

int ibv_destroy_cq(ibv_cq* cq) {
    const Call call;
    auto* queue = static_cast<CompletionQueue*>(cq);
    if (queue->users > 0) return EBUSY;
    if (auto* channel = static_cast<Channel*>(cq->channel)) {
        --channel->refcnt;
        channel->events.drop([&](const CompletionQueue* each) { return each == queue; });
    }
    static_cast<Context*>(cq->context)->forget(cq);
    fabric().completion_queues.erase(queue);
    delete queue;
    return 0;
}

int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** cq, void** cq_context) {
    const Call call;
    if (Call::fails()) return -1;
    const auto next = static_cast<Channel*>(channel)->events.pop();
    if (!next) return -1;
    *cq = *next;
    *cq_context = (*next)->cq_context;
    Entry::count("CQ event", 1);
    return 0;
}

void ibv_ack_cq_events(ibv_cq* /*cq*/, unsigned nevents) {
    const Call call;
    Entry::count("CQ event", -static_cast<int>(nevents));
}

ibv_srq* ibv_create_srq(ibv_pd* pd, ibv_srq_init_attr* srq_init_attr) {
    const Call call;
    auto* queue = make_in<SharedQueue>(pd);
    if (queue == nullptr) return nullptr;
    queue->srq_context = srq_init_attr->srq_context;
    queue->attributes = srq_init_attr->attr;
    fabric().shared_queues.insert(queue);
    return queue;
}

int ibv_modify_srq(ibv_srq* srq, ibv_srq_attr* srq_attr, int srq_attr_mask) {
    const Call call;
    if (Call::fails()) return errno;
    ibv_srq_attr& attributes = static_cast<SharedQueue*>(srq)->attributes;
    if ((srq_attr_mask & IBV_SRQ_MAX_WR) != 0) attributes.max_wr = srq_attr->max_wr;
    if ((srq_attr_mask & IBV_SRQ_LIMIT) != 0) attributes.srq_limit = srq_attr->srq_limit;
    return 0;
}

int ibv_destroy_srq(ibv_srq* srq) {
    const Call call;
    auto* queue = static_cast<SharedQueue*>(srq);
    if (queue->users > 0) return EBUSY;
    fabric().shared_queues.erase(queue);
    return free_in_domain(queue);
}

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
    const Call call;
    errno = EINVAL;
    auto* pair = qp_init_attr->cap.max_inline_data <= most_inline ? make_in<QueuePair>(pd) : nullptr;
    if (pair == nullptr) return nullptr;
    pair->qp_context = qp_init_attr->qp_context;
    pair->send_cq = qp_init_attr->send_cq;
    pair->recv_cq = qp_init_attr->recv_cq;
    pair->srq = qp_init_attr->srq;
    pair->qp_type = qp_init_attr->qp_type;
    pair->capacity = qp_init_attr->cap;
    pair->qp_num = ++fabric().last_number;
    fabric().queue_pairs[pair->qp_num] = pair;
    count_users(*pair, 1);
    return pair;
}

int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
    const Call call;
    if (Call::fails()) return errno;
    auto& pair = *static_cast<QueuePair*>(qp);
    if (attr->qp_state == IBV_QPS_ERR) {
        pair.fail();
        return 0;
    }
    if (pair.state == IBV_QPS_ERR || attr->qp_state > pair.state + 1) return EINVAL;
    pair.state = attr->qp_state;
    if ((attr_mask & IBV_QP_DEST_QPN) != 0) pair.peer_number = attr->dest_qp_num;
    pair.wake_peer();
    return 0;
}

int ibv_destroy_qp(ibv_qp* qp) {
    const Call call;
    auto* pair = static_cast<QueuePair*>(qp);
    fabric().queue_pairs.erase(pair->qp_num);
    count_users(*pair, -1);
    return free_in_domain(pair);
}
