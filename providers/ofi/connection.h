// One DAT connection. It owns the wire, and the two halves of the data path. Used under the adapter's lock.
//
// libfabric's connection is accepted at once, and DAT's request and answer are frames on it. So a request
// outlives its listener, and its sender's death is seen.
#pragma once

#include "dapl/transport/pending_requests.h"
#include "providers/ofi/requester.h"
#include "providers/ofi/responder.h"
#include "providers/software/device.h"

namespace dapl::ofi {

class Connection;
using Cq = software::Cq<Engine>;

class RcQp final : public Qp {
public:
    RcQp(transport::Host& host, const transport::QpAttr& setup, uint32_t number) : Qp{host, setup} {
        set_number(number);
    }

    Status post(const transport::Request& request) override;
    void stop() override;

private:
    friend class Connection;
    Connection* connection_{};
};

class Connection final : public transport::Connection, private WireObserver {
public:
    explicit Connection(Engine& engine);
    ~Connection() override { close(); }

    /// The active side.
    Status open(const Address& address, const transport::Offer& offer);
    /// The passive side.
    Status open(fi_info& request, transport::PendingRequests& pending);

    Status accept(const transport::Offer& offer) override;
    void reject(transport::Bytes private_data) override;
    void close() override;

private:
    friend class RcQp;
    enum class State { dialling, awaiting_reply, awaiting_request, asked, awaiting_ready, connected, closed };

    struct Halves {
        Requester requester;
        Responder responder;
    };

    void begin(const transport::Offer& offer);
    void say(Kind kind);
    void on_timer();
    void leave_arrivals();
    void on_handshake(const Header& header, const std::byte* attached);
    void end(transport::Ending ending);
    void stop();

    void on_connected() override;
    void on_frame(const Header& header, const std::byte* attached) override;
    void on_landed(const Header& header, bool is_allowed) override;
    void on_room() override;
    void on_lost(int number) override;
    [[nodiscard]] uint32_t done() const override { return halves_ ? halves_->responder.done() : 0; }

    Engine& engine_;
    State state_ = State::closed;
    transport::ConnectionObserver* observer_{};
    transport::PendingRequests* pending_{};
    RcQp* qp_{};
    transport::PrivateData private_data_;
    int refusals_{};
    std::optional<Wire> wire_;
    std::unique_ptr<Halves> halves_;
    Timer timer_;
    Deferred leaving_;  ///< Its listener may destroy it, which the engine's loops must not see.
};

}  // namespace dapl::ofi
