#include "dapl/connection/connection_request.h"

#include "dapl/connection/service_point.h"

namespace dapl {

constexpr const char* awaits_consumer = "this program has not accepted or rejected it (does it read its CR EVD?)";

ConnectionRequest::ConnectionRequest(Adapter& adapter) : Object{adapter, handle_kind} { ++adapter.waiting_requests(); }

ConnectionRequest::~ConnectionRequest() {
    --adapter().waiting_requests();
    if (endpoint_ == nullptr) return;
    if (endpoint_->state() == DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING) {
        adapter().destroy(*endpoint_);
    } else {
        endpoint_->advance(Endpoint::Input::release);
    }
}

void ConnectionRequest::take(std::unique_ptr<transport::Connection> connection, uint64_t qualifier) {
    connection_ = std::move(connection);
    qualifier_ = qualifier;
    log_.begin(ConnectionLog::Phase::requested, hca().name_client(connection_->peer(), qualifier));
}

void ConnectionRequest::on_tick(const Tick& tick) { log_.tick(tick, awaits_consumer); }

void ConnectionRequest::report(Report& report) { log_.report(begin_record(report, "crs"), awaits_consumer); }

void ConnectionRequest::hold(Endpoint& endpoint, Endpoint::Input input) {
    endpoint.advance(input);
    endpoint_ = &endpoint;
}

DAT_CR_PARAM ConnectionRequest::describe() {
    transport::Peer& peer = connection_->peer();
    return {&peer.address.any, peer.port, peer.private_data.size(), peer.private_data.data(), handle_of(endpoint_)};
}

Status ConnectionRequest::accept(Endpoint* endpoint, transport::Bytes private_data) {
    if (endpoint == nullptr) endpoint = endpoint_;
    if (endpoint == nullptr || (endpoint_ != nullptr && endpoint != endpoint_))
        return invalid_handle(DAT_INVALID_HANDLE_EP);
    DAPL_TRY(endpoint->accept(connection_, qualifier_, private_data, endpoint_ != nullptr));
    endpoint_ = nullptr;
    adapter().count(DCNT_IA_SP_CR_ACCEPTED);
    return Status::ok();
}

void ConnectionRequest::reject(transport::Bytes private_data) {
    connection_->reject(private_data);
    adapter().count(DCNT_IA_SP_CR_REJECTED);
    adapter().count(DCNT_IA_CM_USER_REJ_TX);
}

Status ConnectionRequest::hand_off(uint64_t qualifier) {
    ServicePoint* point = ServicePoint::find(adapter(), qualifier);
    return point != nullptr ? point->deliver(connection_) : invalid_argument(2);
}

}  // namespace dapl
