#include "providers/shm/shared_memory.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>

#include "dat/common/newer_linux.h"

namespace dapl::shm {

SharedMemory::~SharedMemory() {
    if (address_ != nullptr) munmap(address_, size_);
}

Status SharedMemory::map(const Descriptor& file, size_t size, int protection) {
    void* address = mmap(nullptr, size, protection, MAP_SHARED, file.get(), 0);
    if (address == MAP_FAILED) return fail_errno(errno, "mmap", "shared memory", DAT_RESOURCE_MEMORY);
    address_ = address;
    size_ = size;
    madvise(address, size, MADV_DONTDUMP);
    return Status::ok();
}

size_t SharedMemory::max_size() {
    rlimit limit{};
    getrlimit(RLIMIT_FSIZE, &limit);
    return std::min<rlim_t>(limit.rlim_cur, SIZE_MAX);
}

Status SharedMemory::create(const char* name, size_t size, Descriptor& file) {
    // The kernel would end the process with SIGXFSZ.
    if (size > max_size()) {
        return fail(
            out_of(DAT_RESOURCE_MEMORY),
            "shm needs %zu KiB of shared memory in one file, and files are limited to %zu KiB (raise ulimit -f)",
            (size + 1023) / 1024, max_size() / 1024);
    }
    file = Descriptor{dat::create_memfd(name, MFD_CLOEXEC | MFD_ALLOW_SEALING)};
    if (!file) return fail_errno(errno, "memfd_create", "shared memory", DAT_RESOURCE_MEMORY);
    if (ftruncate(file.get(), static_cast<off_t>(size)) != 0)
        return fail_errno(errno, "ftruncate", "shared memory", DAT_RESOURCE_MEMORY);
    DAPL_TRY(map(file, size, PROT_READ | PROT_WRITE));
    if (fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return fail_errno(errno, "fcntl", "shared memory");
    return Status::ok();
}

Status SharedMemory::adopt(const Descriptor& file, size_t min_size, size_t max_size) {
    struct stat status {};
    const int seals = fcntl(file.get(), F_GET_SEALS);
    if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(file.get(), &status) != 0 ||
        std::cmp_less(status.st_size, min_size) || std::cmp_greater(status.st_size, max_size)) {
        return fail(error(DAT_INVALID_PARAMETER),
                    "a peer's shared memory did not arrive, is not sealed, or has the wrong size");
    }
    return map(file, status.st_size, PROT_READ);
}

Status SharedMemory::make_writable(size_t size) {
    if (mprotect(address_, size, PROT_READ | PROT_WRITE) == 0) return Status::ok();
    return fail_errno(errno, "mprotect", "shared memory", DAT_RESOURCE_MEMORY);
}

}  // namespace dapl::shm
