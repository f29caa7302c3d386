#include "providers/shm/queue_pair.h"

namespace dapl::shm {

RcQp::RcQp(Local& local, const transport::QpAttr& attr, uint32_t number)
    : Qp{local.host, attr},
      progress_{local.host.reactor(), local.polled, *this, std::chrono::milliseconds{8}},
      keys_{local.keys} {
    set_number(number);
}

void RcQp::attach(const Rendezvous& rendezvous) {
    auto channel = std::make_unique<Channel>(*this, keys_, rendezvous);
    channel->link.own.reads_buffers = rendezvous.process->allows_copies() ? 1 : 0;
    channel->link.own.allows_copies = rendezvous.process->threads().is_open() ? 1 : 0;
    channel->link.own.wants_wakeup = 1;
    const std::scoped_lock held{*this};
    assert(!channel_);
    channel_ = std::move(channel);
}

[[gnu::flatten]] uint32_t RcQp::read_lane() {
    auto& [link, receiver, sender] = *channel_;
    const uint64_t start = link.consumed;
    uint64_t acknowledged = start;
    uint32_t events = 0;
    for (; receiver.has_work() && link.consumed - start < lane_size && receiver.consume(); ++events) {
        // One ACK covers a whole run, unless the peer may be waiting for room.
        if (link.consumed - acknowledged < lane_size / 8) continue;
        acknowledged = link.consumed;
        link.acknowledge();
    }
    if (link.consumed != acknowledged || link.owes_ack.load(std::memory_order_relaxed)) link.acknowledge();
    return sender.progress(receiver.acked()) ? events + 1 : events;
}

[[gnu::flatten]] uint32_t RcQp::hand_over() {
    auto& [link, receiver, sender] = *channel_;
    const uint64_t acked = link.acked.load(std::memory_order_relaxed);
    if (!receiver.consume()) return 0;
    if (link.acked.load(std::memory_order_relaxed) == acked) {
        link.acknowledge();  // Records go one way only, so none would carry it.
    } else {
        link.owes_ack.store(true, std::memory_order_relaxed);
        link.report_consumed();
    }
    return 1;
}

void RcQp::resume() {
    channel_->receiver.resume();
    read_lane();
}

void RcQp::on_doorbell() {
    const std::scoped_lock held{*this};
    note_activity();
    if (!progress_.is_polled()) set_polled(false);
    make_progress();
}

uint32_t RcQp::on_hang_up() {
    const std::scoped_lock held{*this};
    read_lane();
    return channel_->link.peer.state;
}

void RcQp::on_arm() {
    progress_.on_arm();
    if (!progress_.is_polled()) return;
    const std::scoped_lock held{*this};
    progress_.rest();
}

void RcQp::on_poller_sleeping() {
    progress_.rest();
    make_progress();
}

std::optional<uint64_t> RcQp::progress() {
    const std::scoped_lock held{*this};
    return channel_->sender.position();
}

bool RcQp::make_progress() {
    const uint32_t events = read_lane();
    return channel_->sender.progress(channel_->link.peer.consumed) || events > 0;
}

/// What the peer published before it could see a change to false must be looked for afterwards.
void RcQp::set_polled(bool is_polled) {
    Side& own = channel_->link.own;
    own.is_polling = is_polled ? 1 : 0;
    own.wants_wakeup.exchange(is_polled ? 0 : 1);
}

void RcQp::stop_link() {
    if (!channel_) return;
    Side& own = channel_->link.own;
    if (own.state != is_broken) own.state = is_closed;
    channel_->link.keys.await_peer();  // It may be reading a buffer that the flush gives back.
    channel_->sender.stop();
    channel_->receiver.stop();
    channel_->link.owes_ack = false;  // The socket is about to be closed.
}

Status PolledCq::arm(bool solicited_only) {
    DAPL_TRY(Cq::arm(solicited_only));
    for (const Member& member : members_to_visit()) static_cast<RcQp*>(member.qp)->on_arm();
    return Status::ok();
}

}  // namespace dapl::shm
