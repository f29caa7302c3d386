// Puts the completions of one CQ back in the order of their requests. Soft-iWARP completes a send or a write once TCP
// has it, even while an earlier RDMA read is outstanding, and the core would take that to mean that the read was done.
// Every request must be signalled. It has a lock of its own, since posts and polls come from any thread.
#pragma once

#include <list>
#include <map>
#include <mutex>
#include <optional>

#include "providers/openib/verbs.h"

namespace dapl::openib {

class CompletionOrder {
public:
    /// Comes before the post.
    void add_request(uint32_t qp_num, transport::WorkId id);
    /// That post has been refused.
    void drop_last_request(uint32_t qp_num);
    void forget(uint32_t qp_num);

    /// Whether it takes the completion, which it does if that is a request's.
    bool takes(const ibv_wc& entry);
    /// Fills in up to `wanted` entries with those whose turn has come, and returns how many.
    int give_back(int wanted, ibv_wc* entries);

private:
    struct Request {
        transport::WorkId id;
        std::optional<ibv_wc> entry;
    };
    struct Queue {
        std::list<Request> requests;
        bool has_failed{};
    };

    std::mutex lock_;
    std::map<uint32_t, Queue> queues_;  ///< By QP.
    std::list<Request> ready_;
};

}  // namespace dapl::openib
