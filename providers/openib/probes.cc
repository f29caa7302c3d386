#include "providers/openib/probes.h"

#include "providers/openib/port.h"

namespace dapl::openib {
namespace {

/// Any other failure may pass, and so must not take an ability away for good.
bool means_unsupported(int number) { return std::abs(number) == EOPNOTSUPP || std::abs(number) == ENOSYS; }

/// mana and qedr have UD only for the kernel.
bool creates_address_handles(const Port& port, ibv_pd* pd) {
    if (port.is_iwarp()) return false;
    const GidPair to_itself = port.gids().towards(port.gids().preferred());
    ibv_ah_attr vector = port.address_vector(port.route(port.attributes().lid, to_itself, false));
    errno = 0;
    return OwnedAh{ibv_create_ah(pd, &vector)} || !means_unsupported(errno);
}

/// cxgb4, qedr and bnxt_re claim the windows that the kernel can use, and have none for a program.
bool allocates_mws(const Port& port, ibv_pd* pd) {
    const unsigned flags = port.device().device_cap_flags;
    if ((flags & (IBV_DEVICE_MEM_WINDOW | type_2_windows)) == 0) return false;
    errno = 0;
    ibv_mw* mw = ibv_alloc_mw(pd, (flags & IBV_DEVICE_MEM_WINDOW) != 0 ? IBV_MW_TYPE_1 : IBV_MW_TYPE_2);
    if (mw == nullptr) return !means_unsupported(errno);
    ibv_dealloc_mw(mw);
    return true;
}

}  // namespace

Status probe(const Port& port, Abilities& abilities) {
    OwnedCq cq;
    DAPL_TRY(port.create(cq, "ibv_create_cq", DAT_RESOURCE_TEVD,
                         [&] { return ibv_create_cq(port.context(), 1, nullptr, nullptr, 0); }));
    OwnedPd pd;
    DAPL_TRY(
        port.create(pd, "ibv_alloc_pd", DAT_RESOURCE_PROTECTION_DOMAIN, [&] { return ibv_alloc_pd(port.context()); }));
    abilities = {
        .resizes_cq = !port.refused_resize_breaks_cq() && ibv_resize_cq(cq.get(), cq->cqe) == 0,
        // mana refuses. Soft-iWARP agrees, and then never fires for a receive.
        .arms_for_solicited = !port.is_soft_iwarp() && !means_unsupported(ibv_req_notify_cq(cq.get(), 1)),
        .creates_address_handles = creates_address_handles(port, pd.get()),
        .allocates_mws = allocates_mws(port, pd.get()),
    };
    return Status::ok();
}

}  // namespace dapl::openib
