#include "providers/shm/peer_process.h"

#include <sys/socket.h>
#include <sys/stat.h>

namespace dapl::shm {
namespace {

/// The kernel's copies keep their order, and so the last byte last, only where stores are ordered.
#if defined(__x86_64__)
constexpr bool kernel_keeps_order = true;
#else
constexpr bool kernel_keeps_order = false;
#endif

constexpr std::chrono::milliseconds exit_check_interval{250};

}  // namespace

Status PeerProcesses::find(pid_t pid, const Packet& packet, bool may_copy, std::shared_ptr<PeerProcess>& process) {
    struct stat status {};
    if (fstat(packet.files[0].get(), &status) != 0)
        return fail(error(DAT_INVALID_PARAMETER), "a peer's key table did not arrive");
    if (const auto found = by_inode_.find(status.st_ino); found != by_inode_.end()) {
        process = found->second.lock();
        return Status::ok();
    }

    auto made = std::make_shared<PeerProcess>(*this, status.st_ino);
    DAPL_TRY(made->open(pid, packet, may_copy));
    by_inode_[status.st_ino] = made;
    process = std::move(made);
    if (!timer_.is_running()) timer_.start(exit_check_interval);
    return Status::ok();
}

void PeerProcesses::look_for_exits() {
    for (const auto& [inode, known] : by_inode_) {
        const std::shared_ptr<PeerProcess> process = known.lock();
        if (!process->keys().has_ended()) continue;
        process->sockets_.clear_and_dispose([](const PeerSocket* each) { shutdown(each->get(), SHUT_RD); });
    }
    if (!by_inode_.empty()) timer_.start(exit_check_interval);
}

Status PeerProcess::open(pid_t pid, const Packet& packet, bool may_copy) {
    DAPL_TRY(memory_.adopt(packet.files[0], SharedKeys::bytes_for(1), SharedKeys::bytes_for(SharedKeys::index_range)));
    keys_ = SharedKeys{memory_};
    service_thread_ = static_cast<pid_t>(packet.hello.service_thread);
    if (kernel_keeps_order) threads_.open(pid);
    allows_copies_ = may_copy && threads_.is_open() && has_nonce_at(packet.hello.nonce_address) &&
                     memory_.make_writable(sizeof keys_.start().copies);
    log(Level::debug, "large transfers with process %d go %s", pid,
        allows_copies_ ? "in one copy" : "through the ring");
    return Status::ok();
}

bool PeerProcess::has_nonce_at(uint64_t address) {
    uint64_t nonce = 0;
    const iovec local{&nonce, sizeof nonce};
    const iovec remote{reinterpret_cast<void*>(address), sizeof nonce};
    return copy(Direction::read, {&local, 1}, {&remote, 1}, sizeof nonce) && nonce == keys_.start().nonce;
}

bool PeerProcess::copy(Direction direction, std::span<const iovec> local, std::span<const iovec> remote,
                       size_t length) {
    if (keys_.has_ended()) return false;  // Its thread's id may be another's by now.
    const auto call = direction == Direction::read ? process_vm_readv : process_vm_writev;
    const ssize_t copied = call(service_thread_, local.data(), local.size(), remote.data(), remote.size(), 0);
    if (copied < 0 && errno != EFAULT && errno != ENOMEM && errno != EINVAL) allows_copies_ = false;
    return copied == static_cast<ssize_t>(length);
}

}  // namespace dapl::shm
