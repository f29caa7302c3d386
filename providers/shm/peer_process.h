// Another adapter on this host, which all connections to it share. It owns the view of that
// adapter's keys, and copies to and from its process. Any thread may copy. The adapter's lock guards the rest.
#pragma once

#include <map>
#include <memory>

#include "dapl/support/reactor.h"
#include "providers/shm/key_table.h"

namespace dapl::shm {

class PeerProcess;
/// By the inode of their key tables.
using PeerProcesses = std::map<ino_t, std::weak_ptr<PeerProcess>>;

/// Is told when the process exits. A hang-up may not say so: a forked child keeps sockets open.
struct PeerExitWatcher : ListHook<> {
    explicit PeerExitWatcher(Callback on_exit) : on_exit{on_exit} {}
    Callback on_exit;
};

class PeerProcess : boost::noncopyable {
public:
    struct Identity {
        pid_t pid;  ///< 0 where it is outside our PID namespace.
        const Descriptor& keys;
        uint64_t nonce_address;
    };

    PeerProcess(Reactor& reactor, PeerProcesses& known, ino_t inode);
    ~PeerProcess() { known_.erase(inode_); }

    static Status find(Reactor& reactor, PeerProcesses& known, const Identity& identity, bool may_copy,
                       std::shared_ptr<PeerProcess>& process);

    [[nodiscard]] const Keys& keys() const { return keys_.as<Keys>(); }
    [[nodiscard]] pid_t pid() const { return pid_; }
    [[nodiscard]] bool is_readable() const { return is_readable_; }
    [[nodiscard]] bool is_writable() const { return is_writable_; }
    void add(PeerExitWatcher& watcher) { watchers_.push_back(watcher); }

    // These return whether all `length` bytes were copied. A refusal by the kernel is remembered.
    bool read(std::span<const iovec> local, std::span<const iovec> remote, size_t length);
    bool write(std::span<const iovec> local, std::span<const iovec> remote, size_t length);

private:
    void probe(uint64_t nonce_address);
    void on_exit();

    PeerProcesses& known_;
    ino_t inode_;
    pid_t pid_{};
    SharedMemory keys_;
    std::atomic<bool> is_readable_{};
    std::atomic<bool> is_writable_{};
    List<PeerExitWatcher> watchers_;
    Descriptor pidfd_;
    Watch watch_;
};

}  // namespace dapl::shm
