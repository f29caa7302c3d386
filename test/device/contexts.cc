// The test device's part of libibverbs that lists, opens and describes devices, and their events.

#include <algorithm>
#include <bit>
#include <cstring>

#include "test/device/objects.h"

namespace test::device {
namespace {

template <class Object>
void raise_on(Object* object, ibv_event_type type) {
    static_cast<Context*>(object->context)->raise(type, object);
}

}  // namespace

Context::Context(Card& card) : ibv_context{} {
    device = &card;
    async_fd = events.descriptor();
    num_comp_vectors = 1;
    add_data_path(ops);
    add_windows(ops);
}

void Context::raise(ibv_event_type type, void* object) {
    ibv_async_event event{{static_cast<ibv_cq*>(object)}, type};
    if (object == nullptr) event.element.port_num = 1;
    events.push(event);
}

void Context::forget(void* object) {
    events.drop([&](const ibv_async_event& event) { return event.element.cq == object; });
}

void raise(ibv_event_type type) {
    const Call call;
    if (type == IBV_EVENT_CQ_ERR) {
        for (ibv_cq* each : fabric().completion_queues) raise_on(each, type);
    } else if (type == IBV_EVENT_SRQ_ERR) {
        for (ibv_srq* each : fabric().shared_queues) raise_on(each, type);
    } else if (type == IBV_EVENT_QP_FATAL) {
        for (const auto& [number, each] : fabric().queue_pairs) raise_on<ibv_qp>(each, type);
    } else {
        for (Context* each : fabric().contexts) {
            each->is_lost = each->is_lost || type == IBV_EVENT_DEVICE_FATAL;
            each->raise(type, nullptr);
        }
    }
}

}  // namespace test::device

using namespace test::device;

ibv_device** ibv_get_device_list(int* num_devices) {
    const Call call;
    if (Call::fails()) return nullptr;
    auto& cards = fabric().cards;
    if (num_devices != nullptr) *num_devices = static_cast<int>(cards.size());
    Entry::count("device list", 1);
    auto** list = new ibv_device* [cards.size() + 1] {};
    std::ranges::transform(cards, list, [](Card& card) { return &card; });
    return list;
}

void ibv_free_device_list(ibv_device** list) {
    const Call call;
    Entry::count("device list", -1);
    delete[] list;
}

const char* ibv_get_device_name(ibv_device* device) { return device->name; }

__be64 ibv_get_device_guid(ibv_device* device) { return htobe64(static_cast<Card*>(device)->profile->ports[0].host); }

ibv_context* ibv_open_device(ibv_device* device) {
    const Call call;
    if (Call::fails()) return nullptr;
    Entry::count("context", 1);
    return *fabric().contexts.insert(new Context{*static_cast<Card*>(device)}).first;
}

int ibv_close_device(ibv_context* context) {
    const Call call;
    Entry::count("context", -1);
    // A channel whose CQs could not be destroyed is no leak of the program's, but its descriptor is.
    for (Channel* channel : static_cast<Context*>(context)->channels) {
        if (!static_cast<Context*>(context)->is_lost || channel->refcnt == 0) continue;
        channel->events.abandon();
        delete channel;
    }
    fabric().contexts.erase(static_cast<Context*>(context));
    delete static_cast<Context*>(context);
    return 0;
}

int ibv_query_device(ibv_context* context, ibv_device_attr* device_attr) {
    const Call call;
    if (Call::fails_on(context)) return errno;
    const Driver& driver = driver_of(context);
    ibv_device_attr& device = *device_attr = {};
    std::strcpy(device.fw_ver, "1.2.3");
    device.node_guid = ibv_get_device_guid(context->device);
    device.vendor_id = driver.vendor;
    device.max_mr_size = UINT64_MAX;
    device.max_qp = device.max_cq = device.max_mr = device.max_pd = device.max_ah = 1 << 20;
    device.max_qp_wr = device.max_srq_wr = driver.max_qp_wr;
    device.max_cqe = driver.max_cqe;
    device.max_sge = device.max_srq_sge = driver.max_sge;
    device.max_sge_rd = driver.max_sge_rd;
    device.max_qp_rd_atom = device.max_qp_init_rd_atom = driver.max_rd_atomic;
    device.phys_port_cnt = card_of(context).ports.size();
    device.max_mw = driver.max_mw;
    device.max_srq = driver.max_srq;
    device.atomic_cap = driver.has_atomics ? IBV_ATOMIC_HCA : IBV_ATOMIC_NONE;
    device.device_cap_flags = driver.capability_flags;
    device.local_ca_ack_delay = driver.ack_delay;
    return 0;
}

int(ibv_query_port)(ibv_context* context, uint8_t port_num, _compat_ibv_port_attr* port_attr) {
    const Call call;
    if (Call::fails_on(context)) return errno;
    const Port* port = card_of(context).port(port_num);
    if (port == nullptr) return EINVAL;
    const bool is_infiniband = port->profile->lid != 0;
    auto& attributes = *reinterpret_cast<ibv_port_attr*>(port_attr);
    attributes.state = port->state;
    attributes.max_mtu = attributes.active_mtu = IBV_MTU_4096;
    attributes.gid_tbl_len = Port::gid_table_size;
    attributes.pkey_tbl_len = port->partition_keys.size();
    attributes.max_msg_sz = 1U << 30;
    attributes.lid = port->lid;
    attributes.active_width = 2;
    attributes.active_speed = is_infiniband ? 32 : 4;
    attributes.link_layer = is_infiniband ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET;
    attributes.flags = port->profile->flags;
    return 0;
}

int _ibv_query_gid_ex(ibv_context* context, uint32_t port_num, uint32_t gid_index, ibv_gid_entry* entry,
                      uint32_t /*flags*/, size_t /*entry_size*/) {
    const Call call;
    if (Call::fails_on(context, "ibv_query_gid_ex")) return errno;
    const Port* port = card_of(context).port(port_num);
    if (port == nullptr || gid_index >= port->gids.size()) return EINVAL;
    const auto& found = port->gids[gid_index];
    if (!found) return ENODATA;
    *entry = {std::bit_cast<ibv_gid>(found->gid), gid_index, port_num, found->type, 0};
    return 0;
}

int ibv_query_gid(ibv_context* context, uint8_t port_num, int index, ibv_gid* gid) {
    ibv_gid_entry entry{};
    const int result = ibv_query_gid_ex(context, port_num, index, &entry, 0);
    *gid = entry.gid;
    return result == 0 || result == ENODATA ? 0 : -1;
}

int ibv_query_pkey(ibv_context* context, uint8_t port_num, int index, __be16* pkey) {
    const Call call;
    *pkey = htons(card_of(context).port(port_num)->partition_keys.at(index));
    return 0;
}

int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
    const Call call;
    if (Call::fails()) return -1;
    const auto next = static_cast<Context*>(context)->events.pop();
    if (!next) return -1;
    *event = *next;
    Entry::count("async event", 1);
    return 0;
}

void ibv_ack_async_event(ibv_async_event* /*event*/) {
    const Call call;
    Entry::count("async event", -1);
}
