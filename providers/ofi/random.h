// Numbers that a peer cannot guess.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

namespace dapl::ofi {

/// It does not go through libc, where getrandom is a cancellation point.
template <class Number>
bool draw(Number& value) {
    return syscall(SYS_getrandom, &value, sizeof value, 0) == sizeof value;
}

}  // namespace dapl::ofi
