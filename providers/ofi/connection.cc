#include "providers/ofi/connection.h"

#include <cinttypes>

#include "providers/ofi/datagram_queue_pair.h"
#include "providers/ofi/random.h"

namespace dapl::ofi {

using transport::Ending;

Connection::Connection(Local& local, uint64_t qualifier)
    : TcpConnection{local.host},
      local_{local},
      qualifier_{qualifier},
      liveness_{call<&Connection::on_silence>(this)},
      ending_{local.host.reactor(), call<&Connection::on_channel_end>(this)} {}

Status Connection::open(const Address& address, const transport::Offer& offer) {
    peer().address = target_ = address;
    peer().port = address.port();
    if (!draw(stream_)) return fail_errno(errno, "getrandom", "a connection");
    return connect(offer);
}

Status Connection::open(Descriptor socket, transport::PendingRequests& pending) {
    DAPL_TRY(adopt(std::move(socket), pending));
    return watch_host();
}

Status Connection::dial() {
    const Address& own = local_.address;
    Address target = target_;
    if (target.is_loopback() && !own.is_loopback()) {
        // A loopback address stands for this host, as its name does on Debian. Nothing may listen there, but on an
        // adapter like ours, so the tries take turns.
        if (dials_++ % 2 == 1 || target.family() != own.family()) target = own.with_port(target.port());
    } else if (target.is_loopback() && !target.is_same_host(own)) {
        explanation().set("nothing listens there (is the peer running? This adapter listens only on %s)",
                          own.name().data());
    }
    // From loopback, no other host can be reached.
    return dial_to(target, own.is_loopback() && !target.is_loopback() ? nullptr : &own);
}

Status Connection::watch_host() {
    DAPL_TRY(local_.peer_hosts.keep_alive(socket_.get(), {}));
    peer().address = Address::of_peer(socket_.get());
    peer().route = route_to(peer().address);
    return dat::without_exceptions([&] {
        local_.peer_hosts.add(liveness_, socket_.get(), peer().route);
        return DAT_SUCCESS;
    });
}

bool Connection::say(Hello::Kind kind) {
    Hello hello{.kind = kind,
                .timeout_ms = static_cast<uint32_t>(local_.peer_hosts.timeout().count()),
                .qualifier = qualifier_,
                .process = static_cast<uint32_t>(getpid()),
                .carrier = local_.carrier,
                .fabric_address = local_.fabric_address,
                .stream = stream_};
    gethostname(hello.host.data(), hello.host.size());
    if (qp_ != nullptr) {
        hello.is_datagram = qp_->attr().is_datagram ? 1 : 0;
        hello.qp_num = qp_->number();
    }
    if (kind <= Hello::Kind::rej) {
        hello.private_size = static_cast<uint16_t>(private_data().size());
        std::ranges::copy(private_data().bytes(), hello.private_data.begin());
    }
    return write({reinterpret_cast<const uint8_t*>(&hello), sizeof hello});
}

bool Connection::send(CmMessage message) {
    if (message == CmMessage::dreq) return true;  // It is the last frame, which hang_up() sends.
    // The lowest bit tells the two ends apart, which one adapter may both have.
    if (message == CmMessage::rep) return join_qp(received_.stream ^ 1U) && say(message);
    if (message == CmMessage::rtu) return join_qp(stream_) && say(message) && attach_qp();
    if (message != CmMessage::req) return say(message);
    explanation().clear();
    return explanation().take_from(watch_host()) && (say(message) || redials_after(errno));
}

/// It reads no further than the hello, since frames may follow that.
void Connection::on_readable() {
    auto* bytes = reinterpret_cast<uint8_t*>(&received_);
    const ssize_t count = recv(socket_.get(), bytes + received_size_, sizeof received_ - received_size_, 0);
    if (count < 0 && errno == EAGAIN) return;
    if (count <= 0) return on_hang_up(count < 0 ? errno : 0);
    received_size_ += count;
    if (received_size_ >= Hello::greeting_size && !check_greeting()) {
        if (state() == State::awaiting_req) say(Hello::Kind::provider_rej);  // So the peer can say the same.
        return end(Ending::broken);
    }
    if (received_size_ < sizeof received_) return;
    received_size_ = 0;
    on_hello();
}

void Connection::on_hang_up(int number) {
    if (state() == State::req_sent) {
        if (redials_after(number)) return;
        explanation().set(
            "the peer hung up without an answer (has its process ended, or does it run an older dapl-ng?)");
    }
    end(Ending::broken);
}

bool Connection::check_greeting() {
    if (received_.name != Hello::our_name) {
        explanation().set(
            "it does not speak version %d of the ofi protocol (is it another program, or an older dapl-ng?)",
            protocol_version);
        return false;
    }
    if (received_.version == protocol_version) return true;
    explanation().set(
        "it speaks version %d of the ofi protocol, and we speak version %d (run both on the same dapl-ng)",
        received_.version, protocol_version);
    return false;
}

void Connection::on_hello() {
    if ((state() == State::awaiting_req || state() == State::req_sent) && !note_peer()) {
        if (state() == State::awaiting_req) say(Hello::Kind::provider_rej);
        return end(Ending::refused);
    }
    if (received_.kind == CmMessage::rtu && (state() != State::rep_sent || !attach_qp())) return end(Ending::broken);
    on_message(received_.kind);
}

bool Connection::note_peer() {
    if (received_.qualifier != qualifier_) {
        // Several qualifiers have the same port.
        const char* text = state() == State::req_sent ? "nothing listens there (its port is taken by qualifier %" PRIu64
                                                        ")"
                                                      : "it is for qualifier %" PRIu64 ", on which nothing listens";
        explanation().set(text, received_.qualifier.value());
        return false;
    }
    if (received_.carrier != local_.carrier) {
        explanation().set("its carrier is \"%.*s\", and ours is \"%s\" (give both dat.conf lines the same third word)",
                          static_cast<int>(received_.carrier.size()), received_.carrier.data(), local_.carrier.data());
        return false;
    }
    peer().is_datagram = received_.is_datagram != 0;
    peer().qp_num = received_.qp_num;
    peer().process = static_cast<pid_t>(received_.process);
    std::ranges::copy(received_.host, peer().host.begin());
    const size_t size = std::min<size_t>(received_.private_size, received_.private_data.size());
    peer().private_data = transport::PrivateData{{received_.private_data.data(), size}};
    if (received_.kind == Hello::Kind::rep && qp_ != nullptr && peer().is_datagram != qp_->attr().is_datagram)
        return false;

    const PeerHosts::Milliseconds timeout{received_.timeout_ms.value()};
    return timeout == local_.peer_hosts.timeout() ||
           explanation().take_from(local_.peer_hosts.keep_alive(socket_.get(), timeout));
}

bool Connection::join_qp(uint64_t stream) {
    return qp_->attr().is_datagram ||
           explanation().take_from(static_cast<RcQp&>(*qp_).join(received_.fabric_address, stream));
}

bool Connection::attach_qp() {
    if (qp_->attr().is_datagram) return true;
    TcpConnection::stop_reading();
    auto& qp = static_cast<RcQp&>(*qp_);
    if (explanation().take_from(qp.attach(socket_.get(), ending_))) attached_ = &qp;
    return attached_ != nullptr;
}

void Connection::on_channel_end() {
    if (state() != State::established) return;
    const auto [is_disconnect, number] = attached_->end(explanation());
    if (is_disconnect) return on_message(CmMessage::dreq);
    if (number == EPROTO) explanation().set("the peer sent a frame that makes no sense");
    if (number == ENOMEM) explanation().set("this process is out of memory");
    if (number == EFAULT) explanation().set("an LMR was freed, or its memory unmapped, while its data was being sent");
    explain_hang_up(number);
    end(Ending::broken);
}

void Connection::on_silence() {
    if (state() != State::awaiting_req)
        explanation().set("the peer has been silent for DAPL_OFI_TIMEOUT_MS (is its host down, or cut off?)");
    end(Ending::broken);
}

void Connection::stop_reading() {
    TcpConnection::stop_reading();
    liveness_.unlink();
}

void Connection::hang_up() {
    liveness_.unlink();
    received_size_ = 0;
    if (RcQp* qp = std::exchange(attached_, nullptr)) {
        qp->stop();
        if (ByteVector unsent = qp->detach(); !unsent.empty())
            local_.lingering.add(std::move(socket_), std::move(unsent));
    }
    TcpConnection::hang_up();
}

}  // namespace dapl::ofi
