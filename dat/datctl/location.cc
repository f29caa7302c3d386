#include "dat/datctl/location.h"

#include <netdb.h>

#include <array>
#include <bit>
#include <boost/algorithm/hex.hpp>
#include <cstring>
#include <memory>

#include "dat/datctl/failure.h"

namespace datctl {
namespace {

using RawAddress = std::array<uint8_t, sizeof(sockaddr_in6)>;

}  // namespace

sockaddr_in6 widen(const sockaddr& address) {
    sockaddr_in6 wide{};
    std::memcpy(&wide, &address, address.sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof wide);
    return wide;
}

std::string format_address(const sockaddr_in6& address) {
    std::array<char, NI_MAXHOST> host{};
    const bool is_ip = address.sin6_family == AF_INET || address.sin6_flowinfo == 0;
    if (is_ip && getnameinfo(reinterpret_cast<const sockaddr*>(&address), sizeof address, host.data(), host.size(),
                             nullptr, 0, NI_NUMERICHOST) == 0) {
        return host.data();
    }
    std::string text{raw_prefix};
    boost::algorithm::hex_lower(std::bit_cast<RawAddress>(address), std::back_inserter(text));
    return text;
}

std::string Location::text() const { return format_address(address) + " qualifier " + std::to_string(qualifier); }

sockaddr_in6 parse_address(const std::string& text) {
    if (is_raw(text)) {
        RawAddress raw{};
        const std::string digits = text.substr(raw_prefix.size());
        if (digits.size() != 2 * raw.size() ||
            digits.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos) {
            throw Failure{"\"" + text + "\" is not a raw address: it needs 56 hexadecimal digits"};
        }
        boost::algorithm::unhex(digits, raw.begin());
        return std::bit_cast<sockaddr_in6>(raw);
    }
    // Without hints, a host that has only IPv6 beside loopback would get an IPv4 address in IPv6's form.
    const addrinfo hints{};
    addrinfo* first = nullptr;
    if (const int problem = getaddrinfo(text.c_str(), nullptr, &hints, &first); problem != 0) {
        throw Failure{"cannot resolve \"" + text + "\": " + gai_strerror(problem)};
    }
    const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner{first, &freeaddrinfo};
    for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
        if (each->ai_family == AF_INET) return widen(*each->ai_addr);
    }
    return widen(*first->ai_addr);
}

}  // namespace datctl
