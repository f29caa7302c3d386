// One connection. It owns the socket that it was set up on, the rings, and the channel over them.
// Used under the adapter's lock.
#pragma once

#include "dapl/transport/socket_service.h"
#include "providers/shm/packet_socket.h"
#include "providers/shm/queue_pair.h"

namespace dapl::shm {

inline constexpr const char* service_socket_kind = "service";

class Connection final : public transport::Connection {
public:
    explicit Connection(Local& local);
    ~Connection() override { close(); }

    /// The active side.
    Status open(const Address& address, uint64_t qualifier, const transport::Offer& offer);
    /// The passive side.
    Status open(Descriptor socket, uint64_t qualifier, transport::PendingRequests& pending);

    Status accept(const transport::Offer& offer) override;
    void reject(transport::Bytes private_data) override;
    void close() override;
    void catch_up() override {
        if (state_ == State::awaiting_ready) on_readable();
    }

private:
    enum class State { dialling, awaiting_reply, awaiting_request, asked, awaiting_ready, connected, closed };

    void begin(const transport::Offer& offer, Hello::Kind kind);
    void dial();
    void say_hello();
    void on_timer();
    void on_readable();
    void on_hello(Packet& packet);
    Status note_peer(const Packet& packet);
    void make_channel();
    void establish();
    void on_peer_gone();
    void end(transport::Ending ending);

    Local& local_;
    State state_ = State::closed;
    bool is_active_{};
    transport::ConnectionObserver* observer_{};
    transport::PendingRequests* pending_{};
    Qp* qp_{};
    Hello hello_;
    int refusals_{};
    pid_t peer_pid_{};
    Scope peer_scope_;
    Descriptor socket_;
    Descriptor rings_file_;  ///< Until it has been sent.
    SharedMemory rings_;
    std::shared_ptr<PeerProcess> process_;
    std::unique_ptr<Channel> channel_;
    PeerExitWatcher exit_watcher_;
    Watch watch_;
    Timer timer_;
};

}  // namespace dapl::shm
