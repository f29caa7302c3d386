// The test device's librdmacm.
#include <cstring>
#include <memory>
#include <utility>

#include "test/device/objects.h"

namespace test::device {

std::atomic<int> resolutions_to_lose;

namespace {

struct Event : rdma_cm_event {
    std::vector<uint8_t> bytes{};
};

struct EventChannel : rdma_event_channel {
    Entry entry{"CM channel"};
    EventQueue<std::unique_ptr<Event>> events{};
};

struct Id : rdma_cm_id {
    Entry entry{"CM id"};
    ibv_context device_context{};
    Id* peer{};
    uint32_t own_queue{};
    uint32_t peer_queue{};
    int address_tries{};
    int route_tries{};
    bool is_listening{};
    bool is_connected{};

    [[nodiscard]] bool is_iwarp() const { return verbs->device->transport_type == IBV_TRANSPORT_IWARP; }
};

std::set<Id*> ids;

Id& own(rdma_cm_id* id) { return *static_cast<Id*>(id); }

Event& notify(Id& id, rdma_cm_event_type type, int status = 0, const rdma_conn_param& parameters = {}) {
    auto event = std::make_unique<Event>(Event{{&id, nullptr, type, status, {parameters}}});
    const auto* bytes = static_cast<const uint8_t*>(parameters.private_data);
    event->bytes.assign(bytes, bytes + parameters.private_data_len);
    event->param.conn.private_data = event->bytes.data();
    Event& queued = *event;
    static_cast<EventChannel*>(id.channel)->events.push(std::move(event));
    return queued;
}

Id* make_id(rdma_event_channel* channel, void* context, rdma_port_space space) {
    auto* id = new Id{{}};
    id->channel = channel;
    id->context = context;
    id->ps = space;
    ids.insert(id);
    return id;
}

bool attach(Id& id, const sockaddr& address) {
    id.device_context.device = device_at(address);
    if (id.device_context.device == nullptr) return false;
    id.verbs = &id.device_context;
    id.port_num = 1;
    std::memcpy(&id.route.addr.src_sin, &address, sizeof(sockaddr_in));
    return true;
}

Id* listener_at(const sockaddr_in& address, rdma_port_space space) {
    for (Id* id : ids) {
        const sockaddr_in& bound = id->route.addr.src_sin;
        if (id->is_listening && id->ps == space && bound.sin_port == address.sin_port &&
            bound.sin_addr.s_addr == address.sin_addr.s_addr)
            return id;
    }
    return nullptr;
}

void part(Id& id, const rdma_conn_param& refusal = {}) {
    Id* peer = std::exchange(id.peer, nullptr);
    if (peer == nullptr) return;
    peer->peer = nullptr;
    constexpr int rejected_by_consumer = 28;
    if (peer->is_connected) {
        notify(*peer, RDMA_CM_EVENT_DISCONNECTED);
    } else {
        notify(*peer, id.ps == RDMA_PS_UDP ? RDMA_CM_EVENT_UNREACHABLE : RDMA_CM_EVENT_REJECTED, rejected_by_consumer,
               refusal);
    }
}

void destroy(Id& id) {
    // The requests that a listener has not handed out go with it.
    std::vector<Id*> orphans;
    static_cast<EventChannel*>(id.channel)->events.drop([&](const std::unique_ptr<Event>& event) {
        if (event->listen_id == &id) orphans.push_back(&own(event->id));
        return event->id == &id || event->listen_id == &id;
    });
    for (Id* orphan : orphans) destroy(*orphan);
    part(id);
    ids.erase(&id);
    delete &id;
}

/// On iWARP the kernel starts the queue pair.
void start_queue_pair(const Id& id) {
    QueuePair* pair = fabric().find(id.own_queue);
    if (pair == nullptr || pair->state == IBV_QPS_ERR) return;
    pair->state = IBV_QPS_RTS;
    pair->peer_number = id.peer_queue;
}

int fail_with(int number) {
    errno = number;
    return -1;
}

}  // namespace

void raise(rdma_cm_event_type type, int status) {
    const Call call;
    for (Id* id : ids) {
        if (!id->is_listening) notify(*id, type, status);
    }
}

}  // namespace test::device

using namespace test::device;

/// libfabric asks, and is to keep away.
ibv_context** rdma_get_devices(int* num_devices) {
    if (num_devices != nullptr) *num_devices = 0;
    errno = ENODEV;
    return nullptr;
}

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
    *id = make_id(channel, context, ps);
    return 0;
}

int rdma_destroy_id(rdma_cm_id* id) {
    const Call call;
    destroy(own(id));
    return 0;
}

int rdma_bind_addr(rdma_cm_id* id, sockaddr* addr) {
    const Call call;
    if (Call::fails()) return -1;
    if (!attach(own(id), *addr)) return fail_with(ENODEV);
    return listener_at(id->route.addr.src_sin, id->ps) == nullptr ? 0 : fail_with(EADDRINUSE);
}

int rdma_listen(rdma_cm_id* id, int /*backlog*/) {
    const Call call;
    if (Call::fails()) return -1;
    own(id).is_listening = true;
    return 0;
}

