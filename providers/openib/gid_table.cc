#include "providers/openib/gid_table.h"

#include <bit>
#include <cstring>

#include "dapl/support/interfaces.h"
#include "providers/openib/newer_verbs.h"
#include "providers/openib/settings.h"

namespace dapl::openib {
namespace {

constexpr size_t ipv4_offset = 12;

/// In rising order of how far it can be routed on common networks.
enum class Scope { link_local, ipv6, ipv4 };

Scope scope_of(const Gid& gid) {
    const auto address = std::bit_cast<in6_addr>(gid);
    if (IN6_IS_ADDR_V4MAPPED(&address)) return Scope::ipv4;
    return IN6_IS_ADDR_LINKLOCAL(&address) ? Scope::link_local : Scope::ipv6;
}

int shared_bits(const Gid& one, const Gid& other) {
    const auto [mine, theirs] = std::ranges::mismatch(one, other);
    const int rest = mine == one.end() ? 0 : std::countl_zero(static_cast<uint8_t>(*mine ^ *theirs));
    return static_cast<int>(8 * (mine - one.begin())) + rest;
}

/// In rising order of how likely a path is to carry data.
enum class Reach { unroutable, link_local, routed, on_link };

Reach reach_of(const GidEntry& own, const Gid& peer) {
    if (scope_of(peer) == Scope::link_local) return Reach::link_local;
    if (own.is_on_link(peer)) return Reach::on_link;
    return own.version == roce_v2 ? Reach::routed : Reach::unroutable;
}

}  // namespace

Gid gid_for(const std::array<uint8_t, 4>& ipv4) {
    return {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF, ipv4[0], ipv4[1], ipv4[2], ipv4[3]};
}

Gid gid_for(const Address& address) {
    if (address.family() != AF_INET) return std::bit_cast<Gid>(address.v6.sin6_addr);
    return gid_for(std::bit_cast<std::array<uint8_t, 4>>(address.v4.sin_addr));
}

std::optional<std::array<uint8_t, 4>> ipv4_of(const Gid& gid) {
    if (scope_of(gid) != Scope::ipv4) return std::nullopt;
    return std::array{gid[ipv4_offset], gid[ipv4_offset + 1], gid[ipv4_offset + 2], gid[ipv4_offset + 3]};
}

bool GidEntry::is_on_link(const Gid& peer) const { return shared_bits(gid, peer) >= prefix_length; }

Status GidTable::read(ibv_context* context, uint8_t port, bool is_roce, int count) {
    std::vector<GidEntry> entries;
    int problem = 0;
    const auto read_entry = [&](long index) {
        GidEntry entry;
        const int result = query_gid(context, port, is_roce, static_cast<uint8_t>(index), entry);
        if (result == ENOMEM) problem = result;
        if (result == 0) entries.push_back(entry);
    };

    long chosen = chosen_index_ ? *chosen_index_ : setting("DAPL_IB_GID_INDEX", -1);
    if (chosen >= 0) read_entry(chosen);
    if (chosen >= 0 && entries.empty() && !chosen_index_) {
        dat::report_bad_setting(SettingName{"DAPL_IB_GID_INDEX"},
                                "the index of a GID of this port (see ibv_devinfo -v)");
        chosen = -1;
    }
    for (int index = 0; chosen < 0 && index < count; ++index) read_entry(index);
    if (problem != 0) return fail_errno(problem, "ibv_query_gid", context->device->name);
    if (entries.empty()) {
        return fail(error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED),
                    "port %u of %s has no GID: give its interface an IP address", port, context->device->name);
    }
    DAPL_TRY(match_interfaces(entries));
    chosen_index_ = chosen;
    entries_ = std::move(entries);
    return Status::ok();
}

Status GidTable::match_interfaces(std::vector<GidEntry>& entries) {
    if (entries.front().version == 0) return Status::ok();
    std::vector<InterfaceAddress> interfaces;
    DAPL_TRY(list_interfaces(interfaces));
    for (const InterfaceAddress& interface : interfaces) {
        const size_t mapped_bits = interface.address.family() == AF_INET ? 8 * ipv4_offset : 0;
        for (GidEntry& entry : entries) {
            if (entry.gid == gid_for(interface.address))
                entry.prefix_length = static_cast<uint8_t>(mapped_bits + interface.prefix_length);
        }
    }
    // The table is the same in every network namespace, and so has the addresses of other containers too.
    const auto is_own = [](const GidEntry& entry) { return entry.prefix_length != 0; };
    if (std::ranges::any_of(entries, is_own))
        std::erase_if(entries,
                      [&](const GidEntry& each) { return !is_own(each) && scope_of(each.gid) != Scope::link_local; });
    return Status::ok();
}

RoceVersions GidTable::versions() const {
    RoceVersions all = 0;
    for (const GidEntry& entry : entries_) all |= entry.version;
    return all;
}

const GidEntry* GidTable::find(const Gid& gid, RoceVersions versions) const {
    const GidEntry* best = nullptr;
    for (const GidEntry& entry : entries_) {
        if (entry.gid != gid || (entry.version & ~versions) != 0) continue;
        if (best == nullptr || entry.version > best->version) best = &entry;
    }
    return best;
}

Gid GidTable::preferred(const Gid& wanted) const {
    const auto rank = [&](const GidEntry& entry) { return std::pair{entry.gid == wanted, scope_of(entry.gid)}; };
    return std::ranges::max(entries_, {}, rank).gid;
}

std::optional<GidPair> GidTable::choose(std::span<const Gid> offered, RoceVersions versions) const {
    std::optional<GidPair> best;
    std::tuple<Reach, ptrdiff_t, int, RoceVersions> best_rank;
    for (const Gid& peer : offered) {
        for (const GidEntry& own : entries_) {
            if (peer == Gid{} || (own.version & versions) == 0 || scope_of(own.gid) != scope_of(peer)) continue;
            // Each VLAN repeats the link-local GID, and the first entry is the untagged one.
            const Reach reach = reach_of(own, peer);
            const std::tuple rank{reach, offered.data() - &peer,
                                  reach == Reach::link_local ? 0 : shared_bits(own.gid, peer), own.version};
            if (best && rank <= best_rank) continue;
            best = {own, peer};
            best_rank = rank;
        }
    }
    return best;
}

GidPair GidTable::towards(const Gid& peer) const {
    // A link-local GID is what the reference sends, and it uses index 0 whatever its RoCE version.
    const GidPair plain{first(), peer};
    return scope_of(peer) == Scope::link_local ? plain : choose({&peer, 1}, roce_v1 | roce_v2).value_or(plain);
}

bool GidTable::was_taken(const Gid& offered, const Gid& answering) {
    return scope_of(offered) != Scope::link_local && scope_of(offered) == scope_of(answering);
}

}  // namespace dapl::openib
