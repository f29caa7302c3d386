// A protection domain, and what is made in it. Each class owns one verbs object.
#pragma once

#include "providers/openib/device.h"

namespace dapl::openib {

static_assert(sizeof(transport::Segment) == sizeof(ibv_sge) &&
              offsetof(transport::Segment, segment_length) == offsetof(ibv_sge, length) &&
              offsetof(transport::Segment, lmr_context) == offsetof(ibv_sge, lkey));

inline ibv_sge* verbs_segments(transport::Segments segments) {
    return reinterpret_cast<ibv_sge*>(const_cast<transport::Segment*>(segments.data()));
}

inline ibv_recv_wr verbs_receive(transport::WorkId id, transport::Segments segments) {
    return {id, nullptr, verbs_segments(segments), static_cast<int>(segments.size())};
}

unsigned remote_access(transport::Rights rights);

class Zone final : public transport::Zone {
public:
    explicit Zone(Device& device) : device_{device} {}
    Status open();

    [[nodiscard]] ibv_pd* pd() const { return pd_.get(); }
    [[nodiscard]] Device& device() const { return device_; }
    [[nodiscard]] const Port& port() const { return device_.port(); }

    Status register_memory(const transport::RegionSetup& setup, std::unique_ptr<transport::Region>& region) override;
    Status create_window(bool for_one_queue, std::unique_ptr<transport::Window>& window) override;
    Status create_address_handle(const transport::Route& route,
                                 std::unique_ptr<transport::AddressHandle>& handle) override;
    Status create_shared_queue(const transport::SharedQueueSetup& setup,
                               std::unique_ptr<transport::SharedQueue>& queue) override;

private:
    Device& device_;
    OwnedPd pd_;
};

class Region final : public transport::Region {
public:
    explicit Region(const Zone& zone) : zone_{zone} {}
    Status open(const transport::RegionSetup& setup);

    [[nodiscard]] ibv_mr* mr() const { return mr_.get(); }
    [[nodiscard]] uint32_t local_key() const override { return mr_->lkey; }
    [[nodiscard]] uint32_t remote_key() const override { return mr_->rkey; }
    Status release() override;

private:
    const Zone& zone_;
    OwnedMr mr_;
};

class Window final : public transport::Window {
public:
    Status open(const Port& port, ibv_pd* pd, ibv_mw_type type);
    void swap(Window& other) { mw_.swap(other.mw_); }

    [[nodiscard]] ibv_mw* mw() const { return mw_.get(); }
    [[nodiscard]] uint32_t key() const override { return mw_->rkey; }

private:
    // Not Owned<>: the function is static, so each file would have a type of its own.
    struct Destroy {
        void operator()(ibv_mw* window) const { ibv_dealloc_mw(window); }
    };
    std::unique_ptr<ibv_mw, Destroy> mw_;
};

class AddressHandle final : public transport::AddressHandle {
public:
    Status open(const Zone& zone, const transport::Route& route);

    [[nodiscard]] ibv_ah* ah() const { return ah_.get(); }
    void* token() override { return ah_.get(); }

private:
    OwnedAh ah_;
};

class SharedQueue final : public transport::SharedQueue {
public:
    explicit SharedQueue(const Zone& zone) : zone_{zone} {}
    Status open(const transport::SharedQueueSetup& setup);

    [[nodiscard]] ibv_srq* srq() const { return srq_.get(); }
    Status post(transport::WorkId id, transport::Segments segments) override;
    Status resize(uint32_t depth) override;
    Status set_limit(uint32_t limit) override;

private:
    const Zone& zone_;
    OwnedSrq srq_;
    uint32_t depth_{};
};

}  // namespace dapl::openib
