#include "dat/common/boundary.h"
#include "providers/openib/cma/connection.h"
#include "providers/openib/newer_verbs.h"

namespace dapl::openib::cma {
namespace {

using transport::Ending;

/// The reference starts a consumer's reject with its DAT and provider versions, 2.0 and 2.0.
constexpr std::array<uint8_t, 4> reject_header{2, 0, 2, 0};

// These two came with rdma-core 23. Before that, librdmacm starts a QP only itself, and only if the id points to it.
const auto init_qp_attr = find_verb<int(rdma_cm_id*, ibv_qp_attr*, int*)>("rdma_init_qp_attr");
const auto send_rtu = find_verb<int(rdma_cm_id*)>("rdma_establish");
const bool librdmacm_starts_qps = init_qp_attr == nullptr || send_rtu == nullptr;

}  // namespace

rdma_conn_param ReliableConnection::parameters() const {
    rdma_conn_param parameters{};
    parameters.private_data = private_data_.bytes().data();
    parameters.private_data_len = static_cast<uint8_t>(private_data_.size());
    parameters.responder_resources = reads_in_;
    parameters.initiator_depth = reads_out_;
    parameters.flow_control = 1;
    parameters.retry_count = 7;
    parameters.rnr_retry_count = 7;  // for ever
    parameters.srq = qp_->qp()->srq != nullptr ? 1 : 0;
    parameters.qp_num = qp_->number();
    return parameters;
}

Status ReliableConnection::send_request() {
    if (librdmacm_starts_qps) id_->qp = qp_->qp();
    const int result = start_exchange(rdma_connect, parameters());
    // Without iwpmd, rdma_cm picks the local port unaware of TCP, where a socket in TIME_WAIT may hold it.
    if (result == EADDRINUSE) return start_over();
    if (result != ECONNREFUSED) return check("rdma_connect", result);
    end(Ending::refused);  // Soft-iWARP makes its TCP connection inside the call.
    return Status::ok();
}

Status ReliableConnection::read_request(const Event& request) {
    peer().private_data = request.private_data;
    const ibv_device_attr& device = local_.device.port().device();
    requested_in_ = static_cast<uint8_t>(std::min<int>(request.responder_resources, device.max_qp_rd_atom));
    requested_out_ = static_cast<uint8_t>(std::min<int>(request.initiator_depth, device.max_qp_init_rd_atom));
    return Status::ok();
}

/// What librdmacm does for a queue pair of its own.
Status ReliableConnection::start_queue_pair(bool is_passive) {
    for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
        ibv_qp_attr attributes{};
        attributes.qp_state = state;
        int mask = 0;
        DAPL_TRY(check("rdma_init_qp_attr", init_qp_attr(id_.get(), &attributes, &mask)));
        if (is_passive) {
            attributes.max_dest_rd_atomic = reads_in_;
            attributes.max_rd_atomic = reads_out_;
        }
        DAPL_TRY(qp_->modify(attributes, mask));
    }
    return Status::ok();
}

Status ReliableConnection::accept(const transport::Offer& offer) {
    begin(offer);
    // As with the reference, the active side's numbers hold for both.
    reads_in_ = requested_in_;
    reads_out_ = requested_out_;
    const auto reply = [&]() -> Status {
        if (librdmacm_starts_qps) {
            id_->qp = qp_->qp();
        } else {
            DAPL_TRY(start_queue_pair(true));
        }
        return dat::without_exceptions<Status>(
            [&] { return check("rdma_accept", start_exchange(rdma_accept, parameters())); });
    };
    if (has_ended_ || !explanation().take_from(reply())) end(Ending::broken);
    return Status::ok();
}

void ReliableConnection::reject(transport::Bytes private_data) {
    std::array<uint8_t, reject_header.size() + mpa_reject_private_data> bytes{};
    auto* end = std::copy(reject_header.begin(), reject_header.end(), bytes.begin());
    end = std::copy(private_data.begin(), private_data.end(), end);
    const MayWriteToStream no_signal{id_->verbs};
    rdma_reject(id_.get(), bytes.data(), static_cast<uint8_t>(end - bytes.begin()));
}

void ReliableConnection::on_response(const Event& event) {
    const transport::Bytes bytes = event.private_data.bytes();
    if (event.type == RDMA_CM_EVENT_UNREACHABLE) return end(Ending::unreachable);
    if (event.type == RDMA_CM_EVENT_REJECTED) {
        if (bytes.size() < reject_header.size() || bytes[0] == 0) return end(Ending::refused);
        peer().private_data = transport::PrivateData{bytes.subspan(reject_header.size())};
        return end(Ending::rejected);
    }

    // On iWARP the kernel starts the queue pair, and there is no separate response.
    const auto confirm = [&] {
        DAPL_TRY(start_queue_pair(false));
        return check("rdma_establish", send_rtu(id_.get()));
    };
    if (event.type == RDMA_CM_EVENT_CONNECT_RESPONSE && !explanation().take_from(confirm()))
        return end(Ending::refused);
    peer().private_data = event.private_data;
    establish();
}

}  // namespace dapl::openib::cma
