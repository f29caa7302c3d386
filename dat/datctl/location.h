// Addresses of adapters, and their text.
#pragma once

#include <dat2/udat.h>
#include <netinet/in.h>

#include <string>

namespace datctl {

sockaddr_in6 widen(const sockaddr& address);

/// Where a server listens.
struct Location {
    sockaddr_in6 address{};
    DAT_CONN_QUAL qualifier{};

    /// Like "10.1.0.9 qualifier 7471".
    [[nodiscard]] std::string text() const;
};

/// An IP address, or all 28 bytes as "raw:" and hexadecimal where the provider needs them.
std::string format_address(const sockaddr_in6& address);
/// Takes a host name too.
sockaddr_in6 parse_address(const std::string& text);
inline constexpr std::string_view raw_prefix = "raw:";
inline bool is_raw(const std::string& address) { return address.starts_with(raw_prefix); }

}  // namespace datctl
