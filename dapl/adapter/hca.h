// What all opens of one dat.conf line share: the device, the service thread, and the objects made from any
// of them. So a PZ or an EVD of one open also serves the others, as it does with the reference.
// Its reactor has the adapter's lock, which every control call takes, but for those that make and free LMRs.
#pragma once

#include <functional>
#include <memory>

#include "dapl/adapter/attributes.h"
#include "dapl/adapter/event_route.h"
#include "dapl/adapter/inspector.h"
#include "dapl/adapter/key_index.h"
#include "dapl/support/wait_queue.h"
#include "dapl/transport/device.h"

namespace dapl {

/// One line of dat.conf, as the registry passed it.
struct AdapterLine {
    DAT_PROVIDER table{};
    DAT_PROVIDER_INFO info{};
    std::vector<std::string> parameters;
    std::mutex opens_lock;  ///< Guards `shared_hca`, and each HCA's count of opens. It comes before every other lock.
    Hca* shared_hca{};      ///< The one that the next open joins, or null.
    AdapterLine* next{};    ///< Of this library.
};

class Hca final : public transport::Host, boost::noncopyable {
public:
    /// Gives a new IA its async EVD, under the lock.
    using Prepare = std::function<Status(Adapter&)>;
    /// Opens an IA on the line's HCA, which it makes if need be.
    static Status open_adapter(AdapterLine& line, const Prepare& prepare, DAT_IA_HANDLE& ia);
    /// Follows Adapter::begin_close(). It wakes the IA's waiters and frees its objects, and frees the HCA with its
    /// last IA. An object that another open still uses stays until that one closes. Call it without the lock.
    static void finish_close(Adapter& adapter);

    explicit Hca(AdapterLine& line);
    ~Hca();

    [[nodiscard]] Anchor& anchor() const { return *anchor_; }
    transport::Device& device() { return *device_; }
    [[nodiscard]] const transport::Capabilities& capabilities() const { return *capabilities_; }
    Attributes& attributes() { return *attributes_; }
    /// How messages name the server at that address, or the client that a request has come from.
    transport::PeerName name_server(const Address& address, uint64_t qualifier);
    transport::PeerName name_client(const transport::Peer& peer, uint64_t qualifier);
    EventFdPool& wakeups() { return wakeups_; }
    transport::Unconfirmed& unconfirmed() { return unconfirmed_; }
    /// Until this time, no EP waits for the device's flushes, since such a wait has just timed out.
    Clock::time_point& skip_flush_wait_until() { return skip_flush_wait_until_; }

    void link(Object& object);
    void unlink(Object& object);
    /// Of every open. Not for LMRs, which come and go without the lock.
    List<Object, Hca>& objects(Kind kind) { return objects_[kind]; }
    KeyIndexes& keys() { return keys_; }

    /// Its thread calls the agents of CNOs, so that one which waits holds up no connection and no transfer.
    Reactor& agents() { return agents_; }
    Status start_agents();

    /// The result lives while that thread is in the agent of one of an IA's CNOs.
    [[nodiscard]] auto note_agent_call(const Adapter& owner) {
        agent_owner_ = &owner;
        return AtExit{[this] { agent_owner_ = nullptr; }};
    }
    /// Whether the caller is an agent that a close of `adapter` would have to wait for.
    [[nodiscard]] bool is_in_agent_of(const Adapter& adapter) const;

    [[nodiscard]] const char* name() const override { return line_.info.ia_name; }
    Reactor& reactor() override { return reactor_; }
    void fault(transport::Fault fault, void* owner) override;
    void count(DAT_IA_COUNTERS counter) override;

private:
    Status open();
    Status add_adapter(const Prepare& prepare, DAT_IA_HANDLE& ia);
    void free_objects_of_closed_adapters();
    /// Returns whether there was any.
    bool free_objects_of_closed_adapters(Kind kind);
    void wait_for_agent_of_closed_adapter();
    void free_closed_adapters();
    void report_to_every_adapter(DAT_COUNT reason);
    void tick();
    void describe(Report& report);

    AdapterLine& line_;
    OwnedAnchor anchor_;
    Reactor reactor_;
    Reactor agents_;
    EventFdPool wakeups_;
    Inbox inbox_;
    Inspector inspector_;
    Timer tick_timer_;
    std::chrono::seconds warn_after_{};
    transport::Unconfirmed unconfirmed_;
    Clock::time_point skip_flush_wait_until_;
    pid_t process_ = getpid();     ///< A forked child has no service thread, and so cannot share.
    std::atomic<bool> is_lost_{};  ///< A later open then tries the device afresh.
    size_t opens_{};
    const Adapter* agent_owner_{};
    std::mutex closing_lock_;  ///< One close frees objects at a time. It comes before the reactor.

    KeyIndexes keys_;
    std::array<List<Object, Hca>, kind_count> objects_;
    std::array<uint64_t, kind_count> last_ids_{};

    std::unique_ptr<transport::Device> device_;
    const transport::Capabilities* capabilities_{};
    std::unique_ptr<Attributes> attributes_;
};

}  // namespace dapl
