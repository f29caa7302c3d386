#include "providers/openib/completion_order.h"

namespace dapl::openib {

void CompletionOrder::add_request(uint32_t qp_num, transport::WorkId id) {
    const std::scoped_lock held{lock_};
    queues_[qp_num].requests.push_back({id, std::nullopt});
}

void CompletionOrder::drop_last_request(uint32_t qp_num) {
    const std::scoped_lock held{lock_};
    std::list<Request>& requests = queues_.at(qp_num).requests;
    if (!requests.empty()) requests.pop_back();
}

void CompletionOrder::forget(uint32_t qp_num) {
    const std::scoped_lock held{lock_};
    queues_.erase(qp_num);
}

bool CompletionOrder::takes(const ibv_wc& entry) {
    const std::scoped_lock held{lock_};
    const auto found = queues_.find(entry.qp_num);
    if (found == queues_.end()) return false;
    auto& [requests, has_failed] = found->second;
    const auto own = std::ranges::find(requests, entry.wr_id, &Request::id);
    if (own == requests.end()) return false;
    own->entry = entry;
    for (; !requests.empty() && requests.front().entry; ready_.splice(ready_.end(), requests, requests.begin())) {
        ibv_wc_status& status = requests.front().entry->status;
        if (has_failed && status == IBV_WC_SUCCESS) status = IBV_WC_WR_FLUSH_ERR;  // As on a card.
        has_failed = status != IBV_WC_SUCCESS;
    }
    return true;
}

int CompletionOrder::give_back(int wanted, ibv_wc* entries) {
    const std::scoped_lock held{lock_};
    int count = 0;
    for (; count < wanted && !ready_.empty(); ready_.pop_front()) entries[count++] = *ready_.front().entry;
    return count;
}

}  // namespace dapl::openib
