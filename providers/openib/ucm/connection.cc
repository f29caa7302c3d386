#include "providers/openib/ucm/exchange.h"

namespace dapl::openib::ucm {

void Connection::begin(const transport::Offer& offer) {
    observer_ = &offer.observer;
    handshake_.emplace(local_.device.port(), local_.address.lid, local_.address.gid, offer);
}

void Connection::start(const Key& key, MailboxAddress remote, const GidPair& gids, const wire::Message& outgoing) {
    remote.queue.qp_num = key.remote_queue;
    remote.queue.gid = gids.peer;
    peer().address = remote.encode();
    peer().port = key.remote_port;
    peer().local_port = key.local_port;

    Exchange::forget_surplus(local_);
    const transport::Route route = local_.device.port().route(remote.queue.lid, gids, remote.needs_grh);
    auto exchange = std::make_unique<Exchange>(local_, key, route, outgoing, *this);
    local_.exchanges[key] = std::move(exchange);
}

Status Connection::open(const MailboxAddress& address, uint16_t port, const transport::Offer& offer) {
    const wire::QueueAddress& target = address.queue;
    Key key{0, port, target.qp_num, target.lid};
    // With equal ports, a request to this very adapter would be taken for a copy of itself.
    for (uint32_t tries = 0; key.local_port == 0 || key.local_port == port || local_.exchanges.contains(key); ++tries) {
        if (tries > UINT16_MAX)
            return fail(out_of(DAT_RESOURCE_TEP),
                        "every port to this peer is in use, or was within DAPL_UCM_WAIT_TIME");
        key.local_port = static_cast<uint16_t>(++local_.next_id);
    }

    wire::Message request;
    request.source_port = key.local_port;
    request.target_port = port;
    request.source_queue = local_.address.qp_num;
    request.target_queue = target.qp_num;
    request.target = target;
    request.target.qp_num = 0;
    const Port& own = local_.device.port();
    const GidPair gids = own.gids().towards(target.gid);
    start(key, address, gids, request);
    begin(offer);

    // An address does not say which RoCE versions its port has, and ConnectX-3 has only v1.
    const GidEntry* older = gids.own.version == roce_v2 ? own.gids().find(gids.own.gid, roce_v1) : nullptr;
    std::optional<transport::Route> roce_v1_route;
    if (older != nullptr && older->is_on_link(target.gid)) roce_v1_route = own.route(0, {*older, target.gid}, false);
    exchange_->send_req(*handshake_, roce_v1_route);
    return Status::ok();
}

Status Connection::open(const wire::Message& request) {
    request_ = request;
    hold_up_ = transport::awaits_rtu;
    note_message(request, peer());
    start(Key::of_incoming(request), {request.source, request.needs_grh},
          gids_towards_sender(request, local_.device.port()), response_to(request, local_));
    return Status::ok();
}

Status Connection::accept(const transport::Offer& offer) {
    local_.device.catch_up();
    begin(offer);
    if (exchange_ != nullptr) {
        exchange_->send_rep(*handshake_, request_);
    } else {
        observer_->on_ended(transport::Ending::broken);
    }
    return Status::ok();
}

void Connection::reject(transport::Bytes private_data) {
    if (exchange_ != nullptr) exchange_->reject(wire::Kind::consumer_rej, private_data);
}

void Connection::close() {
    observer_ = nullptr;
    if (exchange_ != nullptr) exchange_->close();
}

}  // namespace dapl::openib::ucm
