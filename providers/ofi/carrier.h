// What carries the frames of one connection: a reliable stream of bytes in each direction. The QP's lock guards it.
#pragma once

#include "providers/ofi/key_table.h"
#include "providers/software/iov.h"

namespace dapl::ofi {

/// A range of the consumer's memory.
struct Payload {
    Accessor& keys;
    const Range& range;
    uint32_t size;
};

/// No call blocks, and none touches the buffers after it has returned. Each returns how many bytes it has moved, or an
/// errno below 0: -EAGAIN if it can move none now, and -EFAULT if a key is bad or a buffer is not there.
class Carrier {
public:
    /// Writes our own bytes, and then the payload, if there is one. It pins the keys for its copy. With `has_more`, the
    /// next write follows at once.
    virtual ssize_t write(std::span<std::byte> own, const Payload* payload, bool has_more) = 0;
    /// The caller may have a pin, so it allocates nothing and takes no lock. 0 is the end of the stream.
    virtual ssize_t read(std::span<const iovec> buffers) = 0;

protected:
    ~Carrier() = default;
};

}  // namespace dapl::ofi
