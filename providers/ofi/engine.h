// Owns an adapter's libfabric fabric and its domains, and decides when each is read.
// Its lock guards all of the adapter's wires and QPs too. The calls here need that lock unless they say otherwise.
//
// In polled mode the service thread does not watch the domains, which would wake it for every message.
#pragma once

#include <list>

#include "providers/ofi/key_table.h"
#include "providers/ofi/lingering_wires.h"
#include "providers/ofi/send_scheduler.h"
#include "providers/software/completion_queue.h"

namespace dapl::ofi {

class Engine final : private Progress::Link {
public:
    explicit Engine(transport::Host& host);
    /// It gives the peers of lingering wires a moment to close them.
    ~Engine();
    Status open(const Address& address, const std::string& provider);

    // These need no lock.
    BiasedLock& lock() { return lock_; }
    transport::Host& host() { return host_; }
    KeyTable& keys() { return keys_; }
    PacketPool& packets() { return packets_; }
    SendScheduler& scheduler() { return scheduler_; }
    LingeringWires& lingering() { return lingering_; }
    [[nodiscard]] fi_info& info() const { return *info_; }
    [[nodiscard]] fid_fabric* fabric() const { return fabric_.get(); }
    /// What its peers know it by.
    [[nodiscard]] uint64_t id() const { return id_; }
    [[nodiscard]] bool is_tcp() const { return std::string_view{info_->fabric_attr->prov_name} == "tcp"; }
    /// Whether this is the tcp provider that libfabric 1.18 replaced.
    [[nodiscard]] bool is_old_tcp() const { return is_tcp() && library().version() < FI_VERSION(1, 18); }
    void poll(Poll how);
    void rest();

    /// Finds or opens a domain that has room for the wire.
    Status admit(Wire& wire, Domain*& domain);
    /// A wire has left it, so it may go.
    void release(Domain& domain);
    /// Any packet from that adapter then shows that this wire's peer is alive.
    void name_peer(Wire& wire, uint64_t peer_id);

    void note_activity() { progress_.note_activity(); }
    /// Follows each post to libfabric, which may have kept some of it without asking to be woken.
    void wake(Domain& domain) {
        if (!domain.is_linked()) awake_.push_back(domain);
        newest_ = &domain;
        progress_.tick_soon();
    }
    /// Takes in all that has arrived. Returns how many completions and events there were.
    int drain();

private:
    Status find_provider(const Address& address, const std::string& provider);
    Status open_domain();
    int read_domains();
    int settle();
    bool make_progress() override;
    void set_polled(bool is_polled) override;

    // The service thread's calls, which take the lock.
    void on_ready();
    void keepalive();

    BiasedLock lock_{BiasedLock::qp_rank};
    transport::Host& host_;
    uint64_t id_{};
    KeyTable keys_;
    PacketPool packets_;
    Owned<fi_info> info_;
    Owned<fid_fabric> fabric_;
    Descriptor epoll_;  ///< It has the descriptors of all domains.
    List<Domain> awake_;
    std::list<Domain> domains_;
    Domain* newest_{};  ///< The one that was used last, which a poll leaves awake.
    WiresByPeer wires_;
    uint64_t unnamed_peers_{};
    bool is_watching_{};

    Progress progress_;
    SendScheduler scheduler_;
    Clock::duration keepalive_interval_{};
    Watch watch_;
    Timer settle_timer_;
    Timer keepalive_timer_;
    LingeringWires lingering_;  ///< It is last, since the close of a wire uses the rest.
};

/// Every CQ of an adapter polls its one engine.
struct EngineLinks {
    static constexpr uint32_t looks_before_yield = 16;  ///< Each is a system call.

    explicit EngineLinks(Engine& engine) : engine{engine} {}
    uint32_t poll(Poll how) {
        engine.poll(how);
        return 1;
    }
    void rest() { engine.rest(); }
    void detach(transport::Qp& /*qp*/) {}

    Engine& engine;
};
using Cq = PolledCq<EngineLinks>;

}  // namespace dapl::ofi
