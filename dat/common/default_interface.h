// The interface that stands for this host where nobody has named one. Any thread may call it.
#pragma once

#include <string>

namespace dat {

/// That of the IPv4 default route, or else of the IPv6 one. Without those, the first that is up and has an address, and
/// is not for containers or virtual machines. A carrier counts most there, then being no bridge, and then IPv4. Empty
/// if there is none.
std::string default_interface();

}  // namespace dat
