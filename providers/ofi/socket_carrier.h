// Carries frames on the connection's own TCP socket, and has those who may move them along told when it is ready: the
// pollers of the QP's CQs, and the service thread. The QP's lock guards it.
#pragma once

#include "dapl/support/reactor.h"
#include "providers/ofi/carrier.h"

namespace dapl::ofi {

class SocketCarrier final : public Carrier {
public:
    /// The service thread calls `on_ready`.
    SocketCarrier(Reactor& reactor, Callback on_ready) : watch_{reactor, on_ready} {}

    /// The socket stays its connection's, and open until close(). It joins those epoll sets that are not -1, with
    /// `data`.
    Status open(int socket, const std::array<int, 2>& epolls, void* data);
    void close();
    [[nodiscard]] bool is_open() const { return socket_ >= 0; }

    ssize_t write(std::span<const iovec> buffers, bool has_more) override;
    ssize_t read(std::span<const iovec> buffers) override;

    /// Whether it is also ready when it has room.
    void want_room(bool wants_room) {
        if (wants_room != wants_room_) change_interests(wants_room);
    }
    /// While it is polled, only its end wakes the service thread.
    void set_polled(bool is_polled);
    /// How many bytes the peer's kernel has taken.
    [[nodiscard]] uint64_t delivered() const;

private:
    [[nodiscard]] uint32_t events() const { return wants_room_ ? EPOLLIN | EPOLLOUT : EPOLLIN; }
    void change_interests(bool wants_room);
    /// Returns whether it has succeeded for each.
    bool control(int operation);

    int socket_ = -1;
    bool wants_room_{};
    bool is_polled_{};
    uint64_t written_{};
    std::array<int, 2> epolls_{};
    void* data_{};
    Watch watch_;
};

}  // namespace dapl::ofi
