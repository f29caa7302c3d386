#include "providers/ofi/frame_writer.h"

#include "dat/common/boundary.h"

namespace dapl::ofi {
namespace {

constexpr uint32_t max_copied_payload = 8 * 1024;
/// Frames that have gathered to this size are written at once.
constexpr size_t full_batch = 60 * 1024;
/// A larger buffer is freed whenever it is empty, so an idle connection holds none.
constexpr size_t max_kept_capacity = 1024;

/// The last frame of a message has all of its tail, which must land in one piece.
uint32_t payload_for(uint32_t rest) {
    return rest <= max_payload ? rest : std::min<uint32_t>(max_payload, rest - tail_size);
}

/// The carrier would only have failed on memory that has been unmapped, so this must not crash on it.
bool copy_if_mapped(Accessor& keys, const Range& source, std::byte* target, uint32_t size) {
    const std::scoped_lock pin{keys};
    Iov buffers;
    const iovec copy{target, size};
    return buffers.resolve(keys, source, size) &&
           process_vm_readv(getpid(), &copy, 1, buffers.entries().data(), buffers.entries().size(), 0) == size;
}

}  // namespace

std::byte* FrameWriter::extend(size_t size) {
    const size_t start = unsent_.size();
    const DAT_RETURN result = dat::without_exceptions([&] {
        unsent_.resize(start + size, boost::container::default_init);
        return DAT_SUCCESS;
    });
    if (result == DAT_SUCCESS) return unsent_.data() + start;
    fail(ENOMEM);
    return nullptr;
}

std::byte* FrameWriter::begin_frame(Header header, uint32_t size, uint32_t copied) {
    assert(!is_in_frame());
    std::byte* start = extend(sizeof header + copied);
    if (start == nullptr) return nullptr;
    header.payload = size;
    header.acked = last_ack_sent_ = acked_;
    std::memcpy(start, &header, sizeof header);
    return start + sizeof header;
}

void FrameWriter::add(const Header& header, std::span<const std::byte> payload) {
    const auto size = static_cast<uint32_t>(payload.size());
    if (std::byte* room = begin_frame(header, size, size)) std::ranges::copy(payload, room);
    if (unsent_.size() >= full_batch) flush();
}

std::optional<uint32_t> FrameWriter::add_data(Source source, const Header& header, const Range& data, uint32_t rest) {
    assert(has_room(source));
    if (is_in_frame()) {
        const std::optional<uint32_t> taken = write_open_frame(data, rest > open_bytes_);
        if (!is_in_frame()) yielding_ = source;
        return taken;
    }

    const uint32_t size = payload_for(rest);
    if (size > max_copied_payload) {
        if (!is_accessible(keys_, data)) return std::nullopt;
        if (begin_frame(header, size, 0) == nullptr) return 0;
        open_bytes_ = size;
        owner_ = source;
        return write_open_frame(data, rest > size);
    }

    const uint32_t told = last_ack_sent_;
    std::byte* room = begin_frame(header, size, size);
    if (room == nullptr) return 0;
    if (!gather(keys_, data, room, size)) {
        unsent_.resize(unsent_.size() - sizeof header - size);
        last_ack_sent_ = told;
        return std::nullopt;
    }
    if (unsent_.size() >= full_batch) flush();
    return size;
}

std::optional<uint32_t> FrameWriter::write_open_frame(const Range& data, bool has_more) {
    const Payload payload{keys_, data, open_bytes_};
    const ssize_t result = carrier_.write({unsent_.data(), unsent_.size()}, &payload, has_more);
    if (result == -EFAULT) return std::nullopt;
    const uint32_t taken = on_written(result, open_bytes_);
    open_bytes_ -= taken;
    return taken;
}

uint32_t FrameWriter::copy_rest_of_frame(const Range& data) {
    std::byte* room = extend(open_bytes_);
    if (room == nullptr) return 0;
    if (copy_if_mapped(keys_, data, room, open_bytes_)) return std::exchange(open_bytes_, 0);
    unsent_.resize(unsent_.size() - open_bytes_);
    return 0;
}

void FrameWriter::flush() {
    if (!has_unsent() || is_blocked_ || error_ != 0) return;
    on_written(carrier_.write({unsent_.data(), unsent_.size()}, nullptr, false), 0);
}

uint32_t FrameWriter::on_written(ssize_t result, uint32_t data_size) {
    if (result < 0 && result != -EAGAIN) {
        fail(static_cast<int>(-result));
        return 0;
    }
    const size_t count = std::max<ssize_t>(result, 0);
    const size_t own = std::min(count, unsent_.size());
    is_blocked_ = count < unsent_.size() + data_size;
    unsent_.erase(unsent_.begin(), unsent_.begin() + static_cast<ptrdiff_t>(own));
    if (unsent_.empty() && unsent_.capacity() > max_kept_capacity) unsent_ = ByteVector{};
    return static_cast<uint32_t>(count - own);
}

void FrameWriter::fail(int number) {
    if (error_ == 0) error_ = number;
}

ByteVector FrameWriter::close() {
    fail(ESHUTDOWN);
    return std::move(unsent_);
}

}  // namespace dapl::ofi
