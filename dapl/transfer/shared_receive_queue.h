// An SRQ. It owns the transport's shared queue and the records of its receives, which complete in
// any order. Used under the adapter's lock.
#pragma once

#include <unordered_map>

#include "dapl/memory/protection_zone.h"
#include "dapl/transfer/post.h"

namespace dapl {

class Endpoint;

class SharedReceiveQueue final : public Object, public WorkSource {
public:
    static constexpr Kind handle_kind = DAT_HANDLE_TYPE_SRQ;

    SharedReceiveQueue(Adapter& adapter, ProtectionZone& zone);
    Status open(const DAT_SRQ_ATTR& attributes);

    Status post(Buffers buffers, DAT_DTO_COOKIE cookie);
    Status resize(DAT_COUNT depth);
    Status set_low_watermark(DAT_COUNT low_watermark);
    DAT_SRQ_PARAM describe();

    transport::Srq& queue() { return *queue_; }
    void attach(uint32_t qp_num, Endpoint& endpoint) { endpoints_[qp_num] = &endpoint; }
    void detach(uint32_t qp_num) { endpoints_.erase(qp_num); }

    /// Ignores a receive that is not outstanding.
    void retire(const transport::Completion& completion);
    void on_low_watermark();
    void on_device_error();

private:
    struct Record {
        DAT_DTO_COOKIE cookie{};
        bool is_posted{};
    };

    void grow(uint32_t depth);
    DAT_DTO_COOKIE take(uint32_t index);
    void collect();

    Use<ProtectionZone> zone_;
    std::unique_ptr<transport::Srq> queue_;
    std::unordered_map<uint32_t, Endpoint*> endpoints_;
    std::vector<Record> records_;
    std::vector<uint32_t> vacant_;
    uint32_t first_sequence_;
    DAT_COUNT posted_{};
    DAT_SRQ_ATTR attributes_{};
    DAT_SRQ_STATE state_ = DAT_SRQ_STATE_OPERATIONAL;
};

}  // namespace dapl
