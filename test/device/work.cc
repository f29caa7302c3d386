// How the test device carries out the work that has been posted.
#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "test/device/objects.h"

namespace test::device {
namespace {

using namespace std::chrono_literals;
using Frees = Completion::Frees;

constexpr size_t grh_size = 40;
constexpr size_t largest_in_cqe = 32;
constexpr uint8_t garbage = 0xA5;
/// How long a request is sent again to a peer that does not answer.
constexpr auto retry_time = 500ms;

/// `srq` is where the work request came from, if not from the QP. Its keys are then those of the SRQ's own PD.
uint8_t* resolve(ibv_qp& pair, uint32_t key, uint64_t address, uint64_t length, unsigned right,
                 const ibv_srq* srq = nullptr) {
    const auto found = fabric().keys.find(key);
    if (found == fabric().keys.end()) return nullptr;
    const Access& access = found->second;
    const uint64_t offset = address - access.base;
    const bool is_allowed = access.pd == (srq != nullptr ? srq->pd : pair.pd) && (access.rights & right) == right &&
                            (access.only_through == nullptr || access.only_through == &pair) &&
                            offset <= access.length && length <= access.length - offset;
    return is_allowed ? reinterpret_cast<uint8_t*>(access.address + offset) : nullptr;
}

/// The last byte lands last.
void place(uint8_t* target, std::span<const uint8_t> bytes) {
    if (bytes.empty()) return;
    std::memcpy(target, bytes.data(), bytes.size() - 1);
    std::atomic_ref{target[bytes.size() - 1]} = bytes.back();
}

bool gather(ibv_qp& pair, std::span<const ibv_sge> segments, Bytes& bytes) {
    for (const ibv_sge& segment : segments) {
        if (segment.length == 0) continue;
        const uint8_t* source = resolve(pair, segment.lkey, segment.addr, segment.length, 0);
        if (source == nullptr) return false;
        bytes.insert(bytes.end(), source, source + segment.length);
    }
    return true;
}

bool scatter(ibv_qp& pair, std::span<const ibv_sge> segments, std::span<const uint8_t> bytes,
             const ibv_srq* srq = nullptr) {
    for (const ibv_sge& segment : segments) {
        if (segment.length == 0) continue;
        uint8_t* target = resolve(pair, segment.lkey, segment.addr, segment.length, IBV_ACCESS_LOCAL_WRITE, srq);
        if (target == nullptr) return false;
        const size_t size = std::min<size_t>(segment.length, bytes.size());
        place(target, bytes.first(size));
        bytes = bytes.subspan(size);
    }
    return true;
}

/// These are the only fields that a failed completion has.
ibv_wc entry_of(const ibv_qp& pair, uint64_t id, ibv_wc_status status) {
    ibv_wc entry;
    std::memset(&entry, garbage, sizeof entry);
    entry.wr_id = id;
    entry.status = status;
    entry.qp_num = pair.qp_num;
    entry.vendor_err = vendor_error;
    return entry;
}

bool is_atomic(const ibv_send_wr& work) {
    return work.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || work.opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
}

bool is_send(const ibv_send_wr& work) { return work.opcode == IBV_WR_SEND || work.opcode == IBV_WR_SEND_WITH_INV; }

ibv_wc_opcode completion_opcode(ibv_wr_opcode opcode) {
    switch (opcode) {
        case IBV_WR_RDMA_WRITE:
        case IBV_WR_RDMA_WRITE_WITH_IMM: return IBV_WC_RDMA_WRITE;
        case IBV_WR_RDMA_READ: return IBV_WC_RDMA_READ;
        case IBV_WR_ATOMIC_FETCH_AND_ADD: return IBV_WC_FETCH_ADD;
        case IBV_WR_ATOMIC_CMP_AND_SWP: return IBV_WC_COMP_SWAP;
        case IBV_WR_BIND_MW: return IBV_WC_BIND_MW;
        default: return IBV_WC_SEND;
    }
}

void complete_request(QueuePair& pair, const Request& request, ibv_wc_status status) {
    const ibv_send_wr& work = request.work;
    ibv_wc entry = entry_of(pair, work.wr_id, status);
    if (status == IBV_WC_SUCCESS) {
        if ((work.send_flags & IBV_SEND_SIGNALED) == 0) return;
        entry.opcode = completion_opcode(work.opcode);
        entry.wc_flags = work.opcode == IBV_WR_RDMA_WRITE_WITH_IMM ? IBV_WC_WITH_IMM : 0;  // As Mellanox's drivers do.
        if (work.opcode == IBV_WR_RDMA_READ || is_atomic(work)) entry.byte_len = length_of(request.segments);
    }
    static_cast<CompletionQueue*>(pair.send_cq)
        ->push({.entry = entry, .frees = Frees::requests, .requests_done = request.sequence}, false);
}

void complete_receive(QueuePair& pair, Completion completion, bool is_solicited = false) {
    completion.frees = pair.srq != nullptr ? Frees::shared_receive : Frees::receive;
    completion.shared_queue = static_cast<SharedQueue*>(pair.srq);
    static_cast<CompletionQueue*>(pair.recv_cq)->push(std::move(completion), is_solicited);
}

std::deque<Receive>& receives_of(QueuePair& pair) {
    return pair.srq != nullptr ? static_cast<SharedQueue*>(pair.srq)->receives : pair.receives;
}

Receive take_receive(QueuePair& pair) {
    Receive receive = std::move(receives_of(pair).front());
    receives_of(pair).pop_front();
    if (auto* shared = static_cast<SharedQueue*>(pair.srq);
        shared != nullptr && shared->receives.size() < shared->attributes.srq_limit) {
        shared->attributes.srq_limit = 0;
        static_cast<Context*>(shared->context)->raise(IBV_EVENT_SRQ_LIMIT_REACHED, shared);
    }
    return receive;
}

bool invalidate(const QueuePair& target, uint32_t key) {
    const auto found = fabric().windows.find(key >> 8);
    if (found == fabric().windows.end()) return false;
    Window& window = *found->second;
    if (window.region == nullptr || window.bound_key != key || fabric().keys[key].only_through != &target) return false;
    window.unbind();
    return true;
}

/// Takes the target's next receive. Returns what the sender hears.
ibv_wc_status deliver(QueuePair& target, const ibv_send_wr& work, const Bytes& bytes) {
    const Receive receive = take_receive(target);
    const auto refuse = [&](ibv_wc_status status) {
        complete_receive(target, {.entry = entry_of(target, receive.id, status)});
        return status == IBV_WC_LOC_LEN_ERR ? IBV_WC_REM_INV_REQ_ERR : IBV_WC_REM_OP_ERR;
    };
    Completion completion{.entry = entry_of(target, receive.id, IBV_WC_SUCCESS)};
    ibv_wc& entry = completion.entry;
    entry.opcode = IBV_WC_RECV;
    entry.byte_len = bytes.size();
    entry.wc_flags = 0;

    if (!is_send(work)) {
        entry.opcode = IBV_WC_RECV_RDMA_WITH_IMM;
        entry.wc_flags = IBV_WC_WITH_IMM;
        entry.imm_data = work.imm_data;
    } else if (bytes.size() > length_of(receive.segments)) {
        return refuse(IBV_WC_LOC_LEN_ERR);
    } else if (driver_of(target.context).scatters_to_cqe && bytes.size() <= largest_in_cqe) {
        completion.payload = bytes;
        completion.segments = receive.segments;
    } else if (!scatter(target, receive.segments, bytes, target.srq)) {
        return refuse(IBV_WC_LOC_PROT_ERR);
    }
    if (work.opcode == IBV_WR_SEND_WITH_INV) {
        if (!invalidate(target, work.invalidate_rkey)) return refuse(IBV_WC_LOC_ACCESS_ERR);
        entry.wc_flags = IBV_WC_WITH_INV;
        entry.invalidated_rkey = work.invalidate_rkey;
    }
    complete_receive(target, std::move(completion), (work.send_flags & IBV_SEND_SOLICITED) != 0);
    return IBV_WC_SUCCESS;
}

ibv_wc_status access_memory(QueuePair& pair, QueuePair& target, const Request& request, const Bytes& bytes) {
    const ibv_send_wr& work = request.work;
    const size_t length = length_of(request.segments);
    const bool is_read = work.opcode == IBV_WR_RDMA_READ;
    if (length == 0) return IBV_WC_SUCCESS;
    uint8_t* memory = is_atomic(work) ? resolve(target, work.wr.atomic.rkey, work.wr.atomic.remote_addr, length,
                                                IBV_ACCESS_REMOTE_ATOMIC)
                                      : resolve(target, work.wr.rdma.rkey, work.wr.rdma.remote_addr, length,
                                                is_read ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE);
    if (memory == nullptr) {
        static_cast<Context*>(target.context)->raise(IBV_EVENT_QP_ACCESS_ERR, &target);
        return IBV_WC_REM_ACCESS_ERR;
    }
    if (!is_atomic(work) && !is_read) {
        place(memory, bytes);
    } else if (!scatter(pair, request.segments, {memory, length})) {
        return IBV_WC_LOC_PROT_ERR;
    }
    auto* word = reinterpret_cast<uint64_t*>(memory);
    if (work.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) *word += work.wr.atomic.compare_add;
    if (work.opcode == IBV_WR_ATOMIC_CMP_AND_SWP && *word == work.wr.atomic.compare_add) *word = work.wr.atomic.swap;
    return IBV_WC_SUCCESS;
}

ibv_wc_status bind(QueuePair& pair, const Request& request) {
    const auto found = fabric().windows.find(request.window);
    if (found == fabric().windows.end()) return IBV_WC_MW_BIND_ERR;
    Window& window = *found->second;
    const ibv_mw_bind_info& info = request.work.bind_mw.bind_info;
    window.unbind();
    if (info.length == 0) return IBV_WC_SUCCESS;
    if (!fabric().regions.contains(request.region_key) ||
        (fabric().keys[request.region_key].rights & IBV_ACCESS_MW_BIND) == 0)
        return IBV_WC_MW_BIND_ERR;

    window.region = fabric().regions[request.region_key];
    window.bound_key = request.work.bind_mw.rkey;
    ++window.region->windows;
    const Access& under = fabric().keys[request.region_key];
    fabric().keys[window.bound_key] = {.pd = window.pd,
                                       .base = (info.mw_access_flags & IBV_ACCESS_ZERO_BASED) != 0 ? 0 : info.addr,
                                       .address = under.address + (info.addr - under.base),
                                       .length = info.length,
                                       .rights = info.mw_access_flags,
                                       .only_through = window.type == IBV_MW_TYPE_2 ? &pair : nullptr};
    return IBV_WC_SUCCESS;
}

bool is_lost(const QueuePair& pair) { return static_cast<Context*>(pair.context)->is_lost; }

uint16_t partition_of(const QueuePair& pair) {
    return card_of(pair.context).port(pair.attributes.port_num)->partition_keys.at(pair.attributes.pkey_index);
}

bool takes_packets(const QueuePair* target, const QueuePair& sender) {
    return target != nullptr && target->qp_type == sender.qp_type && !is_lost(*target) && !target->is_silent &&
           (target->state == IBV_QPS_RTR || target->state == IBV_QPS_RTS) &&
           (is_iwarp(sender.context) || partition_of(*target) == partition_of(sender));
}

ibv_wc_status send_datagram(QueuePair& pair, const Request& request, Bytes bytes) {
    if (request.path.has_lost_source()) return IBV_WC_LOC_QP_OP_ERR;
    if (int& to_lose = fabric().conditions.datagrams_to_lose; to_lose > 0) {
        --to_lose;
        return IBV_WC_SUCCESS;
    }
    QueuePair* target = fabric().find(request.work.wr.ud.remote_qpn);
    if (!takes_packets(target, pair) || target->attributes.qkey != request.work.wr.ud.remote_qkey ||
        !request.path.leads_to(*card_of(target->context).port(target->attributes.port_num)) ||
        std::cmp_less(fabric().losses() % 100, fabric().conditions.datagram_loss_percent))
        return IBV_WC_SUCCESS;

    bytes.insert(bytes.begin(), grh_size, garbage);
    if (receives_of(*target).empty()) {
        ++fabric().statistics.datagrams_without_receive;
    } else {
        deliver(*target, request.work, bytes);
    }
    return IBV_WC_SUCCESS;
}

bool are_joined(const QueuePair& pair, const QueuePair* target) {
    if (!takes_packets(target, pair) || target->attributes.dest_qp_num != pair.qp_num) return false;
    return is_iwarp(pair.context) ||
           (pair.path.mirrors(target->path) && pair.attributes.path_mtu == target->attributes.path_mtu &&
            pair.attributes.sq_psn == target->attributes.rq_psn);
}

std::optional<ibv_wc_status> retry(const QueuePair& pair, Request& request) {
    if (!request.gives_up_at) {
        request.gives_up_at = Clock::now() + retry_time;
        pair.after(retry_time, &QueuePair::run);
    }
    return Clock::now() >= *request.gives_up_at ? std::optional{IBV_WC_RETRY_EXC_ERR} : std::nullopt;
}

/// Nothing while the peer is not ready for it.
std::optional<ibv_wc_status> transfer(QueuePair& pair, QueuePair& target, const Request& request, const Bytes& bytes) {
    const ibv_send_wr& work = request.work;
    const bool needs_receive = is_send(work) || work.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
    if (target.stalled_receive) return std::nullopt;
    if (needs_receive && receives_of(target).empty()) {
        if (is_iwarp(pair.context)) {  // It has no RNR NAK.
            static_cast<Context*>(target.context)->raise(IBV_EVENT_QP_FATAL, &target);
            return IBV_WC_REM_OP_ERR;
        }
        if (target.srq != nullptr) static_cast<SharedQueue*>(target.srq)->waiting_senders.insert(pair.qp_num);
        return pair.attributes.rnr_retry < 7 ? std::optional{IBV_WC_RNR_RETRY_EXC_ERR} : std::nullopt;
    }
    if (is_send(work) && fabric().conditions.messages_stall) {
        target.stalled_receive = take_receive(target);
        return std::nullopt;
    }
    const ibv_wc_status status = is_send(work) ? IBV_WC_SUCCESS : access_memory(pair, target, request, bytes);
    return status == IBV_WC_SUCCESS && needs_receive ? deliver(target, work, bytes) : status;
}

/// Nothing while it has to wait.
std::optional<ibv_wc_status> carry_out(QueuePair& pair, Request& request) {
    if (request.work.opcode == IBV_WR_BIND_MW) return bind(pair, request);
    Bytes bytes = request.inlined;
    if (bytes.empty() && !gather(pair, request.segments, bytes)) return IBV_WC_LOC_PROT_ERR;
    static const bool corrupts = std::getenv("TEST_DEVICE_CORRUPTS") != nullptr;
    if (corrupts && bytes.size() >= 1024) bytes[bytes.size() / 2] ^= 1;
    if (pair.qp_type == IBV_QPT_UD) return send_datagram(pair, request, std::move(bytes));

    QueuePair* target = fabric().find(pair.attributes.dest_qp_num);
    if (!are_joined(pair, target)) return retry(pair, request);
    request.gives_up_at.reset();
    const auto status = transfer(pair, *target, request, bytes);
    if (!status || *status == IBV_WC_SUCCESS || *status == IBV_WC_LOC_PROT_ERR || *status == IBV_WC_RNR_RETRY_EXC_ERR)
        return status;
    target->fail();
    if (!is_iwarp(pair.context)) return status;
    // iWARP completes a send or a write once TCP has it. The peer's refusal only ends the connection.
    return request.work.opcode == IBV_WR_RDMA_READ ? IBV_WC_WR_FLUSH_ERR : IBV_WC_SUCCESS;
}

}  // namespace

size_t length_of(std::span<const ibv_sge> segments) {
    return std::accumulate(segments.begin(), segments.end(), size_t{},
                           [](size_t sum, const ibv_sge& each) { return sum + each.length; });
}

void QueuePair::ring() {
    const auto delay = fabric().conditions.work_time;
    if (delay == delay.zero()) return run();
    if (!requests.empty() && !std::exchange(is_due, true)) after(delay, &QueuePair::run);
}

void QueuePair::run() {
    is_due = false;
    while (state == IBV_QPS_RTS && !requests.empty() && !is_lost(*this)) {
        const auto status = carry_out(*this, requests.front());
        if (!status) return;
        complete_request(*this, requests.front(), *status);
        requests.pop_front();
        // As soft-iWARP does, it reports a bad local key in both ways.
        if (*status == IBV_WC_LOC_PROT_ERR && is_iwarp(context))
            static_cast<Context*>(context)->raise(IBV_EVENT_QP_FATAL, this);
        if (*status != IBV_WC_SUCCESS) fail();
    }
}

void QueuePair::fail() {
    if (std::exchange(state, IBV_QPS_ERR) != IBV_QPS_ERR)
        owes_last_wqe = srq != nullptr && driver_of(context).raises_last_wqe;
    after(fabric().conditions.flush_time, &QueuePair::flush);
    if (const auto abort = std::exchange(abort_connection, {})) abort();
}

void QueuePair::flush() {
    if (state != IBV_QPS_ERR || is_lost(*this)) return;
    for (const Request& request : std::exchange(requests, {})) complete_request(*this, request, IBV_WC_WR_FLUSH_ERR);
    if (const auto stalled = std::exchange(stalled_receive, {})) receives.push_front(*stalled);
    for (const Receive& receive : std::exchange(receives, {}))
        complete_receive(*this, {.entry = entry_of(*this, receive.id, IBV_WC_WR_FLUSH_ERR)});
    if (std::exchange(owes_last_wqe, false)) static_cast<Context*>(context)->raise(IBV_EVENT_QP_LAST_WQE_REACHED, this);
}

void QueuePair::wake_peer() const {
    if (QueuePair* peer = fabric().find(attributes.dest_qp_num)) peer->ring();
}

}  // namespace test::device
