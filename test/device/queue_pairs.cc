// The test device's part of libibverbs that makes queue pairs and moves them between states.
#include <algorithm>
#include <utility>

#include "test/device/objects.h"

namespace test::device {
namespace {

struct Transition {
    ibv_qp_state from;
    ibv_qp_state to;
    ibv_qp_type type;
    int required;
    int optional;
};

constexpr int location = IBV_QP_PKEY_INDEX | IBV_QP_PORT;
constexpr int rc_running = IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER;

/// From the InfiniBand specification. Any state may also go to RESET, and any but RESET to ERR, with no attribute.
constexpr std::array<Transition, 10> transitions{{
    {IBV_QPS_RESET, IBV_QPS_INIT, IBV_QPT_RC, location | IBV_QP_ACCESS_FLAGS, 0},
    {IBV_QPS_INIT, IBV_QPS_INIT, IBV_QPT_RC, 0, location | IBV_QP_ACCESS_FLAGS},
    {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPT_RC,
     IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
     IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX},
    {IBV_QPS_RTR, IBV_QPS_RTS, IBV_QPT_RC,
     IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC, rc_running},
    {IBV_QPS_RTS, IBV_QPS_RTS, IBV_QPT_RC, 0, rc_running},
    {IBV_QPS_RESET, IBV_QPS_INIT, IBV_QPT_UD, location | IBV_QP_QKEY, 0},
    {IBV_QPS_INIT, IBV_QPS_INIT, IBV_QPT_UD, 0, location | IBV_QP_QKEY},
    {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPT_UD, 0, IBV_QP_PKEY_INDEX | IBV_QP_QKEY},
    {IBV_QPS_RTR, IBV_QPS_RTS, IBV_QPT_UD, IBV_QP_SQ_PSN, IBV_QP_CUR_STATE | IBV_QP_QKEY},
    {IBV_QPS_RTS, IBV_QPS_RTS, IBV_QPT_UD, 0, IBV_QP_CUR_STATE | IBV_QP_QKEY},
}};

bool is_allowed(const QueuePair& pair, ibv_qp_state next, int mask) {
    mask &= ~IBV_QP_STATE;
    if (next == IBV_QPS_RESET) return mask == 0;
    if (next == IBV_QPS_ERR) return mask == 0 && pair.state != IBV_QPS_RESET;
    return std::ranges::any_of(transitions, [&](const Transition& each) {
        return each.from == pair.state && each.to == next && each.type == pair.qp_type &&
               (mask & ~each.optional) == each.required;
    });
}

ibv_qp_attr merged(ibv_qp_attr attributes, const ibv_qp_attr& wanted, int mask) {
    const auto take = [&](int bit, auto member) {
        if ((mask & bit) != 0) attributes.*member = wanted.*member;
    };
    take(IBV_QP_ACCESS_FLAGS, &ibv_qp_attr::qp_access_flags);
    take(IBV_QP_PKEY_INDEX, &ibv_qp_attr::pkey_index);
    take(IBV_QP_PORT, &ibv_qp_attr::port_num);
    take(IBV_QP_QKEY, &ibv_qp_attr::qkey);
    take(IBV_QP_AV, &ibv_qp_attr::ah_attr);
    take(IBV_QP_PATH_MTU, &ibv_qp_attr::path_mtu);
    take(IBV_QP_DEST_QPN, &ibv_qp_attr::dest_qp_num);
    take(IBV_QP_RQ_PSN, &ibv_qp_attr::rq_psn);
    take(IBV_QP_SQ_PSN, &ibv_qp_attr::sq_psn);
    take(IBV_QP_MAX_DEST_RD_ATOMIC, &ibv_qp_attr::max_dest_rd_atomic);
    take(IBV_QP_MAX_QP_RD_ATOMIC, &ibv_qp_attr::max_rd_atomic);
    take(IBV_QP_TIMEOUT, &ibv_qp_attr::timeout);
    take(IBV_QP_RETRY_CNT, &ibv_qp_attr::retry_cnt);
    take(IBV_QP_RNR_RETRY, &ibv_qp_attr::rnr_retry);
    take(IBV_QP_MIN_RNR_TIMER, &ibv_qp_attr::min_rnr_timer);
    return attributes;
}

void count_users(QueuePair& pair, int change) {
    for (ibv_cq* cq : {pair.send_cq, pair.recv_cq}) static_cast<CompletionQueue*>(cq)->users += change;
    if (pair.srq != nullptr) static_cast<SharedQueue*>(pair.srq)->users += change;
}

/// Its work goes without a completion, and that includes a receive that it has taken from an SRQ.
void discard_work(QueuePair& pair) {
    for (ibv_cq* cq : {pair.send_cq, pair.recv_cq}) {
        if (!driver_of(pair.context).purges_completions) break;
        std::erase_if(static_cast<CompletionQueue*>(cq)->entries, [&](const Completion& each) {
            if (each.entry.qp_num == pair.qp_num) each.free_slots();
            return each.entry.qp_num == pair.qp_num;
        });
    }
    pair.requests.clear();
    pair.receives.clear();
    pair.stalled_receive.reset();
    pair.requests_freed = pair.requests_posted;
    pair.receive_slots_in_use = 0;
}

bool is_within_limits(const ibv_qp_init_attr& wanted, const Driver& driver) {
    const ibv_qp_cap& capacity = wanted.cap;
    static const bool has_none = std::getenv("TEST_DEVICE_NO_QPS") != nullptr;
    if (has_none || (wanted.qp_type == IBV_QPT_RC && !driver.has_rc)) return false;
    if (driver.refuses_empty_lists && wanted.srq == nullptr && capacity.max_recv_wr == 0) return false;
    return std::cmp_less_equal(std::max(capacity.max_send_wr, capacity.max_recv_wr), driver.max_qp_wr) &&
           std::cmp_less_equal(std::max(capacity.max_send_sge, capacity.max_recv_sge), driver.max_sge) &&
           (wanted.qp_type == IBV_QPT_RC || driver.transport != IBV_TRANSPORT_IWARP);
}

}  // namespace

int modify(QueuePair& pair, const ibv_qp_attr& wanted, int mask) {
    const ibv_qp_state next = (mask & IBV_QP_STATE) != 0 ? wanted.qp_state : pair.state;
    const ibv_qp_attr attributes = merged(pair.attributes, wanted, mask);
    if (is_iwarp(pair.context)) {
        // Its states are idle, RTS and error, and only the connection manager can reach RTS.
        if (next == IBV_QPS_RTS || (pair.state >= IBV_QPS_RTS && next == IBV_QPS_INIT)) return EINVAL;
    } else {
        Card& card = card_of(pair.context);
        if (!is_allowed(pair, next, mask) || (next != IBV_QPS_RESET && card.port(attributes.port_num) == nullptr) ||
            std::max(attributes.max_rd_atomic, attributes.max_dest_rd_atomic) > driver_of(pair.context).max_rd_atomic)
            return EINVAL;
        if ((mask & IBV_QP_AV) != 0) {
            const auto path = Path::of(card, attributes.ah_attr);
            if (!path || attributes.ah_attr.port_num != attributes.port_num) return EINVAL;
            if (!path->resolve()) return errno;
            pair.path = *path;
        }
    }

    pair.attributes = attributes;
    if (next == IBV_QPS_ERR) {
        pair.fail();
        return 0;
    }
    if (next == IBV_QPS_RESET) discard_work(pair);
    pair.state = next;
    pair.wake_peer();
    return 0;
}

void silence_newest_queue_pair() {
    const Call call;
    auto& pairs = fabric().queue_pairs;
    std::find_if(pairs.rbegin(), pairs.rend(), [](const auto& each) {
        return each.second->qp_type == IBV_QPT_RC;
    })->second->is_silent = true;
}

QueuePairView newest_queue_pair() {
    const Call call;
    const QueuePair& pair = *fabric().queue_pairs.rbegin()->second;
    return {pair.attributes, pair.send_queue_bytes, pair.recv_cq->cqe};
}

}  // namespace test::device

