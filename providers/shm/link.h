// What the sender and the receiver of one connection share. It keeps the rings mapped, and the QP's lock guards it.
#pragma once

#include <sys/socket.h>

#include "providers/shm/local.h"
#include "providers/software/queue_pair.h"

namespace dapl::shm {

/// What a connection has learnt of its peer in the handshake.
struct Rendezvous {
    std::shared_ptr<SharedMemory> rings;
    std::shared_ptr<PeerProcess> process;
    Scope peer_scope;
    int socket;  ///< It stays open until the QP has stopped.
    bool is_active;
};

struct Link : Rendezvous {
    Link(Qp& qp, KeyTable& table, const Rendezvous& rendezvous)
        : Rendezvous{rendezvous},
          qp{qp},
          own{rings->as<Rings>().sides[is_active ? 0 : 1]},
          peer{rings->as<Rings>().sides[is_active ? 1 : 0]},
          outgoing{rings->as<Rings>().lanes[is_active ? 0 : 1]},
          incoming{rings->as<Rings>().lanes[is_active ? 1 : 0]},
          keys{table, peer.access, process->threads()} {}

    /// Whether this side may copy from or to the peer's memory by itself.
    [[nodiscard]] bool may_copy() const {
        return process->allows_copies() && peer.allows_copies.load(std::memory_order_relaxed) != 0;
    }
    /// Whether the peer takes messages by reference, and we can let it.
    [[nodiscard]] bool peer_fetches() const {
        return process->threads().is_open() && peer.reads_buffers.load(std::memory_order_relaxed) != 0;
    }
    /// Tells the peer that this side is copying, with the ranges in `own.access`, while the result lives.
    [[nodiscard]] auto begin_access() const {
        own.access.thread.store(kernel_id_of(pthread_self()), std::memory_order_relaxed);
        ++own.access.sequence;
        return AtExit{[this] { own.access.sequence.fetch_add(1, std::memory_order_release); }};
    }
    /// Copies up to copy_limit bytes, if the peer's keys allow that. Returns whether it has copied them all.
    [[nodiscard]] bool copy(Direction direction, const Iov& local, const Range& remote, uint32_t size) const;

    /// Says how far the peer's lane is done. A peer that polls looks here only once an ACK is overdue.
    void report_consumed() const {
        own.consumed.store(consumed, std::memory_order_release);
        alert_peer();
    }
    /// Says it in the cache line that the peer polls, too.
    void acknowledge() {
        outgoing.at(produced.load(std::memory_order_relaxed)).acked.store(consumed, std::memory_order_release);
        owes_ack.store(false, std::memory_order_relaxed);
        report_consumed();
    }
    /// Follows a store of something that the peer should see. A peer that stops polling looks once more a
    /// little later, so no fence is needed to find that it polls.
    void alert_peer() const {
        if (peer.is_polling.load(std::memory_order_relaxed) == 0) [[unlikely]]
            ring_doorbell();
    }
    [[gnu::noinline]] void ring_doorbell() const {
        if (peer.wants_wakeup.exchange(0) == 0) return;
        const char byte = 0;
        // Any other failure means that the peer has doorbells to read already, or has gone.
        if (syscall(SYS_sendto, socket, &byte, 1, MSG_DONTWAIT | MSG_NOSIGNAL, nullptr, 0) < 0 &&
            (errno == ENOMEM || errno == ENOBUFS)) {
            log(Level::error, "breaking an shm connection: there is no memory to wake its peer with");
            qp.raise(transport::Fault::qp_error);
        }
    }

    /// The peer reads it once it has seen the connection end. `status` is what its oldest request completes with.
    void send_nak(DAT_DTO_COMPLETION_STATUS status) const {
        own.nak = status;
        own.state = is_broken;
    }
    [[gnu::cold]] void break_on_garbage() const {
        send_nak(DAT_DTO_ERR_TRANSPORT);
        qp.raise(transport::Fault::qp_bad_request);
    }

    Qp& qp;
    Side& own;
    Side& peer;
    Lane& outgoing;
    Lane& incoming;
    LinkAccessor keys;
    std::atomic<uint64_t> produced{};  ///< The end of the newest record in the outgoing lane.
    uint64_t consumed{};               ///< The start of the next one in the incoming lane.
    std::atomic<uint64_t> acked{};     ///< What the record before that said of our lane.
    std::atomic<bool> owes_ack{};      ///< The outgoing lane does not yet say `consumed`.
};

}  // namespace dapl::shm
