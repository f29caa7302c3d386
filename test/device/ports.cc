#include <arpa/inet.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "test/device/objects.h"

namespace test::device {
namespace {

void add_gid(Port& port, const Gid& gid) {
    for (const ibv_gid_type type : port.profile->gid_types) {
        *std::ranges::find(port.gids, std::optional<GidEntry>{}) = GidEntry{gid, type};
    }
}

Card& card_named(std::string_view name) {
    return *std::ranges::find(fabric().cards, name, [](const Card& card) { return card.profile->name; });
}

/// Changes a port, and tells every context of its card.
template <class Change>
void change_port(PortName name, ibv_event_type type, Change change) {
    const Call call;
    Card& card = card_named(name.device);
    change(*card.port(name.number));
    for (Context* context : fabric().contexts) {
        ibv_async_event event{{}, type};
        event.element.port_num = name.number;
        if (context->device == &card) context->events.push(event);
    }
}

}  // namespace

Gid gid_of(in_addr_t address) {
    Gid gid{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};
    std::memcpy(&gid[12], &address, sizeof address);
    return gid;
}

bool Port::has(const GidEntry& entry) const { return std::ranges::count(gids, std::optional{entry}) > 0; }

void Port::add_address(in_addr_t address) {
    addresses.push_back(address);
    if (is_roce()) add_gid(*this, gid_of(address));
}

void Card::reset() {
    std::snprintf(name, sizeof name, "%s", profile->name);
    ports.resize(profile->ports.size());
    for (uint8_t number = 1; const PortProfile& each : profile->ports) {
        Port& made = *port(number) = {.card = this, .number = number, .profile = &each, .lid = each.lid};
        add_gid(made, {0xFE, 0x80, 0, 0, 0, 0, 0, 0, 0, 2, 0xC9, 3, 0, 1, 2, each.host});
        made.add_address(htonl(INADDR_LOOPBACK - 1 + each.host));
        ++number;
    }
}

std::vector<Card> make_cards() {
    std::vector<Card> cards;
    cards.reserve(profiles().size());
    for (const Profile& profile : profiles()) {
        Card& card = cards.emplace_back();
        card.profile = &profile;
        card.transport_type = profile.driver.transport;
        card.node_type = card.transport_type == IBV_TRANSPORT_IWARP ? IBV_NODE_RNIC : IBV_NODE_CA;
        std::snprintf(card.dev_name, sizeof card.dev_name, "uverbs%zu", cards.size() - 1);
        card.reset();
    }
    return cards;
}

Port* port_at(const sockaddr& address) {
    if (address.sa_family != AF_INET) return nullptr;
    for (Card& card : fabric().cards) {
        for (Port& port : card.ports) {
            if (std::ranges::count(port.addresses, reinterpret_cast<const sockaddr_in&>(address).sin_addr.s_addr) > 0)
                return &port;
        }
    }
    return nullptr;
}

std::optional<Path> Path::of(Card& card, const ibv_ah_attr& vector) {
    Port* port = card.port(vector.port_num);
    if (port == nullptr || (port->needs_grh() && vector.is_global == 0)) return std::nullopt;
    if (vector.is_global == 0) return Path{.port = port, .target_lid = vector.dlid};
    const auto source = vector.grh.sgid_index < port->gids.size() ? port->gids[vector.grh.sgid_index] : std::nullopt;
    if (!source) return std::nullopt;
    return Path{port, vector.dlid, std::bit_cast<Gid>(vector.grh.dgid), *source};
}

bool Path::leads_to(const Port& target) const {
    if (port->state != IBV_PORT_ACTIVE || target.state != IBV_PORT_ACTIVE || has_lost_source()) return false;
    if (!port->is_roce() && target_lid != target.lid) return false;
    if (!target_gid) return !target.needs_grh();
    // All link-local GIDs share a network, and so do the IPv4 addresses of a /24.
    return target.has({*target_gid, source.type}) &&
           std::equal(source.gid.begin(), source.gid.end() - 1, target_gid->begin());
}

bool Path::mirrors(const Path& other) const {
    if (!leads_to(*other.port) || !other.leads_to(*port)) return false;
    return !port->is_roce() ||
           (target_gid == other.source.gid && other.target_gid == source.gid && source.type == other.source.type);
}

bool Path::resolve() const {
    const bool is_to_itself = target_gid == source.gid;
    if (!port->is_roce() || !target_gid || is_to_itself || fabric().neighbours.contains({port, *target_gid}))
        return true;
    if (fabric().conditions.arp_requests_to_lose > 0) {
        --fabric().conditions.arp_requests_to_lose;
        ++fabric().statistics.lost_arp_requests;
        Call::wait(fabric().conditions_have_changed, Clock::now() + fabric().conditions.arp_timeout);
        errno = ETIMEDOUT;
        return false;
    }
    fabric().neighbours.insert({port, *target_gid});
    return true;
}

void rename(const char* device, const char* name) {
    const Call call;
    Card& card = card_named(device);
    std::snprintf(card.name, sizeof card.name, "%s", name);
}

void set_port_state(PortName port, ibv_port_state state) {
    change_port(port, state == IBV_PORT_ACTIVE ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR,
                [&](Port& changed) { changed.state = state; });
}

void set_lid(PortName port, uint16_t lid) {
    change_port(port, IBV_EVENT_LID_CHANGE, [&](Port& changed) { changed.lid = lid; });
}

void swap_partition_keys(PortName port) {
    change_port(port, IBV_EVENT_PKEY_CHANGE, [](Port& changed) { std::ranges::reverse(changed.partition_keys); });
}

void add_address(PortName port, const char* address) {
    change_port(port, IBV_EVENT_GID_CHANGE, [&](Port& changed) { changed.add_address(inet_addr(address)); });
}

void remove_address(PortName port, const char* address) {
    change_port(port, IBV_EVENT_GID_CHANGE, [&](Port& changed) {
        std::erase(changed.addresses, inet_addr(address));
        for (auto& entry : changed.gids) {
            if (entry && entry->gid == gid_of(inet_addr(address))) entry.reset();
        }
    });
}

}  // namespace test::device
