// Owns one libfabric endpoint, and carries frames over it. The engine's lock guards it.
//
// One receive is posted at a time: for the next frame, or for the payload that the last one announced.
#pragma once

#include "providers/ofi/engine.h"
#include "providers/ofi/frame.h"
#include "providers/software/iov.h"

namespace dapl::ofi {

/// Returns whether that is our version. If it is another, it says so. 0 is no version at all.
bool check_version(int version, const Address& peer);

/// No call destroys the wire.
class WireObserver {
public:
    virtual void on_connected() = 0;
    /// A payload that is wanted in registered memory is taken with Wire::land(), after which on_landed() follows.
    virtual void on_frame(const Header& header, const std::byte* inline_payload) = 0;
    /// False where a key did not allow it, or was revoked meanwhile.
    virtual void on_landed(const Header& header, bool is_allowed) = 0;
    virtual void on_room() = 0;
    /// `number` is an errno. Nothing follows it.
    virtual void on_lost(int number) = 0;
    /// What the next frame is to say in its `acked`.
    [[nodiscard]] virtual uint32_t acked() const = 0;

protected:
    ~WireObserver() = default;
};

class Wire : public ListHook<OwesAck>, public ListHook<Borrowing>, boost::noncopyable {
public:
    static constexpr size_t max_iov = 4;
    static constexpr size_t max_injected = 128;
    static constexpr int silent_intervals_to_break = 4;

    Wire(Engine& engine, WireObserver& observer) : engine_{engine}, observer_{observer}, number_{engine.add(*this)} {}
    ~Wire();

    /// A peer that cannot be reached is reported to the observer.
    Status connect(const Address& address);
    Status accept(fi_info& request);
    [[nodiscard]] Address local_address() const;
    /// After this, libfabric touches none of its memory, and the observer hears nothing.
    void close();

    [[nodiscard]] bool has_room() const { return std::popcount(busy_slots_) + 2 <= static_cast<int>(slot_count); }
    /// Sends as much of `iov` as one frame takes, and returns that. Its bytes must stay as they are until the
    /// peer has them. With more than a few bytes, there must be room.
    uint32_t send(Header header, std::span<const iovec> iov = {});
    /// The same for a copy of the one segment that the peer reads, which may then be freed at any time. Returns 0
    /// while the last such copy is on its way.
    uint32_t send_copy(const Header& header, const Range& source, bool& is_allowed);
    /// From inside on_frame(). The segments must stay until on_landed().
    void land(const Range& destination) { destination_ = destination; }
    void schedule_ack(bool is_urgent) { engine_.schedule_ack(*this, is_urgent); }

    // For the engine.
    static uint64_t number_in(void* context) { return reinterpret_cast<uintptr_t>(context) >> 8; }
    /// These two get the bytes that came with the peer's accept or reject.
    void on_connected(std::span<const std::byte> cm_data);
    void on_failed(int number, std::span<const std::byte> cm_data);
    void on_lost(int number);
    void on_completion(void* context, bool has_succeeded, size_t size);
    void check_loan();
    void keepalive();

private:
    static constexpr uint32_t slot_count = 32;
    static constexpr uint32_t receive_slot = slot_count;

    [[nodiscard]] void* context_of(uint32_t slot) const { return reinterpret_cast<void*>(number_ << 8 | slot); }
    Status open(fi_info* request);
    void send_iov(std::span<const iovec> iov, uint32_t slot);
    uint32_t take_slot();
    void receive(std::span<const iovec> iov);
    void receive_frame();
    void note_result(ssize_t result);
    void on_frame(size_t size);
    void receive_detached();
    void on_detached();
    bool resolve(Iov& iov, uint32_t size) const;
    bool place(const std::byte* bytes, uint32_t skipped, uint32_t size);

    Engine& engine_;
    WireObserver& observer_;
    uint64_t number_;
    Owned<fid_ep> endpoint_;
    std::optional<Address> dialled_;
    bool is_connected_{};
    bool is_lost_{};
    int silent_intervals_{};

    std::array<Header, slot_count> headers_;  ///< Of the sends that libfabric has yet to complete.
    uint32_t busy_slots_{};
    uint32_t copy_slots_{};  ///< Those of them that use the copy.
    std::unique_ptr<std::byte[]> copy_;

    std::array<std::byte, sizeof(Header) + max_inline_payload> frame_;
    Header header_;
    bool awaits_payload_{};
    std::optional<Range> destination_;  ///< With none, the payload is dropped.
    std::array<std::byte, tail_size> tail_;
    std::unique_ptr<std::byte[]> staging_;  ///< For a payload that cannot go straight to its place.
};

}  // namespace dapl::ofi
