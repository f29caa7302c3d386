// The two kinds of queue pair. Used under the adapter's lock.
#pragma once

#include <deque>

#include "providers/shm/local.h"
#include "providers/software/device.h"

namespace dapl::shm {

using Cq = software::Cq<Scheduler>;

class RcQp final : public Qp {
public:
    RcQp(Local& local, const transport::QpAttr& setup, uint32_t number)
        : Qp{local.host, setup}, scheduler_{local.scheduler} {
        set_number(number);
    }

    /// The connection owns the channel, and takes it away again with null.
    void attach(Channel* channel) { channel_ = channel; }

    Status post(const transport::Request& request) override {
        // A bind takes effect at once, and only its completion waits its turn.
        if (request.operation == transport::Operation::bind) bind_mw(*request.binding, scope());
        scheduler_.activate(*channel_);
        channel_->post(request);
        return Status::ok();
    }
    void stop() override {
        if (channel_ != nullptr) channel_->stop();
    }

private:
    Scheduler& scheduler_;
    Channel* channel_{};
};

/// It owns a datagram socket, which is named after its number.
class UdQp final : public Qp {
public:
    static constexpr uint32_t mtu = 4096;

    UdQp(Local& local, const transport::QpAttr& setup);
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

    Local& local_;
    Descriptor socket_;
    std::deque<Delayed> delayed_;
    Watch watch_;
    Timer timer_;
};

}  // namespace dapl::shm
