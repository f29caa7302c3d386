#include "dapl/memory/remote_region.h"

#include "dapl/endpoint/endpoint.h"

namespace dapl {

RemoteRegion::RemoteRegion(ProtectionZone& zone, DAT_RMR_SCOPE scope)
    : Object{zone.adapter(), handle_kind}, zone_{&zone, handle_kind} {
    param_.pz_handle = zone.handle();
    param_.rmr_scope = scope;
}

Status RemoteRegion::open() {
    const bool is_type2 = param_.rmr_scope == DAT_RMR_SCOPE_EP;
    const auto& capabilities = adapter().capabilities();
    if (!(is_type2 ? capabilities.type2_mws : capabilities.type1_mws)) {
        return fail(not_supported, "%s has no memory windows for an RMR of this scope", adapter().name());
    }
    return zone_->zone().alloc_mw(is_type2, window_);
}

Status RemoteRegion::check(const Target& target, const Endpoint& endpoint) const {
    if (endpoint.zone() != zone_.get()) return error(DAT_PROTECTION_VIOLATION);
    if (target.range.segment_length == 0) return Status::ok();

    if (target.region == nullptr) return invalid_handle(DAT_INVALID_HANDLE_LMR);
    if (target.region->zone() != zone_.get()) return error(DAT_PROTECTION_VIOLATION);
    if (!target.region->contains(target.range)) return invalid_argument(3);
    if ((target.privileges & ~LocalRegion::all_rights) != 0) return invalid_argument(4);
    if (target.va_type != DAT_VA_TYPE_VA && target.va_type != DAT_VA_TYPE_ZB) return invalid_argument(5);
    if (target.va_type == DAT_VA_TYPE_ZB && param_.rmr_scope != DAT_RMR_SCOPE_EP) return not_supported;

    constexpr transport::AccessFlags changing =
        transport::AccessFlags{DAT_MEM_PRIV_REMOTE_WRITE_FLAG} | transport::AccessFlags{DAT_IB_MEM_PRIV_REMOTE_ATOMIC};
    if ((target.privileges & changing) != 0 &&
        (target.region->describe().mem_priv & DAT_MEM_PRIV_LOCAL_WRITE_FLAG) == 0) {
        return error(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_RDMA_WRITE);
    }
    return Status::ok();
}

Status RemoteRegion::bind(const Target& target, Endpoint& endpoint, DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
                          DAT_RMR_CONTEXT& context) {
    DAPL_TRY(check(target, endpoint));
    const bool is_unbind = target.range.segment_length == 0;
    const transport::Binding binding{window_.get(),
                                     is_unbind ? nullptr : &target.region->region(),
                                     target.range.virtual_address,
                                     target.range.segment_length,
                                     target.privileges,
                                     target.va_type == DAT_VA_TYPE_ZB};

    DAPL_TRY(endpoint.post_bind(binding, handle(), cookie, flags));

    unbind();
    if (!is_unbind && endpoint.state() == DAT_EP_STATE_CONNECTED) {
        region_ = Use{target.region, handle_kind};
        param_.lmr_triplet = {target.range.virtual_address, target.range.segment_length,
                              target.region->describe().lmr_context};
        param_.mem_priv = target.privileges;
        param_.va_type = target.va_type;
        param_.rmr_context = window_->key();
    }
    context = param_.rmr_context;
    return Status::ok();
}

void RemoteRegion::unbind() {
    region_ = {};
    param_.lmr_triplet = {};
    param_.mem_priv = DAT_MEM_PRIV_NONE_FLAG;
    param_.rmr_context = 0;
}

DAT_RMR_PARAM RemoteRegion::describe() {
    param_.ia_handle = adapter().public_handle();
    return param_;
}

RemoteRegion* RemoteRegion::find_bound(Adapter& adapter, DAT_RMR_CONTEXT context) {
    for (Object& each : adapter.hca().objects(handle_kind)) {
        auto& region = static_cast<RemoteRegion&>(each);
        if (region.region_ && region.param_.rmr_context == context) return &region;
    }
    return nullptr;
}

void RemoteRegion::forget_binding(Adapter& adapter, DAT_RMR_CONTEXT context) {
    if (RemoteRegion* region = find_bound(adapter, context)) region->unbind();
}

Status RemoteRegion::translate(Adapter& adapter, const DAT_RMR_TRIPLET& remote, DAT_LMR_TRIPLET& local) {
    const RemoteRegion* region = find_bound(adapter, remote.rmr_context);
    if (region == nullptr) {
        // Then it is an LMR's own context, and the device checks it.
        const LocalRegion* own = adapter.hca().find_region(&DAT_LMR_PARAM::rmr_context, remote.rmr_context);
        if (own == nullptr) return error(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_WRITE);
        local = {remote.virtual_address, remote.segment_length, own->describe().lmr_context};
        return Status::ok();
    }

    const DAT_RMR_PARAM& param = region->param_;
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
