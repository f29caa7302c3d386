// One side of one connection of a round. It owns the EP and its memory, posts their work, and holds each completion
// to the rules, or throws. Its own lock guards it, so any thread may post to it.
#pragma once

#include "test/mix/shared_receives.h"

namespace test::mix {

class Link {
public:
    /// What one side tells the other of its requests at the end.
    struct Tally {
        size_t posted;
        size_t succeeded;  ///< The first so many. A suppressed one has succeeded unless an event says otherwise.
    };

    Link(const Node& node, const Plan& plan, size_t side, uint16_t number, std::span<const DAT_EVD_HANDLE> evds,
         SharedReceives& shared);

    /// It stays the same once the EP has been freed.
    [[nodiscard]] DAT_EP_HANDLE ep() const { return ep_; }
    [[nodiscard]] DAT_RMR_TRIPLET memory() const { return memory_.remote(); }
    void set_peer_memory(DAT_RMR_TRIPLET memory) { peer_memory_ = memory; }

    // These return whether there was one to post.
    bool post_request();
    bool post_receive();
    /// For an orderly ending, once both sides are done.
    void end_in_order();

    void on_event(const Tag& tag, const DAT_DTO_COMPLETION_EVENT_DATA& completion);
    void on_connection_event(DAT_EVENT_NUMBER number);

    /// Whether it has ended, or has done all its work and is waiting for its orderly ending.
    bool is_done();
    bool has_ended();
    std::string describe();

    // These come last, in this order.
    Tally free_ep();
    void check_memory(const Tally& peer);

private:
    [[nodiscard]] bool takes_posts() const { return !is_freed_ && !has_connection_event_; }
    [[nodiscard]] std::string name_of(const Request& request, bool is_own) const;
    void end_early();
    void on_request(uint32_t index, const DAT_DTO_COMPLETION_EVENT_DATA& completion);
    void settle_suppressed_up_to(size_t end);
    void settle_next(bool has_succeeded);
    void on_receive(const Tag& tag, const DAT_DTO_COMPLETION_EVENT_DATA& completion);
    void check_peer_requests(const Tally& peer) const;

    const Abilities& abilities_;
    const LinkPlan& plan_;
    const EndPlan& own_;
    const EndPlan& peer_;
    size_t side_;
    uint16_t number_;
    DAT_EVD_HANDLE request_evd_;
    DAT_EVD_HANDLE receive_evd_;
    SharedReceives& shared_;
    std::vector<size_t> peer_sends_;  ///< Their places among the peer's requests.

    std::mutex lock_;
    Memory memory_;
    DAT_RMR_TRIPLET peer_memory_{};
    DAT_EP_HANDLE ep_{};
    bool is_freed_{};  ///< The EP or the LMR is.
    bool has_connection_event_{};
    bool have_requests_ended_{};
    bool have_receives_ended_{};

    uint32_t posted_{};
    size_t fenced_{};  ///< No request after the first so many has a fence.
    size_t settled_{};
    size_t succeeded_{};
    size_t must_succeed_{};

    uint32_t posted_receives_{};
    std::vector<size_t> received_;  ///< The buffer of each receive that has completed.
    size_t arrived_{};              ///< The first so many of those have succeeded.
};

}  // namespace test::mix
