#include "dapl/connection/service_point.h"

#include <cstring>
#include <utility>

#include "dapl/connection/connection_request.h"
#include "dat/common/settings.h"

namespace dapl {

ServicePoint::ServicePoint(Adapter& adapter, Kind kind, const EventRoute& events, DAT_PSP_FLAGS flags)
    : Object{adapter, kind},
      events_{events},
      local_events_{static_cast<EventDispatcher*>(events.local()), kind},
      flags_{flags},
      chosen_backlog_{dat::setting("DAPL_CR_BACKLOG", -1)},
      closing_{adapter.hca().reactor(), call<&ServicePoint::stop_listening>(this)} {}

ServicePoint::~ServicePoint() {
    if (reserved_ != nullptr) reserved_->advance(Endpoint::Input::release);
}

Status ServicePoint::listen(uint64_t qualifier) {
    DAPL_TRY(hca().device().connections().listen(qualifier, *this, listener_));
    qualifier_ = qualifier;
    adapter().count(DCNT_IA_CM_LISTEN);
    return Status::ok();
}

Status ServicePoint::listen_anywhere() {
    const auto [first, count] = adapter().capabilities().any_qualifiers;
    // Processes start at different places, so that a job's ranks do not all try the same ones.
    static std::atomic<uint64_t> next{static_cast<uint64_t>(getpid()) * 61};
    for (uint64_t attempt = 0; attempt < count; ++attempt) {
        Status status = listen(first + next++ % count);
        if (status) adapter().count(DCNT_IA_PSP_CREATE_ANY);
        if (!status.is(DAT_CONN_QUAL_IN_USE)) return status;
    }
    return fail(error(DAT_CONN_QUAL_UNAVAILABLE),
                "cannot listen on %s: all %" PRIu64 " qualifiers from %" PRIu64 " on are in use", adapter().name(),
                count, first);
}

Status ServicePoint::listen_for(Endpoint& endpoint, uint64_t qualifier) {
    if (!endpoint.allows(Endpoint::Input::reserve)) return endpoint.wrong_state();
    if (endpoint.datagram_peers().has_exchanges()) return invalid_state(DAT_INVALID_STATE_EP_ACTCONNPENDING);
    DAPL_TRY(listen(qualifier));
    endpoint.advance(Endpoint::Input::reserve);
    reserved_ = &endpoint;
    reserved_handle_ = endpoint.handle();
    return Status::ok();
}

uint16_t ServicePoint::port_of(const Adapter& adapter, const Address& address) {
    uint16_t port = 0;
    std::memcpy(&port, reinterpret_cast<const char*>(&address) + adapter.capabilities().port_offset, sizeof port);
    return ntohs(port);
}

Status ServicePoint::listen_at(const DAT_COMM& comm, const Address& address) {
    const Address& own = adapter().capabilities().address;
    if (comm.domain != own.family() || (comm.type != SOCK_STREAM && comm.type != SOCK_SEQPACKET) ||
        (comm.protocol != 0 && comm.protocol != IPPROTO_TCP)) {
        return error(DAT_COMM_NOT_SUPPORTED);
    }
    Address wildcard;
    wildcard.any.sa_family = own.any.sa_family;
    if (!address.is_same_host(own) && !address.is_same_host(wildcard)) {
        return error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED);
    }

    const uint16_t wanted = port_of(adapter(), address);
    Status status = wanted == 0 ? listen_anywhere() : listen(wanted);
    if (status.is(DAT_CONN_QUAL_IN_USE)) return error(DAT_PORT_IN_USE);
    if (!status) return status;
    comm_ = comm;
    address_ = own;
    const uint16_t port = htons(static_cast<uint16_t>(qualifier_));
    std::memcpy(reinterpret_cast<char*>(&address_) + adapter().capabilities().port_offset, &port, sizeof port);
    return Status::ok();
}

DAT_PSP_PARAM ServicePoint::describe_public() {
    return {adapter().public_handle(), qualifier_, events_.handle(), flags_};
}

DAT_RSP_PARAM ServicePoint::describe_reserved() {
    return {adapter().public_handle(), qualifier_, events_.handle(), reserved_handle_};
}

