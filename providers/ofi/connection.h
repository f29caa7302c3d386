// One DAT connection. Its TCP socket carries the hellos. Between reliable QPs, it is the QP's to read and write from
// the RTU on. The adapter's lock guards it.
#pragma once

#include "providers/common/tcp_connection.h"
#include "providers/ofi/hello.h"
#include "providers/ofi/lingering_sockets.h"
#include "providers/ofi/peer_hosts.h"
#include "providers/ofi/queue_pair.h"

namespace dapl::ofi {

/// What the connections of one adapter share.
struct Local {
    transport::Host& host;
    const Address& address;
    PeerHosts peer_hosts;
    LingeringSockets lingering;
    Hello::CarrierName carrier{"tcp"};
    FabricAddress fabric_address{};
};

class Connection final : public transport::TcpConnection {
public:
    Connection(Local& local, uint64_t qualifier);
    ~Connection() override { close(); }

    /// The active side. `address` has the qualifier's port.
    Status open(const Address& address, const transport::Offer& offer);
    /// The passive side.
    Status open(Descriptor socket, transport::PendingRequests& pending);

private:
    void prepare(const transport::Offer& offer) override { qp_ = &static_cast<Qp&>(offer.qp); }
    Status dial() override;
    bool send(CmMessage message) override;
    void on_readable() override;
    void stop_reading() override;
    void hang_up() override;

    Status watch_host();
    bool say(Hello::Kind kind);
    void on_hang_up(int number);
    /// Returns false, with an explanation, if the peer speaks another protocol or version.
    bool check_greeting();
    void on_hello();
    /// Takes in a REQ or its answer. Returns false, with an explanation, if there can be no connection.
    bool note_peer();
    bool join_qp(uint64_t stream);
    bool attach_qp();
    void on_channel_end();
    void on_silence();

    Local& local_;
    uint64_t qualifier_;
    uint64_t stream_{};
    Address target_;
    int dials_{};
    Qp* qp_{};
    RcQp* attached_{};
    Hello received_;
    size_t received_size_{};
    PeerHosts::Socket liveness_;
    Deferred ending_;
};

}  // namespace dapl::ofi
