// The test device's cards and ports, and the network between them. Used under the device's lock.
#pragma once

#include <array>
#include <optional>

#include "test/device/device.h"
#include "test/device/profiles.h"

namespace test::device {

using Gid = std::array<uint8_t, 16>;

struct GidEntry {
    Gid gid{};
    ibv_gid_type type{};

    bool operator==(const GidEntry&) const = default;
};

struct Card;

struct Port {
    static constexpr size_t gid_table_size = 16;

    Card* card{};
    uint8_t number{};
    const PortProfile* profile{};
    ibv_port_state state = IBV_PORT_ACTIVE;
    uint16_t lid{};
    std::array<uint16_t, 2> partition_keys{0xFFFF, 0x8001};
    std::vector<in_addr_t> addresses{};
    /// It starts with the link-local GID. On RoCE, each address has an entry for each RoCE version.
    std::array<std::optional<GidEntry>, gid_table_size> gids{};

    [[nodiscard]] bool is_roce() const { return profile->gid_types[0] != IBV_GID_TYPE_IB; }
    [[nodiscard]] bool needs_grh() const { return is_roce() || (profile->flags & IBV_QPF_GRH_REQUIRED) != 0; }
    [[nodiscard]] bool has(const GidEntry& entry) const;
    void add_address(in_addr_t address);
};

struct Card : ibv_device {
    const Profile* profile{};
    std::vector<Port> ports{};
    ibv_context* manager_context{};  ///< librdmacm's, which it opens once and keeps.

    /// Null if there is no such port.
    Port* port(uint32_t number) { return number - 1 < ports.size() ? &ports[number - 1] : nullptr; }
    void reset();
};

std::vector<Card> make_cards();
/// The port that has this address, or null.
Port* port_at(const sockaddr& address);
Gid gid_of(in_addr_t address);

/// An address vector, with its source as it was when the driver took it.
struct Path {
    Port* port{};
    uint16_t target_lid{};
    std::optional<Gid> target_gid{};  ///< If packets have a GRH.
    GidEntry source{};

    /// Nothing where the driver would refuse it.
    static std::optional<Path> of(Card& card, const ibv_ah_attr& vector);
    /// What the kernel does with it first: ARP, unless it knows the peer. It lets go of the lock, and sets errno.
    [[nodiscard]] bool resolve() const;
    [[nodiscard]] bool has_lost_source() const { return target_gid && !port->has(source); }
    [[nodiscard]] bool leads_to(const Port& target) const;
    /// Whether two RC queue pairs with these paths accept each other's packets.
    [[nodiscard]] bool mirrors(const Path& other) const;
};

}  // namespace test::device
