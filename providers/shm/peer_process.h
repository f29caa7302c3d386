// Another adapter on this host, which all connections to it share. It owns the view of that
// adapter's keys, and copies to and from its process. Any thread may copy. The adapter's lock guards the rest.
#pragma once

#include <map>
#include <memory>

#include "dapl/support/reactor.h"
#include "providers/shm/packet_socket.h"
#include "providers/shm/peer_threads.h"
#include "providers/shm/shared_keys.h"

namespace dapl::shm {

/// It is shut down when the adapter at its other end ends. A child of that process may be keeping it open.
struct PeerSocket : Descriptor, ListHook<> {
    using Descriptor::operator=;
};

class PeerProcess;

/// Those that an adapter has connections with.
class PeerProcesses {
public:
    explicit PeerProcesses(Reactor& reactor) : timer_{reactor, call<&PeerProcesses::look_for_exits>(this)} {}

    /// `packet` is its REQ or REP, and `pid` is 0 where it is outside our PID namespace.
    Status find(pid_t pid, const Packet& packet, bool may_copy, std::shared_ptr<PeerProcess>& process);

private:
    friend class PeerProcess;
    void look_for_exits();

    std::map<ino_t, std::weak_ptr<PeerProcess>> by_inode_;  ///< Of their key tables.
    ProcReader proc_;
    Timer timer_;
};

enum class Direction { read, write };

class PeerProcess : boost::noncopyable {
public:
    PeerProcess(PeerProcesses& known, ino_t inode) : known_{known}, inode_{inode}, threads_{known.proc_} {}
    ~PeerProcess() { known_.by_inode_.erase(inode_); }

    [[nodiscard]] const SharedKeys& keys() const { return keys_; }
    [[nodiscard]] const PeerThreads& threads() const { return threads_; }
    /// Whether the kernel lets us copy.
    [[nodiscard]] bool allows_copies() const { return allows_copies_; }
    void add(PeerSocket& socket) { sockets_.push_back(socket); }

    /// Returns whether all `length` bytes were copied. A refusal by the kernel is remembered.
    bool copy(Direction direction, std::span<const iovec> local, std::span<const iovec> remote, size_t length);

private:
    friend class PeerProcesses;
    Status open(pid_t pid, const Packet& packet, bool may_copy);
    bool has_nonce_at(uint64_t address);

    PeerProcesses& known_;
    ino_t inode_;
    /// Copies name this, and not the process, since an exec ends it before the new program has any memory.
    pid_t service_thread_{};
    SharedMemory memory_;
    SharedKeys keys_;
    PeerThreads threads_;
    std::atomic<bool> allows_copies_{};
    List<PeerSocket> sockets_;
};

}  // namespace dapl::shm
