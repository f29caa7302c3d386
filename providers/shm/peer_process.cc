#include "providers/shm/peer_process.h"

#include <poll.h>
#include <sys/stat.h>
#include "dat/common/newer_linux.h"

namespace dapl::shm {
namespace {

/// The kernel's copies keep their order, and so the last byte last, only where stores are ordered.
#if defined(__x86_64__)
constexpr bool kernel_keeps_order = true;
#else
constexpr bool kernel_keeps_order = false;
#endif

bool note(ssize_t copied, size_t length, std::atomic<bool>& is_allowed) {
    if (copied < 0 && errno != EFAULT && errno != ENOMEM && errno != EINVAL) is_allowed = false;
    return copied == static_cast<ssize_t>(length);
}

}  // namespace

PeerProcess::PeerProcess(Reactor& reactor, PeerProcesses& known, ino_t inode)
    : known_{known}, inode_{inode}, watch_{reactor, call<&PeerProcess::on_exit>(this)} {}

Status PeerProcess::find(Reactor& reactor, PeerProcesses& known, const Identity& identity, bool may_copy,
                         std::shared_ptr<PeerProcess>& process) {
    struct stat status {};
    if (fstat(identity.keys.get(), &status) != 0)
        return fail(error(DAT_INVALID_PARAMETER), "a peer's key table did not arrive");
    if (const auto found = known.find(status.st_ino); found != known.end()) {
        process = found->second.lock();
        return Status::ok();
    }

    auto made = std::make_shared<PeerProcess>(reactor, known, status.st_ino);
    DAPL_TRY(made->keys_.adopt(identity.keys, sizeof(Keys), SharedMemory::Peers::read));
    made->pid_ = identity.pid;
    if (identity.pid != 0 && identity.pid != getpid()) {
        made->pidfd_ = Descriptor{static_cast<int>(syscall(SYS_pidfd_open, identity.pid, 0))};
        if (made->pidfd_) DAPL_TRY(made->watch_.start(made->pidfd_.get()));
    }
    if (may_copy && kernel_keeps_order && identity.pid != 0) made->probe(identity.nonce_address);
    log(Level::debug, "large transfers with process %d go %s", identity.pid,
        made->is_readable_ ? "in one copy" : "through the ring");
    known[status.st_ino] = made;
    process = std::move(made);
    return Status::ok();
}

void PeerProcess::probe(uint64_t nonce_address) {
    uint64_t nonce = 0;
    const iovec local{&nonce, sizeof nonce};
    const iovec remote{reinterpret_cast<void*>(nonce_address), sizeof nonce};
    is_readable_ = is_writable_ = read({&local, 1}, {&remote, 1}, sizeof nonce) && nonce == keys().nonce;
}

bool PeerProcess::read(std::span<const iovec> local, std::span<const iovec> remote, size_t length) {
    return note(process_vm_readv(pid_, local.data(), local.size(), remote.data(), remote.size(), 0), length,
                is_readable_);
}

bool PeerProcess::write(std::span<const iovec> local, std::span<const iovec> remote, size_t length) {
    return note(process_vm_writev(pid_, local.data(), local.size(), remote.data(), remote.size(), 0), length,
                is_writable_);
}

void PeerProcess::on_exit() {
    // The watch may fire without cause, so the kernel is asked.
    pollfd exited{pidfd_.get(), POLLIN, 0};
    if (poll(&exited, 1, 0) <= 0) return;
    watch_.stop();
    is_readable_ = is_writable_ = false;
    watchers_.clear_and_dispose([](PeerExitWatcher* watcher) { watcher->on_exit(); });
}

}  // namespace dapl::shm
