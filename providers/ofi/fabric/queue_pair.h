// A reliable QP whose frames go over the fabric. Its own lock guards it.
//
// Its connection's socket stays open beside that, and tells what a connectionless fabric cannot: that the peer has
// died, that it runs but gets none of our packets, and where its stream ends.
#pragma once

#include "providers/ofi/fabric/stream.h"

namespace dapl::ofi {

class Dispatcher;

class FabricQp final : public RcQp {
public:
    FabricQp(transport::Host& host, Dispatcher& dispatcher, KeyTable& keys, const transport::QpAttr& attr,
             uint32_t number);
    ~FabricQp() override;
    static Status open() { return Status::ok(); }

    Status join(const FabricAddress& peer, uint64_t stream) override;

    // These are for the dispatcher, and need the lock.
    void on_packet(Buffer& packet);
    /// libfabric has failed with that error.
    void on_failure(int number);
    /// `is_last` says that no poll follows soon. Returns whether it needs another.
    bool visit(bool is_last);
    /// Called each second. It gives up after that many pings with no packet delivered, unless that is 0.
    void tick(uint32_t max_pings);

private:
    /// A byte on the socket. Its other bits are the low ones of a count of packets.
    enum class Note : uint8_t {
        ping = 0x00,      ///< The count has been sent, and its credit is late.
        pong = 0x40,      ///< The count has been read.
        farewell = 0x80,  ///< The stream ends at the count. The rest of it follows on the socket.
    };
    static constexpr uint8_t count_bits = 0x3F;
    static std::byte note(Note kind, uint32_t count) {
        return std::byte(static_cast<uint8_t>(kind) | (count & count_bits));
    }
    /// The first count from `least` on that has the note's low bits.
    static uint32_t count_in(uint8_t note, uint32_t least) { return least + ((note - least) & count_bits); }

    ssize_t write(std::span<std::byte> own, const Payload* payload, bool has_more) override;
    ssize_t read(std::span<const iovec> buffers) override;
    Status open_carrier(int socket) override;
    void close_carrier() override;
    void settle_carrier() override;
    void ask_for_visit() override;
    [[nodiscard]] bool is_polled() const override;
    [[nodiscard]] uint64_t delivered() const override { return stream_.confirmed(); }
    void explain_end(Explanation& explanation) const override;
    void frame_farewell(ByteVector& unsent) const override;

    /// Reads all that has arrived, and sends what that allows.
    void take_in();
    [[nodiscard]] bool is_at_tail() const { return last_count_ == stream_.consumed(); }
    /// libfabric has had no room for something, and nothing tells when it has.
    [[nodiscard]] bool must_retry() const;
    [[nodiscard]] bool awaits_peer() const { return is_blocked() || stream_.sent() != stream_.confirmed(); }
    void say(Note kind, uint32_t count) const;

    // The service thread's calls.
    void on_socket();
    void on_note(uint8_t byte);
    void on_pong(uint8_t byte);
    void on_deadline();

    Dispatcher& dispatcher_;
    Stream stream_;
    std::optional<uint64_t> name_;  ///< Once it has joined.
    bool is_visited_{};
    int failure_{};

    int socket_ = -1;
    Watch watch_;
    uint32_t confirmed_at_tick_{};
    std::optional<uint32_t> confirmed_at_ping_;  ///< Until the pong.
    uint32_t pings_without_progress_{};

    std::optional<uint32_t> last_count_;  ///< From the peer's farewell.
    ByteVector tail_;                     ///< What has followed that, and is unread.
    std::optional<int> hang_up_;          ///< The errno that has ended the socket, or 0.
    Timer deadline_;
};

}  // namespace dapl::ofi
