// Forbids the calling process to copy between address spaces, as a container's seccomp profile does.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>

namespace test {

/// It holds for every thread, and for the programs that the process runs.
inline bool deny_copies() {
    std::array<sock_filter, 5> filter{{
        {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
        {BPF_JMP | BPF_JEQ | BPF_K, 2, 0, SYS_process_vm_readv},
        {BPF_JMP | BPF_JEQ | BPF_K, 1, 0, SYS_process_vm_writev},
        {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
        {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | EPERM},
    }};
    const sock_fprog program{filter.size(), filter.data()};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) == 0 &&
           syscall(SYS_process_vm_readv, getpid(), nullptr, 0, nullptr, 0, 0) == -1 && errno == EPERM;
}

}  // namespace test
