#include "providers/ofi/channel.h"

namespace dapl::ofi {
namespace {

/// Up to here, copying from the stack is cheaper than a second read.
constexpr size_t stack_buffer_size = 8 * 1024;
/// A long frame is likely to be followed by another, whose payload is not to go by way of the stack.
constexpr size_t read_ahead_of_long_frame = 256;
/// So a busy peer does not hold this thread for ever.
constexpr int max_reads = 16;

}  // namespace

void Channel::post(const transport::Request& request) {
    if (!sender_.post(request)) writer_.flush();
    end_if_writing_failed();
}

void Channel::transmit(bool with_ack) {
    writer_.unblock();
    do {
        receiver_.respond();
        sender_.issue();
    } while (writer_.end_turn());
    if (writer_.owes_ack() && (with_ack || writer_.has_unsent()) && !writer_.is_in_frame() && !writer_.is_blocked() &&
        !end_)
        writer_.add({.kind = Kind::ack});
    writer_.flush();
    end_if_writing_failed();
}

void Channel::end_if_writing_failed() {
    if (writer_.error() == 0 || end_) [[likely]]
        return;
    // A peer that has closed may have said why, and acknowledged more.
    const int number = writer_.error();
    while ((number == EPIPE || number == ECONNRESET) && !end_ && receive()) {}
    finish({.is_disconnect = false, .number = number});
}

void Channel::finish(End end) {
    if (end_) return;
    end_ = end;
    writer_.fail(ESHUTDOWN);
    receiver_.stop();
}

bool Channel::receive() {
    bool has_read = false;
    for (int reads = 0; reads < max_reads && !end_; ++reads) {
        const Read read = read_once();
        has_read = has_read || read != Read::nothing;
        if (read != Read::maybe_more) break;
    }
    return has_read;
}

Channel::Read Channel::read_once() {
    std::array<std::byte, stack_buffer_size> buffer;
    std::span<std::byte> room = std::span{buffer}.subspan(leftover_size_);
    // The tail goes by way of the stack, since the kernel's copy need not store it last.
    const std::optional<Range> range = payload_left_ > tail_size ? target() : std::nullopt;
    const uint32_t direct = range ? payload_left_ - tail_size : 0;
    if (is_long_ && (range || payload_left_ == 0)) room = room.first(read_ahead_of_long_frame);
    ssize_t count = -EFAULT;
    if (Iov buffers; range) {
        const std::scoped_lock pin{keys_};
        if (buffers.resolve(keys_, *range, direct)) {
            buffers.append(room);
            count = carrier_.read(buffers.entries());
        }
    } else {
        buffers.append(room);
        count = carrier_.read(buffers.entries());
    }

    if (count == -EAGAIN) return Read::nothing;
    if (count == -EFAULT && range) {
        on_data(0, false);
        return Read::maybe_more;
    }
    if (count <= 0) {
        finish({.is_disconnect = false, .number = static_cast<int>(-count)});
        return Read::all_there_was;
    }
    const auto landed = static_cast<uint32_t>(std::min<size_t>(count, direct));
    if (landed > 0) on_data(landed, true);
    std::copy_n(leftover_.begin(), leftover_size_, buffer.begin());
    parse(std::span{buffer}.first(leftover_size_ + count - landed));
    return static_cast<size_t>(count) == direct + room.size() ? Read::maybe_more : Read::all_there_was;
}

void Channel::parse(std::span<const std::byte> bytes) {
    for (size_t used = 1; used > 0 && !end_; bytes = bytes.subspan(used))
        used = payload_left_ == 0 ? parse_header(bytes) : parse_payload(bytes);
    leftover_size_ = end_ ? 0 : static_cast<uint32_t>(bytes.size());
    assert(leftover_size_ <= leftover_.size());
    std::copy_n(bytes.begin(), leftover_size_, leftover_.begin());
}

size_t Channel::parse_header(std::span<const std::byte> bytes) {
    Header header;
    if (bytes.size() < sizeof header) return 0;
    std::memcpy(&header, bytes.data(), sizeof header);
    const uint32_t operands = header.is_atomic() ? sizeof(AtomicPayload) : 0;
    if (bytes.size() < sizeof header + operands) return 0;

    if (!header.is_sound() || !sender_.on_header(header) ||
        (header.kind == Kind::request && !receiver_.on_header(header, bytes.data() + sizeof header))) {
        finish({.is_disconnect = false, .number = EPROTO});
        return 0;
    }
    if (header.kind == Kind::dreq) finish({.is_disconnect = true, .number = 0});
    is_response_ = header.kind == Kind::response;
    payload_left_ = header.payload - operands;
    is_long_ = payload_left_ > 2 * stack_buffer_size;
    return sizeof header + operands;
}

size_t Channel::parse_payload(std::span<const std::byte> bytes) {
    // Consumers watch the last word, so that waits until all of it is there.
    const size_t body = payload_left_ - std::min<size_t>(payload_left_, tail_size);
    const auto size =
        static_cast<uint32_t>(bytes.size() >= payload_left_ ? payload_left_ : std::min(bytes.size(), body));
    if (size == 0) return 0;
    if (const std::optional<Range> range = target()) {
        on_data(size, scatter(keys_, *range, bytes.data(), size));
    } else {
        payload_left_ -= size;
    }
    return size;
}

void Channel::on_data(uint32_t size, bool is_placed) {
    payload_left_ -= size;
    if (is_response_) {
        sender_.on_data(size, is_placed);
    } else {
        receiver_.on_data(size, is_placed);
    }
}

void Channel::stop() {
    receiver_.stop();
    receive();  // Requests whose ACKs have arrived are not flushed.
    sender_.stop();
}

ByteVector Channel::say_farewell() {
    if (writer_.error() == 0 && !writer_.is_in_frame()) writer_.add({.kind = Kind::dreq});
    return writer_.close();
}

}  // namespace dapl::ofi
