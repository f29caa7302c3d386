#include "providers/openib/memory.h"

#include <sys/resource.h>

#include "dat/common/boundary.h"
#include "providers/openib/newer_verbs.h"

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
    Status status = port.not_created("ibv_reg_mr", number, DAT_RESOURCE_MEMORY_REGION);
    if (number == EFAULT) return invalid_argument(3);
    return status;
}

}  // namespace

unsigned remote_access(transport::AccessFlags flags) {
    unsigned access = 0;
    if ((flags & DAT_MEM_PRIV_REMOTE_READ_FLAG) != 0) access |= IBV_ACCESS_REMOTE_READ;
    if ((flags & DAT_MEM_PRIV_REMOTE_WRITE_FLAG) != 0) access |= IBV_ACCESS_REMOTE_WRITE;
    if ((flags & DAT_IB_MEM_PRIV_REMOTE_ATOMIC) != 0) access |= IBV_ACCESS_REMOTE_ATOMIC;
    return access;
}

Status Pd::open() {
    OwnedPd pd;
    DAPL_TRY(port().create(pd, "ibv_alloc_pd", DAT_RESOURCE_PROTECTION_DOMAIN,
                           [&] { return ibv_alloc_pd(port().context()); }));
    handle_ = std::move(pd);
    return Status::ok();
}

Status Pd::reg_mr(const transport::MrAttr& setup, std::unique_ptr<transport::Mr>& mr) {
    return transport::make<Mr>(mr, std::tie(*this), setup);
}

Status Pd::make_placeholder_mr() {
    if (placeholder_) return Status::ok();
    // It has a page to itself, since registered pages may be withheld from a forked child. It is never touched.
    constexpr size_t largest_page = 65536;
    static std::array<char, 2 * largest_page> room;
    const unsigned access = IBV_ACCESS_LOCAL_WRITE | (device_.capabilities().type1_mws ? IBV_ACCESS_MW_BIND : 0);
    return port().create(placeholder_, "ibv_reg_mr", DAT_RESOURCE_MEMORY_REGION,
                         [&] { return (ibv_reg_mr)(handle(), &room[largest_page], 1, access); });
}

Status Pd::alloc_mw(bool is_type2, std::unique_ptr<transport::Mw>& mw) {
    return transport::make<Mw>(mw, std::tie(), port(), handle(), is_type2 ? IBV_MW_TYPE_2 : IBV_MW_TYPE_1);
}

Status Pd::create_address_handle(const transport::Route& route, std::unique_ptr<transport::AddressHandle>& handle) {
    return transport::make<AddressHandle>(handle, std::tie(), *this, route);
}

Status Pd::create_srq(const transport::SrqAttr& setup, std::unique_ptr<transport::Srq>& queue) {
    return transport::make<Srq>(queue, std::tie(*this), setup);
}

Status Mr::open(const transport::MrAttr& setup) {
    const auto& capabilities = pd_.device().capabilities();
    unsigned access = remote_access(setup.access);
    // Verbs lets a peer change only what this side may change too.
    if ((setup.access & DAT_MEM_PRIV_LOCAL_WRITE_FLAG) != 0 || (access & ~IBV_ACCESS_REMOTE_READ) != 0)
        access |= IBV_ACCESS_LOCAL_WRITE;
    if (!capabilities.atomics) access &= ~IBV_ACCESS_REMOTE_ATOMIC;
    is_bindable_ = capabilities.type1_mws || capabilities.type2_mws;
    return setup.zero_based ? open_zero_based(setup, access)
                            : register_bindable(reinterpret_cast<uintptr_t>(setup.address), setup, access);
}

Status Mr::register_bindable(uint64_t base, const transport::MrAttr& setup, unsigned access) {
    if (is_bindable_) {
        errno = 0;
        mr_.reset(reg_mr_at(pd_.handle(), setup.address, setup.length, base, access | IBV_ACCESS_MW_BIND));
        if (mr_) return Status::ok();
        // The kernel pins a bindable region for writing, which read-only memory does not allow.
        if (errno != EFAULT || (access & IBV_ACCESS_LOCAL_WRITE) != 0)
            return fail_registration(pd_.port(), setup.length, errno);
        is_bindable_ = false;
    }
    return register_at(base, setup, access, mr_);
}

