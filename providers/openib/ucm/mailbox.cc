#include "providers/openib/ucm/mailbox.h"

#include "dat/common/boundary.h"

namespace dapl::openib::ucm {
namespace {

using namespace std::chrono_literals;
using dat::succeeds;

/// The cache of address handles is emptied when it reaches this size.
constexpr size_t max_address_handles = 4096;
/// A datagram leaves in microseconds, and the backlog takes any burst, so the send queue can be short.
constexpr uint32_t max_send_depth = 256;
/// Past this many, in the backlog, in the inbox or waiting for ARP, a message counts as lost.
constexpr size_t max_queued = 65536;
/// After this many messages, other threads get the lock.
constexpr int max_messages_per_turn = 64;
constexpr auto backlog_interval = 1ms;
constexpr auto restart_delay = 10ms;
constexpr auto restart_retry_delay = 1s;

}  // namespace

GidPair gids_towards_sender(const wire::Message& incoming, const Port& port) {
    return choose_gids(port, incoming).value_or(port.gids().towards(incoming.source.gid));
}

transport::Route route_to_sender(const wire::Message& incoming, const Port& port) {
    return port.route(incoming.source.lid, gids_towards_sender(incoming, port), incoming.needs_grh);
}

Mailbox::Mailbox(Device& device, std::function<void(const wire::Message&)> on_message)
    : device_{device},
      on_message_{std::move(on_message)},
      pd_{device},
      mr_{pd_},
      sends_{std::make_unique<Cq>(device.port(), device.host().reactor())},
      receives_{std::make_unique<Cq>(device.port(), device.host().reactor())},
      qp_{device},
      watch_{device.host().reactor(), call<&Mailbox::on_readable>(this)},
      collect_timer_{device.host().reactor(), call<&Mailbox::collect>(this)},
      backlog_timer_{device.host().reactor(), call<&Mailbox::send_backlog>(this)},
      restart_timer_{device.host().reactor(), call<&Mailbox::restart>(this)} {}

Mailbox::~Mailbox() {
    constexpr auto timeout = 100ms;
    auto deadline = Clock::now() + timeout;
    while (sends_completed_ != sends_posted_ && Clock::now() < deadline && !device_.is_lost()) {
        const uint64_t before = sends_completed_;
        send_backlog();
        if (sends_completed_ != before) deadline = Clock::now() + timeout;
        std::this_thread::yield();
    }
}

Status Mailbox::open(uint32_t receive_depth, uint32_t cq_length) {
    const ibv_device_attr& limits = device_.port().device();
    receive_depth_ = std::min<uint32_t>(receive_depth, std::min(limits.max_qp_wr, limits.max_cqe));
    const uint32_t send_depth = std::min(receive_depth_, max_send_depth);
    // They have their pages to themselves, since registered pages may be withheld from a forked child.
    const size_t count = size_t{receive_depth_} + send_depth;
    const size_t margin = sysconf(_SC_PAGESIZE) / sizeof(Buffer) + 1;
    memory_.resize(margin + count + margin);
    buffers_ = std::span{memory_}.subspan(margin, count);
    sending_to_.resize(send_depth);
    pkey_index_ = device_.port().pkey_index();
    DAPL_TRY(pd_.open());
    DAPL_TRY(mr_.open({buffers_.data(), buffers_.size_bytes(), DAT_MEM_PRIV_LOCAL_WRITE_FLAG}));
    DAPL_TRY(sends_->open(nullptr, send_depth));
    DAPL_TRY(receives_->open(nullptr, std::max(receive_depth_, cq_length)));
    DAPL_TRY(qp_.open({.pd = &pd_,
                       .send_cq = sends_.get(),
                       .recv_cq = receives_.get(),
                       .is_datagram = true,
                       .requests = {send_depth, 1},
                       .receives = {receive_depth_, 1},
                       .min_send_sge = 1}));
    DAPL_TRY(post_receives());
    DAPL_TRY(receives_->arm(false));
    return watch_.start(receives_->descriptor());
}

Status Mailbox::post_receive(uint32_t index) {
    const transport::Segment segment{reinterpret_cast<uintptr_t>(&buffers_[index]), sizeof(Buffer), mr_.lkey()};
    return qp_.post_receive(id_of(index), {&segment, 1});
}

Status Mailbox::post_receives() {
    for (uint32_t index = 0; index < receive_depth_; ++index) DAPL_TRY(post_receive(index));
    return Status::ok();
}

/// Handling a message may take firmware commands, each of up to a millisecond. So before each one, every
/// buffer that has been filled is emptied and posted again.
void Mailbox::collect() {
    if (!receives_->arm(false)) collect_timer_.start(transport::Cq::arm_retry_delay);
    for (int handled = 0;; ++handled) {
        drain(*receives_);
        if (inbox_.empty()) return;
        if (handled == max_messages_per_turn) return collect_timer_.start({});
        const wire::Message message = inbox_.front();
        inbox_.pop_front();
        succeeds([&] { hand_on(message); });
    }
}

void Mailbox::on_readable() {
    if (receives_->acknowledge()) collect();
    if (receives_->descriptor() < 0) watch_.stop();
}

void Mailbox::drain(Cq& queue) {
    std::array<transport::Completion, 16> completions;
    for (size_t count = completions.size(); count == completions.size();) {
        count = queue.poll(completions);
        for (const transport::Completion& each : std::span{completions}.first(count)) complete(each);
    }
}

void Mailbox::complete(const transport::Completion& completion) {
    const auto index = static_cast<uint32_t>(completion.id);
    if (completion.id != id_of(index)) return;  // It was posted before a restart.
    if (index < receive_depth_) return on_receive(index, completion);

    sending_to_[index - receive_depth_].reset();
    ++sends_completed_;
    if (completion.status == DAT_DTO_SUCCESS) return;
    if (completion.status != DAT_DTO_ERR_FLUSHED) {
        log(Level::warn, "a connection message could not be sent on %s (status %d, vendor_err 0x%x)",
            device_.port().name(), completion.status, completion.vendor_error);
    }
    restart_soon();
}

void Mailbox::on_receive(uint32_t index, const transport::Completion& completion) {
    if (completion.status == DAT_DTO_ERR_FLUSHED) return restart_soon();
    std::optional<wire::Message> message;
    if (completion.status == DAT_DTO_SUCCESS && completion.length >= transport::datagram_header_size) {
        message = wire::decode_datagram(
            wire::Bytes{buffers_[index]}.first(completion.length).subspan(transport::datagram_header_size));
    }
    if (!post_receive(index)) restart_soon();
    if (!message) return device_.host().count(DCNT_IA_CM_ERR_UNEXPECTED);
    if (inbox_.size() < max_queued) succeeds([&] { inbox_.push_back(*message); });
}

std::shared_ptr<AddressHandle> Mailbox::address_handle(const transport::Route& route) {
    if (const auto known = address_handles_.find(route); known != address_handles_.end()) return known->second;
    auto handle = std::make_shared<AddressHandle>();
    if (!handle->open(pd_, route)) return nullptr;
    if (address_handles_.size() >= max_address_handles) address_handles_.clear();
    return address_handles_[route] = std::move(handle);
}

template <class Then>
bool Mailbox::defers(const transport::Route& route, Then then) {
    const auto counted = [this, then](bool is_resolved) {
        --deferred_;
        if (is_resolved) then();
    };
    if (deferred_ == max_queued) return true;
    const bool is_deferred = device_.neighbours().defers(route, counted);
    if (is_deferred) ++deferred_;
    return is_deferred;
}

/// A REQ or a REP leads to a QP's move to RTR, and to an answer. Neither must wait for ARP, since a close may follow.
void Mailbox::hand_on(const wire::Message& message) {
    if (message.kind != wire::Kind::req && message.kind != wire::Kind::rep) return on_message_(message);
    const transport::Route route = route_to_sender(message, device_.port());
    const auto handle = [this, route, message] {
        address_handle(route);
        on_message_(message);
    };
    if (!defers(route, handle)) handle();
}

bool Mailbox::send(const transport::Route& route, const wire::Message& message) {
    if (!address_handles_.contains(route) && defers(route, [this, route, message] { send_now(route, message); }))
        return true;
    return send_now(route, message);
}

bool Mailbox::send_now(const transport::Route& route, const wire::Message& message) {
    Outgoing outgoing{nullptr, message.target_queue, wire::encode(message)};
    succeeds([&] { outgoing.destination = address_handle(route); });
    if (!outgoing.destination) return false;

    send_backlog();
    if (has_room()) {
        post(std::move(outgoing));
        return true;
    }
    device_.host().count(DCNT_IA_CM_REQ_FULLQ_POLL);
    if (backlog_.size() < max_queued) succeeds([&] { backlog_.push_back(std::move(outgoing)); });
    if (!backlog_timer_.is_running()) backlog_timer_.start(backlog_interval);
    return true;
}

void Mailbox::send_backlog() {
    drain(*sends_);
    for (; !backlog_.empty() && has_room(); backlog_.pop_front()) post(std::move(backlog_.front()));
    if (!backlog_.empty() && !backlog_timer_.is_running() && !device_.is_lost()) backlog_timer_.start(backlog_interval);
}

void Mailbox::post(Outgoing outgoing) {
    const auto slot = static_cast<uint32_t>(sends_posted_ % sending_to_.size());
    Buffer& buffer = buffers_[receive_depth_ + slot];
    std::ranges::copy(outgoing.message.bytes(), buffer.begin());
    const transport::Segment segment{reinterpret_cast<uintptr_t>(&buffer), static_cast<uint32_t>(outgoing.message.size),
                                     mr_.lkey()};
    if (qp_.post({.operation = transport::Operation::send_datagram,
                  .length = segment.segment_length,
                  .id = id_of(receive_depth_ + slot),
                  .segments = {&segment, 1},
                  .rkey = outgoing.qp_num,
                  .destination = outgoing.destination.get()})) {
        sending_to_[slot] = std::move(outgoing.destination);
        ++sends_posted_;
    }
}

void Mailbox::on_port_change() {
    address_handles_.clear();  // Each has an entry of the GID table as that was.
    if (std::exchange(pkey_index_, device_.port().pkey_index()) != device_.port().pkey_index()) restart();
}

void Mailbox::restart_soon() {
    if (!restart_timer_.is_running()) restart_timer_.start(restart_delay);
}

/// One failed send, as from a GID that has just gone, stops the QP. Peers know its number, so it is not replaced.
void Mailbox::restart() {
    if (device_.is_lost()) return;
    qp_.stop();
    drain(*receives_);
    ++restarts_;
    const Status started = qp_.restart();
    // What the old work has left in the CQs must not take the room of the new.
    drain(*sends_);
    drain(*receives_);
    std::ranges::fill(sending_to_, nullptr);
    sends_completed_ = sends_posted_;
    collect_timer_.start({});
    if (started && post_receives()) return restart_timer_.stop();
    restart_timer_.start(restart_retry_delay);
}

}  // namespace dapl::openib::ucm
