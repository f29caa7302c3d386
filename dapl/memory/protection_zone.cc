#include "dapl/memory/protection_zone.h"

namespace dapl {

ProtectionZone::Destination::Destination(ProtectionZone& pz, const transport::Route& route,
                                         std::unique_ptr<transport::AddressHandle> handle)
    : pz_{pz}, route_{route}, handle_{std::move(handle)} {
    const std::scoped_lock lock{pz_.lock()};
    pz_.by_token_[token()] = handle_.get();
}

ProtectionZone::Destination::~Destination() {
    const std::scoped_lock lock{pz_.lock()};
    pz_.by_token_.erase(token());
    pz_.by_route_.erase(route_);
}

Status ProtectionZone::share_destination(const transport::Route& route, std::shared_ptr<Destination>& destination) {
    if (const auto known = by_route_.find(route); known != by_route_.end()) {
        destination = known->second.lock();
        return Status::ok();
    }
    std::unique_ptr<transport::AddressHandle> handle;
    DAPL_TRY(pd_->create_address_handle(route, handle));
    destination = std::make_shared<Destination>(*this, route, std::move(handle));
    by_route_[route] = destination;
    return Status::ok();
}

transport::AddressHandle* ProtectionZone::find_address_handle(void* token) const {
    const auto found = by_token_.find(token);
    return found != by_token_.end() ? found->second : nullptr;
}

void ProtectionZone::on_tick(const Tick& tick) {
    // A program that has registered what it needs, and has stopped, is not leaking.
    constexpr std::chrono::seconds max_pause{60};
    const int lmrs = users(DAT_HANDLE_TYPE_LMR);
    if (lmrs > growth_.lmrs) {
        growth_.lmrs = lmrs;
        ++growth_.rises;
        growth_.last_rise = tick.now;
    } else if (lmrs < growth_.lmrs || growth_.rises == 0 || tick.now - growth_.last_rise > max_pause) {
        growth_ = {.lmrs_at_start = lmrs, .lmrs = lmrs, .start = tick.now};
    }
}

void ProtectionZone::report(Report& report) {
    begin_record(report, "pzs")
        .text("held_by", describe_users().data())
        .number("eps", users(DAT_HANDLE_TYPE_EP))
        .number("srqs", users(DAT_HANDLE_TYPE_SRQ))
        .number("rmrs", users(DAT_HANDLE_TYPE_RMR))
        .number("lmrs", users(DAT_HANDLE_TYPE_LMR))
        .number("registered_bytes", registered_bytes_)
        .number("lmrs_before_growth", growth_.lmrs_at_start)
        .number("growth_rises", growth_.rises)
        .seconds_since("growth_seconds", growth_.start);
}

}  // namespace dapl
