// One connection's bytes, in both directions, as numbered packets under a window of credits. It owns the packets that
// have arrived and are unread. The QP's lock guards it.
#pragma once

#include "providers/ofi/fabric/rdm_endpoint.h"

namespace dapl::ofi {

class Stream : boost::noncopyable {
public:
    explicit Stream(RdmEndpoint& endpoint) : endpoint_{endpoint} {}
    ~Stream() { close(); }

    /// `name` is ours for it. The peer's differs in the lowest bit.
    void open(std::shared_ptr<Peer> peer, uint64_t name);
    /// It drops what is unread, and whatever arrives later.
    void close();

    /// These two are a Carrier's. write() may also return any error of libfabric.
    ssize_t write(std::span<const std::byte> own, const Payload* payload);
    size_t read(std::span<const iovec> buffers);
    /// Follows the reads, without a pin. It gives their packets back, and the credit for them. Returns 0, or a negated
    /// error.
    ssize_t settle();

    /// Takes a packet. Returns false if it makes no sense.
    bool accept(Buffer& packet);
    /// The peer has read that many packets. Returns whether the count has grown.
    bool confirm(uint32_t count);

    [[nodiscard]] bool has_packet() const {
        return arrived_[consumed_ % window] != nullptr && consumed_ - released_ < window;
    }
    [[nodiscard]] bool has_credit() const { return sent_ - confirmed_ < window; }
    [[nodiscard]] bool owes_credit() const { return consumed_ - last_credit_sent_ >= window / 2; }
    // Counts of packets.
    [[nodiscard]] uint32_t sent() const { return sent_; }
    [[nodiscard]] uint32_t confirmed() const { return confirmed_; }
    [[nodiscard]] uint32_t consumed() const { return consumed_; }

private:
    /// Sends one packet, with what follows the first `done` bytes. Returns its size, or a negated error.
    ssize_t write_packet(std::span<const std::byte> own, const Payload* payload, size_t done, size_t rest);
    [[nodiscard]] PacketHeader next_header() const {
        return {.stream = name_ ^ 1U, .number = sent_, .consumed = consumed_};
    }

    RdmEndpoint& endpoint_;
    std::shared_ptr<Peer> peer_;
    uint64_t name_{};
    uint32_t sent_{};
    uint32_t confirmed_{};

    std::array<Buffer*, window> arrived_{};  ///< By their numbers.
    uint32_t consumed_{};
    uint32_t offset_{};    ///< In the next packet.
    uint32_t released_{};  ///< Those before this are the endpoint's again.
    uint32_t last_credit_sent_{};
};

}  // namespace dapl::ofi
