#include "dapl/transfer/work_queue.h"

#include <bit>
#include <cstring>

#include "dapl/memory/remote_region.h"

namespace dapl {
namespace {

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

WorkQueue::WorkQueue(const Owner& owner, WorkTable& table, uint32_t depth)
    : depth_{depth},
      mask_{std::bit_ceil(depth) - 1},
      records_{make_lines<WorkRecord>(mask_ + 1)},
      ep_{owner.endpoint.handle()},
      owner_{owner},
      table_{table} {
    const std::scoped_lock lock{table.lock_};
    if (table.first_vacant_ == UINT32_MAX) {
        table.slots_.emplace_back();
        table.first_vacant_ = table.size_++;
    }
    first_id_ = uint64_t{table.first_vacant_} << 32;
    WorkTable::Slot& slot = table.slots_[table.first_vacant_];
    table.first_vacant_ = slot.next_vacant;
    slot.queue = this;
    oldest_ = next_ = slot.next_sequence;
    ages_.start_at(next_);
    ++table.counts_[static_cast<size_t>(wakes_)];
}

WorkQueue::~WorkQueue() {
    const std::scoped_lock lock{table_.lock_};
    const auto index = static_cast<uint32_t>(first_id_ >> 32);
    table_.slots_[index] = {nullptr, next_, std::exchange(table_.first_vacant_, index)};
    --table_.counts_[static_cast<size_t>(wakes_)];
    if (shared_ == nullptr) return;
    WorkQueue** link = &table_.buckets_[qp_num_ & table_.bucket_mask_];
    while (*link != this) link = &(*link)->next_in_bucket_;
    *link = next_in_bucket_;
}

void WorkQueue::draw_on(SharedRecords& shared, uint32_t qp_num) {
    const std::scoped_lock lock{table_.lock_};
    if (table_.buckets_.size() < table_.size_) {
        table_.buckets_ = std::vector<WorkQueue*>(std::bit_ceil(table_.size_));
        table_.bucket_mask_ = table_.buckets_.size() - 1;
        for (const WorkTable::Slot& slot : table_.slots_) {
            if (slot.queue != nullptr && slot.queue->shared_ != nullptr) table_.hash(*slot.queue);
        }
    }
    shared_ = &shared;
    qp_num_ = qp_num;
    table_.hash(*this);
}

void WorkTable::hash(WorkQueue& queue) {
    queue.next_in_bucket_ = std::exchange(buckets_[queue.qp_num_ & bucket_mask_], &queue);
}

void WorkQueue::set_wakes(Wakes wakes) {
    const std::scoped_lock lock{table_.lock_};
    --table_.counts_[static_cast<size_t>(std::exchange(wakes_, wakes))];
    ++table_.counts_[static_cast<size_t>(wakes_)];
}

uint32_t WorkQueue::last_signalled() const {
    uint32_t mark = next_;
    while (awaits(mark) && at(mark - 1).has(WorkRecord::suppressed)) --mark;
    return mark;
}

uint64_t WorkQueue::bytes_to_next_completion() const {
    uint64_t bytes = 0;
    for (uint32_t sequence = oldest_; sequence != next_; ++sequence) {
        const WorkRecord& record = at(sequence);
        if (record.operation != transport::Operation::bind) bytes += record.length;
        if (!record.has(WorkRecord::suppressed)) break;
    }
    return bytes;
}

WorkQueue::Backlog WorkQueue::backlog(Clock::time_point now) {
    using enum transport::Operation;
    const uint32_t oldest = oldest_;
    const uint32_t next = next_;
    ages_.sample(oldest, next, now);
    Backlog backlog{.size = next - oldest,
                    .depth = depth_,
                    .oldest_post = oldest != next ? ages_.posted_by(oldest) : now,
                    .last_post = ages_.last_post(),
                    .awaited_post = now};
    const WorkRecord* first_send = nullptr;
    for (uint32_t sequence = oldest; sequence != next; ++sequence) {
        const WorkRecord& record = at(sequence);
        const transport::Operation operation = record.operation;
        if (first_send == nullptr &&
            (operation == send || operation == send_invalidate || operation == write_immediate))
            first_send = &record;
        if (record.has(WorkRecord::suppressed)) continue;
        backlog.awaited =
            operation_names[static_cast<size_t>((first_send != nullptr ? *first_send : record).operation)];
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
    const DAT_DTO_COMPLETION_EVENT_DATA data = event.event_data.dto_completion_event_data;
    const auto kind = static_cast<size_t>(operation);
    if (appearances[kind].extension == bind) RemoteRegion::on_failed_bind(hca, data.ep_handle, data.transfered_length);
    if (appearances[kind].extension != no_extension) add_extension(event, appearances[kind].extension, 0);
    if (data.status == DAT_DTO_ERR_FLUSHED) return;
    Explanation what;
    what.set("%s failed", operation_names[kind]);
    Explanation why;
    if (vendor_error != 0) why.set("%s (vendor_err 0x%x)", causes.at(data.status), vendor_error);
    owner_.log.fail(why ? why.text() : causes.at(data.status), what.text());
    owner_.on_failure();
}

}  // namespace dapl