Status Mr::open_zero_based(const transport::MrAttr& setup, unsigned access) {
    const Port& port = pd_.port();
    const auto address = reinterpret_cast<uintptr_t>(setup.address);
    if (pd_.device().capabilities().limits.zb_supported == DAT_FALSE)
        return fail(not_supported, "%s has no zero-based regions", port.name());
    if (address % sysconf(_SC_PAGESIZE) != 0)
        return fail(not_supported, "a zero-based region on %s must start on a page boundary", port.name());

    DAPL_TRY(register_bindable(0, setup, access));
    if ((access & IBV_ACCESS_LOCAL_WRITE) != 0)
        DAPL_TRY(register_at(address, setup, IBV_ACCESS_LOCAL_WRITE, by_address_));
    ZeroBasedRegions::Entry& entry = zero_based_.emplace();
    entry.lkey = mr_->lkey;
    entry.address = address;
    entry.lkey_by_address = (by_address_ ? by_address_ : mr_)->lkey;
    pd_.device().zero_based_regions().add(entry);
    return Status::ok();
}

Status Mr::register_at(uint64_t base, const transport::MrAttr& setup, unsigned access, OwnedMr& mr) const {
    errno = 0;
    mr.reset(reg_mr_at(pd_.handle(), setup.address, setup.length, base, access));
    return mr ? Status::ok() : fail_registration(pd_.port(), setup.length, errno);
}

Mr::~Mr() { unlist(); }

void Mr::unlist() {
    if (zero_based_) pd_.device().zero_based_regions().remove(*zero_based_);
}

Status Mr::release() {
    unlist();  // First, since another thread's new region may get the same key.
    if (const int result = ibv_dereg_mr(mr_.get()); result != 0 && result != already_destroyed) {
        if (zero_based_) pd_.device().zero_based_regions().add(*zero_based_);
        return pd_.port().failed("ibv_dereg_mr", result);
    }
    static_cast<void>(mr_.release());
    by_address_.reset();
    return Status::ok();
}

Status Mw::open(const Port& port, ibv_pd* pd, ibv_mw_type type) {
    return port.create(mw_, "ibv_alloc_mw", DAT_RESOURCE_MEMORY_REGION, [&] { return ibv_alloc_mw(pd, type); });
}

Status AddressHandle::open(const Pd& pd, const transport::Route& route) {
    ibv_ah_attr vector = pd.port().address_vector(route);
    return pd.port().create(ah_, "ibv_create_ah", DAT_RESOURCE_DEVICE,
                            [&] { return ibv_create_ah(pd.handle(), &vector); });
}

Status Srq::open(const transport::SrqAttr& setup) {
    ibv_srq_init_attr attributes{setup.owner, {setup.depth, setup.segments, 0}};
    OwnedSrq srq;
    DAPL_TRY(pd_.port().create(srq, "ibv_create_srq", DAT_RESOURCE_SRQ,
                               [&] { return ibv_create_srq(pd_.handle(), &attributes); }));
    handle_ = std::move(srq);
    post_ = {handle_->context->ops.post_srq_recv, handle_.get(), pd_.port().receives_may_be_cancelled()};
    depth_ = std::max(setup.depth, attributes.attr.max_wr);
    return Status::ok();
}

Srq::~Srq() {
    if (handle_) handle_->srq_context = nullptr;
}

Status Srq::resize(uint32_t depth) {
    if (depth <= depth_) return Status::ok();
    if (!pd_.device().capabilities().srq_resize) {
        return fail(not_supported, "%s cannot enlarge a shared receive queue", pd_.port().name());
    }
    ibv_srq_attr attributes{depth, 0, 0};
    DAPL_TRY(pd_.port().check("ibv_modify_srq", ibv_modify_srq(srq(), &attributes, IBV_SRQ_MAX_WR)));
    depth_ = depth;
    return Status::ok();
}

Status Srq::set_limit(uint32_t limit) {
    ibv_srq_attr attributes{0, 0, limit};
    return pd_.port().check("ibv_modify_srq", ibv_modify_srq(srq(), &attributes, IBV_SRQ_LIMIT));
}

}  // namespace dapl::openib