using namespace test::device;

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
    const Call call;
    Call::take_control_time();
    const Driver& driver = driver_of(pd->context);
    if (!is_within_limits(*qp_init_attr, driver)) return refuse_size(pd->context);
    ibv_qp_cap capacity = qp_init_attr->cap;
    const size_t send_queue_bytes = driver.size_queues(capacity, qp_init_attr->qp_type);
    if (send_queue_bytes == 0) return refuse_size(pd->context);

    auto* pair = make_in<QueuePair>(pd);
    if (pair == nullptr) return nullptr;
    pair->qp_context = qp_init_attr->qp_context;
    pair->send_cq = qp_init_attr->send_cq;
    pair->recv_cq = qp_init_attr->recv_cq;
    pair->srq = qp_init_attr->srq;
    pair->qp_type = qp_init_attr->qp_type;
    pair->attributes.cap = qp_init_attr->cap = capacity;
    pair->send_queue_bytes = send_queue_bytes;
    pair->qp_num = ++fabric().last_number;
    fabric().queue_pairs[pair->qp_num] = pair;
    count_users(*pair, 1);
    if (!fabric().engine) fabric().engine = std::make_unique<Engine>();
    return pair;
}

int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
    const Call call;
    Call::take_control_time();
    if (attr->qp_state == IBV_QPS_ERR) Call::write_to_stream();
    return Call::fails_on(qp->context) ? errno : modify(*static_cast<QueuePair*>(qp), *attr, attr_mask);
}

int ibv_query_qp(ibv_qp* qp, ibv_qp_attr* attr, int /*attr_mask*/, ibv_qp_init_attr* /*init_attr*/) {
    const Call call;
    if (Call::fails_on(qp->context)) return errno;
    *attr = static_cast<QueuePair*>(qp)->attributes;
    attr->qp_state = qp->state;
    return 0;
}

int ibv_destroy_qp(ibv_qp* qp) {
    std::unique_ptr<Engine> idle_engine;
    const Call call;
    Call::take_control_time();
    auto* pair = static_cast<QueuePair*>(qp);
    while (pair->is_connecting) Call::wait(fabric().connect_has_ended);
    pair->fail();
    discard_work(*pair);
    fabric().queue_pairs.erase(pair->qp_num);
    count_users(*pair, -1);
    if (fabric().queue_pairs.empty()) idle_engine = std::move(fabric().engine);
    return free_in_domain(pair);
}
