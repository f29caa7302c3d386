// Owns an adapter's libfabric domain and its queues. libfabric lets one thread into a domain at a time, so the
// engine's lock guards all of its wires and QPs too. The calls here need that lock unless they say otherwise.
//
// In polled mode the service thread does not watch the completion queue, which would wake it for every message.
#pragma once

#include <unordered_map>

#include "providers/ofi/key_table.h"
#include "providers/ofi/library.h"
#include "providers/software/completion_queue.h"

namespace dapl::ofi {

class Wire;
struct OwesAck;
struct Borrowing;

class Engine final : private Progress::Link {
public:
    explicit Engine(transport::Host& host);
    Status open(const Address& address, const std::string& provider);

    // These need no lock.
    BiasedLock& lock() { return lock_; }
    transport::Host& host() { return host_; }
    KeyTable& keys() { return keys_; }
    [[nodiscard]] fi_info& info() const { return *info_; }
    [[nodiscard]] fid_fabric* fabric() const { return fabric_.get(); }
    void poll(Poll how);
    void rest();

    /// Makes an endpoint on this engine's queues. `request` is null for an active one.
    Status open_endpoint(fi_info* request, Wire& wire, Owned<fid_ep>& endpoint);
    /// Returns the number that its completions are to carry.
    uint64_t add(Wire& wire);
    void remove(uint64_t number) { wires_.erase(number); }

    /// An urgent ACK goes out before the next poll, and any other after the next tick. Either rides on an earlier
    /// frame if there is one.
    void schedule_ack(Wire& wire, bool is_urgent);
    /// libfabric is receiving straight into registered memory for it, until it leaves the list.
    void note_borrower(Wire& wire);
    void note_activity() { progress_.note_activity(); }
    /// libfabric may have kept some of a send without asking to be woken for it.
    void note_send() { progress_.tick_soon(); }
    /// Takes in all that has arrived. Returns how many completions there were.
    int drain();

private:
    Status find_provider(const Address& address, const std::string& provider);
    Status open_queues();
    template <class Call>
    auto lending(Call call);
    int read_completions();
    static void send_acks(List<Wire, OwesAck>& wires);
    int settle();
    bool make_progress() override;
    void set_polled(bool is_polled) override;

    // The service thread's calls, which take the lock.
    void on_completions();
    void on_events();
    void keepalive();

    BiasedLock lock_{BiasedLock::qp_rank};
    transport::Host& host_;
    KeyTable keys_;
    Owned<fi_info> info_;
    Owned<fid_fabric> fabric_;
    Owned<fid_domain> domain_;
    Owned<fid_eq> events_;
    Owned<fid_cq> completions_;
    int completion_descriptor_ = -1;
    std::unordered_map<uint64_t, Wire*> wires_;
    uint64_t last_number_{};
    List<Wire, OwesAck> urgent_acks_;
    List<Wire, OwesAck> delayed_acks_;
    List<Wire, Borrowing> borrowers_;
    uint32_t revocations_{};
    bool is_watching_{};

    Progress progress_;
    Clock::duration keepalive_interval_{};
    Watch completion_watch_;
    Watch event_watch_;
    Timer settle_timer_;
    Timer keepalive_timer_;
};

/// Every CQ of an adapter polls its one engine.
struct EngineLinks {
    static constexpr uint32_t polls_before_yield = 16;  ///< Each is a system call.

    explicit EngineLinks(Engine& engine) : engine{engine} {}
    void poll(Poll how) { engine.poll(how); }
    void rest() { engine.rest(); }
    void detach(transport::Qp& /*qp*/) {}

    Engine& engine;
};
using Cq = PolledCq<EngineLinks>;

}  // namespace dapl::ofi
