// The interface that stands for this host where nobody has named one. Any thread may call it.
#pragma once

#include <string>

namespace dat {

/// That of the IPv4 default route. Without one, the first that is up and has an address, where a carrier counts
/// before IPv4. Empty if there is only loopback.
std::string default_interface();

}  // namespace dat
