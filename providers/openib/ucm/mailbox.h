// The datagram queue pair that carries an adapter's connection messages. It owns the buffers and
// the address handles for them. Used under the adapter's lock.
#pragma once

#include <deque>
#include <functional>
#include <map>

#include "providers/openib/wire/handshake.h"

namespace dapl::openib::ucm {

// The way back to the sender of a message.
GidPair gids_towards_sender(const wire::Message& incoming, const Port& port);
transport::Route route_to_sender(const wire::Message& incoming, const Port& port);

class Mailbox final : boost::noncopyable {
public:
    Mailbox(Device& device, std::function<void(const wire::Message&)> on_message);
    /// Gives what has been sent a moment to leave.
    ~Mailbox();

    /// The receive CQ gets at least `cq_length` entries.
    Status open(uint32_t receive_depth, uint32_t cq_length);
    [[nodiscard]] uint32_t qp_num() const { return qp_.number(); }

    /// Returns false if there is no way to the peer. The network may lose a message all the same.
    bool send(const transport::Route& route, const wire::Message& message);
    void on_port_change();

private:
    /// Older versions carry more private data, and must not overrun a receive.
    using Buffer = std::array<uint8_t, 320>;

    struct Outgoing {
        std::shared_ptr<AddressHandle> destination;
        uint32_t qp_num;
        wire::Encoded message;
    };

    [[nodiscard]] transport::WorkId id_of(uint32_t buffer) const { return uint64_t{restarts_} << 32 | buffer; }
    Status post_receive(uint32_t index);
    Status post_receives();
    void collect();
    void on_readable();
    void on_receive(uint32_t index, const transport::Completion& completion);
    /// Returns false if the route can be used now. Otherwise `then()` is called later, if the route resolves.
    template <class Then>
    bool defers(const transport::Route& route, Then then);
    void hand_on(const wire::Message& message);
    bool send_now(const transport::Route& route, const wire::Message& message);
    std::shared_ptr<AddressHandle> address_handle(const transport::Route& route);
    [[nodiscard]] bool has_room() const { return sends_posted_ - sends_completed_ < sending_to_.size(); }
    void post(Outgoing outgoing);
    void send_backlog();
    void restart_soon();
    void restart();
    void drain(Cq& queue);
    void complete(const transport::Completion& completion);

    Device& device_;
    std::function<void(const wire::Message&)> on_message_;
    uint32_t receive_depth_{};
    std::vector<Buffer> memory_;
    std::span<Buffer> buffers_;  ///< Those for receives, then those for sends.
    Pd pd_;
    Mr mr_;
    std::map<transport::Route, std::shared_ptr<AddressHandle>> address_handles_;
    std::vector<std::shared_ptr<AddressHandle>> sending_to_;  ///< For each send buffer, while it is in use.
    std::deque<Outgoing> backlog_;                            ///< Waiting for room in the send queue.
    std::deque<wire::Message> inbox_;                         ///< Received, and not yet handled.
    size_t deferred_{};
    uint64_t sends_posted_{};
    uint64_t sends_completed_{};
    uint32_t restarts_{};
    uint16_t pkey_index_{};
    std::unique_ptr<Cq> sends_;
    std::unique_ptr<Cq> receives_;
    Qp qp_;
    Watch watch_;
    Timer collect_timer_;
    Timer backlog_timer_;
    Timer restart_timer_;
};

}  // namespace dapl::openib::ucm
