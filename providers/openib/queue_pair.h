// Owns a verbs queue pair. This is the one data path of all three connection managers.
// Used under the adapter's lock.
#pragma once

#include "providers/openib/completion_queue.h"
#include "providers/openib/memory.h"

namespace dapl::openib {

/// What two sides have agreed for a connection that rdma_cm has no part in.
struct Path {
    transport::Route route{};
    uint32_t remote_number{};
    ibv_mtu mtu{};
    uint8_t reads_in{};
    uint8_t reads_out{};
};

class QueuePair final : public transport::QueuePair {
public:
    explicit QueuePair(Device& device) : device_{device} {}
    Status open(const transport::QueuePairSetup& setup);

    [[nodiscard]] ibv_qp* qp() const { return qp_.get(); }
    [[nodiscard]] bool is_datagram() const { return qp_->qp_type == IBV_QPT_UD; }
    Status modify(ibv_qp_attr& attributes, int mask);
    Status connect(const Path& path);

    Status post(const transport::Request& request) override;
    Status post_receive(transport::WorkId id, transport::Segments segments) override;
    void stop() override;

private:
    Status create(const transport::QueuePairSetup& setup);
    Status initialise();
    Status post_bind(const transport::Binding& binding, ibv_send_wr& work);

    Device& device_;
    OwnedQp qp_;
    uint32_t inline_limit_{};
};

inline QueuePair& verbs_queue_pair(const transport::Offer& offer) { return static_cast<QueuePair&>(offer.queue_pair); }

}  // namespace dapl::openib
