// One DAT connection. It owns the wire. The adapter's lock guards the handshake, and the engine's the wire. So
// whichever thread reads a frame of the handshake only notes it, and the holder of the adapter's lock acts on it.
//
// libfabric's connection is accepted at once, and DAT's REQ and REP are frames on it. So a request outlives its
// listener, and its sender's death is seen.
#pragma once

#include "providers/common/stream_connection.h"
#include "providers/ofi/queue_pair.h"

namespace dapl::ofi {

class Connection final : public transport::StreamConnection, private WireObserver {
public:
    explicit Connection(Engine& engine);
    ~Connection() override;

    /// The active side.
    Status open(const Address& address, const transport::Offer& offer);
    /// The passive side.
    Status open(fi_info& request, transport::PendingRequests& pending);

    /// libfabric may read the consumer's buffers until the hang-up, so that comes first.
    void disconnect(transport::Qp& qp) override {
        close();
        qp.stop();
    }

private:
    // What can happen on the wire, in the order in which it can. The Kinds up to dreq lie between these two.
    static constexpr int connected = 0;
    static constexpr int lost = static_cast<int>(Kind::dreq) + 1;

    void prepare(const transport::Offer& offer) override;
    Status dial() override;
    bool send(CmMessage message) override;
    void read() override;
    void stop_reading() override {}
    void hang_up() override;
    void handle_next_event();
    void handle_loss(int number);

    // These come under the engine's lock.
    void note(int event);
    void on_connected() override { note(connected); }
    void on_frame(const Header& header, const std::byte* payload) override;
    void on_room() override;
    void on_lost(int number) override;
    [[nodiscard]] uint32_t acked() const override { return qp_ != nullptr ? qp_->receiver().acked() : 0; }

    Engine& engine_;
    std::shared_ptr<Wire> wire_;
    RcQp* qp_{};
    bool has_said_farewell_{};  ///< A DREQ or a REJ has been sent.
    int last_event_ = -1;
    uint32_t unhandled_events_{};  ///< A bit for each.
    int error_number_{};
    transport::PrivateData peer_data_;
    Deferred handling_;
};

}  // namespace dapl::ofi
