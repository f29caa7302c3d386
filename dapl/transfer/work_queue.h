// One side of an EP: the ring of its outstanding work, and how the completion of that becomes an event.
#pragma once

#include <unordered_map>

#include "dapl/adapter/adapter.h"
#include "dapl/transfer/counters.h"
#include "dapl/transfer/shared_records.h"
#include "dapl/transfer/work_ages.h"

namespace dapl {

using transport::Wqe;

class WorkQueue;

/// What makes the completions of one queue wake a waiter.
enum class Wakes : uint8_t { always, unless_unsignalled, if_solicited };

/// What has become of a completion.
enum class Outcome : uint8_t { no_event, quiet_event, event };

/// Leads each completion of one CQ to the queue that posted its work. The lock of the CQ's EVD guards it.
///
/// A work id is a queue's slot here and a sequence number, not a pointer. Devices deliver completions for queues that
/// are gone, and those must find nothing. The receives of an SRQ are found by their QP's number. The id of a probe is
/// `probe_id` plus the slot.
class WorkTable {
public:
    explicit WorkTable(BiasedLock& lock) : lock_{lock} {}

    /// Retires the work and all before it, and fills in `event` but for its EVD. Work that is not outstanding is
    /// ignored.
    Outcome retire(const transport::Completion& completion, DAT_EVENT& event) const;

    /// How many of the queues wake in that way.
    [[nodiscard]] int count(Wakes wakes) const { return counts_[static_cast<size_t>(wakes)]; }

private:
    friend class WorkQueue;

    struct Slot {
        WorkQueue* queue{};
        uint32_t next_sequence{};  ///< The lowest number that its earlier holders have not used.
        uint32_t next_vacant = UINT32_MAX;
    };

    static constexpr transport::WorkId probe_id = uint64_t{INT32_MAX} << 32;
    /// A CQ has room for this many beyond the EVD's length.
    static constexpr int max_probes = 32;

    /// For the work that is in no ring: the receives of an SRQ, and probes.
    Outcome retire_other(const transport::Completion& completion, DAT_EVENT& event) const;
    [[gnu::cold, gnu::noinline]] void retire_probe(const transport::Completion& completion) const;

    BiasedLock& lock_;
    std::vector<Slot> slots_;
    uint32_t first_vacant_ = UINT32_MAX;
    std::unordered_map<uint32_t, WorkQueue*> by_qp_num_;  ///< Those that draw on an SRQ.
    std::array<int, 3> counts_{};
    std::atomic<int> probes_{};  ///< Those that are outstanding.
};

class WorkQueue final : public transport::WorkRing, public CacheAligned {
public:
    /// The EP. Its callbacks come under the EVD's lock.
    struct Owner {
        Object& endpoint;
        EndpointCounters& counters;
        Callback on_failure;
        Callback on_watermark;  ///< It has taken a receive from its SRQ, with a watermark of 0.
        const std::atomic<uint32_t>& watermark;
        bool is_datagram;
        ConnectionLog& log;
    };

    WorkQueue(const Owner& owner, WorkTable& table, uint32_t depth, size_t wqe_size);
    ~WorkQueue();

    // These two take the EVD's lock.
    /// Makes it stand for the receives that a QP takes from an SRQ.
    void draw_on(SharedRecords& shared, uint32_t qp_num);
    void set_wakes(Wakes wakes);

    // These need only the adapter's lock.
    void sample(Clock::time_point now) { ages_.sample(oldest(), next(), now); }
    [[nodiscard]] bool is_probing() const { return probed_qp_num_ != 0; }
    /// Whether it has had neither a post nor a probe for that long, and its CQ has room for a probe.
    [[nodiscard]] bool is_due_for_probe(Clock::time_point now, std::chrono::seconds keepalive) const;

    // These are for the holder of the EP's lock.
    /// Posts an empty write that is no part of the ring. If the peer does not answer it, the connection breaks.
    void probe(transport::Qp& qp, Clock::time_point now);
    /// What `datctl show` says of it. The caller also has the adapter's lock.
    struct Backlog {
        uint32_t size{};
        uint32_t depth{};
        Clock::time_point oldest_post;
        Clock::time_point last_post;
        /// The oldest work that will be reported, or a send that is ahead of it. Empty if all is suppressed.
        const char* awaited = "";
        Clock::time_point awaited_post;
        bool awaited_needs_receive{};
    };
    Backlog backlog(Clock::time_point now);
    /// A mark for the newest work that the transport will report.
    [[nodiscard]] uint32_t last_signalled() const;
    [[nodiscard]] bool ends_signalled() const { return last_signalled() == next(); }
    [[nodiscard]] bool ends_with_marker() const { return size() > 0 && at(next() - 1).has(Wqe::marker); }
    /// How many bytes have to move before the next completion comes.
    [[nodiscard]] uint64_t bytes_to_next_completion() const;

private:
    friend class WorkTable;

