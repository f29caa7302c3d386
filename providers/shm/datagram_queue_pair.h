// A UD QP. It owns a datagram socket, which is named after its number. Its own lock guards it.
#pragma once

#include <deque>

#include "providers/shm/local.h"
#include "providers/software/queue_pair.h"

namespace dapl::shm {

class UdQp final : public Qp {
public:
    static constexpr uint32_t mtu = 4096;

    UdQp(Local& local, const transport::QpAttr& attr);
    Status open();

    Status post(const transport::Request& request) override;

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
    void stop_link() override;

    BiasedLock lock_{BiasedLock::qp_rank};
    const SocketNames& names_;
    Accessor keys_;
    Descriptor socket_;
    std::deque<Delayed> delayed_;
    Watch watch_;
    Timer timer_;
};

}  // namespace dapl::shm
