#include "providers/ofi/wire.h"

namespace dapl::ofi {
namespace {

constexpr uint32_t max_copied = 256 * 1024;

/// Returns false where there is no memory.
bool provide(std::unique_ptr<std::byte[]>& buffer, size_t size) {
    if (!buffer) buffer.reset(new (std::nothrow) std::byte[size]);
    return buffer != nullptr;
}

/// Takes up to `max_count` entries and `max_size` bytes. Returns how many entries that was.
size_t take_first(std::span<const iovec> iov, size_t max_count, size_t max_size, iovec* taken, uint32_t& size) {
    size_t count = 0;
    for (size = 0; count < std::min(iov.size(), max_count) && size < max_size; ++count) {
        taken[count] = {iov[count].iov_base, std::min(iov[count].iov_len, max_size - size)};
        size += taken[count].iov_len;
    }
    return count;
}

}  // namespace

bool check_version(int version, const Address& peer) {
    if (version != protocol_version && version != 0) {
        log(Level::error,
            "refusing an ofi connection with %s: it speaks version %d of the ofi protocol, and we speak version %d "
            "(run both on the same dapl-ng)",
            peer.text().c_str(), version, protocol_version);
    }
    return version == protocol_version;
}

Wire::~Wire() {
    close();
    engine_.remove(number_);
}

Status Wire::open(fi_info* request) {
    is_lost_ = false;
    DAPL_TRY(engine_.open_endpoint(request, *this, endpoint_));
    const iovec entry{frame_.data(), frame_.size()};
    return check("fi_recvv", fi_recvv(endpoint_.get(), &entry, nullptr, 1, 0, context_of(receive_slot)));
}

Status Wire::connect(const Address& address) {
    dialled_ = address;
    DAPL_TRY(open(nullptr));
    if (const int result = fi_connect(endpoint_.get(), &address, greeting.data(), greeting.size()); result != 0)
        on_lost(-result);
    return Status::ok();
}

Status Wire::accept(fi_info& request) {
    DAPL_TRY(open(&request));
    return check("fi_accept", fi_accept(endpoint_.get(), greeting.data(), greeting.size()));
}

Address Wire::local_address() const {
    Address address;
    size_t size = sizeof address;
    fi_getname(&endpoint_->fid, &address, &size);
    return address;
}

void Wire::close() {
    is_lost_ = true;
    ListHook<OwesAck>::unlink();
    ListHook<Borrowing>::unlink();
    if (endpoint_ && is_connected_) fi_shutdown(endpoint_.get(), 0);  // A forked child may still hold it open.
    endpoint_.reset();
}

void Wire::on_connected(std::span<const std::byte> cm_data) {
    if (std::exchange(is_connected_, true) || is_lost_) return;
    if (dialled_ && !check_version(cm_data.empty() ? 1 : version_in(cm_data), *dialled_)) return on_lost(ECONNRESET);
    observer_.on_connected();
}

void Wire::on_failed(int number, std::span<const std::byte> cm_data) {
    const int version = version_in(cm_data);
    on_lost(dialled_ && version != 0 && !check_version(version, *dialled_) ? ECONNRESET : number);
}

void Wire::on_lost(int number) {
    if (!std::exchange(is_lost_, true)) observer_.on_lost(number);
}

void Wire::note_result(ssize_t result) {
    if (result != 0) on_lost(static_cast<int>(-result));
}

void Wire::keepalive() {
    if (!is_connected_ || is_lost_) return;
    if (silent_intervals_++ >= silent_intervals_to_break) return on_lost(ETIMEDOUT);
    if (silent_intervals_ > 1) send({.kind = Kind::ack, .flags = Header::ack_request});
}

uint32_t Wire::take_slot() {
    const auto slot = static_cast<uint32_t>(std::countr_one(busy_slots_));
    busy_slots_ |= 1U << slot;
    return slot;
}

void Wire::send_iov(std::span<const iovec> iov, uint32_t slot) {
    note_result(fi_sendv(endpoint_.get(), iov.data(), nullptr, iov.size(), 0, context_of(slot)));
}

uint32_t Wire::send(Header header, std::span<const iovec> iov) {
    // The first is for the header.
    std::array<iovec, 1 + max_iov> message;
    uint32_t size = 0;
    size_t count = take_first(iov, max_iov, max_payload, &message[1], size);
    if (size <= max_inline_payload) count = take_first(iov, max_iov - 1, max_inline_payload, &message[1], size);
    if (is_lost_) return size;
    header.payload = size;
    header.acked = observer_.acked();
    ListHook<OwesAck>::unlink();
    engine_.note_send();

    const dat::NoCancellation no_cancellation;
    if (header.frame_size() > max_injected) {
        const uint32_t slot = take_slot();
        message[0] = {&(headers_[slot] = header), sizeof header};
        send_iov({message.data(), 1 + count}, slot);
        return size;
    }
    std::array<std::byte, max_injected> bytes;
    std::memcpy(bytes.data(), &header, sizeof header);
    size_t used = sizeof header;
    for (size_t index = 1; index <= count && !header.is_detached(); used += message[index++].iov_len)
        std::memcpy(&bytes[used], message[index].iov_base, message[index].iov_len);
    note_result(fi_inject(endpoint_.get(), bytes.data(), used, 0));
    if (header.is_detached() && !is_lost_) send_iov({&message[1], count}, take_slot());
    return size;
}

uint32_t Wire::send_copy(const Header& header, const Range& source, bool& is_allowed) {
    std::array<std::byte, max_injected - sizeof(Header)> few;
    const uint32_t size = std::min(source.segments[0].segment_length, max_copied);
    const bool is_few = size <= few.size();
    if (!is_few && (copy_slots_ != 0 || !has_room())) return 0;
    if (!is_few && !provide(copy_, max_copied)) {
        on_lost(ENOMEM);
        return 0;
    }
    const iovec entry{is_few ? few.data() : copy_.get(), size};
    is_allowed = gather(engine_.keys(), source, static_cast<std::byte*>(entry.iov_base), size);
    if (!is_allowed) return 0;
    const uint32_t before = busy_slots_;
    const uint32_t sent = send(header, {&entry, 1});
    copy_slots_ |= busy_slots_ & ~before;
    return sent;
}

void Wire::receive(std::span<const iovec> iov) {
    if (!is_lost_) note_result(fi_recvv(endpoint_.get(), iov.data(), nullptr, iov.size(), 0, context_of(receive_slot)));
}

void Wire::receive_frame() {
    awaits_payload_ = false;
    const iovec entry{frame_.data(), frame_.size()};
    receive({&entry, 1});
}

void Wire::on_completion(void* context, bool has_succeeded, size_t size) {
    const auto slot = static_cast<uint8_t>(reinterpret_cast<uintptr_t>(context));
    if (is_lost_) return;
    if (slot != receive_slot) {
        // A send that has failed is followed by the end of the connection, after the peer's last frames.
        busy_slots_ &= ~(1U << slot);
        copy_slots_ &= ~(1U << slot);
        return observer_.on_room();
    }
    // Before it is connected, the event queue gives the reason.
    if (!has_succeeded) return is_connected_ ? on_lost(ECONNRESET) : void();
    if (!is_connected_) on_connected(std::as_bytes(std::span{greeting}));  // Its event has yet to be read.
    silent_intervals_ = 0;
    if (!awaits_payload_) return on_frame(size);
    if (size != header_.payload) return on_lost(EPROTO);
    on_detached();
    receive_frame();
}

void Wire::on_frame(size_t size) {
    const auto header = decode({frame_.data(), size});
    if (!header) return on_lost(EPROTO);
    header_ = *header;
    destination_.reset();
    if (header_.kind == Kind::ack && header_.has(Header::ack_request)) schedule_ack(true);
    observer_.on_frame(header_, &frame_[sizeof header_]);
    if (header_.is_detached()) return receive_detached();
    if (destination_) observer_.on_landed(header_, place(&frame_[sizeof header_], 0, header_.payload));
    receive_frame();
}

bool Wire::resolve(Iov& iov, uint32_t size) const {
    const std::scoped_lock pin{engine_.keys()};
    return destination_ && iov.resolve(engine_.keys(), *destination_, size);
}

bool Wire::place(const std::byte* bytes, uint32_t skipped, uint32_t size) {
    Range rest = destination_.value_or(Range{});
    rest.offset += skipped;
    return scatter(engine_.keys(), rest, bytes, size);
}

/// The kernel keeps no order within one copy, so the tail goes apart, and is placed afterwards.
void Wire::receive_detached() {
    awaits_payload_ = true;
    Iov iov;
    if (!is_lost_ && resolve(iov, header_.payload - tail_size) && iov.entries().size() < max_iov) {
        std::array<iovec, max_iov> all;
        *std::copy(iov.entries().begin(), iov.entries().end(), all.begin()) = {tail_.data(), tail_size};
        engine_.note_borrower(*this);
        return receive({all.data(), iov.entries().size() + 1});
    }
    if (!provide(staging_, max_payload)) return on_lost(ENOMEM);
    const iovec entry{staging_.get(), header_.payload};
    receive({&entry, 1});
}

void Wire::on_detached() {
    const bool has_borrowed = ListHook<Borrowing>::is_linked();
    ListHook<Borrowing>::unlink();
    if (!destination_) return;
    observer_.on_landed(header_, has_borrowed ? place(tail_.data(), header_.payload - tail_size, tail_size)
                                              : place(staging_.get(), 0, header_.payload));
}

void Wire::check_loan() {
    Iov iov;
    if (resolve(iov, 0)) return;
    if (!is_lost_) observer_.on_landed(header_, false);
    on_lost(EFAULT);
    close();  // A receive that has begun cannot be taken back.
}

}  // namespace dapl::ofi
