#include "providers/shm/shared_memory.h"

#include <sys/stat.h>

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

Status SharedMemory::create(const char* name, size_t size, Peers peers, Descriptor& file) {
    file = Descriptor{dat::create_memfd(name, MFD_CLOEXEC | MFD_ALLOW_SEALING)};
    if (!file) return fail_errno(errno, "memfd_create", "shared memory", DAT_RESOURCE_MEMORY);
    if (ftruncate(file.get(), static_cast<off_t>(size)) != 0)
        return fail_errno(errno, "ftruncate", "shared memory", DAT_RESOURCE_MEMORY);
    DAPL_TRY(map(file, size, PROT_READ | PROT_WRITE));
    // Linux before 5.1 lacks this seal, and then only the peer's own mapping keeps it from writing.
    if (peers == Peers::read) fcntl(file.get(), F_ADD_SEALS, F_SEAL_FUTURE_WRITE);
    if (fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return fail_errno(errno, "fcntl", "shared memory");
    return Status::ok();
}

Status SharedMemory::adopt(const Descriptor& file, size_t size, Peers peers) {
    struct stat status {};
    const int seals = fcntl(file.get(), F_GET_SEALS);
    if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(file.get(), &status) != 0 ||
        status.st_size != static_cast<off_t>(size)) {
        return fail(error(DAT_INVALID_PARAMETER),
                    "a peer's shared memory did not arrive, is not sealed, or has the wrong size");
    }
    return map(file, size, peers == Peers::write ? PROT_READ | PROT_WRITE : PROT_READ);
}

}  // namespace dapl::shm
