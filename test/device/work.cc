// The test device's data path. A request is carried out inside its post, or inside the post of the
// receive that it was waiting for.
#include <pthread.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <span>

#include "test/device/objects.h"

namespace test::device {
namespace {

using Bytes = std::vector<uint8_t>;
constexpr size_t datagram_header = 40;

uint8_t* resolve(ibv_qp& pair, uint32_t key, uint64_t address, uint64_t length, unsigned right) {
    const auto found = fabric().keys.find(key);
    if (found == fabric().keys.end()) return nullptr;
    const Access& access = found->second;
    const uint64_t offset = address - access.base;
    const bool is_allowed = access.pd == pair.pd && (access.rights & right) == right &&
                            (access.only_through == nullptr || access.only_through == &pair) &&
                            offset <= access.length && length <= access.length - offset;
    return is_allowed ? reinterpret_cast<uint8_t*>(access.address + offset) : nullptr;
}

size_t length_of(std::span<const ibv_sge> segments) {
    return std::accumulate(segments.begin(), segments.end(), size_t{},
                           [](size_t sum, const ibv_sge& each) { return sum + each.length; });
}

/// The last byte lands last.
void place(uint8_t* target, std::span<const uint8_t> bytes) {
    if (bytes.empty()) return;
    std::memcpy(target, bytes.data(), bytes.size() - 1);
    std::atomic_ref{target[bytes.size() - 1]} = bytes.back();
}

bool gather(ibv_qp& pair, std::span<const ibv_sge> segments, Bytes& bytes) {
    for (const ibv_sge& segment : segments) {
        const uint8_t* source = resolve(pair, segment.lkey, segment.addr, segment.length, 0);
        if (source == nullptr) return false;
        bytes.insert(bytes.end(), source, source + segment.length);
    }
    return true;
}

bool scatter(ibv_qp& pair, std::span<const ibv_sge> segments, std::span<const uint8_t> bytes) {
    for (const ibv_sge& segment : segments) {
        uint8_t* target = resolve(pair, segment.lkey, segment.addr, segment.length, IBV_ACCESS_LOCAL_WRITE);
        if (target == nullptr) return false;
        const size_t size = std::min<size_t>(segment.length, bytes.size());
        place(target, bytes.first(size));
        bytes = bytes.subspan(size);
    }
    return true;
}

ibv_wc completion_of(const ibv_qp& pair, uint64_t id, ibv_wc_status status, ibv_wc_opcode opcode) {
    ibv_wc completion{};
    completion.wr_id = id;
    completion.status = status;
    completion.opcode = opcode;
    completion.qp_num = pair.qp_num;
    return completion;
}

void complete_request(QueuePair& pair, const ibv_send_wr& work, ibv_wc_status status) {
    if (status == IBV_WC_SUCCESS && (work.send_flags & IBV_SEND_SIGNALED) == 0) return;
    static_cast<CompletionQueue*>(pair.send_cq)->push(completion_of(pair, work.wr_id, status, IBV_WC_SEND), false);
}

std::deque<Receive>& receives_of(QueuePair& pair) {
    return pair.srq != nullptr ? static_cast<SharedQueue*>(pair.srq)->receives : pair.receives;
}

bool invalidate(const QueuePair& target, uint32_t key) {
    for (Window* window : fabric().windows) {
        if (window->region == nullptr || window->bound_key != key || fabric().keys[key].only_through != &target)
            continue;
        window->unbind();
        return true;
    }
    return false;
}

/// Takes the target's next receive. Returns what the sender hears.
ibv_wc_status deliver(QueuePair& target, const ibv_send_wr& work, const Bytes& bytes) {
    const Receive receive = std::move(receives_of(target).front());
    receives_of(target).pop_front();
    if (auto* shared = static_cast<SharedQueue*>(target.srq);
        shared != nullptr && shared->receives.size() < shared->attributes.srq_limit) {
        shared->attributes.srq_limit = 0;
        static_cast<Context*>(shared->context)->raise(IBV_EVENT_SRQ_LIMIT_REACHED, shared);
    }

    ibv_wc completion = completion_of(target, receive.id, IBV_WC_SUCCESS, IBV_WC_RECV);
    completion.byte_len = bytes.size();
    completion.imm_data = work.imm_data;
    if (work.opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
        completion.opcode = IBV_WC_RECV_RDMA_WITH_IMM;
        completion.wc_flags = IBV_WC_WITH_IMM;
    } else if (bytes.size() > length_of(receive.segments)) {
        completion.status = IBV_WC_LOC_LEN_ERR;
    } else if (!scatter(target, receive.segments, bytes)) {
        completion.status = IBV_WC_LOC_PROT_ERR;
    } else if (work.opcode == IBV_WR_SEND_WITH_INV) {
        completion.wc_flags = IBV_WC_WITH_INV;
        if (!invalidate(target, work.invalidate_rkey)) completion.status = IBV_WC_LOC_ACCESS_ERR;
    }
    static_cast<CompletionQueue*>(target.recv_cq)->push(completion, (work.send_flags & IBV_SEND_SOLICITED) != 0);
    if (completion.status == IBV_WC_SUCCESS) return IBV_WC_SUCCESS;
    return completion.status == IBV_WC_LOC_LEN_ERR ? IBV_WC_REM_INV_REQ_ERR : IBV_WC_REM_OP_ERR;
}

ibv_wc_status access_memory(QueuePair& pair, QueuePair& target, const Request& request, const Bytes& bytes) {
    const ibv_send_wr& work = request.work;
    const size_t length = length_of(request.segments);
    const bool is_atomic = work.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || work.opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
    const bool is_read = work.opcode == IBV_WR_RDMA_READ;
    if (length == 0) return IBV_WC_SUCCESS;
    uint8_t* memory =
        is_atomic ? resolve(target, work.wr.atomic.rkey, work.wr.atomic.remote_addr, length, IBV_ACCESS_REMOTE_ATOMIC)
                  : resolve(target, work.wr.rdma.rkey, work.wr.rdma.remote_addr, length,
                            is_read ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE);
    if (memory == nullptr) {
        static_cast<Context*>(target.context)->raise(IBV_EVENT_QP_ACCESS_ERR, &target);
        return IBV_WC_REM_ACCESS_ERR;
    }
    if (!is_atomic && !is_read) {
        place(memory, bytes);
    } else if (!scatter(pair, request.segments, {memory, length})) {
        return IBV_WC_LOC_PROT_ERR;
    }
    auto* word = reinterpret_cast<uint64_t*>(memory);
    if (work.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) *word += work.wr.atomic.compare_add;
    if (work.opcode == IBV_WR_ATOMIC_CMP_AND_SWP && *word == work.wr.atomic.compare_add) *word = work.wr.atomic.swap;
    return IBV_WC_SUCCESS;
}

void bind(QueuePair& pair, ibv_mw* mw, uint32_t key, const ibv_mw_bind_info& info) {
    auto& window = *static_cast<Window*>(mw);
    window.unbind();
    if (info.length == 0) return;
    window.region = static_cast<Region*>(info.mr);
    window.bound_key = key;
    ++window.region->windows;
    const Access& under = fabric().keys[info.mr->lkey];
    const bool is_zero_based = (info.mw_access_flags & IBV_ACCESS_ZERO_BASED) != 0;
    fabric().keys[key] = {mw->pd,      is_zero_based ? 0 : info.addr, under.address + (info.addr - under.base),
                          info.length, info.mw_access_flags,          mw->type == IBV_MW_TYPE_2 ? &pair : nullptr};
}

/// Nothing while the peer is not ready for it.
std::optional<ibv_wc_status> carry_out(QueuePair& pair, const Request& request) {
    const ibv_send_wr& work = request.work;
    if (work.opcode == IBV_WR_BIND_MW) return IBV_WC_SUCCESS;
    Bytes bytes = request.inlined;
    if (bytes.empty() && !gather(pair, request.segments, bytes)) return IBV_WC_LOC_PROT_ERR;

    QueuePair* target = fabric().find(pair.qp_type == IBV_QPT_UD ? work.wr.ud.remote_qpn : pair.peer_number);
    if (pair.qp_type == IBV_QPT_UD) {
        bytes.insert(bytes.begin(), datagram_header, 0);
        if (target != nullptr && target->state == IBV_QPS_RTS && !receives_of(*target).empty())
            deliver(*target, work, bytes);
        return IBV_WC_SUCCESS;
    }
    if (target == nullptr || target->state == IBV_QPS_ERR) return IBV_WC_RETRY_EXC_ERR;

    const bool is_send = work.opcode == IBV_WR_SEND || work.opcode == IBV_WR_SEND_WITH_INV;
    const bool needs_receive = is_send || work.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
    if (target->state < IBV_QPS_RTR || (needs_receive && receives_of(*target).empty())) return std::nullopt;
    ibv_wc_status status = is_send ? IBV_WC_SUCCESS : access_memory(pair, *target, request, bytes);
    if (status == IBV_WC_SUCCESS && needs_receive) status = deliver(*target, work, bytes);
    if (status != IBV_WC_SUCCESS && status != IBV_WC_LOC_PROT_ERR) target->fail();
    return status;
}

/// A post returns its error, and leaves errno stale.
template <class Work, class Post>
int post(const ibv_context* context, const char* name, Work* work, Work** refused, Post post_one) {
    if (context->device->name[0] == 'r') pthread_testcancel();
    const Call call;
    int result = Call::fails(name) ? errno : 0;
    for (; work != nullptr && result == 0; work = work->next) result = post_one(*(*refused = work));
    errno = EDOM;
    return result;
}

int post_request(QueuePair& pair, const ibv_send_wr& work) {
    if (pair.state < IBV_QPS_RTS || static_cast<uint32_t>(work.num_sge) > pair.capacity.max_send_sge) return EINVAL;
    if (pair.requests.size() >= pair.capacity.max_send_wr) return ENOMEM;
    Request request{work, {work.sg_list, work.sg_list + work.num_sge}, {}};
    if ((work.send_flags & IBV_SEND_INLINE) != 0) {
        if (length_of(request.segments) > pair.capacity.max_inline_data) return EINVAL;
        for (const ibv_sge& each : request.segments)
            std::copy_n(reinterpret_cast<const uint8_t*>(each.addr), each.length, std::back_inserter(request.inlined));
    }
    if (work.opcode == IBV_WR_BIND_MW) bind(pair, work.bind_mw.mw, work.bind_mw.rkey, work.bind_mw.bind_info);
    pair.requests.push_back(std::move(request));
    pair.state == IBV_QPS_ERR ? pair.fail() : pair.run();
    return 0;
}

int post_send(ibv_qp* qp, ibv_send_wr* work, ibv_send_wr** refused) {
    return post(qp->context, "ibv_post_send", work, refused,
                [&](const ibv_send_wr& each) { return post_request(*static_cast<QueuePair*>(qp), each); });
}

int bind_window(ibv_qp* qp, ibv_mw* mw, ibv_mw_bind* request) {
    ibv_send_wr work{};
    work.wr_id = request->wr_id;
    work.opcode = IBV_WR_BIND_MW;
    work.send_flags = request->send_flags;
    work.bind_mw = {mw, ibv_inc_rkey(mw->rkey), request->bind_info};
    ibv_send_wr* refused = nullptr;
    const int result = post_send(qp, &work, &refused);
    if (result == 0) mw->rkey = work.bind_mw.rkey;
    return result;
}

int queue_receive(std::deque<Receive>& receives, uint32_t depth, const ibv_recv_wr& work) {
    if (receives.size() >= depth) return ENOMEM;
    receives.push_back({work.wr_id, {work.sg_list, work.sg_list + work.num_sge}});
    return 0;
}

int post_receive(ibv_qp* qp, ibv_recv_wr* work, ibv_recv_wr** refused) {
    auto& pair = *static_cast<QueuePair*>(qp);
    return post(qp->context, "ibv_post_recv", work, refused, [&](const ibv_recv_wr& each) {
        const int result = queue_receive(pair.receives, pair.capacity.max_recv_wr, each);
        pair.state == IBV_QPS_ERR ? pair.fail() : pair.wake_peer();
        return result;
    });
}

int post_shared(ibv_srq* srq, ibv_recv_wr* work, ibv_recv_wr** refused) {
    auto& shared = *static_cast<SharedQueue*>(srq);
    return post(srq->context, "ibv_post_srq_recv", work, refused, [&](const ibv_recv_wr& each) {
        const int result = queue_receive(shared.receives, shared.attributes.max_wr, each);
        for (const auto& [number, pair] : fabric().queue_pairs) {
            if (pair->srq == srq) pair->wake_peer();
        }
        return result;
    });
}

int poll(ibv_cq* cq, int room, ibv_wc* completions) {
    const Call call;
    auto& entries = static_cast<CompletionQueue*>(cq)->entries;
    int count = 0;
    for (; count < room && !entries.empty(); entries.pop_front()) completions[count++] = entries.front();
    return count;
}

int arm(ibv_cq* cq, int solicited_only) {
    const Call call;
    if (Call::fails("ibv_req_notify_cq")) return errno;
    using enum CompletionQueue::Armed;
    auto& armed = static_cast<CompletionQueue*>(cq)->armed;
    armed = std::max(armed, solicited_only != 0 ? for_solicited : for_any);
    return 0;
}

}  // namespace

void repeat_last_completion(void (*change)(ibv_wc&)) {
    const Call call;
    auto [queue, completion] = fabric().last_completion;
    if (change != nullptr) change(completion);
    queue->push(completion, false);
}

void CompletionQueue::push(const ibv_wc& completion, bool is_solicited) {
    fabric().last_completion = {this, completion};
    if (std::ssize(entries) >= cqe) {
        if (!has_overrun) static_cast<Context*>(context)->raise(IBV_EVENT_CQ_ERR, this);
        has_overrun = true;
        return;
    }
    entries.push_back(completion);
    if (armed < (is_solicited || completion.status != IBV_WC_SUCCESS ? Armed::for_solicited : Armed::for_any)) return;
    armed = Armed::no;
    if (channel != nullptr) static_cast<Channel*>(channel)->events.push(this);
}

void QueuePair::run() {
    while (state == IBV_QPS_RTS && !requests.empty()) {
        Request request = std::move(requests.front());
        requests.pop_front();
        const auto status = carry_out(*this, request);
        if (!status) return requests.push_front(std::move(request));
        complete_request(*this, request.work, *status);
        if (*status != IBV_WC_SUCCESS) fail();
    }
}

void QueuePair::fail() {
    state = IBV_QPS_ERR;
    for (; !requests.empty(); requests.pop_front()) complete_request(*this, requests.front().work, IBV_WC_WR_FLUSH_ERR);
    for (; !receives.empty(); receives.pop_front()) {
        static_cast<CompletionQueue*>(recv_cq)->push(
            completion_of(*this, receives.front().id, IBV_WC_WR_FLUSH_ERR, IBV_WC_RECV), false);
    }
}

void QueuePair::wake_peer() {
    if (QueuePair* peer = fabric().find(peer_number)) peer->run();
}

void add_data_path(ibv_context_ops& operations) {
    operations.post_send = post_send;
    operations.post_recv = post_receive;
    operations.post_srq_recv = post_shared;
    operations.bind_mw = bind_window;
    operations.poll_cq = poll;
    operations.req_notify_cq = arm;
}

}  // namespace test::device
