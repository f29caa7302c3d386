// The names that the kernel gave to RDMA devices and interfaces before udev renamed them, as mlx5_0 to ibp59s0. Old
// dat.conf files and job scripts have the former. The kernel does not keep them, so they are worked out again: it
// numbers the devices of each family in the order in which it finds them. Any thread may call this.
#pragma once

#include <map>
#include <string>

namespace dat {

/// From the present name to the kernel's. It has only those that differ.
using KernelNames = std::map<std::string, std::string>;

KernelNames kernel_names_of_devices();
/// Of IPoIB's interfaces, and of the wired Ethernet cards.
KernelNames kernel_names_of_interfaces();

/// Whether a word of dat.conf is "default" or a shell pattern, and so may stand for several things.
bool is_pattern(const std::string& word);
/// Whether the word is the present name or the kernel's, or a pattern that takes in one of them.
bool stands_for(const std::string& word, const std::string& name, const KernelNames& kernel_names);

}  // namespace dat
