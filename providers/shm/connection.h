// One connection. It owns the socket that it is set up on, and which then carries its doorbells. The adapter's lock
// guards it.
#pragma once

#include "providers/common/stream_connection.h"
#include "providers/shm/packet_socket.h"
#include "providers/shm/queue_pair.h"

namespace dapl::shm {

class Connection final : public transport::StreamConnection {
public:
    explicit Connection(Local& local);
    ~Connection() override { close(); }

    /// The active side.
    Status open(const Address& address, uint64_t qualifier, const transport::Offer& offer);
    /// The passive side.
    Status open(Descriptor socket, uint64_t qualifier, transport::PendingRequests& pending);

private:
    void prepare(const transport::Offer& offer) override;
    Status dial() override;
    bool send(CmMessage message) override;
    void read() override;
    void stop_reading() override;
    void hang_up() override;

    Status adopt_socket(Descriptor socket);
    bool say_hello();
    void say_hello_again();
    void on_hello(const Packet& packet);
    Status note_peer(const Packet& packet);
    void attach_qp();
    void on_peer_gone();

    Local& local_;
    Qp* qp_{};
    RcQp* attached_{};
    Hello hello_;
    Rendezvous rendezvous_{};
    PeerSocket socket_;
    Descriptor rings_file_;  ///< Until it has been sent.
    Watch watch_;
    Timer retry_timer_;
};

}  // namespace dapl::shm
