// The test device's part of libibverbs that lists, opens and describes devices, and their events.
#include <dlfcn.h>

#include <array>
#include <cstring>

#include "test/device/objects.h"

namespace test::device {

std::atomic<ibv_port_state> port_state = IBV_PORT_ACTIVE;
std::atomic<int> open_error;

namespace {

std::array<ibv_device, 3> devices{{{{}, IBV_NODE_CA, IBV_TRANSPORT_IB, "ib0", {}, {}, {}},
                                   {{}, IBV_NODE_CA, IBV_TRANSPORT_IB, "roce0", {}, {}, {}},
                                   {{}, IBV_NODE_RNIC, IBV_TRANSPORT_IWARP, "iwarp0", {}, {}, {}}}};

bool is_infiniband(const ibv_context* context) { return context->device == devices.data(); }

/// GID 0 is link-local. On Ethernet, GID 1 is the IPv4 address.
bool read_gid(ibv_context* context, uint32_t index, ibv_gid& gid) {
    const auto last = static_cast<uint8_t>(context->device - devices.data() + 1);
    gid = index == 0 ? ibv_gid{{0xFE, 0x80, 0, 0, 0, 0, 0, 0, 0, 2, 0xC9, 3, 0, 1, 2, last}}
                     : ibv_gid{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF, 127, 0, 0, last}};
    return index < (is_infiniband(context) ? 1U : 2U);
}

template <class Object>
void raise_on(Object* object, ibv_event_type type) {
    static_cast<Context*>(object->context)->raise(type, object);
}

}  // namespace

bool is_in_libfabric(const void* code) {
    Dl_info found{};
    return dladdr(code, &found) != 0 && std::strstr(found.dli_fname, "libfabric") != nullptr;
}

ibv_device* device_at(const sockaddr& address) {
    const uint32_t index = ntohl(reinterpret_cast<const sockaddr_in&>(address).sin_addr.s_addr) - INADDR_LOOPBACK;
    return address.sa_family == AF_INET && index < devices.size() ? &devices[index] : nullptr;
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
        for (Context* each : fabric().contexts) each->raise(type, nullptr);
    }
}

}  // namespace test::device

using namespace test::device;

ibv_device** ibv_get_device_list(int* num_devices) {
    const Call call;
    // libfabric would hand these devices to their makers' libraries.
    errno = ENOSYS;
    if (is_in_libfabric(__builtin_return_address(0)) || Call::fails()) return nullptr;
    if (num_devices != nullptr) *num_devices = devices.size();
    Entry::count("device list", 1);
    return new ibv_device* [] { devices.data(), &devices[1], &devices[2], nullptr };
}

void ibv_free_device_list(ibv_device** list) {
    const Call call;
    Entry::count("device list", -1);
    delete[] list;
}

const char* ibv_get_device_name(ibv_device* device) { return device->name; }

__be64 ibv_get_device_guid(ibv_device* device) { return htobe64(device - devices.data() + 1); }

ibv_context* ibv_open_device(ibv_device* device) {
    const Call call;
    errno = open_error;
    if (errno != 0 || Call::fails()) return nullptr;
    auto* context = new Context{{}};
    context->device = device;
    context->async_fd = context->events.descriptor();
    context->num_comp_vectors = 1;
    add_data_path(context->ops);
    add_windows(context->ops);
    fabric().contexts.insert(context);
    return context;
}

int ibv_close_device(ibv_context* context) {
    const Call call;
    fabric().contexts.erase(static_cast<Context*>(context));
    delete static_cast<Context*>(context);
    return 0;
}

int ibv_query_device(ibv_context* context, ibv_device_attr* device_attr) {
    const Call call;
    if (Call::fails()) return errno;
    ibv_device_attr& device = *device_attr = {};
    std::strcpy(device.fw_ver, "1.2.3");
    device.node_guid = ibv_get_device_guid(context->device);
    device.vendor_id = is_infiniband(context) ? 0x02C9 : 0;
    device.max_mr_size = UINT64_MAX;
    device.max_qp = device.max_cq = device.max_mr = device.max_pd = device.max_ah = 1 << 20;
    device.max_qp_wr = device.max_cqe = 1 << 15;
    device.max_sge = device.max_sge_rd = most_segments;
    device.max_qp_rd_atom = device.max_qp_init_rd_atom = 16;
    device.phys_port_cnt = 1;
    if (context->device->transport_type == IBV_TRANSPORT_IWARP) return 0;
    device.max_mw = device.max_srq = 1 << 20;
    device.max_srq_wr = 1 << 15;
    device.max_srq_sge = most_segments;
    device.atomic_cap = IBV_ATOMIC_HCA;
    device.device_cap_flags = IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B | IBV_DEVICE_SRQ_RESIZE;
    return 0;
}

int(ibv_query_port)(ibv_context* context, uint8_t /*port_num*/, _compat_ibv_port_attr* port_attr) {
    const Call call;
    if (Call::fails()) return errno;
    auto& port = *reinterpret_cast<ibv_port_attr*>(port_attr);
    port.state = port_state;
    port.max_mtu = port.active_mtu = IBV_MTU_4096;
    port.gid_tbl_len = port.pkey_tbl_len = 2;
    port.max_msg_sz = 1U << 30;
    port.lid = is_infiniband(context) ? 7 : 0;
    port.active_width = 2;
    port.active_speed = is_infiniband(context) ? 32 : 4;
    port.link_layer = is_infiniband(context) ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET;
    return 0;
}

int ibv_query_gid(ibv_context* context, uint8_t /*port_num*/, int index, ibv_gid* gid) {
    return read_gid(context, index, *gid) ? 0 : -1;
}

int _ibv_query_gid_ex(ibv_context* context, uint32_t port_num, uint32_t gid_index, ibv_gid_entry* entry,
                      uint32_t /*flags*/, size_t /*entry_size*/) {
    const Call call;
    if (Call::fails("ibv_query_gid_ex")) return errno;
    *entry = {{}, gid_index, port_num, is_infiniband(context) ? IBV_GID_TYPE_IB : IBV_GID_TYPE_ROCE_V2, 0};
    return read_gid(context, gid_index, entry->gid) ? 0 : ENODATA;
}

int ibv_query_pkey(ibv_context* /*context*/, uint8_t /*port_num*/, int index, __be16* pkey) {
    *pkey = htons(index == 0 ? 0xFFFF : 0x8001);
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
