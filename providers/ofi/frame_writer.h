// Puts frames on a carrier. It owns the bytes that have yet to go, and the QP's lock guards it.
//
// A short payload is copied, so that several frames can share a write. A long one goes from the consumer's memory. If
// the carrier takes only a part of that, its frame stays open, and no other can begin until its source has offered
// the rest. While the carrier is full nothing is added, which bounds what a stopped peer can cost.
#pragma once

#include <boost/container/vector.hpp>
#include <optional>

#include "providers/ofi/carrier.h"
#include "providers/ofi/frame.h"

namespace dapl::ofi {

using ByteVector = boost::container::vector<std::byte>;

class FrameWriter {
public:
    /// The two halves of a connection.
    enum class Source { sender, receiver };

    FrameWriter(Carrier& carrier, Accessor& keys) : carrier_{carrier}, keys_{keys} {}

    /// Whether that source may add a frame, or go on with its open one.
    [[nodiscard]] bool has_room(Source source) const {
        return !is_blocked_ && error_ == 0 && (open_bytes_ > 0 ? source == owner_ : source != yielding_);
    }
    [[nodiscard]] bool is_in_frame() const { return open_bytes_ > 0; }
    [[nodiscard]] bool is_in_frame_of(Source source) const { return is_in_frame() && source == owner_; }
    /// The carrier had no room at the last write.
    [[nodiscard]] bool is_blocked() const { return is_blocked_; }
    [[nodiscard]] bool has_unsent() const { return !unsent_.empty(); }
    /// The errno that has ended all writing, or 0.
    [[nodiscard]] int error() const { return error_; }

    /// Adds a frame that has no data of the consumer's. No frame may be open.
    void add(const Header& header, std::span<const std::byte> payload = {});
    /// Begins a frame for the first of `rest` bytes of data, or goes on with the open one. Returns how many it has
    /// taken, or nothing if the key is bad or the memory is not there.
    std::optional<uint32_t> add_data(Source source, const Header& header, const Range& data, uint32_t rest);
    /// Closes the open frame with a copy of its data, if the key still allows that. Returns how much that was.
    uint32_t copy_rest_of_frame(const Range& data);
    /// Writes what has been added, unless the carrier is known to be full.
    void flush();
    /// The carrier may have room again.
    void unblock() { is_blocked_ = false; }
    /// A source that has finished a frame which had to wait lets the other go first, until this. Returns whether any
    /// did.
    bool end_turn() { return std::exchange(yielding_, std::nullopt).has_value(); }
    void fail(int number);
    /// Ends all writing, and gives what has yet to go.
    ByteVector close();

    /// What each frame says in its `acked`.
    void set_acked(uint32_t count) { acked_ = count; }
    /// The peer knows that much without being told.
    void imply_ack(uint32_t count) { last_ack_sent_ = count; }
    [[nodiscard]] bool owes_ack() const { return last_ack_sent_ != acked_; }

private:
    /// Returns where to put them, or null if there is no memory.
    std::byte* extend(size_t size);
    /// Adds the header of a frame of `size` bytes, and room for `copied` of them. Returns that room, or null.
    std::byte* begin_frame(Header header, uint32_t size, uint32_t copied);
    std::optional<uint32_t> write_open_frame(const Range& data, bool has_more);
    /// Takes in the result of a write of the unsent bytes and `data_size` more. Returns how many of the latter have
    /// gone.
    uint32_t on_written(ssize_t result, uint32_t data_size);

    Carrier& carrier_;
    Accessor& keys_;
    ByteVector unsent_;
    uint32_t open_bytes_{};  ///< What the open frame still lacks.
    Source owner_{};         ///< Of that.
    std::optional<Source> yielding_;
    bool is_blocked_{};
    int error_{};
    uint32_t acked_{};
    uint32_t last_ack_sent_{};
};

}  // namespace dapl::ofi
