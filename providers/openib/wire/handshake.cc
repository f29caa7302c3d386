#include "providers/openib/wire/handshake.h"

namespace dapl::openib {
namespace {

uint8_t clamped(uint32_t reads) { return static_cast<uint8_t>(std::min<uint32_t>(reads, UINT8_MAX)); }

}  // namespace

Handshake::Handshake(const Port& port, uint16_t lid, const Gid& gid, const transport::Offer& offer)
    : port_{port},
      queue_pair_{verbs_queue_pair(offer)},
      lid_{lid},
      gid_{gid},
      reads_in_{clamped(offer.reads_in)},
      reads_out_{clamped(offer.reads_out)},
      private_data_{offer.private_data} {}

void Handshake::fill(wire::Message& message, wire::Kind kind, const Gid& gid) const {
    message.kind = kind;
    message.reads_in = reads_in_;
    message.mtu = port_.mtu();
    message.source = {.lid = lid_,
                      .queue_number = queue_pair_.number(),
                      .gid = gid,
                      .queue_type = static_cast<uint8_t>(queue_pair_.qp()->qp_type)};
    message.set_private_data(private_data_.bytes());
}

void Handshake::fill_request(wire::Message& message) const {
    // A reference peer sends from GID 0, and can reach only a GID of that kind. One of ours takes
    // the other, and its reply shows which it chose.
    fill(message, wire::Kind::request, port_.compatible_gid());
    message.other_source.gid = gid_;
}

Status Handshake::answer(const wire::Message& request, wire::Message& reply, transport::Peer& peer) {
    const Gid remote_gid = sender_gid(port_, request);
    DAPL_TRY(join(request, remote_gid, peer));
    fill(reply, wire::Kind::reply, port_.gid_towards(remote_gid));
    reply.version = std::min(request.version, wire::current_version);
    reply.mtu = agreed_mtu(request);
    return Status::ok();
}

Status Handshake::finish(const wire::Message& reply, transport::Peer& peer) {
    return join(reply, reply.source.gid, peer);
}

ibv_mtu Handshake::agreed_mtu(const wire::Message& message) const {
    return message.mtu != 0 ? std::min(static_cast<ibv_mtu>(message.mtu), port_.mtu()) : port_.assumed_mtu();
}

Status Handshake::join(const wire::Message& message, const Gid& remote_gid, transport::Peer& peer) {
    if (message.source.queue_type != queue_pair_.qp()->qp_type) {
        return fail(error(DAT_INVALID_PARAMETER), "a peer of %s has another kind of endpoint", port_.name());
    }
    peer.route = port_.route_to(message.source.lid, remote_gid);
    peer.queue_number = message.source.queue_number;
    if (is_datagram()) return Status::ok();

    const uint8_t reads_out =
        message.version >= wire::version_with_reads ? std::min(reads_out_, message.reads_in) : reads_out_;
    return queue_pair_.connect({peer.route, peer.queue_number, agreed_mtu(message), reads_in_, reads_out});
}

Gid sender_gid(const Port& port, const wire::Message& request) {
    const Gid& offered = request.other_source.gid;
    return offered != Gid{} && port.can_reach(offered) ? offered : request.source.gid;
}

void note_message(const wire::Message& message, transport::Peer& peer) {
    peer.is_datagram = message.source.queue_type == IBV_QPT_UD;
    peer.private_data = transport::PrivateData{message.private_bytes()};
}

void describe_wire(transport::Capabilities& capabilities) {
    capabilities.request_private_data = capabilities.reply_private_data = capabilities.reject_private_data =
        wire::max_private_data;
}

}  // namespace dapl::openib
