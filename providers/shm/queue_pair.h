// The two kinds of queue pair. Each owns its posted receives, unless it shares a queue.
// Used under the adapter's lock.
#pragma once

#include <deque>

#include "providers/shm/local.h"

namespace dapl::shm {

class QueuePair : public transport::QueuePair {
public:
    QueuePair(Local& local, const transport::QueuePairSetup& setup);

    [[nodiscard]] const transport::QueuePairSetup& setup() const { return setup_; }
    [[nodiscard]] Scope scope() const { return {zone_, number()}; }
    ReceiveQueue& receives() { return receives_; }

    Status post_receive(transport::WorkId id, transport::Segments segments) final {
        return receives_.post(id, segments);
    }

protected:
    void set_number(uint32_t number) { describe(number, setup_.requests.segments, setup_.receives.segments); }

    Local& local_;

private:
    transport::QueuePairSetup setup_;
    uint32_t zone_;
    std::unique_ptr<ReceiveQueue> own_receives_;
    ReceiveQueue& receives_;
};

class ReliableQueuePair final : public QueuePair {
public:
    using QueuePair::QueuePair;
    Status open(uint32_t number);

    /// The connection owns the channel, and takes it away again with null.
    void attach(Channel* channel) { channel_ = channel; }

    Status post(const transport::Request& request) override;
    void stop() override;

private:
    Channel* channel_{};
};

/// It owns a datagram socket, which is named after its number.
class DatagramQueuePair final : public QueuePair {
public:
    static constexpr uint32_t mtu = 4096;

    DatagramQueuePair(Local& local, const transport::QueuePairSetup& setup);
    Status open();

    Status post(const transport::Request& request) override;
    void stop() override;

private:
    struct Delayed {
        transport::WorkId id;
        DAT_DTO_COMPLETION_STATUS status;
        uint32_t destination;
        std::vector<std::byte> bytes;
        Clock::time_point deadline;
    };

    /// Returns false if the destination's socket is full.
    bool send(uint32_t destination, std::span<const std::byte> bytes);
    void send_delayed();
    void on_readable();
    void deliver(std::span<const std::byte> bytes);

    Descriptor socket_;
    std::deque<Delayed> delayed_;
    Watch watch_;
    Timer timer_;
};

}  // namespace dapl::shm
