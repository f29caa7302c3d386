// Sends and receives an adapter's packets. It owns libfabric's objects, and makes every call on them under its own
// lock, which comes after those of QPs. libfabric may allocate, so no caller may have a pin.
#pragma once

#include <boost/container/static_vector.hpp>

#include "providers/ofi/fabric/buffer_pool.h"

namespace dapl::ofi {

class RdmEndpoint : public ListHook<>, boost::noncopyable {
public:
    struct Event {
        uint64_t stream{};  ///< Our name for it.
        Buffer* packet{};   ///< That has arrived, and is to be recycled.
        int error{};        ///< Or else why a send has failed.
    };
    struct Events {
        boost::container::static_vector<Event, 2 * window> list;
        uint32_t completions{};  ///< Of any kind.
        int error{};             ///< The CQ has failed, and completions of any stream may be lost.
    };
    /// A longer packet always takes a buffer.
    static constexpr uint32_t max_injected = 4096;

    RdmEndpoint() = default;
    ~RdmEndpoint();
    Status open(const FabricChoice& choice);

    // These are fixed once it is open.
    [[nodiscard]] const FabricAddress& address() const { return address_; }
    [[nodiscard]] int wait_descriptor() const { return objects_.wait_descriptor; }
    /// The most payload for send(), and for inject().
    [[nodiscard]] uint32_t send_room() const { return send_room_; }
    [[nodiscard]] uint32_t inject_room() const { return inject_room_; }

    Status find_peer(const FabricAddress& address, std::shared_ptr<Peer>& peer);

    /// A buffer for send(), or null. No peer gets more than half of those that the others leave.
    Buffer* take_buffer(const Peer& peer);
    /// For one that is not sent after all.
    void put_back(Buffer& buffer);
    // These two return 0, or a negated error. After -FI_EAGAIN nothing has been sent, and a poll must come first.
    /// It takes the buffer in any case.
    ssize_t send(const std::shared_ptr<Peer>& peer, Buffer& buffer, uint32_t size);
    ssize_t inject(const Peer& peer, const PacketHeader& header, std::span<const std::byte> payload);

    void poll(Events& events);
    void recycle(Buffer& packet);
    /// Whether the wait descriptor will tell of the next event.
    bool may_sleep();
    [[nodiscard]] bool is_sending();

    /// A peer says that packets are missing.
    void note_missing_packets();
    /// Called each second.
    void tick();

    /// At the end of the process, it waits for the calls that other threads are in.
    static void await_all_callers();

private:
    /// The buffers of one direction. Those of a peer that is stopped or dead may never come back.
    struct Supply {
        List<Buffer> free;
        uint32_t count{};
        bool is_lacking{};  ///< These two since the last tick.
        bool has_completed{};
    };

    Status post_receives();
    void on_completion(const fi_cq_msg_entry& entry, Events& events);
    void on_error(Events& events);
    void end_send(Buffer& buffer);
    Status grow(Supply& supply, uint32_t count);
    void log_asynchronous_errors();

    BiasedLock lock_{BiasedLock::device_rank};
    Objects objects_;
    BufferPool pool_;
    Peers peers_;
    Supply sends_;
    Supply receives_;
    uint32_t taken_{};  ///< Of the buffers for sends.
    Buffer* injected_{};
    uint32_t send_room_{};
    uint32_t inject_room_{};
    FabricAddress address_;
    pid_t process_ = getpid();
    StandardStreamsPlug plug_;  ///< Once there is a peer, a provider may open a descriptor in any call.
};

}  // namespace dapl::ofi
