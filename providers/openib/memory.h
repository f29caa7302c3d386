// A protection domain, and what is made in it. Each class owns its verbs objects, and shares those
// that a QP may need for longer (see Qp::Handles).
#pragma once

#include "dat/common/segment_list.h"
#include "providers/openib/device.h"

namespace dapl::openib {

static_assert(sizeof(transport::Segment) == sizeof(ibv_sge) &&
              offsetof(transport::Segment, segment_length) == offsetof(ibv_sge, length) &&
              offsetof(transport::Segment, lmr_context) == offsetof(ibv_sge, lkey));

inline ibv_sge* verbs_segments(transport::Segments segments) {
    return reinterpret_cast<ibv_sge*>(const_cast<transport::Segment*>(segments.data()));
}

/// A driver's call that posts to one queue.
template <class Queue, class Work>
struct PostCall {
    int (*post)(Queue*, Work*, Work**){};
    Queue* queue{};
    bool may_be_cancelled{};

    int operator()(Work& work) const noexcept {
        Work* refused;
        if (!may_be_cancelled) return post(queue, &work, &refused);
        const dat::NoCancellation no_cancellation;
        return post(queue, &work, &refused);
    }
};

template <class Post>
int post_as_given(transport::WorkId id, transport::Segments segments, const Post& post) {
    ibv_recv_wr work;
    work.wr_id = id;
    work.next = nullptr;
    work.sg_list = verbs_segments(segments);
    work.num_sge = static_cast<int>(segments.size());
    return post(work);
}

template <class Post>
[[gnu::cold, gnu::noinline]] int post_adapted(Device& device, transport::WorkId id, transport::Segments segments,
                                              const Post& post) {
    const dat::SegmentList list{segments};
    device.zero_based_regions().translate(list.segments());
    const int result = post_as_given(id, list.segments(), post);
    // siw wants at least one segment. Others must not get an empty one, which mlx4 reads as 2 GiB.
    const transport::Segment empty{};
    const bool wants_segment = segments.empty() && std::abs(result) == EINVAL && device.port().is_iwarp();
    return wants_segment ? post_as_given(id, {&empty, 1}, post) : result;
}

/// Gives a receive to a QP or an SRQ, and returns the driver's result.
template <class Post>
int submit_receive(Device& device, transport::WorkId id, transport::Segments segments, const Post& post) {
    if (segments.empty() || device.zero_based_regions().have_existed()) [[unlikely]]
        return post_adapted(device, id, segments, post);
    return post_as_given(id, segments, post);
}

unsigned remote_access(transport::AccessFlags flags);

class Pd final : public transport::Pd {
public:
    explicit Pd(Device& device) : device_{device} {}
    Status open();

    [[nodiscard]] ibv_pd* handle() const { return handle_.get(); }
    [[nodiscard]] std::shared_ptr<ibv_pd> share() const { return handle_; }
    /// A region of one byte, for work that moves no data and that a driver takes only with a real MR.
    Status make_placeholder_mr();
    [[nodiscard]] ibv_mr* placeholder_mr() const { return placeholder_.get(); }
    [[nodiscard]] Device& device() const { return device_; }
    [[nodiscard]] const Port& port() const { return device_.port(); }

    Status reg_mr(const transport::MrAttr& setup, std::unique_ptr<transport::Mr>& mr) override;
    Status alloc_mw(bool is_type2, std::unique_ptr<transport::Mw>& mw) override;
    Status create_address_handle(const transport::Route& route,
                                 std::unique_ptr<transport::AddressHandle>& handle) override;
    Status create_srq(const transport::SrqAttr& setup, std::unique_ptr<transport::Srq>& queue) override;

private:
    Device& device_;
    std::shared_ptr<ibv_pd> handle_;
    OwnedMr placeholder_;
};

class Mr final : public transport::Mr {
public:
    explicit Mr(const Pd& pd) : pd_{pd} {}
    ~Mr() override;
    Status open(const transport::MrAttr& setup);

    [[nodiscard]] ibv_mr* mr() const { return mr_.get(); }
    [[nodiscard]] uint32_t lkey() const override { return mr_->lkey; }
    [[nodiscard]] uint32_t rkey() const override { return mr_->rkey; }
    [[nodiscard]] bool is_bindable() const { return is_bindable_; }
    Status release() override;

private:
    Status open_zero_based(const transport::MrAttr& setup, unsigned access);
    /// Makes `mr_`, and lets windows be bound to it if the device and the memory allow that.
    Status register_bindable(uint64_t base, const transport::MrAttr& setup, unsigned access);
    Status register_at(uint64_t base, const transport::MrAttr& setup, unsigned access, OwnedMr& mr) const;
    void unlist();

    const Pd& pd_;
    OwnedMr mr_;
    OwnedMr by_address_;  ///< The same memory again, if `mr_` is zero-based and can take receives.
    std::optional<ZeroBasedRegions::Entry> zero_based_;
    bool is_bindable_{};
};

class Mw final : public transport::Mw {
public:
    Status open(const Port& port, ibv_pd* pd, ibv_mw_type type);
    void swap(Mw& other) { mw_.swap(other.mw_); }

    [[nodiscard]] ibv_mw* mw() const { return mw_.get(); }
    [[nodiscard]] uint32_t key() const override { return mw_->rkey; }

private:
    // Not Owned<>: the function is static, so each file would have a type of its own.
    struct Destroy {
        void operator()(ibv_mw* mw) const { ibv_dealloc_mw(mw); }
    };
    std::unique_ptr<ibv_mw, Destroy> mw_;
};

class AddressHandle final : public transport::AddressHandle {
public:
    Status open(const Pd& pd, const transport::Route& route);

    [[nodiscard]] ibv_ah* ah() const { return ah_.get(); }
    void* token() override { return ah_.get(); }

private:
    OwnedAh ah_;
};

class Srq final : public transport::Srq {
public:
    explicit Srq(const Pd& pd) : pd_{pd} {}
    ~Srq() override;
    Status open(const transport::SrqAttr& setup);

    [[nodiscard]] ibv_srq* srq() const { return handle_.get(); }
    [[nodiscard]] std::shared_ptr<ibv_srq> share() const { return handle_; }
    [[nodiscard]] uint32_t depth() const { return depth_; }
    Status post(transport::WorkId id, transport::Segments segments) override {
        const int result = submit_receive(device_, id, segments, post_);
        return result == 0 ? Status::ok() : pd_.port().refused("ibv_post_srq_recv", result, DAT_RESOURCE_SRQ);
    }
    Status resize(uint32_t depth) override;
    Status set_limit(uint32_t limit) override;

private:
    const Pd& pd_;
    std::shared_ptr<ibv_srq> handle_;
    Device& device_ = pd_.device();
    PostCall<ibv_srq, ibv_recv_wr> post_;
    uint32_t depth_{};
};

}  // namespace dapl::openib
