// The test device's part of libibverbs that makes and frees objects other than queue pairs. As on a
// card, one that is in use refuses to go, and so stays in the ledger.
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <utility>

#include "test/device/objects.h"

using namespace test::device;

namespace {

bool can_pin(void* address, size_t length, bool is_written) {
    const uintptr_t slack = reinterpret_cast<uintptr_t>(address) % sysconf(_SC_PAGESIZE);
    const int advice = is_written ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
    char* start = static_cast<char*>(address) - slack;
    return madvise(start, 0, advice) != 0 || madvise(start, length + slack, advice) == 0;
}

/// The ring's size is a power of two, and one entry of it stays free.
int granted_entries(int wanted) { return static_cast<int>(std::bit_ceil(wanted + 1U)) - 1; }

ibv_mw* allocate_window(ibv_pd* pd, ibv_mw_type type) {
    const Call call;
    Call::take_control_time();
    errno = EOPNOTSUPP;
    auto* window = driver_of(pd->context).allocates_windows ? make_in<Window>(pd, "ibv_alloc_mw") : nullptr;
    if (window == nullptr) return nullptr;
    window->type = type;
    window->handle = ++fabric().last_number;
    window->rkey = window->handle << 8;
    fabric().windows[window->handle] = window;
    return window;
}

int free_window(ibv_mw* mw) {
    const Call call;
    Call::take_control_time();
    auto* window = static_cast<Window*>(mw);
    window->unbind();
    fabric().windows.erase(window->handle);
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
    return Call::fails_on(context) ? nullptr : new Domain{{context, 0}};
}

int ibv_dealloc_pd(ibv_pd* pd) {
    const Call call;
    if (static_cast<Domain*>(pd)->users > 0) return EBUSY;
    const int result = result_of_destroy(pd->context);
    delete static_cast<Domain*>(pd);
    return result;
}

int ibv_fork_init() {
    const Call call;
    fabric().is_fork_safe = fabric().is_fork_safe || !fabric().has_registered;
    return fabric().is_fork_safe ? 0 : EINVAL;
}

/// Its kernel is older than 5.12.
ibv_fork_status ibv_is_fork_initialized() { return is_fork_safe() ? IBV_FORK_ENABLED : IBV_FORK_DISABLED; }

bool test::device::is_fork_safe() {
    const Call call;
    return fabric().is_fork_safe;
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, size_t length, uint64_t iova, unsigned access) {
    const Call call;
    Call::take_control_time();
    const bool is_pinned = can_pin(addr, length, (access & (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND)) != 0);
    fabric().has_registered = true;
    errno = EFAULT;
    auto* region = is_pinned ? make_in<Region>(pd, "ibv_reg_mr") : nullptr;
    if (region == nullptr) return nullptr;
    region->addr = addr;
    region->length = length;
    region->lkey = region->rkey = ++fabric().last_number << 8;
    fabric().keys[region->lkey] = {pd, iova, reinterpret_cast<uintptr_t>(addr), length, access};
    fabric().regions[region->lkey] = region;
    return region;
}

ibv_mr*(ibv_reg_mr)(ibv_pd* pd, void* addr, size_t length, int access) {
    return ibv_reg_mr_iova2(pd, addr, length, reinterpret_cast<uintptr_t>(addr), access);
}

int ibv_dereg_mr(ibv_mr* mr) {
    const Call call;
    if (static_cast<Region*>(mr)->windows > 0) return EBUSY;
    fabric().keys.erase(mr->lkey);
    fabric().regions.erase(mr->lkey);
    return free_in_domain(static_cast<Region*>(mr));
}

ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr* attr) {
    const Call call;
    Call::take_control_time();
    const auto path = is_iwarp(pd->context) ? std::nullopt : Path::of(card_of(pd->context), *attr);
    errno = driver_of(pd->context).creates_address_handles ? EINVAL : EOPNOTSUPP;
    auto* handle = errno == EINVAL && path && path->resolve() ? make_in<AddressHandle>(pd) : nullptr;
    if (handle != nullptr) handle->path = *path;
    return handle;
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
    static_cast<Context*>(context)->channels.insert(channel);
    return channel;
}

int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
    const Call call;
    if (channel->refcnt > 0) return EBUSY;
    static_cast<Context*>(channel->context)->channels.erase(static_cast<Channel*>(channel));
    delete static_cast<Channel*>(channel);
    return 0;
}

ibv_cq* ibv_create_cq(ibv_context* context, int cqe, void* cq_context, ibv_comp_channel* channel, int /*comp_vector*/) {
    const Call call;
    if (Call::fails_on(context)) return nullptr;
    if (cqe < 1 || cqe > std::min(driver_of(context).max_cqe, driver_of(context).largest_cq))
        return refuse_size(context);
    auto* queue = new CompletionQueue{{context, channel, cq_context, 0, granted_entries(cqe), {}, {}, 0, 0}};
    if (channel != nullptr) ++channel->refcnt;
    fabric().completion_queues.insert(queue);
    return queue;
}

int ibv_resize_cq(ibv_cq* cq, int cqe) {
    const Call call;
    static_cast<CompletionQueue*>(cq)->has_lost_its_memory = driver_of(cq->context).refused_resize_breaks_cq;
    if (!driver_of(cq->context).resizes_cq) return EOPNOTSUPP;
    if (Call::fails_on(cq->context)) return errno;
    if (cqe > driver_of(cq->context).max_cqe || cqe < std::ssize(static_cast<CompletionQueue*>(cq)->entries))
        return EINVAL;
    cq->cqe = granted_entries(cqe);
    return 0;
}

int ibv_destroy_cq(ibv_cq* cq) {
    const Call call;
    auto* queue = static_cast<CompletionQueue*>(cq);
    queue->touch();
    if (queue->users > 0) return EBUSY;
    const int result = result_of_destroy(cq->context);
    if (auto* channel = static_cast<Channel*>(cq->channel)) {
        if (result == 0) --channel->refcnt;
        channel->events.drop([&](const CompletionQueue* each) { return each == queue; });
    }
    static_cast<Context*>(cq->context)->forget(cq);
    for (const Completion& each : queue->entries) each.free_slots();
    fabric().completion_queues.erase(queue);
    delete queue;
    return result;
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
    const Driver& driver = driver_of(pd->context);
    const ibv_srq_attr& wanted = srq_init_attr->attr;
    errno = EINVAL;
    if (driver.max_srq == 0 || std::cmp_greater(wanted.max_wr, driver.max_qp_wr) ||
        std::cmp_greater(wanted.max_sge, driver.max_sge))
        return nullptr;
    auto* queue = make_in<SharedQueue>(pd);
    if (queue == nullptr) return nullptr;
    queue->srq_context = srq_init_attr->srq_context;
    queue->attributes = srq_init_attr->attr;
    fabric().shared_queues.insert(queue);
    return queue;
}

int ibv_modify_srq(ibv_srq* srq, ibv_srq_attr* srq_attr, int srq_attr_mask) {
    const Call call;
    if (Call::fails_on(srq->context)) return errno;
    if ((srq_attr_mask & IBV_SRQ_MAX_WR) != 0 &&
        (driver_of(srq->context).capability_flags & IBV_DEVICE_SRQ_RESIZE) == 0)
        return EINVAL;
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
