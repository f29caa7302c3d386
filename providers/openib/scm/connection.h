// One connection made over TCP. It owns the socket, which stays open to tell of the peer's end.
// Used under the adapter's lock.
//
// The active side sends a request and the passive side a reply or a reject. The active side then
// sends the first four bytes of a `ready`. Four more bytes from either side disconnect.
#pragma once

#include "dapl/transport/socket_service.h"
#include "providers/openib/wire/handshake.h"

namespace dapl::openib::scm {

class Connection final : public transport::Connection {
public:
    Connection(Device& device, const Address& local_address);
    ~Connection() override { close(); }

    /// The active side.
    Status open(const Address& address, const transport::Offer& offer);
    /// The passive side.
    Status open(Descriptor socket, transport::PendingRequests& pending);

    Status accept(const transport::Offer& offer) override;
    void reject(transport::Bytes private_data) override;
    void close() override;
    void catch_up() override {
        if (state_ == State::awaiting_ready) on_ready();
    }

private:
    enum class State { dialling, awaiting_reply, awaiting_request, asked, awaiting_ready, connected, closed };

    void begin(const transport::Offer& offer);
    Status dial();
    void redial(Clock::duration delay);
    /// Returns whether the error is one of an overloaded peer, and so leads to another try.
    bool redials_after(int number);
    void on_dialled(int number);
    void on_timer();
    void on_ready();
    void on_bytes();
    void on_message(const wire::Message& message);
    /// `number` is an errno, or 0 for an orderly close.
    void on_hangup(int number);
    void end(transport::Ending ending);
    void refuse(wire::Kind kind, transport::Bytes private_data);
    bool send(const wire::Message& message);
    bool send(wire::Bytes bytes);
    void drop_socket();

    Device& device_;
    Address local_address_;
    Address target_;
    State state_ = State::closed;
    transport::ConnectionObserver* observer_{};
    transport::PendingRequests* pending_{};
    std::optional<Handshake> handshake_;
    wire::Message request_;
    int refusals_{};
    int overloads_{};
    bool speaks_old_version_{};
    std::array<uint8_t, wire::max_message_size + 8> input_{};
    size_t input_size_{};
    Descriptor socket_;
    Watch watch_;
    Timer timer_;
};

}  // namespace dapl::openib::scm
