// Waits for the copy that the peer of one connection is making to or from our memory. Any thread may call it.
#pragma once

#include <chrono>
#include <thread>

#include "dapl/support/list.h"
#include "providers/shm/layout.h"
#include "providers/shm/peer_threads.h"

namespace dapl::shm {

class PeerCopies : public ListHook<>, boost::noncopyable {
public:
    PeerCopies(Access& access, const PeerThreads& threads) : access_{access}, threads_{threads} {}

    /// Returns once the copy that is under way, if any, can touch nothing more. No timeout decides that.
    void await() {
        const uint32_t sequence = access_.sequence;
        if (sequence % 2 == 0 || sequence == called_off_ || ends_soon(sequence)) return;
        // The peer is stopped, dead or held up. If it has yet to enter the kernel, it now copies nothing. If it is in
        // there, it is waited for.
        for (iovec& range : access_.ranges) std::atomic_ref{range.iov_len} = 0;
        for (PeerThreads::Suspect suspect{access_.thread}; threads_.may_be_in_copy(suspect);) {
            if (ends_soon(sequence)) return;
        }
        called_off_ = sequence;
    }

private:
    [[nodiscard]] bool ends_soon(uint32_t sequence) const {
        const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds{1};
        while (access_.sequence == sequence) {
            if (std::chrono::steady_clock::now() > deadline) return false;
            std::this_thread::yield();
        }
        return true;
    }

    Access& access_;
    const PeerThreads& threads_;
    std::atomic<uint32_t> called_off_{};  ///< The sequence of a copy that need not be waited for again.
};

}  // namespace dapl::shm
