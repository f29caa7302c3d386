// A PZ. It owns the transport's zone, and the address handles that its datagram EPs share.
// Used under the adapter's lock.
#pragma once

#include <map>
#include <unordered_map>

#include "dapl/adapter/adapter.h"

namespace dapl {

class ProtectionZone final : public Object {
public:
    static constexpr Kind handle_kind = DAT_HANDLE_TYPE_PZ;

    explicit ProtectionZone(Adapter& adapter) : Object{adapter, handle_kind} {}
    Status open() { return hca().device().alloc_pd(zone_); }
    transport::Pd& zone() { return *zone_; }

    /// Owns the one address handle for a route, and is listed in the zone while it lives.
    class Destination {
    public:
        Destination(ProtectionZone& zone, const transport::Route& route,
                    std::unique_ptr<transport::AddressHandle> handle);
        ~Destination();
        Destination(const Destination&) = delete;
        Destination& operator=(const Destination&) = delete;

        void* token() { return handle_->token(); }

    private:
        ProtectionZone& zone_;
        transport::Route route_;
        std::unique_ptr<transport::AddressHandle> handle_;
    };

    Status share_destination(const transport::Route& route, std::shared_ptr<Destination>& destination);
    /// Null if the consumer's `ah` was never handed out, or has been freed.
    transport::AddressHandle* find_address_handle(void* token) const;

private:
    std::unique_ptr<transport::Pd> zone_;
    std::map<transport::Route, std::weak_ptr<Destination>> by_route_;
    std::unordered_map<void*, transport::AddressHandle*> by_token_;
};

}  // namespace dapl
