// What carries the frames of one connection: a reliable stream of bytes in each direction. The QP's lock guards it.
#pragma once

#include <sys/uio.h>

#include <span>

namespace dapl::ofi {

/// No call blocks or allocates, and none touches the buffers after it has returned. So they may be the consumer's
/// memory, while its keys are pinned. Each returns how many bytes it has moved, or an errno below 0: -EAGAIN if it can
/// move none now, and -EFAULT if a buffer is not there.
class Carrier {
public:
    /// With `has_more`, the next write follows at once.
    virtual ssize_t write(std::span<const iovec> buffers, bool has_more) = 0;
    /// 0 is the end of the stream.
    virtual ssize_t read(std::span<const iovec> buffers) = 0;

protected:
    ~Carrier() = default;
};

}  // namespace dapl::ofi
