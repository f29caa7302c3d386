#include "dapl/adapter/adapter.h"

namespace dapl {
namespace {

struct LifeCounters {
    Kind kind;
    DAT_IA_COUNTERS made;
    DAT_IA_COUNTERS freed;
};

constexpr std::array<LifeCounters, 8> life_counters{{
    {DAT_HANDLE_TYPE_PZ, DCNT_IA_PZ_CREATE, DCNT_IA_PZ_FREE},
    {DAT_HANDLE_TYPE_LMR, DCNT_IA_LMR_CREATE, DCNT_IA_LMR_FREE},
    {DAT_HANDLE_TYPE_RMR, DCNT_IA_RMR_CREATE, DCNT_IA_RMR_FREE},
    {DAT_HANDLE_TYPE_PSP, DCNT_IA_PSP_CREATE, DCNT_IA_PSP_FREE},
    {DAT_HANDLE_TYPE_RSP, DCNT_IA_RSP_CREATE, DCNT_IA_RSP_FREE},
    {DAT_HANDLE_TYPE_EVD, DCNT_IA_EVD_CREATE, DCNT_IA_EVD_FREE},
    {DAT_HANDLE_TYPE_EP, DCNT_IA_EP_CREATE, DCNT_IA_EP_FREE},
    {DAT_HANDLE_TYPE_SRQ, DCNT_IA_SRQ_CREATE, DCNT_IA_SRQ_FREE},
}};

}  // namespace

void Adapter::own_async_evd(std::unique_ptr<Object> evd) {
    async_route_.lead_to(anchor(), evd->handle(), DAT_EVD_ASYNC_FLAG);
    own_async_ = {evd.get(), handle_kind};
    hca().link(*evd.release());
}

Status Adapter::begin_close(DAT_CLOSE_FLAGS flags) {
    if (flags != DAT_CLOSE_ABRUPT_FLAG && flags != DAT_CLOSE_GRACEFUL_FLAG) return invalid_argument(2);
    if (hca().is_in_agent_of(*this)) {
        return fail(invalid_state(DAT_INVALID_STATE_IA_IN_USE), "a CNO agent cannot close its own adapter, %s", name());
    }
    Object* self = nullptr;
    if (flags == DAT_CLOSE_GRACEFUL_FLAG) DAPL_TRY(claim(handle(), handle_kind, DAT_INVALID_STATE_IA_IN_USE, self));
    revoke();
    phase_ = Phase::closing;
    async_route_ = {};
    leak_report_.reset();
    if (own_async_) count_life(*std::exchange(own_async_, {}).get(), 1);  // It now goes as the other EVDs do.
    return Status::ok();
}

DAT_IA_HANDLE Adapter::public_handle() {
    DAT_IA_HANDLE index = nullptr;
    return dats_get_ia_handle(handle(), &index) == DAT_SUCCESS ? index : handle();
}

void Adapter::count_life(const Object& child, int change) {
    for (const auto& each : life_counters) {
        if (each.kind == child.kind()) count(change > 0 ? each.made : each.freed);
    }
    // The consumer did not make the requests that arrive, so they do not hold up its close.
    if (child.kind() != DAT_HANDLE_TYPE_CR) count_user(child.kind(), change);
}

bool Adapter::is_in_use() const {
    for (size_t kind = 0; kind < kind_count; ++kind) {
        if (kind != DAT_HANDLE_TYPE_CNO && users(static_cast<Kind>(kind)) > 0) return true;
    }
    return false;
}

void Adapter::destroy(Object& child) {
    const std::unique_ptr<Object> owner{&child};
    child.revoke();
    { const std::scoped_lock last_call_has_left{child.lock()}; }
    count_life(child, -1);
    hca().unlink(child);
}

void Adapter::report(Report& report) {
    begin_record(report, "ias").flag("closed", is_closed()).text("holds", describe_users().data());
}

void Adapter::post_async(DAT_EVENT_NUMBER number, DAT_HANDLE subject, DAT_COUNT reason) {
    DAT_EVENT event{};
    event.event_number = number;
    event.event_data.asynch_error_event_data = {subject, reason};
    async_route_.post(event);
}

}  // namespace dapl
