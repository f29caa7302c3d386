// An SRQ. It owns the transport's SRQ and the records of its receives. A post holds the SRQ's own lock, and any
// other call the adapter's.
#pragma once

#include "dapl/endpoint/endpoint.h"

namespace dapl {

class SharedReceiveQueue final : public Object, public CacheAligned {
public:
    static constexpr Kind handle_kind = DAT_HANDLE_TYPE_SRQ;

    SharedReceiveQueue(Adapter& adapter, ProtectionZone& pz) : Object{adapter, handle_kind}, pz_{&pz, handle_kind} {}
    Status open(const DAT_SRQ_ATTR& attributes);

    [[nodiscard]] bool has_room() const { return records_.size() < usable_depth_; }
    /// `Srq` is the transport's interface, or the provider's own class, whose post is then inlined. There must be room.
    template <class Srq>
    DAT_RETURN post(Buffers buffers, Cookie cookie) {
        dat::SegmentList spare;
        CheckedSegments local;
        if (const DAT_RETURN refusal = check_segments(buffers, limits_, spare, local)) return refusal;
        return records_
            .add(cookie, [&](transport::WorkId id) { return static_cast<Srq&>(*queue_).post(id, local.segments); })
            .code();
    }
    /// The error for a post that finds no room.
    [[nodiscard]] DAT_RETURN refuse() const {
        return state_ == DAT_SRQ_STATE_ERROR ? invalid_state(DAT_INVALID_STATE_SRQ_ERROR) : out_of(DAT_RESOURCE_MEMORY);
    }
    /// Takes in the completions of its EPs, and returns how many receives are left.
    DAT_COUNT collect();
    Status resize(DAT_COUNT depth);
    Status set_low_watermark(DAT_COUNT low_watermark);
    DAT_SRQ_PARAM describe();
    void on_fault(transport::Fault fault, Object* subject) override;
    void report(Report& report) override;

    transport::Srq& queue() { return *queue_; }
    SharedRecords& records() { return records_; }
    /// For the rest of the EP's life.
    void attach(Endpoint& endpoint) { endpoints_.push_back(endpoint); }

private:
    [[nodiscard]] DAT_COUNT posted() const { return static_cast<DAT_COUNT>(records_.size()); }

    Use<ProtectionZone> pz_;
    std::unique_ptr<transport::Srq> queue_;
    SharedRecords records_{lock()};
    DAT_SRQ_ATTR attributes_{};
    Limits limits_;
    uint32_t usable_depth_{};  ///< 0 in the error state.
    DAT_SRQ_STATE state_ = DAT_SRQ_STATE_OPERATIONAL;
    List<Endpoint, SharedReceiveQueue> endpoints_;
};

}  // namespace dapl
