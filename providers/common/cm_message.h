// The messages of the handshake. shm and ofi put these values on the wire.
#pragma once

#include <cstdint>

namespace dapl::transport {

/// `rej` is the consumer's choice, and `provider_rej` the library's. Not every stream has the last two.
enum class CmMessage : uint8_t { req = 1, rep, rej, rtu, provider_rej, dreq };

}  // namespace dapl::transport
