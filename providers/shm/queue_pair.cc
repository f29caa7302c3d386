#include "providers/shm/queue_pair.h"

namespace dapl::shm {

RcQp::RcQp(Local& local, const transport::QpAttr& attr, uint32_t number)
    : Qp{local.host, attr, lock_},
      progress_{local.host.reactor(), local.polled, lock_, *this, std::chrono::milliseconds{8}},
      keys_{local.keys} {
    set_number(number);
    const std::array cqs{attr.send_cq, attr.recv_cq != attr.send_cq ? attr.recv_cq : nullptr};
    for (size_t index = 0; index < cqs.size(); ++index) {
        members_[index].qp = this;
        if (cqs[index] != nullptr) members_[index].list = &static_cast<Cq*>(cqs[index])->links();
    }
}

void RcQp::attach(const Rendezvous& rendezvous) {
    auto channel = std::make_unique<Channel>(*this, keys_, rendezvous);
    channel->link.own.reads_buffers = rendezvous.process->allows(Direction::read) ? 1 : 0;
    channel->link.own.allows_copies = rendezvous.process->threads().is_open() ? 1 : 0;
    channel->link.own.wants_wakeup = 1;
    const std::scoped_lock held{lock_};
    assert(!channel_);
    channel_ = std::move(channel);
}

void RcQp::join_poll_lists() {
    for (PollList::Member& member : members_) {
        if (member.list != nullptr) member.list->join(member);
    }
}

void RcQp::on_doorbell() {
    const std::scoped_lock held{lock_};
    note_activity();
    if (!progress_.is_polled()) set_polled(false);
    make_progress();
}

uint32_t RcQp::on_hang_up() {
    const std::scoped_lock held{lock_};
    if (channel_->receiver.has_work()) channel_->receiver.progress();
    return channel_->link.peer.state;
}

void RcQp::rest() {
    if (!progress_.is_polled()) return;
    const std::scoped_lock held{lock_};
    progress_.rest();
}

void RcQp::on_poller_sleeping() {
    progress_.rest();
    make_progress();
}

std::optional<uint64_t> RcQp::progress() {
    const std::scoped_lock held{lock_};
    return channel_->sender.position();
}

bool RcQp::make_progress() {
    const bool was_awaited = channel_->sender.has_work();
    channel_->sender.progress();
    return (channel_->receiver.has_work() && channel_->receiver.progress() > 0) || was_awaited;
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
}

}  // namespace dapl::shm
