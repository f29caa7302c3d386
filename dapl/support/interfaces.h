// The lookups that providers make on this host's interfaces.
#pragma once

#include <vector>

#include "dapl/support/address.h"

namespace dapl {

struct InterfaceAddress {
    std::string name;
    bool is_up{};
    Address address;  ///< Of family AF_UNSPEC in the entry that stands for the interface itself.
    int prefix_length{};
};

Status list_interfaces(std::vector<InterfaceAddress>& interfaces);

/// Resolves the first word of a dat.conf line's parameters: an interface by its name or the kernel's, a pattern of
/// those, a subnet, "default", an address, or this host's name. An interface gives its IPv4 address if it has one. No
/// other name is looked up, since files list many absent interfaces, and a miss must not wait for DNS.
Status find_local_address(const std::string& name, Address& address);

}  // namespace dapl
