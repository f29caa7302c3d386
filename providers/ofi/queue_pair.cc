#include "providers/ofi/queue_pair.h"

namespace dapl::ofi {
namespace {

/// An ACK of its own costs about as much time as this, and most consumers that answer a message do so within it.
constexpr std::chrono::microseconds awaited_ack_delay{10};
constexpr std::chrono::microseconds other_ack_delay{1000};

}  // namespace

RcQp::RcQp(transport::Host& host, KeyTable& keys, const transport::QpAttr& attr, uint32_t number)
    : Qp{host, attr}, channel_{*this, keys, *this}, ack_timer_{host.reactor(), call<&RcQp::on_ack_timer>(this)} {
    set_number(number);
}

Status RcQp::attach(int socket, Deferred& ending) {
    const std::scoped_lock held{*this};
    DAPL_TRY(open_carrier(socket));
    ending_ = &ending;
    is_connected_ = true;
    return Status::ok();
}

void RcQp::disconnect() {
    is_connected_ = false;
    close_carrier();
}

void RcQp::finish(Channel::End end) {
    channel_.finish(end);
    settle();
}

Channel::End RcQp::end(Explanation& explanation) {
    const std::scoped_lock held{*this};
    if (!channel_.end()->is_disconnect) explain_end(explanation);
    return *channel_.end();
}

void RcQp::stop_link() {
    channel_.stop();
    disconnect();
}

ByteVector RcQp::detach() {
    const std::scoped_lock held{*this};
    assert(is_stopped());
    ByteVector unsent = channel_.say_farewell();
    frame_farewell(unsent);
    return unsent;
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
    channel_.transmit(with_ack || (channel_.is_ack_awaited() && !is_polled()));
    settle();
}

void RcQp::settle() {
    if (!is_connected()) return;
    if (channel_.end()) {
        disconnect();
        return ending_->start();
    }
    settle_carrier();
    if (holds_posts()) ask_for_visit();
    if (!channel_.writer().owes_ack() || is_blocked()) {
        ack_due_ = Clock::time_point::max();
    } else if (is_polled()) {
        ack_due_ = std::min(ack_due_, Clock::now() + (channel_.is_ack_awaited() ? awaited_ack_delay : other_ack_delay));
        ask_for_visit();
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
    return sender.acked() + sender.response_bytes() + (sender.is_paused() ? 0 : delivered());
}

}  // namespace dapl::ofi
