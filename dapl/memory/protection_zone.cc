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

}  // namespace dapl