    /// How a kind of work appears in its event.
    struct Appearance {
        int operation;
        int16_t extension = no_extension;
        WorkCounters counters{};  ///< Of an arrival.
    };
    enum : int16_t { no_extension = -1, invalidation = -2, bind = -3 };
    /// Indexed by Operation, and for a receive that has succeeded, by Arrival.
    static const std::array<Appearance, 10> by_operation;
    static const std::array<Appearance, 5> by_arrival;

    [[nodiscard]] uint32_t slot() const { return static_cast<uint32_t>(id_of(0) >> 32); }
    void end_probe();
    void fail(const char* operation, DAT_DTO_COMPLETION_STATUS status, uint32_t vendor_error) const;
    Outcome describe(const Wqe& wqe, const transport::Completion& completion, DAT_EVENT& event);
    [[gnu::noinline]] void add_extension(DAT_EVENT& event, int type, uint32_t immediate) const;
    [[gnu::cold]] void note_failure(DAT_EVENT& event, transport::Operation operation, uint32_t vendor_error) const;

    Wakes wakes_ = Wakes::always;
    DAT_EP_HANDLE ep_;
    SharedRecords* shared_{};
    Owner owner_;
    WorkTable& table_;
    uint32_t qp_num_{};
    std::atomic<uint32_t> probed_qp_num_{};  ///< 0 unless a probe is outstanding.
    Clock::time_point last_probe_;
    WorkAges ages_;
};

inline Outcome WorkTable::retire(const transport::Completion& completion, DAT_EVENT& event) const {
    const uint64_t slot = completion.id >> 32;
    if (slot >= slots_.size()) return retire_other(completion, event);
    WorkQueue* queue = slots_[slot].queue;
    Wqe wqe;
    if (queue == nullptr || !queue->retire(static_cast<uint32_t>(completion.id), wqe)) [[unlikely]]
        return Outcome::no_event;
    return queue->describe(wqe, completion, event);
}

inline Outcome WorkTable::retire_other(const transport::Completion& completion, DAT_EVENT& event) const {
    if (completion.id >> 32 == probe_id >> 32) [[unlikely]] {
        retire_probe(completion);
        return Outcome::no_event;
    }
    const auto found = by_qp_num_.find(completion.qp_num);
    Cookie cookie = 0;
    if (found == by_qp_num_.end() || !found->second->shared_->take(completion.id, cookie)) return Outcome::no_event;
    WorkQueue& queue = *found->second;
    if (queue.owner_.watermark.load(std::memory_order_relaxed) == 0) [[unlikely]]
        queue.owner_.on_watermark();
    return queue.describe({queue.ep_, cookie, 0, transport::Operation::receive, 0}, completion, event);
}

inline Outcome WorkQueue::describe(const Wqe& wqe, const transport::Completion& completion, DAT_EVENT& event) {
    const Appearance* appearance = &by_operation[static_cast<size_t>(wqe.operation)];
    uint32_t length = wqe.length;
    const DAT_DTO_COMPLETION_STATUS status = completion.status;
    if (status == DAT_DTO_SUCCESS) [[likely]] {
        if (wqe.has(Wqe::suppressed | Wqe::hidden)) return Outcome::no_event;
        if (wqe.operation == transport::Operation::receive) {
            const transport::Arrival arrival = owner_.is_datagram ? transport::Arrival::datagram : completion.arrival;
            appearance = &by_arrival[static_cast<size_t>(arrival)];
            length = completion.length;
            appearance->counters.add(owner_.counters, length);
        }
    }
    event.event_number = DAT_DTO_COMPLETION_EVENT;
    event.event_data.dto_completion_event_data = {.ep_handle = wqe.subject,
                                                  .user_cookie = {.as_64 = wqe.cookie},
                                                  .status = status,
                                                  .transfered_length = length,
                                                  .operation = static_cast<DAT_DTOS>(appearance->operation),
                                                  .rmr_context = 0};
    if (status != DAT_DTO_SUCCESS) [[unlikely]] {
        if (wqe.has(Wqe::marker)) return Outcome::no_event;
        note_failure(event, wqe.operation, completion.vendor_error);
        return Outcome::event;
    }
    if (appearance->extension != no_extension) add_extension(event, appearance->extension, completion.immediate);
    if (wakes_ == Wakes::if_solicited && !completion.solicited) return Outcome::quiet_event;
    if (wakes_ == Wakes::unless_unsignalled && wqe.has(Wqe::unsignalled)) return Outcome::quiet_event;
    return Outcome::event;
}

}  // namespace dapl
