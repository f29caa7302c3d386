// The messages of one ucm connection, over a network that loses, repeats and reorders them.
// Used under the adapter's lock.
#pragma once

#include <random>

#include "providers/openib/ucm/address.h"
#include "providers/openib/ucm/mailbox.h"
#include "providers/openib/wire/handshake.h"

namespace dapl::openib::ucm {

class Connection;
class Exchange;

struct Retransmission {
    std::chrono::milliseconds first_wait;  ///< Later waits double.
    int retries;
};

/// How the reference, too, tells connections apart. It compares 16 bits of a port.
struct Key {
    uint16_t local_port;
    uint16_t remote_port;
    uint32_t remote_queue;
    uint16_t remote_lid;

    static Key of_incoming(const wire::Message& message) {
        return {static_cast<uint16_t>(message.target_port), static_cast<uint16_t>(message.source_port),
                message.source_queue, message.source.lid};
    }
    auto operator<=>(const Key&) const = default;
};

/// What all of an adapter's exchanges share. It owns them, since each outlives its connection for
/// long enough to answer what the peer repeats.
struct Local {
    Device& device;
    Mailbox mailbox;
    wire::QueueAddress address{};
    Retransmission req{};
    Retransmission rep{};
    Retransmission dreq{};
    std::chrono::milliseconds time_wait{};
    uint32_t next_id{};
    std::minstd_rand jitter{};
    List<Exchange> ended{};  ///< Oldest first.
    size_t ended_count{};
    size_t max_ended{};
    std::map<Key, std::unique_ptr<Exchange>> exchanges{};
};

/// A message to the sender of `incoming`.
wire::Message response_to(const wire::Message& incoming, const Local& local);

class Exchange : public ListHook<>, boost::noncopyable {
public:
    /// Keeps a busy server from holding a whole time-wait of ended exchanges.
    static void forget_surplus(Local& local);

    /// `outgoing` is addressed, and the exchange fills in the rest.
    Exchange(Local& local, const Key& key, const transport::Route& route, const wire::Message& outgoing,
             Connection& connection);
    ~Exchange();

    /// Until the peer answers, each message also goes by `roce_v1_route`, if there is one.
    void send_req(const Handshake& handshake, const std::optional<transport::Route>& roce_v1_route);
    void send_rep(Handshake& handshake, const wire::Message& request);
    void reject(wire::Kind kind, transport::Bytes private_data);
    /// The connection has no more use for it.
    void close();

    /// Whether the message is of this connection, and not of another with the same key.
    [[nodiscard]] bool matches(const wire::Message& message) const;
    void on_message(const wire::Message& message);

private:
    enum class State { req_received, req_sent, rep_sent, connected, dreq_sent, closed };

    void on_rep(const wire::Message& message);
    void on_timer();
    void start_retransmitting(State state, const Retransmission& policy);
    void start_timeout();
    bool send(wire::Kind kind);
    void establish();
    void end(transport::Ending ending);
    void linger();

    Local& local_;
    Key key_;
    transport::Route route_;
    std::optional<transport::Route> roce_v1_route_;
    wire::Message outgoing_;
    Connection* connection_;
    State state_ = State::req_received;
    std::optional<wire::Kind> rej_;
    bool has_sent_rtu_{};
    const Retransmission* policy_{};
    int retries_{};
    Clock::time_point ended_at_;
    Timer timer_;
};

class Connection final : public transport::Connection {
public:
    explicit Connection(Local& local) : local_{local} {}
    ~Connection() override { close(); }

    /// The active side.
    Status open(const MailboxAddress& target, uint16_t port, const transport::Offer& offer);
    /// The passive side.
    Status open(const wire::Message& request);

    Status accept(const transport::Offer& offer) override;
    void reject(transport::Bytes private_data) override;
    void close() override;
    [[nodiscard]] const char* hold_up() const override { return hold_up_; }

private:
    friend class Exchange;

    void begin(const transport::Offer& offer);
    void start(const Key& key, MailboxAddress remote, const GidPair& gids, const wire::Message& outgoing);

    Local& local_;
    Exchange* exchange_{};  ///< Null once either side of the pair has let go.
    transport::ConnectionObserver* observer_{};
    std::optional<Handshake> handshake_;
    wire::Message request_;
    const char* hold_up_ = transport::awaits_any_answer;
};

}  // namespace dapl::openib::ucm
