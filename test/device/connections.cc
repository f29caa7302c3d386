// The test device's part of librdmacm that connects and disconnects, by InfiniBand's rules or by iWARP's.
#include <utility>

#include "test/device/ids.h"

namespace test::device {
namespace {

/// The private data that each message has room for. iWARP's messages are as long as their data.
struct Room {
    size_t request;
    size_t reply;
    size_t reject;
};

Room room_of(const Id& id) {
    if (is_iwarp(id.verbs)) return {};
    return id.ps == RDMA_PS_UDP ? Room{180, 136, 136} : Room{56, 196, 148};
}

bool overflows(size_t size, size_t room) { return room != 0 && size > room; }

/// What the other side sees of them.
rdma_conn_param crossed(const Id& sender, rdma_conn_param parameters) {
    if (sender.qp != nullptr) parameters.qp_num = sender.qp->qp_num;
    std::swap(parameters.responder_resources, parameters.initiator_depth);
    return parameters;
}

void set_awaiting_mpa_reply(Id& id, bool is_awaiting) {
    id.awaits_mpa_reply = is_awaiting;
    if (QueuePair* pair = fabric().find(id.own_queue)) pair->is_connecting = is_awaiting;
    fabric().connect_has_ended.notify_all();
}

void await_mpa_reply(Id& id) {
    set_awaiting_mpa_reply(id, true);
    fabric().engine->after(fabric().conditions.mpa_timeout, [number = id.number] {
        const auto found = ids().find(number);
        if (found == ids().end() || !found->second->awaits_mpa_reply) return;
        set_awaiting_mpa_reply(*found->second, false);
        found->second->notify(RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
        found->second->part();
    });
}

/// The end of the TCP connection stops both queue pairs, and both sides hear of it.
void close_stream(Id& id) {
    for (Id* each : {&id, std::exchange(id.peer, nullptr)}) {
        if (each == nullptr || !std::exchange(each->is_connected, false)) continue;
        each->peer = nullptr;
        each->notify(RDMA_CM_EVENT_DISCONNECTED);
        if (QueuePair* pair = fabric().find(each->own_queue)) {
            pair->abort_connection = {};
            pair->fail();
        }
    }
}

/// On iWARP the kernel starts the queue pair, and resets the connection if that one is moved to ERR.
bool start_stream(Id& id, const rdma_conn_param& parameters = {}) {
    QueuePair* pair = fabric().find(id.own_queue);
    if (pair == nullptr || pair->state == IBV_QPS_ERR) return false;
    pair->state = IBV_QPS_RTS;
    pair->attributes.dest_qp_num = id.peers_parameters.qp_num;
    pair->abort_connection = [&id] {
        ++fabric().statistics.tcp_resets;
        close_stream(id);
    };
    id.is_connected = true;
    id.notify(RDMA_CM_EVENT_ESTABLISHED, 0, parameters);
    return true;
}

int accept_stream(Id& passive, Id& active, const rdma_conn_param& reply) {
    if (!start_stream(passive)) return fail_with(EINVAL);
    set_awaiting_mpa_reply(active, false);
    if (start_stream(active, reply)) return 0;
    active.notify(RDMA_CM_EVENT_CONNECT_ERROR, -EINVAL);
    active.peer = nullptr;
    close_stream(passive);
    return 0;
}

}  // namespace

void Id::part(const rdma_conn_param& refusal) {
    if (is_connected && is_iwarp(verbs)) return close_stream(*this);
    Id* other = std::exchange(peer, nullptr);
    if (other == nullptr) return;
    other->peer = nullptr;
    constexpr int rejected_by_consumer = 28;
    if (other->awaits_mpa_reply) {
        set_awaiting_mpa_reply(*other, false);
        other->notify(RDMA_CM_EVENT_REJECTED, -ECONNREFUSED, refusal);
    } else if (other->is_connected) {
        other->notify(RDMA_CM_EVENT_DISCONNECTED);
    } else if (!is_iwarp(verbs)) {  // An iWARP server learns that its client has gone only when it accepts.
        other->notify(ps == RDMA_PS_UDP ? RDMA_CM_EVENT_UNREACHABLE : RDMA_CM_EVENT_REJECTED, rejected_by_consumer,
                      refusal, room_of(*this).reject);
    }
}

void establish(Id& id) {
    id.is_connected = id.peer->is_connected = true;
    id.peer->notify(RDMA_CM_EVENT_ESTABLISHED);
}

}  // namespace test::device

using namespace test::device;

int rdma_connect(rdma_cm_id* id, rdma_conn_param* conn_param) {
    const Call call;
    Call::write_to_stream();
    if (Call::fails()) return -1;
    Id& active = own(id);
    if (overflows(conn_param->private_data_len, room_of(active).request)) return fail_with(EINVAL);
    Id* listener = listener_at(id->route.addr.dst_sin, id->ps);
    if (listener == nullptr) {
        if (driver_of(id->verbs).connects_in_the_call) return fail_with(ECONNREFUSED);
        constexpr int no_such_service = 8;
        active.notify(id->ps == RDMA_PS_UDP ? RDMA_CM_EVENT_UNREACHABLE : RDMA_CM_EVENT_REJECTED,
                      is_iwarp(id->verbs) ? -ECONNREFUSED : no_such_service, {}, room_of(active).reject);
        return 0;
    }
    Id& passive = Id::make(listener->channel, listener->context, id->ps);
    passive.attach(listener->route.addr.src_addr);
    passive.route.addr.dst_sin = id->route.addr.src_sin;
    passive.peer = &active;
    active.peer = &passive;
    passive.peers_parameters = crossed(active, *conn_param);
    active.own_queue = passive.peers_parameters.qp_num;
    if (is_iwarp(id->verbs)) await_mpa_reply(active);
    passive.notify(RDMA_CM_EVENT_CONNECT_REQUEST, 0, passive.peers_parameters, room_of(active).request).listen_id =
        listener;
    return 0;
}

int rdma_accept(rdma_cm_id* id, rdma_conn_param* conn_param) {
    const Call call;
    Call::write_to_stream();
    if (Call::fails()) return -1;
    Id& passive = own(id);
    const size_t room = room_of(passive).reply;
    if (passive.peer == nullptr || overflows(conn_param->private_data_len, room)) return fail_with(EINVAL);
    Id& active = *passive.peer;
    const rdma_conn_param& reply = active.peers_parameters = crossed(passive, *conn_param);
    passive.own_queue = reply.qp_num;
    if (is_iwarp(id->verbs)) return accept_stream(passive, active, reply);
    if (id->qp != nullptr && start_own_queue_pair(passive) != 0) return fail_with(EINVAL);

    active.notify(id->ps == RDMA_PS_UDP ? RDMA_CM_EVENT_ESTABLISHED : RDMA_CM_EVENT_CONNECT_RESPONSE, 0, reply, room);
    if (id->ps == RDMA_PS_UDP) active.peer = passive.peer = nullptr;
    return 0;
}

int rdma_reject(rdma_cm_id* id, const void* private_data, uint8_t private_data_len) {
    const Call call;
    Call::write_to_stream();
    if (Call::fails()) return -1;
    if (overflows(private_data_len, room_of(own(id)).reject)) return fail_with(EINVAL);
    rdma_conn_param refusal{};
    refusal.private_data = private_data;
    refusal.private_data_len = private_data_len;
    own(id).part(refusal);
    return 0;
}

int rdma_disconnect(rdma_cm_id* id) {
    const Call call;
    Call::write_to_stream();
    if (Call::fails()) return -1;
    Id& leaving = own(id);
    while (leaving.awaits_mpa_reply) Call::wait(fabric().connect_has_ended);
    if (id->verbs == nullptr) return fail_with(EINVAL);
    if (!is_iwarp(id->verbs)) {
        if (id->qp != nullptr) static_cast<QueuePair*>(id->qp)->fail();
        if (leaving.is_connected && leaving.peer != nullptr) leaving.notify(RDMA_CM_EVENT_DISCONNECTED);
    }
    if (is_iwarp(id->verbs) && leaving.is_connected && driver_of(id->verbs).closes_later) {
        fabric().engine->after(fabric().conditions.close_time, [number = leaving.number] {
            if (ids().contains(number)) ids()[number]->part();
        });
        return 0;
    }
    leaving.part();
    return 0;
}
