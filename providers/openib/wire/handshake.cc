#include "providers/openib/wire/handshake.h"

namespace dapl::openib {
namespace {

constexpr DAT_RETURN unreachable = error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE);

uint8_t clamped(uint32_t reads) { return static_cast<uint8_t>(std::min<uint32_t>(reads, UINT8_MAX)); }

const char* name_of(RoceVersions versions) {
    if (versions == roce_v1) return "RoCE v1";
    return versions == roce_v2 ? "RoCE v2" : "RoCE v1 and v2";
}

}  // namespace

Handshake::Handshake(const Port& port, uint16_t lid, const Gid& gid, const transport::Offer& offer)
    : port_{port},
      qp_{verbs_qp(offer)},
      lid_{lid},
      gid_{gid},
      reads_in_{clamped(offer.reads_in)},
      reads_out_{clamped(offer.reads_out)},
      private_data_{offer.private_data} {}

void Handshake::fill(wire::Message& message, wire::Kind kind, const Gid& gid) const {
    message.kind = kind;
    message.reads_in = reads_in_;
    message.mtu = port_.mtu();
    message.roce_versions = port_.gids().versions();
    message.needs_grh = port_.needs_grh();
    message.source = {
        .lid = lid_, .qp_num = qp_.number(), .gid = gid, .queue_type = static_cast<uint8_t>(qp_.qp()->qp_type)};
    message.set_private_data(private_data_.bytes());
}

void Handshake::fill_request(wire::Message& message) const {
    // A reference peer sends from GID 0, and can reach only a GID of that kind. One of ours chooses
    // among all that are offered, and its reply says which it chose.
    fill(message, wire::Kind::req, port_.gids().first().gid);
    message.other_source.gid = gid_;
    auto& addresses = message.ipv4_addresses;
    size_t count = 0;
    const auto offer = [&](const Gid& gid) {
        const auto address = ipv4_of(gid);
        if (address && count < addresses.size() && std::ranges::count(addresses, *address) == 0)
            addresses[count++] = *address;
    };
    offer(gid_);
    for (const GidEntry& entry : port_.gids().entries()) offer(entry.gid);
}

Status Handshake::answer(const wire::Message& request, wire::Message& rep, transport::Peer& peer) {
    const auto gids = choose_gids(port_, request);
    if (!gids) {
        return fail(unreachable, "%s has no kind of GID in common with %s: it has %s, and the peer has %s",
                    port_.name(), peer.address.text().c_str(), name_of(port_.gids().versions()),
                    name_of(request.roce_versions));
    }
    DAPL_TRY(join(request, *gids, peer));
    fill(rep, wire::Kind::rep, gids->own.gid);
    rep.version = std::min(request.version, wire::current_version);
    rep.mtu = agreed_mtu(request);
    rep.chosen_roce_version = gids->own.version;
    rep.chosen_gid = gids->peer;
    return Status::ok();
}

std::optional<GidPair> Handshake::gids_of_rep(const wire::Message& rep) const {
    const GidTable& table = port_.gids();
    const GidEntry* own = &table.first();
    if (rep.chosen_roce_version != 0) {
        own = table.find(rep.chosen_gid, rep.chosen_roce_version);
    } else if (GidTable::was_taken(gid_, rep.source.gid)) {
        own = table.find(gid_);
    }
    return own != nullptr ? std::optional{GidPair{*own, rep.source.gid}} : std::nullopt;
}

Status Handshake::finish(const wire::Message& rep, transport::Peer& peer) {
    const auto gids = gids_of_rep(rep);
    if (!gids) {
        return fail(unreachable, "%s would send to a GID that port %u of %s does not have", peer.address.text().c_str(),
                    port_.number(), port_.name());
    }
    return join(rep, *gids, peer);
}

ibv_mtu Handshake::agreed_mtu(const wire::Message& message) const {
    return message.mtu != 0 ? std::min(static_cast<ibv_mtu>(message.mtu), port_.mtu()) : port_.assumed_mtu();
}

Status Handshake::join(const wire::Message& message, const GidPair& gids, transport::Peer& peer) {
    DAPL_TRY(port_.check_active());
    if (message.source.queue_type != qp_.qp()->qp_type) {
        return fail(error(DAT_INVALID_PARAMETER), "a peer of %s has another kind of endpoint", port_.name());
    }
    peer.route = port_.route(message.source.lid, gids, message.needs_grh);
    peer.qp_num = message.source.qp_num;
    if (is_datagram()) return Status::ok();

    const uint8_t reads_out =
        message.version >= wire::version_with_reads ? std::min(reads_out_, message.reads_in) : reads_out_;
    return qp_.connect({peer.route, peer.qp_num, agreed_mtu(message), reads_in_, reads_out});
}

std::optional<GidPair> choose_gids(const Port& port, const wire::Message& request) {
    const GidTable& table = port.gids();
    const Gid& preferred = request.other_source.gid;
    if (table.versions() == 0 || request.roce_versions == 0) {
        // The reference offers only its source GID. We also offer a preferred one, even on a port without RoCE
        // versions.
        const GidPair offered = table.towards(preferred);
        return preferred != Gid{} && GidTable::was_taken(preferred, offered.own.gid)
                   ? offered
                   : table.towards(request.source.gid);
    }
    std::array<Gid, std::tuple_size_v<decltype(request.ipv4_addresses)> + 2> offered{preferred};
    for (size_t index = 1; const auto& address : request.ipv4_addresses)
        offered[index++] = address[0] != 0 ? gid_for(address) : Gid{};
    offered.back() = request.source.gid;
    return table.choose(offered, request.roce_versions);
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
