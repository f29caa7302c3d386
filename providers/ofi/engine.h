// Owns an adapter's libfabric domain and its queues, and decides who moves them along: a consumer's
// thread that polls, or the service thread. Used under the adapter's lock.
//
// While a consumer is seen to poll, the service thread stops watching the completion queues, which would
// wake it for every message. Since the consumer may stop at any time, a tick then looks after them.
#pragma once

#include <unordered_map>

#include "dapl/transport/device.h"
#include "providers/ofi/fabric_queue.h"
#include "providers/ofi/key_table.h"
#include "providers/software/attention.h"

namespace dapl::ofi {

class Wire;
struct Owing;
struct Borrowing;
struct Unannounced;

class Engine {
public:
    struct CloseEndpoint {
        Engine* engine;
        FabricQueue* queue;
        void operator()(fid_ep* endpoint) const;
    };
    using Endpoint = std::unique_ptr<fid_ep, CloseEndpoint>;

    explicit Engine(transport::Host& host);
    Status open(const Address& address, const std::string& provider);

    transport::Host& host() { return host_; }
    KeyTable& keys() { return keys_; }
    [[nodiscard]] fi_info& info() const { return *info_; }
    [[nodiscard]] fid_fabric* fabric() const { return fabric_.get(); }
    /// Makes an endpoint on this engine's queues. `request` is null for an active one. The wire may
    /// join the list of those whose frames come with no completion.
    Status open_endpoint(fi_info* request, Wire& wire, Endpoint& endpoint);

    /// Returns the number that its completions are to carry.
    uint64_t add(Wire& wire);
    void remove(uint64_t number) { wires_.erase(number); }
    /// It has news that its peer wants. That goes out before the next poll, unless a post takes it along.
    void schedule_ack(Wire& wire, bool is_urgent);
    /// libfabric is receiving straight into registered memory for it, until it leaves the list.
    void note_borrower(Wire& wire);
    /// libfabric may have kept some of a send without asking to be woken for it.
    void note_send() {
        if (!tick_.is_running()) tick_.start(tick_interval);
    }
    /// All that has arrived is to be taken in before the lock is let go.
    void drain_soon() { wants_drain_ = true; }

    // For the completion queue.
    static constexpr uint32_t polls_before_yield = 16;  ///< Each is a system call.
    template <class Offer>
    bool take(Offer /*offer*/) {
        poll_for_consumer();
        return false;
    }
    void poll();
    void rest();

private:
    Status find_provider(const Address& address, const std::string& provider);
    Status open_queues(const std::string& provider);
    template <class Call>
    auto lending(Call call);
    void poll_for_consumer();
    /// Returns how many completions there were.
    int read_completions();
    int read_completions(fid_cq* queue);
    int take_unannounced();
    int drain();
    void send_news(List<Wire, Owing>& wires);
    int settle();
    void watch(FabricQueue& queue);
    void serve() { settle(); }
    void read_events();
    void set_muted(bool is_muted);
    void tick();
    void check_pulses();

    transport::Host& host_;
    KeyTable keys_;
    Owned<fi_info> info_;
    Owned<fid_fabric> fabric_;
    Owned<fid_domain> domain_;
    Owned<fid_eq> events_;
    FabricQueue few_;  ///< It uses poll, for the first few endpoints.
    FabricQueue many_;
    std::unordered_map<uint64_t, Wire*> wires_;
    uint64_t last_number_{};
    List<Wire, Owing> urgent_news_;
    List<Wire, Owing> other_news_;
    List<Wire, Borrowing> borrowers_;
    List<Wire, Unannounced> unannounced_;  ///< The wires of `few_`.
    uint32_t revocations_{};
    bool wants_drain_{};

    bool is_muted_{};
    PollCount polls_;
    uint32_t polls_at_tick_{};
    Attention attention_;
    Clock::time_point unmuted_until_;
    Clock::duration pulse_interval_{};
    Watch event_watch_;
    Timer tick_;
    Timer pulse_;
};

}  // namespace dapl::ofi
