// The test device's part of librdmacm that makes ids, resolves their addresses and hands out their events.
#include <algorithm>
#include <bit>
#include <cstring>

#include "test/device/ids.h"

namespace test::device {
namespace {

void destroy(Id& id) {
    while (id.awaits_mpa_reply) Call::wait(fabric().connect_has_ended);
    // The requests that a listener has not handed out go with it.
    std::vector<Id*> orphans;
    static_cast<EventChannel*>(id.channel)->events.drop([&](const std::unique_ptr<Event>& event) {
        if (event->listen_id == &id) orphans.push_back(&own(event->id));
        return event->id == &id || event->listen_id == &id;
    });
    for (Id* orphan : orphans) destroy(*orphan);
    if (QueuePair* pair = fabric().find(id.own_queue); pair != nullptr && pair->abort_connection) pair->fail();
    id.part();
    static_cast<EventChannel*>(id.channel)->events.drop([&](const auto& event) { return event->id == &id; });
    ids().erase(id.number);
    delete &id;
}

/// On RoCE the kernel takes the newest version that the port has.
ibv_ah_attr route_of(const Id& id) {
    const Port& port = *id.port;
    const Port* target = port_at(id.route.addr.dst_addr);
    ibv_ah_attr vector{};
    vector.port_num = port.number;
    vector.is_global = port.needs_grh() ? 1 : 0;
    vector.grh.traffic_class = id.type_of_service;
    if (target == nullptr) return vector;
    vector.dlid = target->lid;
    vector.grh.dgid =
        std::bit_cast<ibv_gid>(port.is_roce() ? gid_of(id.route.addr.dst_sin.sin_addr.s_addr) : target->gids[0]->gid);
    const GidEntry source{gid_of(id.route.addr.src_sin.sin_addr.s_addr), port.profile->gid_types.back()};
    if (port.is_roce()) vector.grh.sgid_index = std::ranges::find(port.gids, source) - port.gids.begin();
    return vector;
}

/// Returns the mask for the state in `attributes`.
int describe_queue_pair(const Id& id, ibv_qp_attr& attributes) {
    const ibv_qp_state state = attributes.qp_state;
    attributes = {};
    attributes.qp_state = state;
    attributes.port_num = id.port->number;
    attributes.qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
    if (is_iwarp(id.verbs)) return IBV_QP_PORT | (state == IBV_QPS_RTS ? 0 : IBV_QP_STATE | IBV_QP_ACCESS_FLAGS);
    if (state == IBV_QPS_INIT) return IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX | IBV_QP_PORT;

    attributes.ah_attr = route_of(id);
    attributes.path_mtu = IBV_MTU_4096;
    attributes.dest_qp_num = id.peers_parameters.qp_num;
    attributes.max_dest_rd_atomic = id.peers_parameters.responder_resources;
    attributes.max_rd_atomic = id.peers_parameters.initiator_depth;
    attributes.timeout = 19;
    attributes.retry_cnt = 7;
    attributes.rnr_retry = id.peers_parameters.rnr_retry_count;
    if (state == IBV_QPS_RTR) {
        return IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
               IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    }
    return IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
           IBV_QP_MAX_QP_RD_ATOMIC;
}

int move_own_queue_pair(const Id& id, ibv_qp_state state) {
    ibv_qp_attr attributes{};
    attributes.qp_state = state;
    const int mask = describe_queue_pair(id, attributes);
    return modify(*static_cast<QueuePair*>(id.qp), attributes, mask);
}

}  // namespace

std::map<uint32_t, Id*>& ids() {
    static auto& all = *new std::map<uint32_t, Id*>;
    return all;
}

Id& Id::make(rdma_event_channel* channel, void* context, rdma_port_space space) {
    auto* id = new Id{{}};
    id->channel = channel;
    id->context = context;
    id->ps = space;
    id->number = ++fabric().last_number;
    return *(ids()[id->number] = id);
}

bool Id::attach(const sockaddr& address) {
    port = port_at(address);
    if (port == nullptr) return false;
    Card& card = *port->card;
    if (card.manager_context == nullptr) card.manager_context = new Context{card};
    verbs = card.manager_context;
    port_num = port->number;
    std::memcpy(&route.addr.src_sin, &address, sizeof(sockaddr_in));
    return true;
}

Event& Id::notify(rdma_cm_event_type type, int status, const rdma_conn_param& parameters, size_t padded_size) {
    auto event = std::make_unique<Event>(Event{{this, nullptr, type, status, {parameters}}});
    const auto* bytes = static_cast<const uint8_t*>(parameters.private_data);
    event->bytes.assign(bytes, bytes + parameters.private_data_len);
    event->bytes.resize(std::max(event->bytes.size(), padded_size));
    event->param.conn.private_data = event->bytes.data();
    event->param.conn.private_data_len = static_cast<uint8_t>(event->bytes.size());
    Event& queued = *event;
    static_cast<EventChannel*>(channel)->events.push(std::move(event));
    return queued;
}

Id* listener_at(const sockaddr_in& address, rdma_port_space space) {
    for (const auto& [number, id] : ids()) {
        const sockaddr_in& bound = id->route.addr.src_sin;
        if (id->is_listening && id->ps == space && bound.sin_port == address.sin_port &&
            bound.sin_addr.s_addr == address.sin_addr.s_addr)
            return id;
    }
    return nullptr;
}

int start_own_queue_pair(Id& id) {
    for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
        if (const int problem = move_own_queue_pair(id, state); problem != 0) return problem;
    }
    return 0;
}

