#include "providers/openib/ucm/exchange.h"

namespace dapl::openib::ucm {

using transport::Ending;
using wire::Kind;

wire::Message response_to(const wire::Message& incoming, const Local& local) {
    wire::Message answer;
    answer.version = std::min(incoming.version, wire::current_version);
    answer.source_port = incoming.target_port;
    answer.target_port = incoming.source_port;
    answer.source_queue = local.address.qp_num;
    answer.target_queue = incoming.source_queue;
    answer.target_id = incoming.source_id;
    answer.roce_versions = local.device.port().gids().versions();
    answer.needs_grh = local.device.port().needs_grh();
    answer.source = local.address;
    answer.source.queue_type = incoming.source.queue_type;
    answer.target = incoming.source;
    return answer;
}

Exchange::Exchange(Local& local, const Key& key, const transport::Route& route, const wire::Message& outgoing,
                   Connection& connection)
    : local_{local},
      key_{key},
      route_{route},
      outgoing_{outgoing},
      connection_{&connection},
      timer_{local.device.host().reactor(), call<&Exchange::on_timer>(this)} {
    outgoing_.source_id = ++local.next_id;
    connection.exchange_ = this;
}

Exchange::~Exchange() {
    end(Ending::broken);
    --local_.ended_count;
}

void Exchange::forget_surplus(Local& local) {
    // By then a peer has repeated its message three times.
    const auto long_ago = Clock::now() - 8 * std::max(local.req.first_wait, local.rep.first_wait);
    while (local.ended_count > local.max_ended && local.ended.front().ended_at_ < long_ago)
        local.exchanges.erase(Key{local.ended.front().key_});
}

bool Exchange::send(Kind kind) {
    wire::Message message = outgoing_;
    message.kind = kind;
    message.retries = static_cast<uint8_t>(retries_);
    if (kind != outgoing_.kind) message.set_private_data({});
    const bool has_left = local_.mailbox.send(route_, message);
    if (!roce_v1_route_) return has_left;
    // A peer that names no versions would take this offer, and could not tell us that it has only v1.
    message.other_source = {};
    return local_.mailbox.send(*roce_v1_route_, message) || has_left;
}

/// Ranks that start together lose their messages together, and must not repeat them together.
void Exchange::start_timeout() {
    const std::chrono::duration<double> wait = policy_->first_wait * (1L << std::clamp(retries_ - 1, 0, 20));
    const double spread = std::uniform_real_distribution{1.0, 1.5}(local_.jitter);
    timer_.start(std::chrono::duration_cast<Clock::duration>(wait * spread));
}

void Exchange::start_retransmitting(State state, const Retransmission& policy) {
    state_ = state;
    policy_ = &policy;
    retries_ = 0;
    start_timeout();
    if (!send(outgoing_.kind) && state != State::dreq_sent) end(Ending::unreachable);
}

void Exchange::send_req(const Handshake& handshake, const std::optional<transport::Route>& roce_v1_route) {
    roce_v1_route_ = roce_v1_route;
    handshake.fill_request(outgoing_);
    start_retransmitting(State::req_sent, local_.req);
}

void Exchange::send_rep(Handshake& handshake, const wire::Message& request) {
    if (connection_->explanation().take_from(handshake.answer(request, outgoing_, connection_->peer())))
        return start_retransmitting(State::rep_sent, local_.rep);
    reject(Kind::rej, {});
    end(Ending::broken);
}

void Exchange::reject(Kind kind, transport::Bytes private_data) {
    outgoing_.kind = kind;
    outgoing_.set_private_data(private_data);
    rej_ = kind;
    send(kind);
    linger();
}

void Exchange::close() {
    const bool is_datagram = outgoing_.source.queue_type == IBV_QPT_UD;
    connection_->exchange_ = nullptr;
    connection_ = nullptr;
    if (state_ == State::req_received || state_ == State::req_sent) return reject(Kind::rej, {});
    if (is_datagram || (state_ != State::rep_sent && state_ != State::connected)) return linger();

    outgoing_.kind = Kind::dreq;
    outgoing_.set_private_data({});
    start_retransmitting(State::dreq_sent, local_.dreq);
}

void Exchange::establish() {
    state_ = State::connected;
    timer_.stop();
    connection_->observer_->on_established();
}

void Exchange::end(Ending ending) {
    if (Connection* connection = std::exchange(connection_, nullptr)) {
        connection->exchange_ = nullptr;
        if (connection->observer_ != nullptr) connection->observer_->on_ended(ending);
    }
    linger();
}

void Exchange::linger() {
    state_ = State::closed;
    timer_.start(local_.time_wait);
    if (is_linked()) return;
    ended_at_ = Clock::now();
    local_.ended.push_back(*this);
    ++local_.ended_count;
}

void Exchange::on_timer() {
    if (state_ == State::closed) {
        local_.exchanges.erase(Key{key_});
        return;
    }
    if (retries_ >= policy_->retries) {
        if (connection_ != nullptr) connection_->explanation().set("%s", connection_->hold_up());
        return end(Ending::unreachable);
    }

    ++retries_;
    start_timeout();
    if (state_ == State::req_sent) local_.device.host().count(DCNT_IA_CM_ERR_REQ_RETRY);
    if (state_ == State::rep_sent) local_.device.host().count(DCNT_IA_CM_ERR_REP_RETRY);
    if (state_ == State::dreq_sent) local_.device.host().count(DCNT_IA_CM_ERR_DREQ_RETRY);
    send(outgoing_.kind);
}

bool Exchange::matches(const wire::Message& message) const {
    // An id of 0 is one that its sender has not learnt.
    const auto agree = [](uint32_t one, uint32_t other) { return one == 0 || other == 0 || one == other; };
    return agree(message.target_id, outgoing_.source_id) && agree(message.source_id, outgoing_.target_id);
}

void Exchange::on_rep(const wire::Message& message) {
    if (state_ != State::req_sent) {
        local_.device.host().count(DCNT_IA_CM_ERR_REP_DUP);
        if (has_sent_rtu_ || rej_) send(has_sent_rtu_ ? Kind::rtu : *rej_);
        return;
    }
    outgoing_.target_id = message.source_id;
    outgoing_.target = message.source;
    note_message(message, connection_->peer());
    if (!connection_->explanation().take_from(connection_->handshake_->finish(message, connection_->peer()))) {
        reject(Kind::rej, {});
        return end(Ending::refused);
    }
    route_ = connection_->peer().route;
    roce_v1_route_.reset();
    has_sent_rtu_ = true;
    send(Kind::rtu);
    establish();
}

void Exchange::on_message(const wire::Message& message) {
    switch (message.kind) {
        case Kind::req:
            if (message.retries == 0 && message.roce_versions == (roce_v1 | roce_v2)) return;  // It came by both.
            local_.device.host().count(DCNT_IA_CM_ERR_REQ_DUP);
            if (state_ == State::rep_sent || rej_) send(outgoing_.kind);
            return;
        case Kind::rep: return on_rep(message);
        case Kind::rtu:
            if (state_ == State::rep_sent) establish();
            return;
        case Kind::consumer_rej:
        case Kind::rej:
            if (state_ == State::req_sent) note_message(message, connection_->peer());
            if (state_ == State::req_sent || state_ == State::req_received || state_ == State::rep_sent) {
                end(message.kind == Kind::rej ? Ending::refused : Ending::rejected);
            }
            return;
        case Kind::dreq:
            // It proves that the peer was connected, though its RTU was lost or is behind.
            if (state_ == State::rep_sent) establish();
            send(Kind::drep);
            return end(Ending::disconnected);
        case Kind::drep:
            if (state_ == State::dreq_sent) linger();
            return;
    }
}

}  // namespace dapl::openib::ucm
