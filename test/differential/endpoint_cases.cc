// Making, changing and asking about EPs and SRQs, and objects that are used with another open than their own.
#include "test/differential/transcript.h"

namespace test::differential {
namespace {

/// The message arrives whole, and both sides hear of it.
void pass_a_message(Side& from, Side& to) {
    Buffer& inbox = to.buffer(300);
    CALL(receive(to.ep, inbox.local(), 1));
    CALL(send(from.ep, from.buffer(pattern(300)).local(), 2));
    EVENT(from.requests);
    EVENT(to.receives);
    see_bytes("inbox", inbox.bytes);
}

DAT_SRQ_HANDLE named_srq(const Side& side, DAT_PZ_HANDLE pz, DAT_SRQ_ATTR attributes = {8, 2, 0}) {
    DAT_SRQ_HANDLE srq = nullptr;
    must(dat_srq_create(side.ia, pz, &attributes, &srq));
    name(srq, "the SRQ");
    return srq;
}

VERBS_CASE(default_attributes) { see_ep(one_side().make_ep()); }

CASE(odd_attributes) {
    const Side& side = one_side();
    const auto create = [&](const char* what, auto change) {
        step(what);
        DAT_EP_ATTR attributes = Side::attributes();
        change(attributes);
        DAT_EP_HANDLE ep = nullptr;
        if (CALL(dat_ep_create(side.ia, side.pz, side.receives, side.requests, side.connections, &attributes, &ep)))
            see_ep(ep, ~DAT_EP_PARAM_MASK{});
    };
    create("no sizes", [](auto& each) { each.max_message_size = each.max_rdma_size = 0; });
    create("no reads", [](auto& each) { each.max_rdma_read_in = each.max_rdma_read_out = 0; });
    create("negative reads", [](auto& each) { each.max_rdma_read_in = each.max_rdma_read_out = -1; });
    create("very negative reads", [](auto& each) { each.max_rdma_read_in = each.max_rdma_read_out = INT32_MIN; });
    create("no request segments", [](auto& each) { each.max_request_iov = 0; });
    create("no receive segments", [](auto& each) { each.max_recv_iov = 0; });
    create("no receives", [](auto& each) { each.max_recv_dtos = 0; });
    create("no requests", [](auto& each) { each.max_request_dtos = 0; });
    create("suppressed receives", [](auto& each) { each.recv_completion_flags = DAT_COMPLETION_SUPPRESS_FLAG; });
    create("too deep", [&](auto& each) { each.max_recv_dtos = side.limits.max_dto_per_ep + 1; });
    create("too many segments", [&](auto& each) { each.max_request_iov = side.limits.max_iov_segments_per_dto + 1; });
    create("too many reads", [&](auto& each) { each.max_rdma_read_out = side.limits.max_rdma_read_per_ep_out + 1; });
    create("unknown service", [](auto& each) { each.service_type = bits<DAT_SERVICE_TYPE>(77); });
    create("unread fields", [](auto& each) {
        each.qos = bits<DAT_QOS>(77);
        each.srq_soft_hw = each.max_rdma_read_iov = each.ep_transport_specific_count = -77;
        each.max_rdma_write_iov = each.ep_provider_specific_count = 1 << 30;
        each.ep_transport_specific = each.ep_provider_specific = reinterpret_cast<DAT_NAMED_ATTR*>(77);
    });
}

CASE(handles_after_failed_creates) {
    const Side& side = one_side();
    const auto try_it = [](const char* what, auto create) {
        step(what);
        DAT_HANDLE made = &made;
        SEE(create(&made) != DAT_SUCCESS);
        see("handle", std::string{made == nullptr ? "null" : "untouched"});
    };
    DAT_EP_ATTR too_deep = Side::attributes();
    too_deep.max_request_dtos = side.limits.max_dto_per_ep + 1;
    DAT_SRQ_ATTR shared{4, 1, DAT_SRQ_LW_DEFAULT};
    DAT_SRQ_HANDLE srq = nullptr;
    must(dat_srq_create(side.ia, side.pz, &shared, &srq));
    DAT_EVD_HANDLE async_events = nullptr;
    DAT_CONN_QUAL qualifier = 0;

    try_it("IA", [&](auto* made) { return dat_ia_open("nonesuch", 8, &async_events, made); });
    try_it("EVD of no length", [&](auto* made) { return dat_evd_create(side.ia, 0, nullptr, DAT_EVD_DTO_FLAG, made); });
    try_it("EVD with a bad CNO",
           [&](auto* made) { return dat_evd_create(side.ia, 8, side.pz, DAT_EVD_DTO_FLAG, made); });
    try_it("EP", [&](auto* made) {
        return dat_ep_create(side.ia, side.pz, side.receives, side.requests, side.connections, &too_deep, made);
    });
    try_it("EP on an SRQ", [&](auto* made) {
        return dat_ep_create_with_srq(side.ia, side.pz, side.receives, side.requests, side.connections, srq, &too_deep,
                                      made);
    });
    try_it("SRQ", [&](auto* made) { return dat_srq_create(side.ia, side.receives, &shared, made); });
    try_it("RMR", [&](auto* made) { return dat_rmr_create(side.receives, made); });
    try_it("PSP", [&](auto* made) {
        return dat_psp_create(side.ia, fresh_qualifier(), side.pz, DAT_PSP_CONSUMER_FLAG, made);
    });
    try_it("any PSP",
           [&](auto* made) { return dat_psp_create_any(side.ia, &qualifier, side.pz, DAT_PSP_CONSUMER_FLAG, made); });
    try_it("RSP", [&](auto* made) { return dat_rsp_create(side.ia, fresh_qualifier(), side.pz, side.arrivals, made); });
    try_it("LMR", [&](auto* made) {
        return dat_lmr_create(side.ia, DAT_MEM_TYPE_VIRTUAL, {&shared}, sizeof shared, side.receives,
                              DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, made, nullptr, nullptr, nullptr, nullptr);
    });
}

CASE(missing_handles) {
    const Side& side = one_side();
    for (unsigned given = 0; given < 16; ++given) {
        step("handles " + std::to_string(given));
        const auto unless_left_out = [&](unsigned bit, DAT_HANDLE handle) {
            return (given & bit) != 0 ? handle : nullptr;
        };
        DAT_EP_ATTR attributes = Side::attributes();
        if ((given & 2) == 0) attributes.max_recv_dtos = attributes.max_recv_iov = 0;
        if ((given & 4) == 0) attributes.max_request_dtos = attributes.max_request_iov = 0;
        DAT_EP_HANDLE ep = nullptr;
        if (!CALL(dat_ep_create(side.ia, unless_left_out(1, side.pz), unless_left_out(2, side.receives),
                                unless_left_out(4, side.requests), unless_left_out(8, side.connections), &attributes,
                                &ep)))
            continue;
        see_ep(ep);
        CALL(dat_ep_free(ep));
    }
    step("");
    DAT_EP_HANDLE ep = nullptr;
    CALL(dat_ep_create(side.ia, side.ep, side.receives, side.requests, side.connections, nullptr, &ep));
    CALL(dat_ep_create(side.ia, side.pz, side.connections, side.requests, side.connections, nullptr, &ep));
    CALL(dat_ep_create(side.ia, side.pz, side.receives, side.connections, side.connections, nullptr, &ep));
    CALL(dat_ep_create(side.ia, side.pz, side.receives, side.requests, side.receives, nullptr, &ep));
    CALL(dat_ep_create(side.ia, side.pz, side.receives, side.requests, side.connections, nullptr, nullptr));
}

CASE(changing_flags_after_receives) {
    Sides& sides = lasting<Sides>();
    Buffer& inbox = sides.server.buffer(8);
    must(receive(sides.server.ep, inbox.local(), 7));
    DAT_EP_PARAM param{};
    param.ep_attr.request_completion_flags = DAT_COMPLETION_EVD_THRESHOLD_FLAG;
    param.ep_attr.recv_completion_flags = DAT_COMPLETION_UNSIGNALLED_FLAG;
    CALL(dat_ep_modify(sides.server.ep, DAT_EP_FIELD_EP_ATTR_REQUEST_COMPLETION_FLAGS, &param));
    CALL(dat_ep_modify(sides.server.ep, DAT_EP_FIELD_EP_ATTR_RECV_COMPLETION_FLAGS, &param));
    see_ep(sides.server.ep);
    sides.connect();
    must(send(sides.client.ep, sides.client.buffer(pattern(8)).local()));
    EVENT(sides.server.receives);
    see_bytes("inbox", inbox.bytes);
}

CASE(changing_other_fields) {
    Sides& sides = lasting<Sides>();
    DAT_EP_HANDLE ep = sides.client.ep;
    DAT_EP_PARAM param{};
    CALL(dat_ep_modify(ep, 0, &param));
    CALL(dat_ep_modify(ep, 0, nullptr));
    CALL(dat_ep_modify(ep, DAT_EP_FIELD_EP_STATE, &param));
    CALL(dat_ep_modify(ep, ~DAT_EP_FIELD_ALL, &param));
    param.ep_attr.max_message_size = 4096;
    CALL(dat_ep_modify(ep, DAT_EP_FIELD_EP_ATTR_MAX_MESSAGE_SIZE, &param));
    param.connect_evd_handle = sides.client.connections = sides.client.make_evd(DAT_EVD_CONNECTION_FLAG);
    name(param.connect_evd_handle, "another connection EVD");
    CALL(dat_ep_modify(ep, DAT_EP_FIELD_CONNECT_EVD_HANDLE, &param));
    see_ep(ep);
    sides.connect();
    step("connected");
    param.ep_attr.max_rdma_read_out = 1;
    CALL(dat_ep_modify(ep, DAT_EP_FIELD_EP_ATTR_MAX_MESSAGE_SIZE, &param));
    CALL(dat_ep_modify(ep, DAT_EP_FIELD_PZ_HANDLE, &param));
    CALL(dat_ep_modify(ep, DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_OUT, &param));
    see_ep(ep);
    pass_a_message(sides.client, sides.server);
}

CASE(changing_fields_that_the_reference_keeps) {
    DAT_EP_HANDLE ep = one_side().ep;
    DAT_EP_PARAM param{};
    param.ep_attr.max_rdma_size = 4096;
    param.ep_attr.max_rdma_read_in = param.ep_attr.max_rdma_read_out = param.ep_attr.max_rdma_write_iov = 2;
    CALL(dat_ep_modify(ep,
                       DAT_EP_FIELD_EP_ATTR_MAX_RDMA_SIZE | DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_IN |
                           DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_OUT | DAT_EP_FIELD_EP_ATTR_MAX_RDMA_WRITE_IOV,
                       &param));
    see_ep(ep);
}

CASE(more_reads_than_the_peer_takes) {
    Sides& sides = lasting<Sides>();
    DAT_EP_ATTR attributes = Side::attributes();
    attributes.max_rdma_read_in = 2;
    sides.server.ep = sides.server.add_ep("server EP", attributes);
    sides.connect();
    SEE(query(sides.client.ep).ep_attr.max_rdma_read_out);
}

CASE(changing_sizes_after_receives) {
    Side& side = one_side();
    must(receive(side.ep, side.buffer(8).local()));
    DAT_EP_PARAM param{};
    param.ep_attr.max_recv_dtos = 32;
    CALL(dat_ep_modify(side.ep, DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, &param));
}

CASE(idleness) {
    Side& side = one_side();
    for (const int posted : {0, 1}) {
        step(std::to_string(posted) + " posted");
        DAT_BOOLEAN recv_idle{};
        DAT_BOOLEAN request_idle{};
        CALL(dat_ep_get_status(side.ep, nullptr, &recv_idle, &request_idle));
        SEE(recv_idle);
        SEE(request_idle);
        must(receive(side.ep, side.buffer(8).local()));
    }
}

CASE(addresses_of_a_connection) {
    Sides& sides = connected_sides();
    for (const Side* side : {&sides.client, &sides.server}) {
        step(side == &sides.client ? "active" : "passive");
        const DAT_EP_PARAM param = query(side->ep);
        SEE(param.local_ia_address_ptr == side->limits.ia_address_ptr);
        SEE(param.remote_ia_address_ptr->sa_family == side->limits.ia_address_ptr->sa_family);
        SEE(param.remote_port_qual == sides.server.qualifier);
        SEE(param.local_port_qual != 0);
        SEE(param.comm.type);
    }
}

CASE(shared_queue) {
    Sides& sides = lasting<Sides>();
    Side& server = sides.server;
    DAT_PZ_HANDLE other_pz = nullptr;
    must(dat_pz_create(server.ia, &other_pz));
    name(other_pz, "another PZ");
    DAT_SRQ_HANDLE srq = named_srq(server, other_pz);
    server.ep = server.add_ep("server EP", Side::attributes(), srq);
    see_ep(server.ep);
    Buffer& inbox = server.buffer(std::vector<uint8_t>(8), all_rights, other_pz);
    DAT_LMR_TRIPLET segment = inbox.local();
    CALL(receive(server.ep, segment));
    for (const uint64_t value : {1, 2}) CALL(dat_srq_post_recv(srq, 1, &segment, cookie(value)));
    DAT_SRQ_PARAM param{};
    CALL(dat_srq_query(srq, bits<DAT_SRQ_PARAM_MASK>(UINT32_MAX), &param));
    SEE(param.ia_handle);
    SEE(param.srq_state);
    SEE(param.pz_handle);
    SEE(param.max_recv_dtos);
    SEE(param.max_recv_iov);
    SEE(param.low_watermark);
    SEE(param.available_dto_count);
    SEE(param.outstanding_dto_count);
    CALL(dat_srq_resize(srq, 1));
    CALL(dat_srq_free(srq));

    sides.connect();
    must(send(sides.client.ep, sides.client.buffer(pattern(8)).local()));
    EVENT(server.receives);
    see_bytes("inbox", inbox.bytes);
    must(dat_ep_disconnect(server.ep, DAT_CLOSE_ABRUPT_FLAG));
    EVENT(server.connections);
    ANY_EVENT(server.async_events);
    CALL(dat_ep_free(server.ep));
    CALL(dat_srq_free(srq));
}

CASE(full_shared_queue) {
    Side& side = one_side();
    DAT_SRQ_HANDLE srq = named_srq(side, side.pz, {3, 1, -77});
    DAT_LMR_TRIPLET segment = side.buffer(8).local();
    for (uint64_t value = 0; value < 4; ++value) CALL(dat_srq_post_recv(srq, 1, &segment, cookie(value)));
}

CASE(zone_of_a_shared_queue) {
    const Side& side = one_side();
    DAT_PZ_HANDLE pz = nullptr;
    must(dat_pz_create(side.ia, &pz));
    named_srq(side, pz);
    CALL(dat_pz_free(pz));
}

/// The server's EP, and the memory that it uses, are made by one open of an adapter from the objects of another.
CASE(objects_of_another_open) {
    Sides& sides = lasting<Sides>();
    Side& server = sides.server;
    DAT_IA_HANDLE own = std::exchange(server.ia, lasting<Side>(server_line, "second open").ia);
    server.ep = server.add_ep("server EP", Side::attributes());
    see_ep(server.ep);
    sides.connect();
    pass_a_message(sides.client, server);
    pass_a_message(server, sides.client);
    CALL(dat_pz_free(server.pz));
    CALL(dat_ia_close(own, DAT_CLOSE_GRACEFUL_FLAG));
}

CASE(accepting_on_another_open) {
    Sides& sides = lasting<Sides>();
    Side& second = lasting<Side>(server_line, "second open");
    sides.client.start_connect(nullptr, sides.server);
    if (!CALL(dat_cr_accept(sides.server.next_request(), second.ep, 0, nullptr))) return;
    EVENT(sides.client.connections);
    EVENT(second.connections);
    pass_a_message(sides.client, second);
}

CASE(both_ends_on_one_line) {
    Sides& sides = lasting<Sides>(client_line);
    sides.connect();
    pass_a_message(sides.client, sides.server);
}

CASE(one_evd_for_the_connections_of_two_adapters) {
    Side& client = one_side();
    Side& server = lasting<Side>(server_line, "server");
    server.arrivals = client.arrivals;
    server.connections = client.connections;
    server.ep = server.add_ep("server EP", Side::attributes());
    server.serve();
    client.start_connect(nullptr, server);
    CALL(dat_cr_accept(EVENT(client.arrivals).event_data.cr_arrival_event_data.cr_handle, server.ep, 0, nullptr));
    for (int side = 0; side < 2; ++side) expect_event(client.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    pass_a_message(client, server);
}

CASE(accepting_on_another_line) {
    Sides& sides = lasting<Sides>();
    sides.client.start_connect(nullptr, sides.server);
    CALL(dat_cr_accept(sides.server.next_request(), sides.client.add_ep("EP", Side::attributes()), 0, nullptr));
}

}  // namespace
}  // namespace test::differential
