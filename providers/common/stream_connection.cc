#include "providers/common/stream_connection.h"

namespace dapl::transport {
namespace {

using namespace std::chrono_literals;

/// Programs announce a service point just before they create it, so a refusal is tried again.
constexpr int max_refusals = 5;
constexpr auto redial_delay = 25ms;

constexpr const char* awaits_host = "its host does not answer (is a firewall in the way, or is the host down?)";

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
    timer_.start(PendingRequests::timeout);
}

void StreamConnection::redial(Clock::duration delay) {
    hang_up();
    explanation().clear();
    state_ = State::dialling;
    timer_.start(delay);
}

void StreamConnection::on_dialled(int number) {
    if (number == EAGAIN || (number == ECONNREFUSED && ++refusals_ < max_refusals)) return redial(redial_delay);
    if (number != 0) {
        explain_failed_dial(number);
        return end(number == ECONNREFUSED || number == ECONNRESET ? Ending::refused : Ending::unreachable);
    }
    state_ = State::req_sent;
    if (!send(CmMessage::req)) end(Ending::refused);
}

void StreamConnection::explain_failed_dial(int number) {
    switch (number) {
        case ECONNREFUSED:
            return explanation().set(
                "nothing listens there (is the peer running, or does a firewall reject the port?)");
        case ECONNRESET: return explanation().set("the peer's library refused the request (its log says why)");
        case ETIMEDOUT: return explanation().set("%s", awaits_host);
        case EHOSTUNREACH:
            return explanation().set("there is no route to its host (is it down, or does a firewall reject the port?)");
        case ENETUNREACH: return explanation().set("this host has no route to its network (see ip route)");
        default: explanation().set("%s", describe_errno(number));
    }
}

void StreamConnection::explain_hang_up(int number) {
    if (state_ != State::established) return;
    if (number == 0 || number == ECONNRESET || number == EPIPE)
        return explanation().set("the peer has gone without disconnecting (has its process ended or crashed?)");
    explanation().set("%s (is its host down, or cut off?)", describe_errno(number));
}

const char* StreamConnection::hold_up() const {
    if (state_ == State::dialling) return awaits_host;
    return state_ == State::rep_sent ? awaits_rtu : awaits_rep;
}

void StreamConnection::on_timer() {
    if (state_ == State::rep_sent) explanation().set("%s", awaits_rtu);
    if (state_ != State::dialling || !explanation().take_from(dial())) end(Ending::unreachable);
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
    if (pending_ != nullptr) {
        // A client that only came and went, such as a port scanner, has no explanation.
        if (explanation()) pending_->report(peer(), host_, explanation());
        return std::exchange(pending_, nullptr)->drop(*this);
    }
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
