#include "providers/ofi/queue_pair.h"

namespace dapl::ofi {
namespace {

/// An ACK of its own costs about as much time as this, and most consumers that answer a message do so within it.
constexpr std::chrono::microseconds awaited_ack_delay{10};
constexpr std::chrono::microseconds other_ack_delay{1000};

}  // namespace

RcQp::RcQp(transport::Host& host, KeyTable& keys, const transport::QpAttr& attr, uint32_t number)
    : Qp{host, attr},
      carrier_{host.reactor(), call<&RcQp::on_ready>(this)},
      channel_{*this, keys, carrier_},
      ack_timer_{host.reactor(), call<&RcQp::on_ack_timer>(this)} {
    set_number(number);
}

Status RcQp::open() {
    for (const Cq::Member& each : members()) {
        if (each.cq != nullptr) DAPL_TRY(static_cast<Poller*>(each.cq)->open_epoll());
    }
    return Status::ok();
}

Status RcQp::attach(int socket, Deferred& ending) {
    const std::scoped_lock held{*this};
    const auto epoll_of = [](const Cq::Member& member) {
        return member.cq != nullptr ? member.cq->links_descriptor() : -1;
    };
    DAPL_TRY(carrier_.open(socket, {epoll_of(members()[0]), epoll_of(members()[1])}, this));
    ending_ = &ending;
    count_socket(1);
    return Status::ok();
}

void RcQp::close_carrier() {
    if (!is_connected()) return;
    carrier_.close();
    count_socket(-1);
}

void RcQp::count_socket(int change) {
    for (const Cq::Member& each : members()) {
        if (each.cq != nullptr) static_cast<Poller*>(each.cq)->count_socket(change);
    }
}

Channel::End RcQp::end() {
    const std::scoped_lock held{*this};
    return *channel_.end();
}

void RcQp::stop_link() {
    channel_.stop();
    close_carrier();
}

ByteVector RcQp::detach() {
    const std::scoped_lock held{*this};
    assert(is_stopped());
    return channel_.say_farewell();
}

Status RcQp::post(const transport::Request& request) {
    const std::scoped_lock held{*this};
    if (is_stopped()) [[unlikely]]
        return flush_new_request();
    channel_.post(request);
    has_new_posts_ = true;
    settle();
    return Status::ok();
}

void RcQp::resume() {
    channel_.on_new_receive();
    transmit();
}

void RcQp::transmit(bool with_ack) {
    if (!is_connected()) return;
    channel_.transmit(with_ack || (poller_ == nullptr && channel_.is_ack_awaited()));
    settle();
}

void RcQp::settle() {
    if (!is_connected()) return;
    if (channel_.end()) {
        close_carrier();
        return ending_->start();
    }
    carrier_.want_room(channel_.writer().is_blocked());
    if (holds_posts()) ask_for_visits();
    if (!channel_.writer().owes_ack() || channel_.writer().is_blocked()) {
        ack_due_ = Clock::time_point::max();
    } else if (poller_ != nullptr) {
        ack_due_ = std::min(ack_due_, Clock::now() + (channel_.is_ack_awaited() ? awaited_ack_delay : other_ack_delay));
        ask_for_visits();
    } else if (!std::exchange(is_ack_timer_running_, true)) {
        ack_timer_.start(other_ack_delay);
    }
}

bool RcQp::send_what_is_due(bool is_last) {
    if (!is_connected()) return false;
    const auto has_due_time = [&] { return ack_due_ != Clock::time_point::max(); };
    const bool are_posts_due = holds_posts() && (!std::exchange(has_new_posts_, false) || is_last);
    const bool is_ack_due = has_due_time() && (is_last || Clock::now() >= ack_due_);
    if (is_ack_due) ack_due_ = Clock::time_point::max();
    if (are_posts_due || is_ack_due) transmit(is_ack_due);
    return holds_posts() || has_due_time();
}

void RcQp::set_poller(const Poller* poller) {
    poller_ = poller;
    carrier_.set_polled(poller != nullptr);
}

bool RcQp::give_back() {
    set_poller(nullptr);
    if (!is_connected()) return false;
    const bool had_work = channel_.receive() || channel_.is_ack_awaited() || holds_posts();
    transmit(true);
    return had_work;
}

void RcQp::on_ready() {
    const std::scoped_lock held{*this};
    if (!is_connected() || !receive()) return;
    // Its pollers may never be the first to find its data, so they are told.
    has_been_served_ = true;
    ask_for_visits();
    transmit();
}

void RcQp::on_ack_timer() {
    const std::scoped_lock held{*this};
    is_ack_timer_running_ = false;
    // No ACK can follow a frame that has been cut off, so the timer must not go on for ever.
    if (!channel_.writer().is_in_frame()) transmit(true);
}

std::optional<uint64_t> RcQp::progress() {
    const std::scoped_lock held{*this};
    const Sender& sender = channel_.sender();
    // While it is paused, what goes out is only for the peer's own requests.
    return sender.acked() + sender.response_bytes() + (sender.is_paused() ? 0 : carrier_.delivered());
}

}  // namespace dapl::ofi
