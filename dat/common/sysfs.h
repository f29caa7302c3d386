// Reads what the kernel says of its devices. As with libibverbs, SYSFS_PATH can stand for /sys. Any thread may call it.
#pragma once

#include <string>
#include <vector>

namespace dat {

/// Like /sys/class/net, for "net".
std::string sysfs_class(const std::string& name);

// These three give nothing for what cannot be read.
std::string first_line(const std::string& file);
/// The names in a folder. Numbers in them count by value, so uverbs2 comes before uverbs10.
std::vector<std::string> names_in(const std::string& folder);
/// The last part of where a symbolic link leads.
std::string link_target(const std::string& link);

}  // namespace dat
