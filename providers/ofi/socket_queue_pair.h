// A reliable QP whose frames go on its connection's own TCP socket. It adds that socket to the epoll sets of its CQs'
// pollers, and of the service thread. Its own lock guards it.
#pragma once

#include "providers/ofi/poller.h"
#include "providers/ofi/queue_pair.h"

namespace dapl::ofi {

class SocketQp final : public RcQp {
public:
    SocketQp(transport::Host& host, KeyTable& keys, const transport::QpAttr& attr, uint32_t number)
        : RcQp{host, keys, attr, number}, watch_{host.reactor(), call<&SocketQp::on_ready>(this)} {}
    Status open();

    // These are for its pollers, and need the lock.
    /// Whether the service thread has had to move it along since the last call.
    bool take_served() { return std::exchange(has_been_served_, false); }
    /// The one that has taken it from the service thread, or null. Only the socket's end then wakes that thread.
    [[nodiscard]] const Poller* poller() const { return poller_; }
    void set_poller(const Poller* poller);
    /// Hands it to the service thread. Returns whether anybody had been kept waiting.
    bool give_back();

private:
    ssize_t write(std::span<std::byte> own, const Payload* payload, bool has_more) override;
    ssize_t read(std::span<const iovec> buffers) override;
    Status open_carrier(int socket) override;
    void close_carrier() override;
    void settle_carrier() override;
    void ask_for_visit() override { ask_for_visits(); }
    [[nodiscard]] bool is_polled() const override { return poller_ != nullptr; }
    [[nodiscard]] uint64_t delivered() const override;

    ssize_t send(std::span<const iovec> buffers, bool has_more);
    [[nodiscard]] uint32_t events() const { return wants_room_ ? EPOLLIN | EPOLLOUT : EPOLLIN; }
    /// Changes the socket's place in its pollers' epoll sets. Returns whether it has succeeded for each.
    bool control(int operation);
    void count_socket(int change);
    /// The service thread's call.
    void on_ready();

    int socket_ = -1;
    bool wants_room_{};
    bool has_been_served_{};
    uint64_t written_{};
    const Poller* poller_{};
    Watch watch_;
};

}  // namespace dapl::ofi