void raise(rdma_cm_event_type type, int status) {
    const Call call;
    for (const auto& [number, id] : ids()) {
        if (!id->is_listening) id->notify(type, status);
    }
}

}  // namespace test::device

using namespace test::device;

rdma_event_channel* rdma_create_event_channel() {
    const Call call;
    if (Call::fails()) return nullptr;
    auto* channel = new EventChannel{{}};
    channel->fd = channel->events.descriptor();
    return channel;
}

void rdma_destroy_event_channel(rdma_event_channel* channel) {
    const Call call;
    delete static_cast<EventChannel*>(channel);
}

int rdma_create_id(rdma_event_channel* channel, rdma_cm_id** id, void* context, rdma_port_space ps) {
    const Call call;
    if (Call::fails()) return -1;
    *id = &Id::make(channel, context, ps);
    return 0;
}

int rdma_destroy_id(rdma_cm_id* id) {
    const Call call;
    Call::write_to_stream();
    destroy(own(id));
    return 0;
}

int rdma_bind_addr(rdma_cm_id* id, sockaddr* addr) {
    const Call call;
    if (Call::fails()) return -1;
    if (!own(id).attach(*addr)) return fail_with(ENODEV);
    return listener_at(id->route.addr.src_sin, id->ps) == nullptr ? 0 : fail_with(EADDRINUSE);
}

int rdma_listen(rdma_cm_id* id, int /*backlog*/) {
    const Call call;
    if (Call::fails()) return -1;
    own(id).is_listening = true;
    return 0;
}

/// A route leaves by the port that has the peer's address.
int rdma_resolve_addr(rdma_cm_id* id, sockaddr* /*src_addr*/, sockaddr* dst_addr, int /*timeout_ms*/) {
    const Call call;
    if (Call::fails()) return -1;
    if (dst_addr->sa_family != AF_INET) return fail_with(ENETUNREACH);
    std::memcpy(&id->route.addr.dst_sin, dst_addr, sizeof(sockaddr_in));
    if (own(id).address_tries++ < fabric().conditions.resolutions_to_lose || !own(id).attach(*dst_addr) ||
        own(id).port->state != IBV_PORT_ACTIVE) {
        own(id).notify(RDMA_CM_EVENT_ADDR_ERROR, -ETIMEDOUT);
    } else {
        id->route.addr.src_sin.sin_port = htons(static_cast<uint16_t>(++fabric().last_number | 0x8000));
        own(id).notify(RDMA_CM_EVENT_ADDR_RESOLVED);
    }
    return 0;
}

