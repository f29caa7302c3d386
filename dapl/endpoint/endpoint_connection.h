// The connection of a reliable EP, from its connect or accept to its last event. It owns the transport's connection,
// and the adapter's lock guards it.
#pragma once

#include <functional>
#include <optional>

#include "dapl/adapter/object.h"

namespace dapl {

class Endpoint;

/// Connects or accepts. If that succeeds, it fills in the connection.
using BeginConnection =
    std::function<Status(transport::ConnectionObserver&, ConnectionLog&, std::unique_ptr<transport::Connection>&)>;

class EndpointConnection final : private transport::ConnectionObserver {
public:
    explicit EndpointConnection(Endpoint& endpoint);

    Status start(bool is_active, DAT_TIMEOUT timeout, const BeginConnection& begin);
    Status disconnect(DAT_CLOSE_FLAGS flags);
    /// An abrupt disconnect whose events are queued when it returns. The connection must be open.
    void end_now();
    /// Stops the QP and tells the peer, with no event.
    void abandon();
    /// It must go before its QP does.
    void release();
    /// Any thread may call it.
    void mark_broken();
    void on_fault(transport::Fault fault, const Object* subject);
    void on_tick(const Tick& tick);
    /// Adds the peer to the EP's record.
    void report(Report& report) const;

    [[nodiscard]] bool has_started() const { return connection_ != nullptr; }
    /// Whether it has started, and not ended.
    [[nodiscard]] bool is_open() const;
    [[nodiscard]] uint64_t local_port() const { return connection_ ? connection_->peer().local_port : 0; }
    ConnectionLog& log() { return log_; }

private:
    [[nodiscard]] bool is_pending() const;
    void on_established() override;
    void on_ended(transport::Ending ending) override;
    void on_timer();
    /// One look at a graceful disconnect.
    void drain();
    /// Deferred, because the ending is often found in the middle of a call into the transport.
    void end_soon(transport::Ending ending);
    void end();
    void post_event(DAT_EVENT_NUMBER number, bool with_private_data);

    Endpoint& endpoint_;
    std::unique_ptr<transport::Connection> connection_;
    ConnectionLog log_;
    /// The peer's answer to the last connect. Its event points here, and may be read after a reset.
    transport::PrivateData peer_private_data_;
    bool has_reported_break_{};
    bool was_left_by_peer_{};
    std::atomic<bool> is_broken_{};

    Timer timer_;  ///< The connect timeout, or the next look at a graceful disconnect.
    /// What the last such look saw.
    struct {
        uint32_t requests{};
        std::optional<uint64_t> progress;
        Clock::time_point moved_at;
    } draining_;
    std::optional<transport::Ending> ending_;
    Deferred deferred_end_;
};

}  // namespace dapl
