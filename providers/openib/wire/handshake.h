// What scm and ucm say about a queue pair in a REQ or a REP, and what they do on hearing it.
#pragma once

#include "providers/openib/queue_pair.h"
#include "providers/openib/wire/message.h"

namespace dapl::openib {

/// This side of one connection, from the offer until the queue pairs are joined.
class Handshake {
public:
    /// `lid` and `gid` are what this side would like to be reached by.
    Handshake(const Port& port, uint16_t lid, const Gid& gid, const transport::Offer& offer);

    [[nodiscard]] bool is_datagram() const { return qp_.is_datagram(); }

    void fill_request(wire::Message& message) const;
    /// Joins the queue pair to the REQ's, and fills in the REP.
    Status answer(const wire::Message& request, wire::Message& rep, transport::Peer& peer);
    /// The path that finish() will take. Nothing if the port lacks the GID that the peer has chosen.
    [[nodiscard]] std::optional<GidPair> gids_of_rep(const wire::Message& rep) const;
    Status finish(const wire::Message& rep, transport::Peer& peer);

private:
    void fill(wire::Message& message, wire::Kind kind, const Gid& gid) const;
    [[nodiscard]] ibv_mtu agreed_mtu(const wire::Message& message) const;
    Status join(const wire::Message& message, const GidPair& gids, transport::Peer& peer);

    const Port& port_;
    Qp& qp_;
    uint16_t lid_;
    Gid gid_;
    uint8_t reads_in_;
    uint8_t reads_out_;
    transport::PrivateData private_data_;
};

/// The best path to the sender of a request. Nothing if the two ports cannot reach each other.
std::optional<GidPair> choose_gids(const Port& port, const wire::Message& request);

/// Takes the kind of queue pair and the private data from a request or an answer.
void note_message(const wire::Message& message, transport::Peer& peer);

void describe_wire(transport::Capabilities& capabilities);

}  // namespace dapl::openib
