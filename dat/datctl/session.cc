#include "dat/datctl/session.h"

#include <endian.h>
#include <sched.h>

#include <algorithm>
#include <utility>

#include "dat/datctl/output.h"

namespace datctl {

DAT_RMR_TRIPLET swap_for_wire(const DAT_RMR_TRIPLET& triplet) {
    return {htobe64(triplet.virtual_address), htobe32(triplet.segment_length), htobe32(triplet.rmr_context)};
}

Session::Session(const std::string& adapter)
    : consumer_{adapter},
      connections_{consumer_.make_evd(8, DAT_EVD_CONNECTION_FLAG)},
      completions_{consumer_.make_evd(8 * window, DAT_EVD_DTO_FLAG)} {}

void Session::free_endpoint() {
    if (ep_ != nullptr) check("dat_ep_free", dat_ep_free(std::exchange(ep_, nullptr)));
    if (region_.lmr != nullptr) check("dat_lmr_free", dat_lmr_free(std::exchange(region_, {}).lmr));
    memory_.reset();
    DAT_EVENT stale{};
    for (DAT_EVD_HANDLE evd : {completions_, connections_}) {
        while (dat_evd_dequeue(evd, &stale) == DAT_SUCCESS) {}
    }
}

void Session::make_endpoint(uint32_t largest_message) {
    free_endpoint();
    const DAT_IA_ATTR& limits = consumer_.limits();
    const uint64_t limit = std::min<uint64_t>({max_area_size, limits.max_message_size, limits.max_rdma_size});
    if (largest_message > limit)
        throw Failure{"a message of " + counted(largest_message, "byte") + " is too long: the limit on " +
                      consumer_.name() + " is " + in_binary_units(limit)};
    area_size_ = std::max(largest_message, min_area_size);
    memory_.reset(static_cast<uint8_t*>(std::calloc(area_count, area_size_)));
    if (!memory_) throw Failure{"there is no memory for three areas of " + in_binary_units(area_size_)};
    region_ = consumer_.register_memory({memory_.get(), size_t{area_count} * area_size_});
    ep_ = consumer_.make_ep(completions_, connections_, 2 * window, 2 * window);
    for (int count = 0; count < 2 * window; ++count) post_receive();
}

bool Session::poll(DAT_DTO_COMPLETION_EVENT_DATA& completion) const {
    DAT_EVENT event;
    for (int attempt = 0; attempt < 2000; ++attempt) {
        if (dat_evd_dequeue(completions_, &event) != DAT_SUCCESS) continue;
        completion = event.event_data.dto_completion_event_data;
        return true;
    }
    sched_yield();  // The peer may be waiting for this core.
    return false;
}

}  // namespace datctl
