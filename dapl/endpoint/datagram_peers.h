// The peers of a datagram EP. It owns the exchanges that find them, and the EP's shares of their
// address handles. The adapter's lock guards it, and the shares change under the EP's lock too.
#pragma once

#include <list>
#include <optional>
#include <unordered_map>

#include "dapl/endpoint/endpoint_connection.h"
#include "dapl/memory/protection_zone.h"

namespace dapl {

class DatagramPeers {
public:
    explicit DatagramPeers(Endpoint& endpoint) : endpoint_{endpoint} {}

    /// Starts an exchange with one peer. Its outcome is a connection event.
    Status start(bool is_active, DAT_TIMEOUT timeout, const BeginConnection& begin);

    [[nodiscard]] bool has_exchanges() const { return !exchanges_.empty(); }
    /// `context` is that of the exchange's event.
    Status free_exchange(void* context) { return exchanges_.erase(context) > 0 ? Status::ok() : invalid_argument(3); }
    void close_exchanges() { exchanges_.clear(); }
    void on_tick(const Tick& tick);
    /// Adds the peer of the oldest exchange that has no outcome yet to the EP's record. Returns whether there is one.
    bool report_pending(Report& report) const;

    /// Gives up one of the shares that the EP got, one with each established event, if it has any left.
    void free_address_handle(void* token);
    void free_address_handles() { shares_.clear(); }
    /// For a post. Null unless the EP has a share of it.
    transport::AddressHandle* find_address_handle(void* token) const {
        const auto share = shares_.find(token);
        return share != shares_.end() ? &share->second->get() : nullptr;
    }

private:
    /// Kept after its event until the consumer or the EP frees it.
    struct Exchange final : transport::ConnectionObserver {
        Exchange(DatagramPeers& peers, bool is_active);
        ~Exchange();

        void on_established() override;
        void on_ended(transport::Ending how) override;
        void on_timeout();
        void report();
        Status resolve(DAT_IB_ADDR_HANDLE& destination) const;

        DatagramPeers& peers;
        bool is_active;
        Clock::time_point began = Clock::now();
        bool is_decided{};
        std::optional<transport::Ending> ending;
        std::unique_ptr<transport::Connection> connection;
        std::list<transport::PrivateData> answer;  ///< Has one, which its event points to.
        ConnectionLog log;
        Timer timer;
        Deferred reporting;
    };

    Endpoint& endpoint_;
    /// Programs read an event's private data after they have freed its exchange. So that stays until the EP goes, and
    /// is overwritten only once this many more have been freed.
    static constexpr size_t answers_to_keep = 1024;
    std::list<transport::PrivateData> freed_answers_;
    std::unordered_map<void*, std::unique_ptr<Exchange>> exchanges_;
    std::unordered_multimap<void*, std::shared_ptr<ProtectionZone::Destination>> shares_;
};

}  // namespace dapl