DAT_CSP_PARAM ServicePoint::describe_common() {
    return {adapter().public_handle(), &comm_, &address_.any, events_.handle()};
}

void ServicePoint::report(Report& report) {
    const char* type = kind() == DAT_HANDLE_TYPE_RSP ? "RSP" : "CSP";
    begin_record(report, "service_points")
        .text("type", kind() == DAT_HANDLE_TYPE_PSP ? "PSP" : type)
        .number("qualifier", qualifier_)
        .flag("listening", listener_ != nullptr)
        .number("evd", id_of(local_events_.get()));
}

ServicePoint* ServicePoint::find(Adapter& adapter, uint64_t qualifier) {
    for (const Kind kind : {DAT_HANDLE_TYPE_PSP, DAT_HANDLE_TYPE_RSP, DAT_HANDLE_TYPE_CSP}) {
        for (Object& each : adapter.hca().objects(kind)) {
            auto& point = static_cast<ServicePoint&>(each);
            if (point.listener_ && point.qualifier_ == qualifier) return &point;
        }
    }
    return nullptr;
}

bool ServicePoint::has_room() const {
    // As with the reference, the consumer's EVD sets the limit. A short one still takes a burst.
    constexpr size_t min_backlog = 4096;
    const size_t waiting = adapter().waiting_requests();
    if (chosen_backlog_ >= 0) return std::cmp_less(waiting, chosen_backlog_);
    return waiting < min_backlog || (local_events_ && !local_events_->is_full());
}

void ServicePoint::on_request(std::unique_ptr<transport::Connection> request) {
    adapter().count(request->peer().is_datagram ? DCNT_IA_CM_AH_REQ_RX : DCNT_IA_CM_REQ_RX);
    if (!has_room()) {
        adapter().count(DCNT_IA_CM_ERR_REQ_FULLQ);
        log(Level::error, "cannot accept the connection from %s on %s: %zu requests are waiting (answer them, or %s)",
            hca().name_client(request->peer(), qualifier_).text().data(), adapter().name(),
            adapter().waiting_requests(), chosen_backlog_ >= 0 ? "raise DAPL_CR_BACKLOG" : "lengthen the EVD");
    } else if (deliver(request)) {
        return;
    }
    adapter().count(DCNT_IA_CM_ERR_REJ_TX);
}

Status ServicePoint::deliver(std::unique_ptr<transport::Connection>& connection) {
    if (kind() == DAT_HANDLE_TYPE_RSP && reserved_ == nullptr) return invalid_argument(2);

    auto made = std::make_unique<ConnectionRequest>(adapter());
    if (flags_ == DAT_PSP_PROVIDER_FLAG) {
        auto endpoint = std::make_unique<Endpoint>(adapter());
        DAPL_TRY(endpoint->configure(EndpointSetup::with_defaults(adapter())));
        made->hold(adapter().adopt(std::move(endpoint)), Endpoint::Input::request_new);
    } else if (reserved_ != nullptr) {
        made->hold(*std::exchange(reserved_, nullptr), Endpoint::Input::request_reserved);
        closing_.start();
    }
    const bool is_datagram = connection->peer().is_datagram;
    made->take(std::move(connection), qualifier_);
    ConnectionRequest& request = adapter().adopt(std::move(made));

    adapter().count(DCNT_IA_SP_CR);
    DAT_EVENT event{};
    event.event_number = DAT_CONNECTION_REQUEST_EVENT;
    event.event_data.cr_arrival_event_data = {
        {handle()}, hca().attributes().address(), qualifier_, request.handle(), DAT_FALSE};
    if (is_datagram) {
        event.event_number = static_cast<DAT_EVENT_NUMBER>(DAT_IB_UD_CONNECTION_REQUEST_EVENT);
        const DAT_IB_EXT_TYPE type = DAT_IB_UD_CONNECT_REQUEST;
        std::memcpy(event.event_extension_data, &type, sizeof type);
    }
    events_.post(event);
    return Status::ok();
}

}  // namespace dapl