int rdma_resolve_addr(rdma_cm_id* id, sockaddr* /*src_addr*/, sockaddr* dst_addr, int /*timeout_ms*/) {
    const Call call;
    if (Call::fails()) return -1;
    if (dst_addr->sa_family != AF_INET) return fail_with(ENETUNREACH);
    std::memcpy(&id->route.addr.dst_sin, dst_addr, sizeof(sockaddr_in));
    if (own(id).address_tries++ < resolutions_to_lose || !attach(own(id), *dst_addr)) {
        notify(own(id), RDMA_CM_EVENT_ADDR_ERROR, -ETIMEDOUT);
    } else {
        id->route.addr.src_sin.sin_port = htons(static_cast<uint16_t>(++fabric().last_number | 0x8000));
        notify(own(id), RDMA_CM_EVENT_ADDR_RESOLVED);
    }
    return 0;
}

int rdma_resolve_route(rdma_cm_id* id, int /*timeout_ms*/) {
    const Call call;
    if (Call::fails()) return -1;
    const bool is_lost = own(id).route_tries++ < resolutions_to_lose;
    notify(own(id), is_lost ? RDMA_CM_EVENT_ROUTE_ERROR : RDMA_CM_EVENT_ROUTE_RESOLVED, is_lost ? -ETIMEDOUT : 0);
    return 0;
}

int rdma_set_option(rdma_cm_id* /*id*/, int /*level*/, int /*optname*/, void* /*optval*/, size_t /*optlen*/) {
    const Call call;
    return Call::fails() ? -1 : 0;
}

int rdma_connect(rdma_cm_id* id, rdma_conn_param* conn_param) {
    const Call call;
    if (Call::fails()) return -1;
    Id* listener = listener_at(id->route.addr.dst_sin, id->ps);
    if (listener == nullptr) {
        constexpr int no_such_service = 8;
        notify(own(id), id->ps == RDMA_PS_UDP ? RDMA_CM_EVENT_UNREACHABLE : RDMA_CM_EVENT_REJECTED, no_such_service);
        return 0;
    }
    Id& request = *make_id(listener->channel, listener->context, id->ps);
    attach(request, listener->route.addr.src_addr);
    request.route.addr.dst_sin = id->route.addr.src_sin;
    request.peer = &own(id);
    own(id).peer = &request;
    own(id).own_queue = request.peer_queue = conn_param->qp_num;
    notify(request, RDMA_CM_EVENT_CONNECT_REQUEST, 0, *conn_param).listen_id = listener;
    return 0;
}

int rdma_accept(rdma_cm_id* id, rdma_conn_param* conn_param) {
    const Call call;
    if (Call::fails()) return -1;
    Id& passive = own(id);
    if (passive.peer == nullptr) return fail_with(EINVAL);
    Id& active = *passive.peer;
    passive.own_queue = active.peer_queue = conn_param->qp_num;
    const bool is_done = id->ps == RDMA_PS_UDP || passive.is_iwarp();
    notify(active, is_done ? RDMA_CM_EVENT_ESTABLISHED : RDMA_CM_EVENT_CONNECT_RESPONSE, 0, *conn_param);
    if (id->ps == RDMA_PS_UDP) {
        active.peer = passive.peer = nullptr;
    } else if (is_done) {
        for (Id* each : {&active, &passive}) {
            each->is_connected = true;
            start_queue_pair(*each);
        }
        notify(passive, RDMA_CM_EVENT_ESTABLISHED);
    }
    return 0;
}

int rdma_establish(rdma_cm_id* id) {
    const Call call;
    if (Call::fails()) return -1;
    if (own(id).peer == nullptr) return fail_with(EINVAL);
    own(id).is_connected = own(id).peer->is_connected = true;
    notify(*own(id).peer, RDMA_CM_EVENT_ESTABLISHED);
    return 0;
}

int rdma_reject(rdma_cm_id* id, const void* private_data, uint8_t private_data_len) {
    const Call call;
    if (Call::fails()) return -1;
    rdma_conn_param refusal{};
    refusal.private_data = private_data;
    refusal.private_data_len = private_data_len;
    part(own(id), refusal);
    return 0;
}

int rdma_disconnect(rdma_cm_id* id) {
    const Call call;
    if (Call::fails()) return -1;
    part(own(id));
    return 0;
}

int rdma_init_qp_attr(rdma_cm_id* id, ibv_qp_attr* qp_attr, int* qp_attr_mask) {
    const Call call;
    if (Call::fails()) return -1;
    qp_attr->dest_qp_num = own(id).peer_queue;
    *qp_attr_mask = IBV_QP_STATE | (qp_attr->qp_state == IBV_QPS_RTR ? IBV_QP_DEST_QPN : 0);
    return 0;
}

__be16 rdma_get_src_port(rdma_cm_id* id) { return id->route.addr.src_sin.sin_port; }

int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
    const Call call;
    if (Call::fails()) return -1;
    auto next = static_cast<EventChannel*>(channel)->events.pop();
    if (!next) return -1;
    *event = next->release();
    Entry::count("CM event", 1);
    return 0;
}

int rdma_ack_cm_event(rdma_cm_event* event) {
    const Call call;
    Entry::count("CM event", -1);
    delete static_cast<Event*>(event);
    return 0;
}
