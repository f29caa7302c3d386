// Owns one libfabric endpoint, and carries frames over it. The engine's lock guards it.
//
// libfabric receives only into the wire's own buffer, one packet at a time. It may write to a posted buffer in any
// call or from a thread of its own, and cannot give back one that it has begun to fill. So registered memory, which
// may be freed at any moment, is never posted.
#pragma once

#include "dapl/support/address.h"
#include "dapl/support/reactor.h"
#include "providers/ofi/domain.h"
#include "providers/ofi/tx_queue.h"
#include "providers/software/iov.h"

namespace dapl::ofi {

class Engine;
struct OwesAck;
struct Unflushed;
struct Lingering;

/// Says that a peer speaks another version of the protocol.
void explain_version(int version, Explanation& explanation);

/// No call closes or destroys the wire. The frames that a call adds are flushed after it.
class WireObserver {
public:
    virtual void on_connected() = 0;
    virtual void on_frame(const Header& header, const std::byte* payload) = 0;
    virtual void on_room() = 0;
    /// `number` is an errno. Nothing follows it.
    virtual void on_lost(int number) = 0;
    /// What the next frame is to say in its `acked`.
    [[nodiscard]] virtual uint32_t acked() const = 0;

protected:
    ~WireObserver() = default;
};

class Wire final : public SetHook,
                   public ListHook<OwesAck>,
                   public ListHook<Unflushed>,
                   public ListHook<Lingering>,
                   boost::noncopyable {
public:
    static constexpr int silent_intervals_to_break = 4;
    /// Whether data stays as it is until the peer has it, so that libfabric may read it in place.
    enum class Source { stays, may_go };

    Wire(Engine& engine, WireObserver& observer);
    ~Wire() { close(); }

    /// A peer that cannot be reached is reported to the observer.
    Status connect(const Address& address);
    Status accept(fi_info& request);
    [[nodiscard]] Address local_address() const;
    /// After this, libfabric touches none of its memory, and the observer hears nothing.
    void close();
    /// Ends it for the observer, but leaves the endpoint open, so that what has been sent still arrives. A closed one
    /// answers the peer's next ACK with a TCP reset, on which libfabric drops what it has not yet read. Returns false
    /// if it is lost, or if libfabric may still read the consumer's memory.
    bool linger();

    /// Requests and responses need this. If it is false, on_room() follows.
    [[nodiscard]] bool has_room() const { return is_open() && tx_.has_room(); }
    /// Adds a frame of up to max_private_data bytes, which leaves with the next flush.
    void add(const Header& header, std::span<const std::byte> payload = {});
    /// The same, with as many of `size` bytes as the packet takes. Returns how many, or nothing for a bad key.
    std::optional<uint32_t> add_data(const Header& header, const software::Range& data, uint32_t size, Source source);
    void flush();
    /// Lets more frames join the packet first.
    void flush_soon();
    void send(const Header& header, std::span<const std::byte> payload = {}) {
        add(header, payload);
        flush();
    }
    void schedule_ack(bool is_urgent);

    // For its domain. The first two get the bytes that came with the peer's accept or reject.
    void on_connected(std::span<const std::byte> cm_data);
    void on_failed(int number, std::span<const std::byte> cm_data);
    void on_lost(int number);
    void on_completion(uint32_t slot, bool has_succeeded, size_t size);
    [[nodiscard]] bool is_lost() const { return is_lost_; }
    /// That of a server that it has been lost to for speaking another, or else 0.
    [[nodiscard]] int other_version() const { return other_version_; }

    // For the engine and its parts.
    void send_ack();
    [[nodiscard]] bool is_silent() const { return is_lost_ || silent_intervals_ >= silent_intervals_to_break; }
    void keepalive(bool is_peer_silent);
    uint64_t peer_id{};
    std::shared_ptr<Wire> lingering_share;  ///< While it lingers, which may be past the end of its connection.
    Clock::time_point linger_until;
    std::optional<Clock::time_point> ack_due;  ///< Of an urgent ACK.

private:
    static constexpr uint32_t receive_slot = TxQueue::slot_count;

    [[nodiscard]] bool is_open() const { return !is_lost_ && !is_lingering_; }
    Status open(fi_info& info);
    std::byte* begin_frame(uint32_t& size);
    void end_frame(Header header, uint32_t size, std::span<const iovec> lent = {});
    void submit();
    void on_packet(size_t size);
    std::span<std::byte> receive_buffer() { return large_ ? large_->bytes : std::span<std::byte>{small_}; }

    Engine& engine_;
    WireObserver& observer_;
    Domain* domain_{};
    uintptr_t context_{};
    Owned<fid_ep> endpoint_;
    int other_version_{};
    bool has_dialled_{};
    bool is_connected_{};
    bool is_lost_{};
    bool is_lingering_{};
    bool is_receiving_{};
    bool is_ack_blocked_{};      ///< One was due when there was no room.
    bool carries_urgent_ack_{};  ///< The peer is waiting for the open packet.
    int silent_intervals_{};
    TxQueue tx_;
    Packet::Owner large_;
    std::array<std::byte, small_packet> small_;
};

struct ByPeer {
    using type = uint64_t;
    uint64_t operator()(const Wire& wire) const { return wire.peer_id; }
};
using WiresByPeer = boost::intrusive::multiset<Wire, boost::intrusive::key_of_value<ByPeer>,
                                               boost::intrusive::constant_time_size<false>>;

}  // namespace dapl::ofi
