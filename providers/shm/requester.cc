#include "providers/shm/requester.h"

#include <sys/mman.h>

namespace dapl::shm {
namespace {

using transport::Operation;

/// Up to here, two copies through the ring beat a system call and a wait for the lane to empty.
constexpr uint32_t ring_limit = 32 * 1024;

bool is_write(Operation operation) { return operation == Operation::write || operation == Operation::write_immediate; }
bool is_atomic(Operation operation) {
    return operation == Operation::fetch_add || operation == Operation::compare_swap;
}
bool has_answer(Operation operation) { return operation == Operation::read || is_atomic(operation); }

struct Encoding {
    SlotKind kind;
    uint8_t flags;
};

/// Indexed by Operation, up to the atomics.
constexpr std::array<Encoding, 8> encodings{{
    {SlotKind::send, 0},
    {SlotKind::send, Header::with_invalidate},
    {SlotKind::send, 0},
    {SlotKind::write, 0},
    {SlotKind::write, Header::with_immediate},
    {SlotKind::read, 0},
    {SlotKind::fetch_add, 0},
    {SlotKind::compare_swap, 0},
}};

/// Marks this side as copying for as long as it lives.
class Accessing {
public:
    explicit Accessing(Access& access) : access_{access} { ++access_.sequence; }
    ~Accessing() { access_.sequence.fetch_add(1, std::memory_order_release); }
    Accessing(const Accessing&) = delete;
    Accessing& operator=(const Accessing&) = delete;

private:
    Access& access_;
};

}  // namespace

void Requester::queue(const transport::Request& request) {
    work_.push(request.segments) = {request.id,
                                    request.operation,
                                    request.solicited,
                                    request.fenced,
                                    false,
                                    false,
                                    request.length,
                                    request.rkey,
                                    request.immediate,
                                    0,
                                    0,
                                    request.remote_address,
                                    {request.operand, request.swap}};
    retire();
    issue();
}

/// Copies the start of the message that the peer is fetching, if it has offered that.
void Requester::help() {
    Share& share = link_.peer.share;
    if (produced_ == 0 || share.offered.load(std::memory_order_acquire) != produced_) return;
    const uint32_t length = std::min(share.length.load(), work_.at(fully_issued_ - 1).length);
    Pieces buffers;
    if (const std::scoped_lock lock{link_.keys.lock()}; !resolve(buffers, fully_issued_ - 1, 0, length)) return;

    Access& access = link_.own.access;
    access.range = {reinterpret_cast<void*>(share.address.load()), length};
    const Accessing accessing{access};
    uint32_t offered = produced_;
    if (share.offered.compare_exchange_strong(offered, 0) &&
        link_.process.write(buffers.pieces(), {&access.range, 1}, length))
        link_.own.share.done = produced_;
}

bool Requester::advance() {
    if (awaits_reference_ && !is_stopped_) help();
    if (!retire()) return false;
    issue();
    return true;
}

bool Requester::retire() {
    const uint32_t consumed = link_.peer.consumed.load(std::memory_order_acquire);
    if (consumed == consumed_ || is_stopped_) return false;
    if (consumed - consumed_ > produced_ - consumed_) {
        is_stopped_ = true;
        link_.break_on_garbage();
        return false;
    }
    const auto kind_of = [&](uint32_t place) { return sent_[place % slot_count].kind; };
    while (consumed_ != consumed) {
        // A later completion stands for a suppressed one. Any slot but a simple one may be one fragment of
        // many, and bring none.
        uint32_t place = consumed_;
        while (place + 1 != consumed && kind_of(place) == Sent::Kind::simple &&
               kind_of(place + 1) >= Sent::Kind::simple)
            ++place;
        consumed_ = place + 1;
        if (!retire_slot(place % slot_count)) break;
    }
    return true;
}

inline bool Requester::retire_slot(uint32_t index) {
    const Sent& sent = sent_[index];
    data_consumed_ = sent.data_end;
    if (sent.kind >= Sent::Kind::simple) {
        link_.host.complete({.id = sent.id});
        return true;
    }

    Work& work = work_.at(0);
    if (awaits_reference_ && is_lane_empty()) {
        awaits_reference_ = false;
        if (link_.peer.declined == consumed_) {
            work.avoids_copy = true;
            fully_issued_ = 0;
            return true;
        }
    }

    const uint32_t size =
        std::min(sent.kind == Sent::Kind::whole ? work.length : sent.payload, work.length - work.retired);
    if (has_answer(work.operation)) {
        std::unique_lock lock{link_.keys.lock()};
        Pieces buffers;
        if (!resolve(buffers, 0, work.retired, size)) {
            lock.unlock();
            finish(DAT_DTO_ERR_LOCAL_PROTECTION);
            return false;
        }
        buffers.scatter(lane_.payload_before(lane_.slots[index], sent.payload, sent.data_end));
    }
    work.retired += size;
    if (work.retired == work.length) {
        --fully_issued_;
        finish(DAT_DTO_SUCCESS);
    }
    return true;
}

void Requester::finish(DAT_DTO_COMPLETION_STATUS status) {
    const transport::WorkId id = work_.at(0).id;
    work_.pop();
    is_stopped_ = is_stopped_ || status != DAT_DTO_SUCCESS;
    link_.host.complete({.id = id, .status = status});
}

bool Requester::resolve(Pieces& buffers, uint32_t place, uint32_t offset, uint32_t length) {
    const transport::AccessFlags access =
        has_answer(work_.at(place).operation) ? DAT_MEM_PRIV_LOCAL_WRITE_FLAG : DAT_MEM_PRIV_LOCAL_READ_FLAG;
    return buffers.resolve(link_.keys.keys(), work_.segments(place), access, link_.scope, offset, length);
}

void Requester::issue() {
    const uint32_t before = produced_;
    while (fully_issued_ < work_.size() && !is_stopped_ && !awaits_reference_ && issue(work_.at(fully_issued_))) {}
    if (produced_ != before) link_.alert_peer();
}

bool Requester::may_copy(const Work& work) const {
    if (work.avoids_copy || work.is_placed || work.issued > 0 || work.length == 0) return false;
    if (work.operation == Operation::read) return link_.process.is_readable();
    // One with immediate data needs a slot in any case.
    return link_.process.is_writable() &&
           (work.operation == Operation::write || (is_write(work.operation) && work.length > ring_limit));
}

bool Requester::issue(Work& work) {
    // Work that this side finishes by itself waits its turn behind what the peer has yet to do.
    const bool is_local = work.operation == Operation::bind;
    const bool copies = may_copy(work) && (is_lane_empty() || work.length > ring_limit);
    if ((is_local || copies || (work.fenced && work.issued == 0)) && !is_lane_empty()) return false;

    if (copies) {
        work.is_placed = copy_directly(work);
        work.avoids_copy = !work.is_placed;
    }
    if (is_local || (work.is_placed && work.operation != Operation::write_immediate)) {
        finish(DAT_DTO_SUCCESS);
        return true;
    }

    const bool is_send = !is_write(work.operation) && !has_answer(work.operation);
    const bool by_reference =
        is_send && work.length > ring_limit && work.issued == 0 && !work.avoids_copy && link_.peer.reads_buffers != 0;
    if (!(by_reference ? issue_reference(work) : issue_fragments(work))) return false;
    ++fully_issued_;
    return true;
}

/// `fill(payload)` runs under the key table's lock, and returns false if a local key is bad.
template <class Fill>
bool Requester::publish(const Work& work, uint8_t flags, uint32_t payload, Fill fill) {
    Slot& slot = lane_.slots[produced_ % slot_count];
    DataCursor cursor = cursor_;
    std::byte* bytes = lane_.payload_of(slot, payload, cursor);
    if (!has_room(cursor)) return false;

    std::unique_lock lock{link_.keys.lock()};
    const bool is_filled = fill(bytes);
    lock.unlock();
    if (!is_filled) {
        if (is_lane_empty()) finish(DAT_DTO_ERR_LOCAL_PROTECTION);
        return false;
    }

    const Encoding& encoding = encodings[static_cast<size_t>(work.operation)];
    flags |= encoding.flags | (work.solicited ? Header::solicited : 0);
    slot.header = {encoding.kind, flags, payload, work.length, work.key, work.immediate};
    slot.address = work.address;
    const bool stands_for_all = (flags & (Header::by_reference | Header::placed)) != 0;
    hand_over(slot, cursor,
              {work.id, cursor.position(), static_cast<uint16_t>(payload),
               stands_for_all ? Sent::Kind::whole : Sent::Kind::fragment});
    return true;
}

bool Requester::issue_fragments(Work& work) {
    if (work.is_placed) return publish(work, Header::placed, 0, [](std::byte*) { return true; });
    do {
        const uint32_t size = std::min(work.length - work.issued, max_fragment);
        const auto fill = [&](std::byte* payload) {
            Pieces buffers;
            if (!resolve(buffers, fully_issued_, work.issued, size)) return false;
            if (is_atomic(work.operation)) std::memcpy(payload, &work.words, sizeof work.words);
            if (!has_answer(work.operation)) buffers.gather(payload);
            return true;
        };
        if (!publish(work, 0, is_atomic(work.operation) ? sizeof work.words : size, fill)) return false;
        work.issued += size;
    } while (work.issued < work.length);
    return true;
}

bool Requester::issue_reference(Work& work) {
    const auto payload = static_cast<uint32_t>(work_.segments(fully_issued_).size() * sizeof(iovec));
    const uint8_t flags = Header::by_reference | (link_.process.is_writable() ? Header::will_help : 0);
    awaits_reference_ = publish(work, flags, payload, [&](std::byte* list) {
        Pieces buffers;
        if (!resolve(buffers, fully_issued_, work.length - tail_size, tail_size)) return false;
        buffers.gather(reinterpret_cast<std::byte*>(&work.address));
        if (!resolve(buffers, fully_issued_, 0, work.length)) return false;
        std::memcpy(list, buffers.pieces().data(), payload);
        return true;
    });
    return awaits_reference_;
}

bool Requester::copy_directly(const Work& work) {
    const bool is_read = work.operation == Operation::read;
    const transport::AccessFlags access = is_read ? DAT_MEM_PRIV_REMOTE_READ_FLAG : DAT_MEM_PRIV_REMOTE_WRITE_FLAG;
    const auto target = [&] {
        return link_.process.keys().resolve(work.key, work.address, work.length, access, link_.peer_scope);
    };
    Access& access = link_.own.access;

    for (uint32_t offset = 0; offset < work.length;) {
        const uint32_t size = std::min(work.length - offset, copy_limit);
        Pieces buffers;
        if (const std::scoped_lock lock{link_.keys.lock()}; !resolve(buffers, 0, offset, size)) return false;
        buffers.split_tail();

        // The range is published before the key is checked for good, so whoever revokes the key
        // after that check finds the copy, and can call it off.
        const uint64_t address = target();
        access.range = {reinterpret_cast<void*>(address + offset), size};
        const Accessing accessing{access};
        if (address == 0 || target() != address || link_.peer.state != is_open) return false;
        const std::span<const iovec> remote{&access.range, 1};
        if (!(is_read ? link_.process.read(buffers.pieces(), remote, size)
                      : link_.process.write(buffers.pieces(), remote, size)))
            return false;
        offset += size;
    }
    return true;
}

void Requester::stop() {
    const bool was_refused = link_.peer.state == is_broken;
    retire();
    const uint32_t refusal = link_.peer.refusal;
    if (!is_stopped_ && was_refused && !is_lane_empty()) {
        const bool is_known = refusal == DAT_DTO_ERR_REMOTE_ACCESS || refusal == DAT_DTO_ERR_REMOTE_RESPONDER;
        link_.host.complete({sent_[consumed_ % slot_count].id,
                             is_known ? static_cast<DAT_DTO_COMPLETION_STATUS>(refusal) : DAT_DTO_ERR_TRANSPORT});
    }
    is_stopped_ = true;
}

void Requester::trim() {
    if (!is_lane_empty() || data_trimmed_ == cursor_.position()) return;
    data_trimmed_ = cursor_.position();
    madvise(lane_.data.data(), lane_.data.size(), MADV_REMOVE);
}

}  // namespace dapl::shm
