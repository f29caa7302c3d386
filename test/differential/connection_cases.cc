// Service points, requests, and the life of a connection.
#include "test/differential/transcript.h"

namespace test::differential {
namespace {

DAT_RETURN connect_to(DAT_EP_HANDLE ep, const Side& server, DAT_CONN_QUAL qualifier, DAT_TIMEOUT timeout = patience,
                      DAT_COUNT size = 0, void* data = nullptr) {
    return dat_ep_connect(ep, server.limits.ia_address_ptr, qualifier, timeout, size, data, DAT_QOS_BEST_EFFORT,
                          DAT_CONNECT_DEFAULT_FLAG);
}

/// InfiniBand pads private data, so only the first `size` bytes count.
void see_private_data(const void* data, DAT_COUNT given, DAT_COUNT size) {
    see("private data is long enough", given >= size);
    if (given >= size) see_bytes("private data", {static_cast<const uint8_t*>(data), static_cast<size_t>(size)});
}

void see_private_data(const DAT_EVENT& event, DAT_COUNT size) {
    const auto& data = event.event_data.connect_event_data;
    see_private_data(data.private_data, data.private_data_size, size);
}

DAT_CR_HANDLE see_request(const Side& server, DAT_CONN_QUAL qualifier, DAT_COUNT size = 0) {
    const auto arrival = EVENT(server.arrivals).event_data.cr_arrival_event_data;
    SEE(arrival.conn_qual == qualifier);
    DAT_CR_PARAM param{};
    CALL(dat_cr_query(arrival.cr_handle, bits<DAT_CR_PARAM_MASK>(UINT32_MAX), &param));
    SEE(param.remote_ia_address_ptr->sa_family == server.limits.ia_address_ptr->sa_family);
    SEE(param.local_ep_handle);
    see_private_data(param.private_data, param.private_data_size, size);
    return arrival.cr_handle;
}

CASE(public_service_points) {
    Side& side = one_side();
    side.serve();
    DAT_PSP_HANDLE other = nullptr;
    DAT_PSP_PARAM param{};
    CALL(dat_psp_query(side.psp, bits<DAT_PSP_PARAM_MASK>(UINT32_MAX), &param));
    SEE(param.ia_handle);
    SEE(param.conn_qual == side.qualifier);
    SEE(param.evd_handle);
    SEE(param.psp_flags);
    CALL(dat_psp_create(side.ia, fresh_qualifier(), side.connections, DAT_PSP_CONSUMER_FLAG, &other));
    CALL(dat_psp_create(side.ia, fresh_qualifier(), nullptr, DAT_PSP_CONSUMER_FLAG, &other));
    CALL(dat_psp_create(side.ia, fresh_qualifier(), side.arrivals, bits<DAT_PSP_FLAGS>(77), &other));
    CALL(dat_psp_create(side.ia, fresh_qualifier(), side.arrivals, DAT_PSP_CONSUMER_FLAG, nullptr));
    CALL(dat_psp_create_any(side.ia, nullptr, side.arrivals, DAT_PSP_CONSUMER_FLAG, &other));
    CALL(dat_evd_free(side.arrivals));
    CALL(dat_psp_free(side.psp));
    settle();  // The reference's scm closes its socket later.
    CALL(dat_psp_create(side.ia, side.qualifier, side.arrivals, DAT_PSP_CONSUMER_FLAG, &other));
}

CASE(qualifier_in_use) {
    Side& side = one_side();
    side.serve();
    DAT_PSP_HANDLE other = nullptr;
    step("by this open");
    CALL(dat_psp_create(side.ia, side.qualifier, side.arrivals, DAT_PSP_CONSUMER_FLAG, &other));
    step("by another open");
    const Side& second = one_side();
    CALL(dat_psp_create(second.ia, side.qualifier, second.arrivals, DAT_PSP_CONSUMER_FLAG, &other));
}

CASE(reserved_service_point) {
    Sides& sides = lasting<Sides>();
    Side& server = sides.server;
    const DAT_CONN_QUAL qualifier = fresh_qualifier();
    DAT_RSP_HANDLE rsp = nullptr;
    CALL(dat_rsp_create(server.ia, qualifier, server.ep, server.arrivals, &rsp));
    name(rsp, "RSP");
    DAT_RSP_PARAM param{};
    CALL(dat_rsp_query(rsp, bits<DAT_RSP_PARAM_MASK>(UINT32_MAX), &param));
    SEE(param.ia_handle);
    SEE(param.ep_handle);
    see_status(server.ep);
    CALL(dat_ep_free(server.ep));
    must(connect_to(sides.client.ep, server, qualifier));
    DAT_CR_HANDLE cr = see_request(server, qualifier);
    see_status(server.ep);
    CALL(dat_cr_accept(cr, nullptr, 0, nullptr));
    EVENT(sides.client.connections);
    EVENT(server.connections);
    CALL(dat_rsp_free(rsp));
    see_status(server.ep);
}

CASE(endpoint_from_the_provider) {
    Side& client = one_side();
    Side& server = lasting<Side>(server_line, "server");
    server.serve(DAT_PSP_PROVIDER_FLAG);
    client.start_connect(nullptr, server);
    DAT_CR_HANDLE cr = server.next_request();
    DAT_CR_PARAM param{};
    CALL(dat_cr_query(cr, DAT_CR_FIELD_ALL, &param));
    see_status(param.local_ep_handle);
    CALL(dat_cr_accept(cr, server.ep, 0, nullptr));
    CALL(dat_cr_accept(cr, nullptr, 0, nullptr));
}

CASE(connect_arguments) {
    Sides& sides = lasting<Sides>();
    const Side& server = sides.server;
    DAT_EP_HANDLE ep = sides.client.ep;
    DAT_IA_ADDRESS_PTR address = server.limits.ia_address_ptr;
    CALL(dat_ep_connect(ep, nullptr, server.qualifier, patience, 0, nullptr, DAT_QOS_BEST_EFFORT, {}));
    CALL(dat_ep_connect(ep, address, server.qualifier, 0, 0, nullptr, DAT_QOS_BEST_EFFORT, {}));
    CALL(dat_ep_connect(ep, address, server.qualifier, patience, 0, nullptr, DAT_QOS_PREMIUM, {}));
    CALL(dat_ep_connect(ep, address, server.qualifier, patience, 0, nullptr, {}, bits<DAT_CONNECT_FLAGS>(1)));
    CALL(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
    CALL(dat_ep_reset(ep));
    CALL(connect_to(ep, server, server.qualifier, patience, 0, reinterpret_cast<void*>(77)));
    step("pending");
    see_status(ep);
    CALL(connect_to(ep, server, server.qualifier));
    CALL(dat_ep_reset(ep));
    DAT_CR_HANDLE cr = see_request(server, server.qualifier);
    CALL(dat_cr_accept(cr, nullptr, 0, nullptr));
    CALL(dat_cr_accept(cr, server.ep, 8, nullptr));
    CALL(dat_cr_accept(cr, server.ep, 0, reinterpret_cast<void*>(77)));
    EVENT(sides.client.connections);
    EVENT(server.connections);
    step("connected");
    CALL(connect_to(ep, server, server.qualifier));
    CALL(dat_ep_reset(ep));
    CALL(dat_ep_dup_connect(sides.client.add_ep("second EP", Side::attributes()), ep, patience, 0, nullptr, {}));
    cr = see_request(server, server.qualifier);
    CALL(dat_cr_accept(cr, server.ep, 0, nullptr));
}

void exchange_private_data(DAT_COUNT question_size, DAT_COUNT answer_size) {
    Sides& sides = lasting<Sides>();
    Side& server = sides.server;
    auto question = pattern(question_size, 1);
    auto answer = pattern(answer_size, 2);
    CALL(connect_to(sides.client.ep, server, server.qualifier, patience, question_size, question.data()));
    CALL(dat_cr_accept(see_request(server, server.qualifier, question_size), server.ep, answer_size, answer.data()));
    const DAT_EVENT established = EVENT(sides.client.connections);
    see_private_data(established, answer_size);
    SEE(EVENT(server.connections).event_data.connect_event_data.private_data_size);

    step("after a reset");
    must(dat_ep_disconnect(sides.client.ep, DAT_CLOSE_ABRUPT_FLAG));
    EVENT(sides.client.connections);
    CALL(dat_ep_reset(sides.client.ep));
    see_private_data(established, answer_size);
}

CASE(private_data) { exchange_private_data(40, 40); }
CASE(longer_private_data_in_the_answer) { exchange_private_data(8, 40); }

CASE(rejection) {
    Sides& sides = lasting<Sides>();
    auto answer = pattern(20);
    sides.client.start_connect(nullptr, sides.server, pattern(20, 2));
    CALL(dat_cr_reject(sides.server.next_request(), 20, answer.data()));
    see_private_data(EVENT(sides.client.connections), 20);
    see_status(sides.client.ep);
    CALL(dat_ep_disconnect(sides.client.ep, DAT_CLOSE_ABRUPT_FLAG));
    CALL(dat_ep_reset(sides.client.ep));
    see_status(sides.client.ep);
}

CASE(nobody_listens) {
    Sides& sides = lasting<Sides>();
    CALL(connect_to(sides.client.ep, sides.server, fresh_qualifier()));
    EVENT(sides.client.connections);
    see_status(sides.client.ep);
}

CASE(nobody_answers) {
    Sides& sides = lasting<Sides>();
    CALL(connect_to(sides.client.ep, sides.server, sides.server.qualifier, 100'000));
    EVENT(sides.client.connections);
    see_status(sides.client.ep);
}

CASE(giving_up_a_connect) {
    Sides& sides = lasting<Sides>();
    sides.client.start_connect(nullptr, sides.server);
    EVENT(sides.server.arrivals);
    CALL(dat_ep_disconnect(sides.client.ep, DAT_CLOSE_GRACEFUL_FLAG));
    EVENT(sides.client.connections);
    see_status(sides.client.ep);
}

CASE(disconnecting) {
    Sides& sides = lasting<Sides>();
    for (const int flags : {int{DAT_CLOSE_ABRUPT_FLAG}, int{DAT_CLOSE_GRACEFUL_FLAG}, 77}) {
        step("flags " + std::to_string(flags));
        sides.client.ep = sides.client.add_ep("client EP", Side::attributes());
        sides.server.ep = sides.server.add_ep("server EP", Side::attributes());
        sides.connect();
        must(receive(sides.server.ep, sides.server.buffer(24).local(), 1));
        CALL(dat_ep_disconnect(sides.client.ep, bits<DAT_CLOSE_FLAGS>(flags)));
        for (const Side* side : {&sides.client, &sides.server}) {
            EVENT(side->connections);
            see_status(side->ep);
            CALL(dat_ep_disconnect(side->ep, DAT_CLOSE_ABRUPT_FLAG));
        }
        EVENT(sides.server.receives);
        for (const Side* side : {&sides.client, &sides.server}) CALL(dat_ep_reset(side->ep));
    }
}

CASE(connecting_again) {
    Sides& sides = lasting<Sides>();
    for (const char* round : {"first", "second"}) {
        step(round);
        sides.connect();
        CALL(dat_ep_disconnect(sides.client.ep, DAT_CLOSE_ABRUPT_FLAG));
        for (const Side* side : {&sides.client, &sides.server}) {
            if (see_event("side->connections", side->connections, 1'000'000).evd_handle == nullptr) return;
            CALL(dat_ep_reset(side->ep));
        }
    }
}

CASE(freeing_a_connected_endpoint) {
    Sides& sides = connected_sides();
    must(receive(sides.client.ep, sides.client.buffer(24).local(), 1));
    CALL(dat_psp_free(sides.server.psp));
    CALL(dat_ep_free(sides.client.ep));
    EVENT(sides.server.connections);
    ANY_EVENT(sides.client.connections);
    ANY_EVENT(sides.client.receives);
}

}  // namespace
}  // namespace test::differential
