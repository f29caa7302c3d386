#include "providers/common/stream_connection.h"

namespace dapl::transport {
namespace {

using namespace std::chrono_literals;

/// Programs announce a service point just before they create it, so a refusal is tried again.
constexpr int max_refusals = 5;
constexpr auto redial_delay = 25ms;

}  // namespace

Status StreamConnection::connect(const Offer& offer) {
    prepare(offer);
    observer_ = &offer.observer;
    private_data_ = PrivateData{offer.private_data};
    state_ = State::dialling;
    return dial();
}

void StreamConnection::await_req(PendingRequests& pending) {
    pending_ = &pending;
    state_ = State::awaiting_req;
    timer_.start(PendingRequests::patience);
}

void StreamConnection::redial(Clock::duration delay) {
    hang_up();
    state_ = State::dialling;
    timer_.start(delay);
}

void StreamConnection::on_dialled(int number) {
    if (number == EAGAIN || (number == ECONNREFUSED && ++refusals_ < max_refusals)) return redial(redial_delay);
    if (number != 0) return end(number == ECONNREFUSED || number == ECONNRESET ? Ending::refused : Ending::unreachable);
    state_ = State::req_sent;
    if (!send(CmMessage::req)) end(Ending::refused);
}

void StreamConnection::on_timer() {
    if (state_ != State::dialling || !dial()) end(Ending::unreachable);
}

void StreamConnection::on_message(CmMessage message) {
    switch (state_) {
        case State::awaiting_req:
            if (message != CmMessage::req) break;
            state_ = State::req_received;
            timer_.stop();
            return std::exchange(pending_, nullptr)->deliver(*this);
        case State::req_sent:
            if (message == CmMessage::rej) return end(Ending::rejected);
            return message == CmMessage::rep && send(CmMessage::rtu) ? establish() : end(Ending::refused);
        case State::rep_sent:
            if (message != CmMessage::rtu) break;
            return establish();
        case State::established:
            if (message != CmMessage::dreq) break;
            return end(Ending::disconnected);
        default: break;
    }
    end(Ending::broken);
}

void StreamConnection::establish() {
    state_ = State::established;
    timer_.stop();
    observer_->on_established();
}

Status StreamConnection::accept(const Offer& offer) {
    const bool is_waiting = state_ == State::req_received;
    if (is_waiting) prepare(offer);
    observer_ = &offer.observer;
    private_data_ = PrivateData{offer.private_data};
    if (is_waiting && send(CmMessage::rep)) {
        state_ = State::rep_sent;
    } else {
        end(Ending::broken);
    }
    return Status::ok();
}

void StreamConnection::reject(Bytes private_data) {
    private_data_ = PrivateData{private_data};
    if (std::exchange(state_, State::closed) == State::req_received) send(CmMessage::rej);
}

void StreamConnection::end(Ending ending) {
    if (pending_ != nullptr) return std::exchange(pending_, nullptr)->drop(*this);
    if (std::exchange(state_, State::closed) == State::req_received) send(CmMessage::provider_rej);
    timer_.stop();
    stop_reading();
    if (auto* observer = std::exchange(observer_, nullptr)) observer->on_ended(ending);
}

void StreamConnection::close() {
    observer_ = nullptr;
    pending_ = nullptr;
    if (state_ == State::established) send(CmMessage::dreq);
    end(Ending::disconnected);
    hang_up();
}

}  // namespace dapl::transport
