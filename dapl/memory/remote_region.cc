#include "dapl/memory/remote_region.h"

namespace dapl {

RemoteRegion::RemoteRegion(ProtectionZone& pz, DAT_RMR_SCOPE scope)
    : Object{pz.adapter(), handle_kind},
      pz_{&pz, handle_kind},
      destroying_{hca().reactor(), call<&RemoteRegion::destroy_failed_mw>(this)} {
    param_.pz_handle = pz.handle();
    param_.rmr_scope = scope;
}

RemoteRegion::~RemoteRegion() {
    mw_.reset();
    const std::scoped_lock lock{anchor().objects_lock};
    forget_binding();
}

Status RemoteRegion::open() {
    const bool is_type2 = param_.rmr_scope == DAT_RMR_SCOPE_EP;
    const auto& capabilities = adapter().capabilities();
    if (!(is_type2 ? capabilities.type2_mws : capabilities.type1_mws)) {
        return fail(not_supported, "%s has no memory windows for an RMR of this scope", adapter().name());
    }
    return pz_->pd().alloc_mw(is_type2, mw_);
}

Status RemoteRegion::check(const Target& target, const ProtectionZone* pz) const {
    if (pz != pz_.get()) return error(DAT_PROTECTION_VIOLATION);
    if (target.range.segment_length == 0) return Status::ok();
    if (!target.lmr) return invalid_handle(DAT_INVALID_HANDLE_LMR);
    if (target.lmr->pz() != pz) return error(DAT_PROTECTION_VIOLATION);
    if (!target.lmr->contains(target.range)) return invalid_argument(3);
    if ((target.privileges & ~LocalRegion::all_access) != 0) return invalid_argument(4);
    if (target.va_type != DAT_VA_TYPE_VA && target.va_type != DAT_VA_TYPE_ZB) return invalid_argument(5);
    if (target.va_type == DAT_VA_TYPE_ZB && param_.rmr_scope != DAT_RMR_SCOPE_EP) return not_supported;

    constexpr transport::AccessFlags changing =
        transport::AccessFlags{DAT_MEM_PRIV_REMOTE_WRITE_FLAG} | transport::AccessFlags{DAT_IB_MEM_PRIV_REMOTE_ATOMIC};
    if ((target.privileges & changing) != 0 && (target.lmr->describe().mem_priv & DAT_MEM_PRIV_LOCAL_WRITE_FLAG) == 0) {
        return error(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_RDMA_WRITE);
    }
    return Status::ok();
}

Status RemoteRegion::bind(Target target, const ProtectionZone* pz, const Post& post, DAT_RMR_CONTEXT& context) {
    DAPL_TRY(check(target, pz));
    hca().keys().by_rkey.make_room(anchor().objects_lock);
    std::unique_lock lock{anchor().objects_lock};
    if (has_last_bind_failed_) {
        lock.unlock();
        mw_.reset();
        DAPL_TRY(open());
        lock.lock();
    }
    has_last_bind_failed_ = false;
    const uint32_t number = ++binds_;
    lock.unlock();

    const bool is_unbind = target.range.segment_length == 0;
    DAPL_TRY(post({.mw = mw_.get(),
                   .spare = nullptr,
                   .mr = is_unbind ? nullptr : &target.lmr->mr(),
                   .address = target.range.virtual_address,
                   .length = target.range.segment_length,
                   .access = target.privileges,
                   .zero_based = target.va_type == DAT_VA_TYPE_ZB},
                  number));

    lock.lock();
    forget_binding();
    if (!is_unbind && !has_last_bind_failed_) {
        lmr_ = std::move(target.lmr);
        param_.lmr_triplet = {target.range.virtual_address, target.range.segment_length, lmr_->describe().lmr_context};
        param_.mem_priv = target.privileges;
        param_.va_type = target.va_type;
        param_.rmr_context = mw_->key();
        hca().keys().by_rkey.add(by_rkey_, *this, param_.rmr_context);
    }
    context = param_.rmr_context;
    return Status::ok();
}

void RemoteRegion::forget_binding() {
    hca().keys().by_rkey.remove(by_rkey_);
    lmr_ = {};
    param_.lmr_triplet = {};
    param_.mem_priv = DAT_MEM_PRIV_NONE_FLAG;
    param_.rmr_context = 0;
}

DAT_RMR_PARAM RemoteRegion::describe() {
    param_.ia_handle = adapter().public_handle();
    const std::scoped_lock lock{anchor().objects_lock};
    return param_;
}

void RemoteRegion::on_failed_bind(Hca& hca, DAT_RMR_HANDLE rmr, uint32_t number) {
    const std::scoped_lock lock{hca.anchor().objects_lock};
    auto* self = find_object<RemoteRegion>(rmr, hca.anchor());
    if (self == nullptr || self->binds_ != number) return;
    self->forget_binding();
    self->has_last_bind_failed_ = true;
    self->destroying_.start();
}

/// A bind that was not carried out leaves the window as it was, so its earlier key would go on working.
void RemoteRegion::destroy_failed_mw() {
    if (const std::scoped_lock lock{anchor().objects_lock}; !has_last_bind_failed_) return;
    mw_.reset();
}

void RemoteRegion::on_invalidated(Hca& hca, DAT_RMR_CONTEXT context) {
    const std::scoped_lock lock{hca.anchor().objects_lock};
    if (auto* self = hca.keys().by_rkey.find<RemoteRegion>(context)) self->forget_binding();
}

Status RemoteRegion::translate(Hca& hca, const DAT_RMR_TRIPLET& remote, DAT_LMR_TRIPLET& local) {
    const std::scoped_lock lock{hca.anchor().objects_lock};
    const auto* rmr = hca.keys().by_rkey.find<RemoteRegion>(remote.rmr_context);
    if (rmr == nullptr) {
        // Then it is an LMR's own context, and the device checks it.
        const auto* lmr = hca.keys().by_rkey.find<LocalRegion>(remote.rmr_context);
        if (lmr == nullptr) return error(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_WRITE);
        local = {remote.virtual_address, remote.segment_length, lmr->describe().lmr_context};
        return Status::ok();
    }

    const DAT_RMR_PARAM& param = rmr->param_;
    const DAT_LMR_TRIPLET& bound = param.lmr_triplet;
    const uint64_t offset = remote.virtual_address - (param.va_type == DAT_VA_TYPE_ZB ? 0 : bound.virtual_address);
    if (offset > bound.segment_length || remote.segment_length > bound.segment_length - offset)
        return invalid_argument(2);
    if ((param.mem_priv & DAT_MEM_PRIV_REMOTE_WRITE_FLAG) == 0)
        return error(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_RDMA_WRITE);
    local = {bound.virtual_address + offset, remote.segment_length, bound.lmr_context};
    return Status::ok();
}

}  // namespace dapl
