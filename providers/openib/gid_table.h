// The GIDs that a port may send from, and the choice among them. Used under the adapter's lock.
#pragma once

#include <optional>

#include "providers/openib/verbs.h"

namespace dapl::openib {

/// A set of RoCE versions. It is empty on other links, and for a peer that does not say.
using RoceVersions = uint8_t;
inline constexpr RoceVersions roce_v1 = 1;
inline constexpr RoceVersions roce_v2 = 2;

struct GidEntry {
    Gid gid{};
    uint8_t index{};
    RoceVersions version{};
    uint8_t prefix_length{};  ///< Of its interface's subnet, counted over all 128 bits. It is 0 if that is unknown.

    [[nodiscard]] bool is_on_link(const Gid& peer) const;
};

/// The two ends of a path. A RoCE QP drops every packet that has other GIDs or another version.
struct GidPair {
    GidEntry own;
    Gid peer{};
};

/// The RoCE GID of an IP address.
Gid gid_for(const Address& address);
/// The four bytes of its IPv4 address, if it is one.
std::optional<std::array<uint8_t, 4>> ipv4_of(const Gid& gid);
Gid gid_for(const std::array<uint8_t, 4>& ipv4);

class GidTable {
public:
    /// Reads the first `count` entries, or the one that DAPL_IB_GID_INDEX names. Changes nothing if it fails.
    Status read(ibv_context* context, uint8_t port, bool is_roce, int count);

    [[nodiscard]] std::span<const GidEntry> entries() const { return entries_; }
    /// The one that the reference uses, unless DAPL_IB_GID_INDEX names another.
    [[nodiscard]] const GidEntry& first() const { return entries_.front(); }
    [[nodiscard]] RoceVersions versions() const;
    /// The entry of that GID with the newest of `versions` that it has, or null.
    [[nodiscard]] const GidEntry* find(const Gid& gid, RoceVersions versions = roce_v1 | roce_v2) const;
    /// `wanted` if the port has it, and otherwise the one that can be routed furthest.
    [[nodiscard]] Gid preferred(const Gid& wanted = {}) const;

    /// The best path to a peer that has all of `offered`, and likes the earlier ones better. Nothing if
    /// the two have no RoCE version, or no address family, in common.
    [[nodiscard]] std::optional<GidPair> choose(std::span<const Gid> offered, RoceVersions versions) const;
    /// The path to a peer that does not name its versions. It is through first() if there is no other.
    [[nodiscard]] GidPair towards(const Gid& peer) const;
    /// Whether such a peer, which has answered from `answering`, will send to `offered` and not to first().
    static bool was_taken(const Gid& offered, const Gid& answering);

private:
    /// Gives each entry the prefix of its interface, and drops those that belong to other network namespaces.
    static Status match_interfaces(std::vector<GidEntry>& entries);

    std::optional<long> chosen_index_;
    std::vector<GidEntry> entries_;  ///< In order of index. Never empty once read.
};

}  // namespace dapl::openib