int rdma_resolve_route(rdma_cm_id* id, int /*timeout_ms*/) {
    const Call call;
    if (Call::fails()) return -1;
    const bool is_lost = own(id).route_tries++ < fabric().conditions.resolutions_to_lose;
    own(id).notify(is_lost ? RDMA_CM_EVENT_ROUTE_ERROR : RDMA_CM_EVENT_ROUTE_RESOLVED, is_lost ? -ETIMEDOUT : 0);
    return 0;
}

int rdma_set_option(rdma_cm_id* id, int level, int optname, void* optval, size_t optlen) {
    const Call call;
    if (Call::fails()) return -1;
    if (level != RDMA_OPTION_ID || optname != RDMA_OPTION_ID_TOS) return 0;
    if (optlen != sizeof(uint8_t)) return fail_with(EINVAL);
    own(id).type_of_service = *static_cast<uint8_t*>(optval);
    return 0;
}

extern "C" {
static int init_qp_attr(rdma_cm_id* id, ibv_qp_attr* attributes, int* mask) {
    const Call call;
    if (Call::fails("rdma_init_qp_attr")) return -1;
    *mask = describe_queue_pair(own(id), *attributes);
    return 0;
}

static int send_rtu(rdma_cm_id* id) {
    const Call call;
    if (Call::fails("rdma_establish")) return -1;
    if (own(id).peer == nullptr) return fail_with(EINVAL);
    establish(own(id));
    return 0;
}

// The loader asks these what each of the two names leads to. With null, dlsym does not find it.
static bool is_old() { return std::getenv("TEST_DEVICE_OLD_RDMACM") != nullptr; }
[[gnu::used]] static auto* find_init_qp_attr() { return is_old() ? nullptr : init_qp_attr; }
[[gnu::used]] static auto* find_send_rtu() { return is_old() ? nullptr : send_rtu; }
[[gnu::ifunc("find_init_qp_attr")]] int rdma_init_qp_attr(rdma_cm_id* id, ibv_qp_attr* qp_attr, int* qp_attr_mask);
[[gnu::ifunc("find_send_rtu")]] int rdma_establish(rdma_cm_id* id);
}

int rdma_create_qp(rdma_cm_id* id, ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
    if (id->verbs != pd->context) return fail_with(EINVAL);
    id->qp = ibv_create_qp(pd, qp_init_attr);
    if (id->qp == nullptr) return -1;
    const Call call;
    return move_own_queue_pair(own(id), IBV_QPS_INIT) == 0 ? 0 : fail_with(EINVAL);
}

void rdma_destroy_qp(rdma_cm_id* id) {
    ibv_destroy_qp(id->qp);
    const Call call;
    id->qp = nullptr;
}

__be16 rdma_get_src_port(rdma_cm_id* id) { return id->route.addr.src_sin.sin_port; }

__be16 rdma_get_dst_port(rdma_cm_id* id) { return id->route.addr.dst_sin.sin_port; }

int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
    const Call call;
    if (Call::fails()) return -1;
    auto next = static_cast<EventChannel*>(channel)->events.pop();
    if (!next) return -1;
    *event = next->release();
    Entry::count("CM event", 1);
    if (Id& id = own((*event)->id); (*event)->event == RDMA_CM_EVENT_CONNECT_RESPONSE && id.qp != nullptr) {
        const bool has_started = id.peer != nullptr && start_own_queue_pair(id) == 0;
        if (has_started) establish(id);
        (*event)->event = has_started ? RDMA_CM_EVENT_ESTABLISHED : RDMA_CM_EVENT_CONNECT_ERROR;
    }
    return 0;
}

int rdma_ack_cm_event(rdma_cm_event* event) {
    const Call call;
    Entry::count("CM event", -1);
    delete static_cast<Event*>(event);
    return 0;
}
