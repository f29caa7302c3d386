// The REQ, REP and RTU handshake of scm, shm and ofi, whose messages go over an ordered stream that also tells of
// the peer's end. A subclass owns the stream and encodes the messages. The adapter's lock guards it.
#pragma once

#include "dapl/transport/device.h"
#include "providers/common/cm_message.h"
#include "providers/common/pending_requests.h"

namespace dapl::transport {

class StreamConnection : public Connection {
public:
    Status accept(const Offer& offer) final;
    void reject(Bytes private_data) final;
    /// A subclass's destructor calls it.
    void close() final;
    void catch_up() final {
        if (state_ == State::rep_sent) read();
    }
    [[nodiscard]] const char* hold_up() const override;

protected:
    enum class State { dialling, req_sent, awaiting_req, req_received, rep_sent, established, closed };
    using CmMessage = transport::CmMessage;

    explicit StreamConnection(Host& host)
        : host_{host}, timer_{host.reactor(), call<&StreamConnection::on_timer>(this)} {}

    [[nodiscard]] State state() const { return state_; }
    /// What goes with this side's REQ, REP or REJ.
    PrivateData& private_data() { return private_data_; }

    /// The active side begins here.
    Status connect(const Offer& offer);
    /// The passive side begins here.
    void await_req(PendingRequests& pending);
    /// `number` is an errno, or 0.
    void on_dialled(int number);
    void redial(Clock::duration delay);
    void expect_rtu_within(Clock::duration time) { timer_.start(time); }
    // On the passive side, until the consumer has the request, these two may destroy the connection.
    /// The subclass has noted in peer() what came with it.
    void on_message(CmMessage message);
    void end(Ending ending);
    /// Explains the end of a stream on which no DREQ came. `number` is an errno, or 0.
    void explain_hang_up(int number);

private:
    /// Takes the QP of a connect or an accept. If it throws, a request stays as it was.
    virtual void prepare(const Offer& offer) = 0;
    /// Opens a new stream. It leads to on_dialled() or end().
    virtual Status dial() = 0;
    /// Returns false if that ends the connection. The QP must take the peer's data once a REP or an RTU has gone.
    virtual bool send(CmMessage message) = 0;
    /// Handles what has arrived, if anything.
    virtual void read() = 0;
    /// The stream stays open, since the peer must not hear of the end before the QP has stopped.
    virtual void stop_reading() = 0;
    virtual void hang_up() = 0;

    void on_timer();
    void explain_failed_dial(int number);
    void establish();

    Host& host_;
    State state_ = State::closed;
    ConnectionObserver* observer_{};
    PendingRequests* pending_{};
    PrivateData private_data_;
    int refusals_{};
    Timer timer_;
};

}  // namespace dapl::transport
