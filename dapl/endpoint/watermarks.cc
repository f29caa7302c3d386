#include "dapl/endpoint/watermarks.h"

#include "dapl/endpoint/endpoint.h"

namespace dapl {

Watermarks::Watermarks(Endpoint& endpoint)
    : endpoint_{endpoint}, deferred_check_{endpoint.hca().reactor(), call<&Watermarks::check>(this)} {}

void Watermarks::set(uint32_t soft, uint32_t hard) {
    soft_ = soft;
    hard_ = hard;
    const std::scoped_lock held{endpoint_.lock()};
    lowest_ = std::min(soft, hard);
    endpoint_.queues().route_posts();
}

void Watermarks::note_receives(uint32_t count) {
    if (count <= lowest_) return;
    if (count > most_receives_) most_receives_ = count;
    deferred_check_.start();
}

void Watermarks::check() {
    const uint32_t receives = most_receives_.exchange(0);
    if (receives > soft_) {
        set_soft(none);
        endpoint_.adapter().post_async(DAT_ASYNC_ERROR_EP_BROKEN, endpoint_.handle(),
                                       DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
    }
    if (receives <= hard_ || endpoint_.state() != DAT_EP_STATE_CONNECTED) return;
    endpoint_.connection().log().fail("the EP holds more receives than its hard watermark (see dat_ep_set_watermark)");
    endpoint_.connection().mark_broken();
}

}  // namespace dapl
