#include "providers/openib/cma/connection.h"

#include <poll.h>

#include <cstring>

#include "dat/common/boundary.h"

namespace dapl::openib::cma {

using transport::Ending;

constexpr std::chrono::milliseconds close_timeout{50};
constexpr std::chrono::seconds close_back_off{1};

namespace {

int disconnect_id(rdma_cm_id* id) {
    const MayWriteToStream no_signal{id->verbs};
    return rdma_disconnect(id);
}

}  // namespace

void destroy_id(rdma_cm_id* id) {
    const MayWriteToStream no_signal{id->verbs};
    rdma_destroy_id(id);
}

EventTarget* take_event(rdma_event_channel* channel, Event& event) {
    rdma_cm_event* raw = nullptr;
    if (rdma_get_cm_event(channel, &raw) != 0) return nullptr;
    const Owned<rdma_cm_event, rdma_ack_cm_event> owner{raw};
    log(Level::debug, "%s, status %d", rdma_event_str(raw->event), raw->status);

    // Both members of the union start with the private data.
    const rdma_conn_param& parameters = raw->param.conn;
    const size_t size = parameters.private_data != nullptr ? parameters.private_data_len : 0;
    event = {.type = raw->event,
             .status = raw->status,
             .private_data = transport::PrivateData{{static_cast<const uint8_t*>(parameters.private_data), size}},
             .responder_resources = parameters.responder_resources,
             .initiator_depth = parameters.initiator_depth,
             .request = nullptr};
    if (raw->event != RDMA_CM_EVENT_CONNECT_REQUEST) return static_cast<EventTarget*>(raw->id->context);
    event.request.reset(raw->id);
    return static_cast<EventTarget*>(raw->listen_id->context);
}

void AbandonedId::keep(OwnedId id, List& from, List& to) {
    AbandonedId& kept = from.front();
    kept.id_ = std::move(id);
    kept.id_->context = static_cast<EventTarget*>(&kept);
    kept.list_ = &to;
    kept.place_ = from.begin();
    to.splice(to.end(), from);
}

void AbandonedId::on_event(Event& event) {
    if (event.type != RDMA_CM_EVENT_ADDR_CHANGE) list_->erase(place_);
}

void Local::handle_next_event() const {
    Event event;
    if (EventTarget* target = take_event(channel, event)) target->on_event(event);
}

Status Local::create_id(rdma_port_space space, EventTarget* target, OwnedId& id) const {
    rdma_cm_id* made = nullptr;
    if (rdma_create_id(channel, &made, target, space) != 0)
        return fail_errno(errno, "rdma_create_id", address.text().c_str());
    id.reset(made);
    return Status::ok();
}

Status Connection::check(const char* operation, int result) const {
    return local_.device.port().check(operation, result);
}

void Connection::begin(const transport::Offer& offer) {
    local_.device.catch_up();
    observer_ = &offer.observer;
    qp_ = &verbs_qp(offer);
    private_data_ = transport::PrivateData{offer.private_data};
    // 255 would ask librdmacm for the most that the device has.
    reads_in_ = static_cast<uint8_t>(std::min(offer.reads_in, 254U));
    reads_out_ = static_cast<uint8_t>(std::min(offer.reads_out, 254U));
}

Status Connection::open(const Address& address, const transport::Offer& offer) {
    begin(offer);
    peer().address = address;
    peer().port = address.port();
    DAPL_TRY(make_id());
    Status status = resolve_address();
    if (!status.is(DAT_INVALID_ADDRESS)) return status;
    std::ignore = explanation().take_from(std::move(status));
    end(Ending::unreachable);
    return Status::ok();
}

Status Connection::open(Event& request) {
    id_ = std::move(request.request);
    id_->context = static_cast<EventTarget*>(this);
    peer().address = Address::from(*rdma_get_peer_addr(id_.get()));
    peer().port = peer().address.port();
    peer().local_port = ntohs(rdma_get_src_port(id_.get()));
    return read_request(request);
}

Status Connection::make_id() {
    DAPL_TRY(local_.create_id(qp_->is_datagram() ? RDMA_PS_UDP : RDMA_PS_TCP, this, id_));
    --ids_left_;
    tries_left_ = local_.address_resolution.tries;
    hold_up_ = "its address does not resolve (is its host down, or not on this fabric? See ip neigh)";
    return Status::ok();
}

Status Connection::start_over() {
    if (ids_left_ == 0) return check("rdma_connect", EADDRINUSE);
    DAPL_TRY(make_id());
    return resolve_address();
}

Status Connection::resolve_address() {
    --tries_left_;
    Address source = local_.address;
    sockaddr* bound = source.family() == peer().address.family() ? &source.any : nullptr;
    return check("rdma_resolve_addr",
                 rdma_resolve_addr(id_.get(), bound, &peer().address.any, local_.address_resolution.timeout_ms));
}

Status Connection::resolve_route() {
    const Port& port = local_.device.port();
    if (std::strcmp(id_->verbs->device->name, port.name()) != 0) {
        return fail(error(DAT_INVALID_ADDRESS), "the route to %s leaves by %s, not by %s",
                    peer().address.text().c_str(), id_->verbs->device->name, port.name());
    }
    // A bond may have failed over to the card's other port. An RC QP follows it, but a UD QP is running already.
    if (id_->port_num != port.number() && qp_->is_datagram()) {
        return fail(error(DAT_INVALID_ADDRESS), "the route to %s leaves by port %u of %s, and this UD EP is on port %u",
                    peer().address.text().c_str(), id_->port_num, port.name(), port.number());
    }
    --tries_left_;
    if (uint8_t service = local_.type_of_service; service != 0) {
        DAPL_TRY(check("rdma_set_option",
                       rdma_set_option(id_.get(), RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &service, sizeof service)));
    }
    return check("rdma_resolve_route", rdma_resolve_route(id_.get(), local_.route_resolution.timeout_ms));
}

template <class Step>
void Connection::proceed(Step step) {
    if (!explanation().take_from(dat::without_exceptions<Status>([&] { return (this->*step)(); })))
        end(Ending::unreachable);
}

void Connection::give_up() {
    explanation().set("%s", hold_up_);
    end(Ending::unreachable);
}

void Connection::on_event(Event& event) {
    if (event.type != RDMA_CM_EVENT_ADDR_CHANGE) if_abandoned_.clear();
    if (event.type == RDMA_CM_EVENT_DISCONNECTED) is_stream_closed_ = true;
    if (has_ended_) return;
    const bool may_retry = event.status == -ETIMEDOUT && tries_left_ > 0;
    switch (event.type) {
        case RDMA_CM_EVENT_ADDR_ERROR: return may_retry ? proceed(&Connection::resolve_address) : give_up();
        case RDMA_CM_EVENT_ADDR_RESOLVED:
            tries_left_ = local_.route_resolution.tries;
            hold_up_ = "no path to it can be found (is the subnet manager running?)";
            return proceed(&Connection::resolve_route);
        case RDMA_CM_EVENT_ROUTE_ERROR: return may_retry ? proceed(&Connection::resolve_route) : give_up();
        case RDMA_CM_EVENT_ROUTE_RESOLVED:
            peer().local_port = ntohs(rdma_get_src_port(id_.get()));
            hold_up_ = transport::awaits_any_answer;
            return proceed(&Connection::send_request);
        case RDMA_CM_EVENT_CONNECT_RESPONSE:
        case RDMA_CM_EVENT_ESTABLISHED:
        case RDMA_CM_EVENT_REJECTED:
        case RDMA_CM_EVENT_UNREACHABLE: return on_response(event);
        case RDMA_CM_EVENT_CONNECT_ERROR: return end(Ending::unreachable);
        case RDMA_CM_EVENT_DISCONNECTED: return end(Ending::disconnected);
        case RDMA_CM_EVENT_DEVICE_REMOVAL: explanation().set("the device has been removed"); return end(Ending::broken);
        default: return;
    }
}

int Connection::start_exchange(int (*call)(rdma_cm_id*, rdma_conn_param*), rdma_conn_param parameters) {
    if (local_.device.port().is_iwarp()) if_abandoned_.emplace_back(qp_->share());
    const MayWriteToStream no_signal{id_->verbs};
    if (call(id_.get(), &parameters) == 0) return 0;
    const int number = errno;
    if_abandoned_.clear();
    return number;
}

void Connection::establish() {
    is_connected_ = !qp_->is_datagram();
    if (local_.device.port().is_iwarp()) qp_->note_started();
    observer_->on_established();
}

void Connection::end(Ending ending) {
    has_ended_ = true;
    if (observer_ != nullptr) observer_->on_ended(ending);
}

void Connection::close() {
    if (std::exchange(observer_, nullptr) == nullptr) return;
    has_ended_ = true;
    if (id_) id_->qp = nullptr;  // The id may outlive it.
    if (!if_abandoned_.empty()) return AbandonedId::keep(std::move(id_), if_abandoned_, local_.abandoned);
    // A connected id is kept, so that the kernel repeats our DREQ until it is answered.
    // Destroying any other tells the peer that the attempt is off.
    if (!is_connected_ || disconnect_id(id_.get()) != 0) id_.reset();
}

void Connection::disconnect(transport::Qp& qp) {
    // On iWARP, rdma_disconnect stops the QP and closes the TCP stream. A move to ERR would reset the stream.
    if (local_.device.port().is_iwarp()) {
        close();
        if (is_connected_ && id_) await_end_of_stream();
    }
    transport::Connection::disconnect(qp);
}

/// That takes a round trip. If a peer has been cut off, the next ones are likely to be too, and are not waited for.
void Connection::await_end_of_stream() {
    const auto start = Clock::now();
    for (auto now = start; !is_stream_closed_ && now >= local_.skip_close_wait_until; now = Clock::now()) {
        if (now - start >= close_timeout) local_.skip_close_wait_until = now + close_back_off;
        pollfd readable{local_.channel->fd, POLLIN, 0};
        if (poll(&readable, 1, 1) > 0) dat::succeeds([&] { local_.handle_next_event(); });
    }
}

}  // namespace dapl::openib::cma
