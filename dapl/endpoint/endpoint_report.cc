// What an EP tells `datctl show`.
#include <cstring>

#include "dapl/endpoint/shared_receive_queue.h"
#include "enum_names.h"

namespace dapl {
namespace {

const char* name_of(DAT_EP_STATE state) { return names_of_dat_ep_state.at(state) + std::strlen("DAT_EP_STATE_"); }

void add_counters(Report& report, const EndpointCounters& counters) {
    const auto add = [&](const char* key, const char* bytes_key, std::initializer_list<WorkCounters> kinds) {
        uint64_t count = 0;
        uint64_t bytes = 0;
        for (const WorkCounters kind : kinds) {
            count += counters[kind.count];
            bytes += counters[kind.bytes];
        }
        report.number(key, count).number(bytes_key, bytes);
    };
    using transport::Arrival;
    using transport::Operation;
    add("sends", "send_bytes", {counters_of(Operation::send), counters_of(Operation::send_datagram)});
    add("writes", "write_bytes", {counters_of(Operation::write), counters_of(Operation::write_immediate)});
    add("reads", "read_bytes", {counters_of(Operation::read)});
    add("receives", "receive_bytes",
        {counters_of(Arrival::message), counters_of(Arrival::message_immediate), counters_of(Arrival::write_immediate),
         counters_of(Arrival::datagram)});
    report.number("atomics", counters[DCNT_EP_POST_CMP_SWAP] + counters[DCNT_EP_POST_FETCH_ADD]);
}

}  // namespace

void Endpoint::report(Report& report) {
    begin_record(report, "eps").text("state", name_of(state_)).flag("datagram", is_datagram());
    if (!datagram_peers_.report_pending(report)) connection_.report(report);
    report.number("pz", id_of(setup_.pz))
        .number("request_evd", id_of(setup_.request_events))
        .number("receive_evd", id_of(setup_.receive_events))
        .number("srq", id_of(setup_.srq));
    queues_.report(report);
}

void EndpointQueues::report(Report& report) {
    // The report allocates, so what the data locks guard is copied out first.
    const auto backlog_of = [now = report.now()](const std::unique_ptr<WorkQueue>& queue) {
        return queue ? queue->backlog(now)
                     : WorkQueue::Backlog{.oldest_post = now, .last_post = now, .awaited_post = now};
    };
    std::unique_lock held{endpoint_.lock()};
    const WorkQueue::Backlog requests = backlog_of(parts_.requests);
    const WorkQueue::Backlog receives = backlog_of(parts_.receives);
    std::unique_lock<BiasedLock> arrivals;
    if (EventDispatcher* events = endpoint_.setup().receive_events) arrivals = std::unique_lock{events->lock()};
    const EndpointCounters counters = counters_;
    arrivals = {};
    held.unlock();
    const transport::Qp::Rnr rnr = endpoint_.connection().has_started() ? parts_.qp->rnr() : transport::Qp::Rnr{};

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
