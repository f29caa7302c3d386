// The data path of one reliable connection. Used under the adapter's lock.
#pragma once

#include "providers/shm/requester.h"
#include "providers/shm/responder.h"
#include "providers/software/attention.h"

namespace dapl::shm {

class Channel : public ListHook<> {
public:
    Channel(const Link& link, Lane& outgoing, Lane& incoming, transport::QueueCap requests, ReceiveQueue& receives)
        : link_{link}, requester_{link_, outgoing, requests}, responder_{link_, incoming, receives, accessor_} {
        accessor_.access = &link.peer.access;
        link_.keys.add(accessor_);
        link_.own.reads_buffers = link.process.is_readable() ? 1 : 0;
        link_.own.wants_wakeup = 1;
    }
    ~Channel() { link_.keys.remove(accessor_); }
    Channel(const Channel&) = delete;
    Channel& operator=(const Channel&) = delete;

    void post(const transport::Request& request) { requester_.post(request); }

    /// Returns whether anything happened.
    bool progress() {
        const bool has_sent = requester_.progress();
        return responder_.progress() || has_sent;
    }

    /// The same for a dequeue, which leaves alone what nobody is waiting for. `deliver` gets a message that is simple.
    template <class Deliver>
    bool progress(Deliver deliver) {
        const bool has_sent = requester_.is_awaited() && requester_.progress();
        return responder_.progress(deliver) || has_sent;
    }

    /// Takes in the peer's last words, once it has gone.
    [[nodiscard]] bool finish() {
        responder_.progress();
        requester_.stop();
        return link_.peer.state == is_closed;
    }

    /// After this, neither side touches the consumer's memory through this channel.
    void stop() {
        if (link_.own.state != is_broken) link_.own.state = is_closed;
        requester_.stop();
        responder_.stop();
        link_.keys.remove(accessor_);
    }

private:
    friend class Scheduler;

    Link link_;
    Accessor accessor_;
    Requester requester_;
    Responder responder_;

    // The scheduler's.
    bool is_muted_{};
    bool was_busy_{};
    bool needs_last_look_{};
    uint32_t idle_polls_{};  ///< Since its last post.
    uint32_t penalty_{};     ///< Events that must be polled before it is muted again.
    Attention attention_;
};

}  // namespace dapl::shm
