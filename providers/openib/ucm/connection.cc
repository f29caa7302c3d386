#include <bit>

#include "providers/openib/ucm/exchange.h"

namespace dapl::openib::ucm {

void Connection::begin(const transport::Offer& offer) {
    observer_ = &offer.observer;
    handshake_.emplace(local_.device.port(), local_.address.lid, local_.address.gid, offer);
}

void Connection::start(const Key& key, const wire::QueueAddress& remote, const Gid& gid, wire::Message outgoing) {
    wire::QueueAddress address = remote;
    address.family = AF_INET6;
    address.queue_number = key.remote_queue;
    address.gid = gid;
    peer().address.v6 = std::bit_cast<sockaddr_in6>(address.encode());
    peer().port = key.remote_port;
    peer().local_port = key.local_port;

    Exchange::forget_surplus(local_);
    auto exchange =
        std::make_unique<Exchange>(local_, key, local_.device.port().route_to(remote.lid, gid), outgoing, *this);
    local_.exchanges[key] = std::move(exchange);
}

Status Connection::open(const wire::QueueAddress& target, uint16_t port, const transport::Offer& offer) {
    Key key{0, port, target.queue_number, target.lid};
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
    request.source_queue = local_.address.queue_number;
    request.target_queue = target.queue_number;
    request.target = target;
    request.target.queue_number = 0;
    start(key, target, target.gid, request);
    begin(offer);
    exchange_->request(*handshake_);
    return Status::ok();
}

Status Connection::open(const wire::Message& request) {
    request_ = request;
    note_message(request, peer());
    start(Key::of_incoming(request), request.source, sender_gid(local_.device.port(), request),
          answer_to(request, local_));
    return Status::ok();
}

Status Connection::accept(const transport::Offer& offer) {
    begin(offer);
    if (exchange_ != nullptr) {
        exchange_->reply(*handshake_, request_);
    } else {
        observer_->on_ended(transport::Ending::broken);
    }
    return Status::ok();
}

void Connection::reject(transport::Bytes private_data) {
    if (exchange_ != nullptr) exchange_->reject(wire::Kind::consumer_reject, private_data);
}

void Connection::close() {
    observer_ = nullptr;
    if (exchange_ != nullptr) exchange_->close();
}

}  // namespace dapl::openib::ucm
