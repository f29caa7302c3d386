#include "providers/ofi/connection.h"

namespace dapl::ofi {

using transport::Ending;

Connection::Connection(Engine& engine)
    : StreamConnection{engine.host()},
      engine_{engine},
      wire_{std::make_shared<Wire>(engine, static_cast<WireObserver&>(*this))},
      handling_{engine.host().reactor(), call<&Connection::handle_next_event>(this)} {}

Connection::~Connection() {
    close();
    const std::scoped_lock held{engine_.lock()};
    wire_.reset();
}

Status Connection::open(const Address& address, const transport::Offer& offer) {
    peer().address = address;
    peer().port = address.port();
    return connect(offer);
}

Status Connection::open(fi_info& request, transport::PendingRequests& pending) {
    if (request.dest_addr != nullptr) peer().address = Address::from(*static_cast<sockaddr*>(request.dest_addr));
    peer().port = peer().address.port();
    const std::scoped_lock held{engine_.lock()};
    DAPL_TRY(wire_->accept(request));
    await_req(pending);
    return Status::ok();
}

void Connection::prepare(const transport::Offer& offer) {
    const std::scoped_lock held{engine_.lock()};
    qp_ = &static_cast<RcQp&>(offer.qp);
    qp_->sender().attach(wire_.get());
    qp_->receiver().attach(wire_.get());
}

Status Connection::dial() {
    const std::scoped_lock held{engine_.lock()};
    last_event_ = -1;
    return wire_->connect(peer().address);
}

bool Connection::send(CmMessage message) {
    if (message == CmMessage::provider_rej) return true;  // The end of the wire says that.
    const Kind kind = message == CmMessage::dreq ? Kind::dreq : static_cast<Kind>(static_cast<int>(message) + 1);
    const transport::Bytes bytes = kind <= Kind::rej ? private_data().bytes() : transport::Bytes{};
    const std::scoped_lock held{engine_.lock()};
    wire_->send({.kind = kind, .address = engine_.id()}, std::as_bytes(bytes));
    has_said_farewell_ = kind == Kind::dreq || kind == Kind::rej;
    return true;
}

void Connection::read() {
    if (const std::scoped_lock held{engine_.lock()}; unhandled_events_ == 0) engine_.drain();
    handle_next_event();
}

void Connection::hang_up() {
    const std::scoped_lock held{engine_.lock()};
    has_said_farewell_ ? engine_.lingering().add(wire_) : wire_->close();
    unhandled_events_ = 0;
}

/// One at a time, since any may destroy the connection.
void Connection::handle_next_event() {
    std::unique_lock held{engine_.lock()};
    if (unhandled_events_ == 0 || state() == State::closed) return;
    const int event = std::countr_zero(unhandled_events_);
    unhandled_events_ &= unhandled_events_ - 1;
    if (unhandled_events_ != 0) handling_.start();
    if (event == connected) peer().local_port = wire_->local_address().port();
    if (state() == State::awaiting_req || state() == State::req_sent) peer().private_data = peer_data_;
    const int number = error_number_;
    if (event == lost && wire_->other_version() != 0) explain_version(wire_->other_version(), explanation());
    held.unlock();

    if (event == lost) return handle_loss(number);
    if (event == connected) return state() == State::dialling ? on_dialled(0) : void();
    on_message(event == static_cast<int>(Kind::dreq) ? CmMessage::dreq : static_cast<CmMessage>(event - 1));
}

void Connection::handle_loss(int number) {
    if (state() == State::dialling) return on_dialled(number);
    if (number == ETIMEDOUT && state() != State::awaiting_req) {
        explanation().set(
            "it has been silent for DAPL_OFI_TIMEOUT_MS (is its host down or cut off, or is its process stopped?)");
    }
    if (number == EPROTO) explanation().set("the peer sent a frame that makes no sense");
    if (number == ENOMEM) explanation().set("this process is out of memory");
    explain_hang_up(number);
    end(Ending::broken);
}

void Connection::note(int event) {
    if (event >= static_cast<int>(Kind::dreq) && qp_ != nullptr) qp_->receiver().stop();
    last_event_ = event;
    unhandled_events_ |= 1U << event;
    handling_.start();
}

void Connection::on_frame(const Header& header, const std::byte* payload) {
    const auto last = static_cast<Kind>(last_event_);
    if (header.kind >= Kind::dreq) {
        // Keepalives go both ways from the start, and may cross a DREQ.
        const bool carries_data = qp_ != nullptr && (last == Kind::rep || last == Kind::rtu);
        if (!carries_data && (header.kind == Kind::ack || last == Kind::dreq)) return;
        const bool is_sound = carries_data && qp_->sender().on_frame(header, payload) &&
                              (header.kind != Kind::request || qp_->receiver().on_request(header, payload));
        if (!is_sound) return wire_->on_lost(EPROTO);
    }
    if (header.kind > Kind::dreq || last_event_ == lost) return;
    if (header.kind <= last) return wire_->on_lost(EPROTO);
    if (header.kind <= Kind::rej)
        peer_data_ = transport::PrivateData{{reinterpret_cast<const uint8_t*>(payload), header.payload}};
    engine_.name_peer(*wire_, header.address);
    note(static_cast<int>(header.kind));
}

void Connection::on_room() {
    if (qp_ == nullptr) return;
    qp_->receiver().respond();
    qp_->sender().on_room();
}

void Connection::on_lost(int number) {
    error_number_ = number;
    note(lost);
}

}  // namespace dapl::ofi
