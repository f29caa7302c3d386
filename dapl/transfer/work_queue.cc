#include "dapl/transfer/work_queue.h"

#include <cstring>

#include "dapl/memory/remote_region.h"

namespace dapl {
namespace {

using transport::Arrival;

/// Indexed by Operation.
constexpr std::array operation_names{
    "send",      "send with invalidate", "datagram send",    "RDMA write", "RDMA write with immediate data",
    "RDMA read", "fetch-and-add",        "compare-and-swap", "RMR bind",   "receive"};

/// Indexed by DAT_DTO_COMPLETION_STATUS.
constexpr std::array causes{"success",
                            "flushed",
                            "the message is longer than the buffer (post a longer receive)",
                            "the endpoint is in error",
                            "a local buffer is outside its LMR, or lacks the right",
                            "the peer's answer made no sense",
                            "the peer refused the key, the range or the right (has it freed the LMR?)",
                            "the peer could not carry it out (is its receive too short? Its log says why)",
                            "the peer does not answer (has its process ended, or is its host down or cut off?)",
                            "the peer posted no receive (DAPL_RNR_RETRY=7 waits for one)",
                            "a partial packet",
                            "the bind was refused",
                            "a memory management error"};

}  // namespace

const std::array<WorkQueue::Appearance, 10> WorkQueue::by_operation{{
    {DAT_DTO_SEND},
    {DAT_DTO_SEND},
    {DAT_IB_DTO_SEND_UD, DAT_IB_UD_SEND},
    {DAT_DTO_RDMA_WRITE},
    {DAT_IB_DTO_RDMA_WRITE_IMMED, DAT_IB_RDMA_WRITE_IMMED},
    {DAT_DTO_RDMA_READ},
    {DAT_IB_DTO_FETCH_ADD, DAT_IB_FETCH_AND_ADD},
    {DAT_IB_DTO_CMP_SWAP, DAT_IB_CMP_AND_SWAP},
    {DAT_DTO_BIND_MW, bind},
    {DAT_DTO_RECEIVE},
}};

const std::array<WorkQueue::Appearance, 5> WorkQueue::by_arrival{{
    {DAT_DTO_RECEIVE, no_extension, counters_of(Arrival::message)},
    {DAT_IB_DTO_RECV_MSG_IMMED, DAT_IB_RECV_IMMED_DATA, counters_of(Arrival::message_immediate)},
    {DAT_DTO_RECEIVE_WITH_INVALIDATE, invalidation, counters_of(Arrival::message_invalidate)},
    {DAT_IB_DTO_RECV_IMMED, DAT_IB_RDMA_WRITE_IMMED_DATA, counters_of(Arrival::write_immediate)},
    {DAT_IB_DTO_RECV_UD, DAT_IB_UD_RECV, counters_of(Arrival::datagram)},
}};

WorkQueue::WorkQueue(const Owner& owner, WorkTable& table, uint32_t depth, size_t wqe_size)
    : WorkRing{depth, wqe_size}, ep_{owner.endpoint.handle()}, owner_{owner}, table_{table} {
    const std::scoped_lock lock{table.lock_};
    if (table.first_vacant_ == UINT32_MAX) {
        table.slots_.emplace_back();
        table.first_vacant_ = table.slots_.size() - 1;
    }
    WorkTable::Slot& slot = table.slots_[table.first_vacant_];
    start_at(uint64_t{table.first_vacant_} << 32 | slot.next_sequence);
    table.first_vacant_ = slot.next_vacant;
    slot.queue = this;
    ages_.start_at(next());
    ++table.counts_[static_cast<size_t>(wakes_)];
}

WorkQueue::~WorkQueue() {
    const std::scoped_lock lock{table_.lock_};
    end_probe();
    table_.slots_[slot()] = {nullptr, next(), std::exchange(table_.first_vacant_, slot())};
    --table_.counts_[static_cast<size_t>(wakes_)];
    if (shared_ != nullptr) table_.by_qp_num_.erase(qp_num_);
}

void WorkQueue::draw_on(SharedRecords& shared, uint32_t qp_num) {
    const std::scoped_lock lock{table_.lock_};
    table_.by_qp_num_[qp_num] = this;
    shared_ = &shared;
    qp_num_ = qp_num;
}

void WorkQueue::set_wakes(Wakes wakes) {
    const std::scoped_lock lock{table_.lock_};
    --table_.counts_[static_cast<size_t>(std::exchange(wakes_, wakes))];
    ++table_.counts_[static_cast<size_t>(wakes_)];
}

bool WorkQueue::is_due_for_probe(Clock::time_point now, std::chrono::seconds keepalive) const {
    // Each second has only so many probes. With many queues, each waits for longer, so that all get their turn.
    const std::chrono::seconds round{table_.slots_.size() / WorkTable::max_probes};
    return !is_probing() && table_.probes_ < WorkTable::max_probes &&
           now - std::max(ages_.last_post(), last_probe_) >= std::max(keepalive, round);
}

void WorkQueue::probe(transport::Qp& qp, Clock::time_point now) {
    last_probe_ = now;
    probed_qp_num_ = qp.number();
    ++table_.probes_;
    if (!qp.post_probe(WorkTable::probe_id | slot())) end_probe();
}

void WorkQueue::end_probe() {
    if (probed_qp_num_.exchange(0) != 0) --table_.probes_;
}

void WorkTable::retire_probe(const transport::Completion& completion) const {
    WorkQueue* queue = slots_[static_cast<uint32_t>(completion.id)].queue;
    if (queue == nullptr || queue->probed_qp_num_ != completion.qp_num) return;
    queue->end_probe();
    if (completion.status != DAT_DTO_SUCCESS && completion.status != DAT_DTO_ERR_FLUSHED)
        queue->fail("keepalive", completion.status, completion.vendor_error);
}

uint32_t WorkQueue::last_signalled() const {
    uint32_t mark = next();
    while (awaits(mark) && at(mark - 1).has(Wqe::suppressed)) --mark;
    return mark;
}

uint64_t WorkQueue::bytes_to_next_completion() const {
    uint64_t bytes = 0;
    for (uint32_t sequence = oldest(); sequence != next(); ++sequence) {
        const Wqe& wqe = at(sequence);
        if (wqe.operation != transport::Operation::bind) bytes += wqe.length;
        if (!wqe.has(Wqe::suppressed)) break;
    }
    return bytes;
}

WorkQueue::Backlog WorkQueue::backlog(Clock::time_point now) {
    using enum transport::Operation;
    const uint32_t oldest = this->oldest();
    const uint32_t next = this->next();
    ages_.sample(oldest, next, now);
    Backlog backlog{.size = next - oldest,
                    .depth = depth(),
                    .oldest_post = oldest != next ? ages_.posted_by(oldest) : now,
                    .last_post = ages_.last_post(),
                    .awaited_post = now};
    const Wqe* first_send = nullptr;
    for (uint32_t sequence = oldest; sequence != next; ++sequence) {
        const Wqe& wqe = at(sequence);
        const transport::Operation operation = wqe.operation;
        if (first_send == nullptr &&
            (operation == send || operation == send_invalidate || operation == write_immediate))
            first_send = &wqe;
        if (wqe.has(Wqe::suppressed)) continue;
        backlog.awaited = operation_names[static_cast<size_t>((first_send != nullptr ? *first_send : wqe).operation)];
        backlog.awaited_post = ages_.posted_by(sequence);
        backlog.awaited_needs_receive = first_send != nullptr;
        break;
    }
    return backlog;
}

void WorkQueue::add_extension(DAT_EVENT& event, int type, uint32_t immediate) const {
    auto& data = event.event_data.dto_completion_event_data;
    if (type == bind) {
        event.event_number = DAT_RMR_BIND_COMPLETION_EVENT;
        event.event_data = {.rmr_completion_event_data = {data.ep_handle, data.user_cookie, data.status}};
        return;
    }
    if (type == invalidation) {
        data.rmr_context = immediate;
        return RemoteRegion::on_invalidated(owner_.endpoint.hca(), immediate);
    }
    // The start of a DAT_IB_EXTENSION_EVENT_DATA. As from the reference, its status is that of the DTO.
    static_assert(offsetof(DAT_IB_EXTENSION_EVENT_DATA, val) == 2 * sizeof(uint32_t));
    const std::array<uint32_t, 4> start{static_cast<uint32_t>(type), data.status, immediate, 0};
    std::memset(event.event_extension_data, 0, sizeof event.event_extension_data);
    std::memcpy(event.event_extension_data, &start, sizeof start);
    event.event_number = static_cast<DAT_EVENT_NUMBER>(DAT_IB_DTO_EVENT);
}

void WorkQueue::note_failure(DAT_EVENT& event, transport::Operation operation, uint32_t vendor_error) const {
    Hca& hca = owner_.endpoint.hca();
    if (operation == transport::Operation::receive) event.event_data.dto_completion_event_data.transfered_length = 0;
    const DAT_DTO_COMPLETION_EVENT_DATA data = event.event_data.dto_completion_event_data;
    const auto kind = static_cast<size_t>(operation);
    if (by_operation[kind].extension == bind) RemoteRegion::on_failed_bind(hca, data.ep_handle, data.transfered_length);
    if (by_operation[kind].extension != no_extension) add_extension(event, by_operation[kind].extension, 0);
    if (data.status != DAT_DTO_ERR_FLUSHED) fail(operation_names[kind], data.status, vendor_error);
}

void WorkQueue::fail(const char* operation, DAT_DTO_COMPLETION_STATUS status, uint32_t vendor_error) const {
    Explanation what;
    what.set("%s failed", operation);
    Explanation why;
    if (vendor_error != 0) why.set("%s (vendor_err 0x%x)", causes.at(status), vendor_error);
    owner_.log.fail(why ? why.text() : causes.at(status), what.text());
    owner_.on_failure();
}

}  // namespace dapl
