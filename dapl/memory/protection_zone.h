// A PZ. It owns a PD, and the address handles that its datagram EPs share. The adapter's lock guards it, and its
// own lock also guards the look-up of an address handle by a post.
#pragma once

#include <map>
#include <unordered_map>

#include "dapl/adapter/adapter.h"

namespace dapl {

class ProtectionZone final : public Object {
public:
    static constexpr Kind handle_kind = DAT_HANDLE_TYPE_PZ;

    explicit ProtectionZone(Adapter& adapter) : Object{adapter, handle_kind} {}
    Status open() { return hca().device().alloc_pd(pd_); }
    DAT_PZ_PARAM describe() { return {adapter().public_handle()}; }
    transport::Pd& pd() { return *pd_; }
    /// Of its LMRs. Any thread may add to it.
    std::atomic<uint64_t>& registered_bytes() { return registered_bytes_; }
    void on_tick(const Tick& tick) override;
    void report(Report& report) override;

    /// Owns the one address handle for a route, and is listed in the PZ while it lives.
    class Destination : boost::noncopyable {
    public:
        Destination(ProtectionZone& pz, const transport::Route& route,
                    std::unique_ptr<transport::AddressHandle> handle);
        ~Destination();

        transport::AddressHandle& get() { return *handle_; }
        void* token() { return handle_->token(); }

    private:
        ProtectionZone& pz_;
        transport::Route route_;
        std::unique_ptr<transport::AddressHandle> handle_;
    };

    Status share_destination(const transport::Route& route, std::shared_ptr<Destination>& destination);
    /// Null if the consumer's `ah` was never handed out, or has been freed. It is valid while the PZ's lock is held.
    transport::AddressHandle* find_address_handle(void* token) const;

private:
    /// A stretch of time in which no tick has found fewer LMRs than the one before.
    struct Growth {
        int lmrs_at_start{};
        int lmrs{};
        uint32_t rises{};  ///< Ticks that found more.
        Clock::time_point start = Clock::now();
        Clock::time_point last_rise = start;
    };

    std::unique_ptr<transport::Pd> pd_;
    std::atomic<uint64_t> registered_bytes_{};
    Growth growth_;
    std::map<transport::Route, std::weak_ptr<Destination>> by_route_;
    std::unordered_map<void*, transport::AddressHandle*> by_token_;
};

}  // namespace dapl
