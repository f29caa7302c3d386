#include "providers/ofi/connection.h"

namespace dapl::ofi {
namespace {

using transport::Ending;

/// Programs announce a service point just before they create it, so a refusal is tried again.
constexpr int max_refusals = 5;
constexpr std::chrono::milliseconds redial_delay{25};

}  // namespace

Status RcQp::post(const transport::Request& request) {
    if (request.operation == transport::Operation::bind) bind_mw(*request.binding, scope());
    connection_->halves_->requester.post(request);
    return Status::ok();
}

void RcQp::stop() {
    if (connection_ != nullptr) connection_->stop();
}

Connection::Connection(Engine& engine)
    : engine_{engine},
      timer_{engine.host().reactor(), call<&Connection::on_timer>(this)},
      leaving_{engine.host().reactor(), call<&Connection::leave_arrivals>(this)} {}

void Connection::begin(const transport::Offer& offer) {
    auto& qp = static_cast<RcQp&>(offer.qp);
    halves_.reset(new Halves{{engine_, *wire_, qp}, {engine_, *wire_, qp}});
    qp_ = &qp;
    qp_->connection_ = this;
    observer_ = &offer.observer;
    private_data_ = transport::PrivateData{offer.private_data};
}

Status Connection::open(const Address& address, const transport::Offer& offer) {
    peer().address = address;
    peer().port = address.port();
    wire_.emplace(engine_, static_cast<WireObserver&>(*this));
    begin(offer);
    state_ = State::dialling;
    return wire_->connect(address);
}

Status Connection::open(fi_info& request, transport::PendingRequests& pending) {
    if (request.dest_addr != nullptr) peer().address = Address::from(*static_cast<sockaddr*>(request.dest_addr));
    peer().port = peer().address.port();
    DAPL_TRY(wire_.emplace(engine_, static_cast<WireObserver&>(*this)).accept(request));
    pending_ = &pending;
    state_ = State::awaiting_request;
    timer_.start(transport::PendingRequests::patience);
    return Status::ok();
}

void Connection::on_timer() {
    if (state_ == State::awaiting_request) return end(Ending::broken);
    wire_->close();
    if (!wire_->connect(peer().address)) end(Ending::unreachable);
}

void Connection::say(Kind kind) {
    const iovec bytes{private_data_.data(), kind <= Kind::reject ? private_data_.bytes().size() : 0};
    wire_->send({kind}, {&bytes, 1});
}

void Connection::on_connected() {
    peer().local_port = wire_->local_address().port();
    if (state_ != State::dialling) return;
    state_ = State::awaiting_reply;
    say(Kind::request);
}

void Connection::on_frame(const Header& header, const std::byte* attached) {
    if (state_ == State::closed) return;
    if (state_ != State::connected) return header.kind == Kind::done ? void() : on_handshake(header, attached);
    const bool is_sound = header.kind >= Kind::goodbye && halves_->requester.on_frame(header) &&
                          (!header.is_operation() || halves_->responder.on_operation(header, attached));
    if (!is_sound) return on_lost(EPROTO);
    if (header.kind == Kind::goodbye) end(Ending::disconnected);
}

void Connection::on_handshake(const Header& header, const std::byte* attached) {
    if (header.kind <= Kind::reject && state_ <= State::awaiting_request)
        peer().private_data = transport::PrivateData{{reinterpret_cast<const uint8_t*>(attached), header.payload}};
    if (state_ == State::awaiting_request && header.kind == Kind::request) {
        state_ = State::asked;
        timer_.stop();
        return leaving_.start();
    }
    const bool is_reply = state_ == State::awaiting_reply && header.kind == Kind::reply;
    if (!is_reply && (state_ != State::awaiting_ready || header.kind != Kind::ready))
        return end(header.kind == Kind::reject ? Ending::rejected : Ending::broken);
    if (is_reply) say(Kind::ready);
    if (state_ == State::closed) return;
    state_ = State::connected;
    observer_->on_established();
}

void Connection::on_landed(const Header& header, bool is_allowed) {
    header.kind == Kind::answer ? halves_->requester.on_landed(header, is_allowed)
                                : halves_->responder.on_landed(header, is_allowed);
}

void Connection::on_room() {
    if (state_ != State::connected) return;
    halves_->responder.send_answers();
    halves_->requester.issue();
}

void Connection::on_lost(int number) {
    if (state_ == State::dialling && number == ECONNREFUSED && ++refusals_ < max_refusals)
        return timer_.start(redial_delay);
    if (state_ == State::dialling)
        return end(number == ECONNREFUSED || number == ECONNRESET ? Ending::refused : Ending::unreachable);
    if (state_ == State::closed) return;
    const char* cause = number == ETIMEDOUT ? "it has been silent for DAPL_OFI_TIMEOUT_MS" : describe_errno(number);
    log(number == ECONNRESET ? Level::info : Level::warn, "lost the ofi connection with port %lu of a peer: %s",
        peer().port, cause);
    end(Ending::broken);
}

void Connection::leave_arrivals() {
    transport::PendingRequests& pending = *std::exchange(pending_, nullptr);
    state_ == State::asked ? pending.deliver(*this) : pending.drop(*this);
}

void Connection::end(Ending ending) {
    state_ = State::closed;
    timer_.stop();
    engine_.drain_soon();  // What this peer said earlier on its other connections comes first.
    if (pending_ != nullptr) leaving_.start();
    if (auto* observer = std::exchange(observer_, nullptr)) observer->on_ended(ending);
}

Status Connection::accept(const transport::Offer& offer) {
    begin(offer);
    if (state_ != State::asked) {
        end(Ending::broken);
        return Status::ok();
    }
    state_ = State::awaiting_ready;
    say(Kind::reply);
    return Status::ok();
}

void Connection::reject(transport::Bytes private_data) {
    private_data_ = transport::PrivateData{private_data};
    if (state_ == State::asked) say(Kind::reject);
}

void Connection::stop() {
    halves_->requester.stop();
    halves_->responder.stop();
}

void Connection::close() {
    observer_ = nullptr;
    timer_.stop();
    if (qp_ != nullptr) {
        stop();
        std::exchange(qp_, nullptr)->connection_ = nullptr;
    }
    if (std::exchange(state_, State::closed) == State::connected) say(Kind::goodbye);
    wire_.reset();
    halves_.reset();
}

}  // namespace dapl::ofi
