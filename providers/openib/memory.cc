#include "providers/openib/memory.h"

#include <sys/resource.h>

#include "dat/common/boundary.h"

namespace dapl::openib {
namespace {

Status fail_registration(const Port& port, uint64_t length, int number) {
    rlimit limit{};
    if ((number == ENOMEM || number == EPERM) && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
        limit.rlim_cur != RLIM_INFINITY) {
        return fail(out_of(DAT_RESOURCE_MEMORY_REGION),
                    "cannot register %lu KiB on %s: the locked-memory limit is %lu KiB (raise ulimit -l)",
                    (length + 1023) / 1024, port.name(), limit.rlim_cur / 1024);
    }
    const Status status = port.failed("ibv_reg_mr", number, DAT_RESOURCE_MEMORY_REGION);
    return number == EFAULT ? invalid_argument(3) : status;
}

}  // namespace

unsigned remote_access(transport::Rights rights) {
    unsigned access = 0;
    if ((rights & DAT_MEM_PRIV_REMOTE_READ_FLAG) != 0) access |= IBV_ACCESS_REMOTE_READ;
    if ((rights & DAT_MEM_PRIV_REMOTE_WRITE_FLAG) != 0) access |= IBV_ACCESS_REMOTE_WRITE;
    if ((rights & DAT_IB_MEM_PRIV_REMOTE_ATOMIC) != 0) access |= IBV_ACCESS_REMOTE_ATOMIC;
    return access;
}

Status Zone::open() {
    pd_.reset(ibv_alloc_pd(port().context()));
    return pd_ ? Status::ok() : port().failed("ibv_alloc_pd", errno, DAT_RESOURCE_PROTECTION_DOMAIN);
}

Status Zone::register_memory(const transport::RegionSetup& setup, std::unique_ptr<transport::Region>& region) {
    return transport::make<Region>(region, std::tie(*this), setup);
}

Status Zone::create_window(bool for_one_queue, std::unique_ptr<transport::Window>& window) {
    return transport::make<Window>(window, std::tie(), port(), pd(), for_one_queue ? IBV_MW_TYPE_2 : IBV_MW_TYPE_1);
}

Status Zone::create_address_handle(const transport::Route& route, std::unique_ptr<transport::AddressHandle>& handle) {
    return transport::make<AddressHandle>(handle, std::tie(), *this, route);
}

Status Zone::create_shared_queue(const transport::SharedQueueSetup& setup,
                                 std::unique_ptr<transport::SharedQueue>& queue) {
    return transport::make<SharedQueue>(queue, std::tie(*this), setup);
}

Status Region::open(const transport::RegionSetup& setup) {
    const auto& capabilities = zone_.device().capabilities();
    unsigned access = remote_access(setup.rights);
    // Verbs lets a peer change only what this side may change too.
    if ((setup.rights & DAT_MEM_PRIV_LOCAL_WRITE_FLAG) != 0 || (access & ~IBV_ACCESS_REMOTE_READ) != 0)
        access |= IBV_ACCESS_LOCAL_WRITE;
    if (!capabilities.atomics) access &= ~IBV_ACCESS_REMOTE_ATOMIC;
    // Some drivers pin a bindable region for writing, which read-only memory does not allow.
    if ((capabilities.zone_windows || capabilities.queue_windows) && (access & IBV_ACCESS_LOCAL_WRITE) != 0)
        access |= IBV_ACCESS_MW_BIND;

    if (setup.zero_based && reinterpret_cast<uintptr_t>(setup.address) % sysconf(_SC_PAGESIZE) != 0) {
        return fail(not_supported, "a zero-based region on %s must start on a page boundary", zone_.port().name());
    }
    const uint64_t base = setup.zero_based ? 0 : reinterpret_cast<uintptr_t>(setup.address);
    mr_.reset(ibv_reg_mr_iova2(zone_.pd(), setup.address, setup.length, base, access));
    if (!mr_) return fail_registration(zone_.port(), setup.length, errno);
    if (setup.zero_based) zone_.device().forbid_inline_data();
    return Status::ok();
}

Status Region::release() {
    DAPL_TRY(zone_.port().check("ibv_dereg_mr", ibv_dereg_mr(mr_.get())));
    static_cast<void>(mr_.release());
    return Status::ok();
}

Status Window::open(const Port& port, ibv_pd* pd, ibv_mw_type type) {
    mw_.reset(ibv_alloc_mw(pd, type));
    return mw_ ? Status::ok() : port.failed("ibv_alloc_mw", errno, DAT_RESOURCE_MEMORY_REGION);
}

Status AddressHandle::open(const Zone& zone, const transport::Route& route) {
    ibv_ah_attr vector = zone.port().address_vector(route);
    ah_.reset(ibv_create_ah(zone.pd(), &vector));
    return ah_ ? Status::ok() : zone.port().failed("ibv_create_ah", errno);
}

Status SharedQueue::open(const transport::SharedQueueSetup& setup) {
    ibv_srq_init_attr attributes{setup.owner, {setup.depth, setup.segments, 0}};
    srq_.reset(ibv_create_srq(zone_.pd(), &attributes));
    depth_ = std::max(setup.depth, attributes.attr.max_wr);
    return srq_ ? Status::ok() : zone_.port().failed("ibv_create_srq", errno, DAT_RESOURCE_SRQ);
}

Status SharedQueue::post(transport::WorkId id, transport::Segments segments) {
    ibv_recv_wr work = verbs_receive(id, segments);
    ibv_recv_wr* refused = nullptr;
    const dat::NoCancellation no_cancellation;
    const int result = ibv_post_srq_recv(srq(), &work, &refused);
    return result == 0 ? Status::ok() : zone_.port().refused("ibv_post_srq_recv", result, DAT_RESOURCE_SRQ);
}

Status SharedQueue::resize(uint32_t depth) {
    if (depth <= depth_) return Status::ok();
    if ((zone_.port().device().device_cap_flags & IBV_DEVICE_SRQ_RESIZE) == 0) {
        return fail(not_supported, "%s cannot enlarge a shared receive queue", zone_.port().name());
    }
    ibv_srq_attr attributes{depth, 0, 0};
    DAPL_TRY(zone_.port().check("ibv_modify_srq", ibv_modify_srq(srq(), &attributes, IBV_SRQ_MAX_WR)));
    depth_ = depth;
    return Status::ok();
}

Status SharedQueue::set_limit(uint32_t limit) {
    ibv_srq_attr attributes{0, 0, limit};
    return zone_.port().check("ibv_modify_srq", ibv_modify_srq(srq(), &attributes, IBV_SRQ_LIMIT));
}

}  // namespace dapl::openib
