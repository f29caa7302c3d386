#include "providers/openib/scm/connection.h"

#include <bit>

#include "dat/common/boundary.h"

namespace dapl::openib::scm {
namespace {

using transport::Ending;

constexpr size_t word_size = 4;
constexpr std::array<uint8_t, word_size> dreq_word{0x00, 0x00, 0xDE, 0xAD};

/// The reference reports this as its peer's address.
wire::QueueAddress own_address(const Descriptor& socket) {
    return wire::QueueAddress::decode(
        std::bit_cast<std::array<uint8_t, sizeof(Address)>>(Address::of_socket(socket.get())));
}

}  // namespace

Connection::Connection(Device& device, const Address& local_address)
    : TcpConnection{device.host()}, device_{device}, local_address_{local_address} {}

void Connection::prepare(const transport::Offer& offer) {
    device_.catch_up();
    const Port& port = device_.port();
    handshake_.emplace(port, port.attributes().lid, port.gids().preferred(gid_for(local_address_)), offer);
}

Status Connection::open(const Address& address, const transport::Offer& offer) {
    peer().address = target_ = address;
    peer().port = address.port();
    return connect(offer);
}

Status Connection::dial() {
    if (!explanation().take_from(device_.port().check_active())) {
        end(Ending::unreachable);
        return Status::ok();
    }
    return dial_to(target_);
}

void Connection::on_readable() {
    const ssize_t count = recv(socket_.get(), &input_[input_size_], input_.size() - input_size_, 0);
    if (count < 0 && errno == EAGAIN) return;
    if (count <= 0) return on_hangup(count < 0 ? errno : 0);
    input_size_ += count;
    on_bytes();
}

void Connection::on_bytes() {
    const wire::Bytes input{input_.data(), input_size_};
    if (state() == State::awaiting_req || state() == State::req_sent) {
        const auto [result, message, size] = wire::decode_stream(input, speaks_old_version_);
        if (result == wire::StreamResult::State::incomplete) return;
        input_size_ = 0;
        if (result != wire::StreamResult::State::complete) {
            log(Level::info, "%s sent something that is no connection message", peer().address.text().c_str());
            if (state() == State::req_sent) explanation().set("what listens there is no scm adapter");
            return end(Ending::broken);
        }
        note_message(message, peer());
        received_ = message;
        if (message.kind == wire::Kind::req) return resolve_peer(CmMessage::req);
        if (message.kind == wire::Kind::rep) return resolve_peer(CmMessage::rep);
        return on_message(message.kind == wire::Kind::consumer_rej ? CmMessage::rej : CmMessage::provider_rej);
    }

    if (state() == State::rep_sent) {
        if (input.size() < word_size) return;
        if (input[2] != 0 || input[3] != static_cast<uint8_t>(wire::Kind::rtu)) return end(Ending::broken);
        input_size_ -= word_size;
        on_message(CmMessage::rtu);
    }
    if (input_size_ > 0) on_message(CmMessage::dreq);
}

void Connection::resolve_peer(CmMessage message) {
    const Port& port = device_.port();
    const std::optional<GidPair> gids = handshake_ ? handshake_->gids_of_rep(received_) : choose_gids(port, received_);
    if (!gids || !dat::succeeds([&] { resolving_ = std::make_shared<CmMessage>(message); })) return on_message(message);
    const auto then = [this, wanted = std::weak_ptr{resolving_}](bool is_resolved) {
        if (!wanted.expired()) on_resolved(is_resolved);
    };
    if (!device_.neighbours().defers(port.route(0, *gids, false), then)) on_resolved(true);
}

void Connection::on_resolved(bool is_resolved) {
    const CmMessage message = *std::exchange(resolving_, nullptr);
    if (is_resolved) return on_message(message);
    explanation().set("%s", Neighbours::hold_up);
    end(Ending::unreachable);
}

void Connection::on_hangup(int number) {
    if (std::exchange(resolving_, nullptr)) {
        explanation().set("it hung up before its RoCE address was resolved");
        return end(Ending::unreachable);
    }
    if (state() == State::req_sent) {
        if (redials_after(number)) return;
        // Versions 6 and 7 hang up on a header that is shorter than theirs.
        if (!std::exchange(speaks_old_version_, true)) return redial({});
    }
    explain_hang_up(number);
    end(number != 0 ? Ending::broken : Ending::disconnected);
}

bool Connection::send_req() {
    wire::Message request;
    handshake_->fill_request(request);
    if (speaks_old_version_) request.version = wire::version_with_reads;
    request.target = own_address(socket_);
    return write_message(request) || redials_after(errno);
}

bool Connection::send(CmMessage message) {
    wire::Message answer;
    switch (message) {
        case CmMessage::req: return send_req();
        case CmMessage::rep:
            if (!explanation().take_from(handshake_->answer(received_, answer, peer()))) return false;
            answer.target = own_address(socket_);
            expect_rtu_within(transport::PendingRequests::timeout);
            return write_message(answer);
        case CmMessage::rtu:
            answer.kind = wire::Kind::rtu;
            return explanation().take_from(handshake_->finish(received_, peer())) &&
                   write(wire::encode(answer).bytes().first(word_size));
        case CmMessage::dreq:
            // Between datagram endpoints, the reference would read this into the wrong place.
            return handshake_->is_datagram() || write(dreq_word);
        default:
            answer = received_;
            answer.kind = message == CmMessage::rej ? wire::Kind::consumer_rej : wire::Kind::rej;
            answer.set_private_data(message == CmMessage::rej ? private_data().bytes() : transport::Bytes{});
            return write_message(answer);
    }
}

bool Connection::write_message(const wire::Message& message) {
    return write(wire::encode(message, message.version < wire::version_with_short_header ? wire::padded_header_size
                                                                                         : wire::header_size)
                     .bytes());
}

void Connection::hang_up() {
    TcpConnection::hang_up();
    resolving_.reset();
    input_size_ = 0;
}

}  // namespace dapl::openib::scm
