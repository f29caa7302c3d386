// The base of a transport that does in software what a card would: shm and ofi. Used under the
// adapter's lock.
#pragma once

#include "providers/software/queue_pair.h"

namespace dapl::software {

class Device : public transport::Device, protected transport::ConnectionManager {
public:
    explicit Device(transport::Host& host);

    [[nodiscard]] const transport::Capabilities& capabilities() const final { return capabilities_; }
    transport::ConnectionManager& connections() final { return *this; }
    Status alloc_pd(std::unique_ptr<transport::Pd>& pd) final;
    void end_polling() final { polled_.on_thread_sleeping(); }

protected:
    virtual KeySource& keys() = 0;
    /// It is never 0, and its top bit is clear.
    uint32_t next_qp_num() { return last_qp_num_ = last_qp_num_ % INT32_MAX + 1; }

    transport::Host& host_;
    PolledLinks polled_;
    transport::Capabilities capabilities_;  ///< A subclass adds its name, its address and its own limits.

private:
    uint32_t last_pd_{};
    uint32_t last_qp_num_{};
};

}  // namespace dapl::software
