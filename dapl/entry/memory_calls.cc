#include "dapl/endpoint/endpoint.h"
#include "dapl/entry/entry.h"
#include "dapl/memory/remote_region.h"
#include "dat/common/for_version1.h"

namespace dapl::entry {
namespace {

DAT_RETURN create_pz(DAT_IA_HANDLE ia, DAT_PZ_HANDLE* pz) {
    return on<Adapter>(ia, [&](Adapter& adapter) -> Status {
        if (pz == nullptr) return invalid_argument(2);
        return create(std::make_unique<ProtectionZone>(adapter), *pz, &ProtectionZone::open);
    });
}

// Neither this nor free_lmr() takes the adapter's lock. Registration is slow, and an MPI stack
// frees regions from inside malloc, which we may be in with the lock held.
DAT_RETURN create_lmr(DAT_IA_HANDLE ia, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION description, DAT_VLEN length,
                      DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges, DAT_VA_TYPE va_type, DAT_LMR_HANDLE* lmr,
                      DAT_LMR_CONTEXT* lmr_context, DAT_RMR_CONTEXT* rmr_context, DAT_VLEN* registered_length,
                      DAT_VADDR* registered_address) {
    const auto open = [&](LocalRegion& region) {
        DAPL_TRY(region.open(type, description, length, privileges, va_type));
        const DAT_LMR_PARAM& param = region.describe();
        if (lmr_context != nullptr) *lmr_context = param.lmr_context;
        if (rmr_context != nullptr) *rmr_context = param.rmr_context;
        if (registered_length != nullptr) *registered_length = param.registered_size;
        if (registered_address != nullptr) *registered_address = param.registered_address;
        return Status::ok();
    };
    return visit(ia, DAT_HANDLE_TYPE_IA, [&](const Handle& found) -> Status {
        auto& adapter = static_cast<Adapter&>(*found.object);
        auto used = use_object<ProtectionZone>(pz, adapter.anchor(), DAT_HANDLE_TYPE_LMR);
        if (!used) return bad_handle(DAT_HANDLE_TYPE_PZ);
        if (lmr == nullptr) return invalid_argument(8);
        return create(std::make_unique<LocalRegion>(adapter, std::move(used)), *lmr, open);
    });
}

DAT_RETURN free_lmr(DAT_LMR_HANDLE lmr) {
    return visit(lmr, DAT_HANDLE_TYPE_LMR, [&](const Handle&) {
        Object* claimed = nullptr;
        DAPL_TRY(Object::claim(lmr, DAT_HANDLE_TYPE_LMR, DAT_INVALID_STATE_LMR_IN_USE, claimed));
        Status released = static_cast<LocalRegion*>(claimed)->mr().release();
        if (released) {
            claimed->adapter().destroy(*claimed);
        } else {
            claimed->reinstate();
        }
        return released;
    });
}

DAT_RETURN query_lmr(DAT_LMR_HANDLE lmr, DAT_LMR_PARAM_MASK /*mask*/, DAT_LMR_PARAM* param) {
    return visit(lmr, DAT_HANDLE_TYPE_LMR, [&](const Handle& found) -> Status {
        Anchor& anchor = *found.anchor;
        // The first lock keeps the LMR's adapter from being freed, and the second the LMR itself.
        const std::scoped_lock adapter_lock{anchor.lock};
        std::unique_lock lock{anchor.objects_lock};
        const auto* region = find_object<LocalRegion>(lmr, anchor);
        if (region == nullptr) return bad_handle(DAT_HANDLE_TYPE_LMR);
        if (param == nullptr) return invalid_argument(3);
        *param = region->describe();
        Adapter& adapter = region->adapter();
        lock.unlock();
        param->ia_handle = adapter.public_handle();
        return Status::ok();
    });
}

/// Memory is coherent on every platform that we run on, so there is only the order to keep.
DAT_RETURN synchronise(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* /*segments*/, DAT_VLEN /*count*/) {
    return on<Adapter>(ia, [](Adapter&) { return Status::ok(); });
}

template <DAT_RMR_SCOPE scope>
DAT_RETURN create_rmr(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE* rmr) {
    return on<ProtectionZone>(pz, [&](ProtectionZone& zone) -> Status {
        if (rmr == nullptr) return invalid_argument(2);
        return create(std::make_unique<RemoteRegion>(zone, scope), *rmr, &RemoteRegion::open);
    });
}

DAT_RETURN bind(DAT_RMR_HANDLE rmr, DAT_LMR_HANDLE lmr, const DAT_LMR_TRIPLET* range, DAT_MEM_PRIV_FLAGS privileges,
                DAT_VA_TYPE va_type, DAT_EP_HANDLE ep, DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
                DAT_RMR_CONTEXT* context) {
    return on<RemoteRegion>(rmr, [&](RemoteRegion& window) -> Status {
        auto* endpoint = window.adapter().child<Endpoint>(ep);
        if (endpoint == nullptr) return bad_handle(DAT_HANDLE_TYPE_EP);
        if (range == nullptr) return invalid_argument(3);
        DAT_RMR_CONTEXT unwanted = 0;
        std::unique_lock lock{window.anchor().objects_lock};
        Use<LocalRegion> region{lmr == dat::lmr_of_the_range()
                                    ? window.hca().keys().by_lkey.find<LocalRegion>(range->lmr_context)
                                    : window.adapter().child<LocalRegion>(lmr),
                                DAT_HANDLE_TYPE_RMR};
        lock.unlock();
        const auto post = [&](const transport::Binding& binding, uint32_t number) {
            return endpoint->queues().post_bind(binding, rmr, number, cookie.as_64, flags);
        };
        return window.bind({std::move(region), *range, privileges, va_type}, endpoint->setup().pz, std::ref(post),
                           context != nullptr ? *context : unwanted);
    });
}

}  // namespace

void add_memory_calls(DAT_PROVIDER& table) {
    table.pz_create_func = create_pz;
    table.pz_query_func = query<ProtectionZone>;
    table.pz_free_func = free_unused<ProtectionZone, DAT_INVALID_STATE_PZ_IN_USE>;

    table.lmr_create_func = create_lmr;
    table.lmr_query_func = query_lmr;
    table.lmr_free_func = free_lmr;
    table.lmr_sync_rdma_read_func = synchronise;
    table.lmr_sync_rdma_write_func = synchronise;

    table.rmr_create_func = create_rmr<DAT_RMR_SCOPE_PZ>;
    table.rmr_create_for_ep_func = create_rmr<DAT_RMR_SCOPE_EP>;
    table.rmr_query_func = query<RemoteRegion>;
    table.rmr_bind_func = bind;
    table.rmr_free_func = free_unused<RemoteRegion>;
}

}  // namespace dapl::entry
