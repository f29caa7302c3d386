// What an EP notes each second, and what it tells `datctl show`.
#include <cstring>

#include "dapl/endpoint/shared_receive_queue.h"
#include "enum_names.h"

namespace dapl {
namespace {

const char* name_of(DAT_EP_STATE state) { return names_of_dat_ep_state.at(state) + std::strlen("DAT_EP_STATE_"); }

void add_counters(Report& report, std::span<const uint64_t> counters) {
    // The bytes of each kind of work are in the counter that follows.
    const auto add = [&](const char* key, const char* bytes_key, std::initializer_list<DAT_EP_COUNTERS> kinds) {
        uint64_t count = 0;
        uint64_t bytes = 0;
        for (const DAT_EP_COUNTERS kind : kinds) {
            count += counters[kind];
            bytes += counters[kind + 1];
        }
        report.number(key, count).number(bytes_key, bytes);
    };
    add("sends", "send_bytes", {DCNT_EP_POST_SEND, DCNT_EP_POST_SEND_UD});
    add("writes", "write_bytes", {DCNT_EP_POST_WRITE, DCNT_EP_POST_WRITE_IMM});
    add("reads", "read_bytes", {DCNT_EP_POST_READ});
    add("receives", "receive_bytes", {DCNT_EP_RECV, DCNT_EP_RECV_UD, DCNT_EP_RECV_IMM, DCNT_EP_RECV_RDMA_IMM});
    report.number("atomics", counters[DCNT_EP_POST_CMP_SWAP] + counters[DCNT_EP_POST_FETCH_ADD]);
}

}  // namespace

void Endpoint::on_tick(const Tick& tick) {
    if (is_pending()) log_.tick(tick, connection_->hold_up());
    datagram_peers_.on_tick(tick);
    for (WorkQueue* queue : {queues_.requests.get(), queues_.receives.get()}) {
        if (queue != nullptr) queue->sample(tick.now);
    }
    if (queues_.requests) keep_alive(tick.now);
}

void Endpoint::report(Report& report) {
    // The report allocates, so what the data locks guard is copied out first.
    const auto backlog_of = [now = report.now()](const std::unique_ptr<WorkQueue>& queue) {
        return queue ? queue->backlog(now)
                     : WorkQueue::Backlog{.oldest_post = now, .last_post = now, .awaited_post = now};
    };
    std::unique_lock held{lock()};
    const WorkQueue::Backlog requests = backlog_of(queues_.requests);
    const WorkQueue::Backlog receives = backlog_of(queues_.receives);
    std::unique_lock<BiasedLock> receive_events;
    if (setup_.receive_events != nullptr) receive_events = std::unique_lock{setup_.receive_events->lock()};
    const auto counters = counters_;
    receive_events = {};
    held.unlock();
    const transport::Qp::Rnr rnr = connection_ ? queues_.qp->rnr() : transport::Qp::Rnr{};

    begin_record(report, "eps").text("state", name_of(state_)).flag("datagram", is_datagram());
    if (!datagram_peers_.report_pending(report)) log_.report(report, is_pending() ? connection_->hold_up() : "");
    report.number("pz", id_of(setup_.pz))
        .number("request_evd", id_of(setup_.request_events))
        .number("receive_evd", id_of(setup_.receive_events))
        .number("srq", id_of(setup_.srq));
    add_counters(report, counters);
    report.number("requests_outstanding", requests.size)
        .number("request_depth", requests.depth)
        .seconds_since("oldest_request_seconds", requests.oldest_post)
        .seconds_since("last_request_post_seconds", requests.last_post)
        .text("awaited", requests.awaited)
        .seconds_since("awaited_seconds", requests.awaited_post)
        .flag("awaited_needs_receive", requests.awaited_needs_receive)
        .number("receives_outstanding", receives.size)
        .seconds_since("oldest_receive_seconds", receives.oldest_post)
        .seconds_since("last_receive_post_seconds", receives.last_post)
        .flag("rnr_known", rnr.is_known)
        .flag("peer_lacks_receive", rnr.peer_lacks_receive)
        .flag("lacks_receive", rnr.lacks_receive);
}

}  // namespace dapl
