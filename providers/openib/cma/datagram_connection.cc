#include "providers/openib/cma/connection.h"
#include "providers/openib/wire/message.h"

namespace dapl::openib::cma {
namespace {

using transport::Ending;

enum Kind : uint8_t { none, req_kind = 0xD1, rep_kind, rej_kind };

constexpr size_t address_offset = 4;
constexpr size_t header_size = address_offset + wire::QueueAddress::size;

}  // namespace

DatagramConnection::~DatagramConnection() {
    if (owes_rep_) rdma_reject(id_.get(), nullptr, 0);
}

template <class Send>
Status DatagramConnection::send(uint8_t kind, const char* operation, Send call) {
    const Port& port = local_.device.port();
    const wire::QueueAddress own{.lid = port.attributes().lid,
                                 .qp_num = qp_ != nullptr ? qp_->number() : 0,
                                 .gid = port.gids().preferred(gid_for(local_.address))};
    std::array<uint8_t, header_size + short_private_data> bytes{kind, static_cast<uint8_t>(private_data_.size()),
                                                                port.gids().versions(),
                                                                static_cast<uint8_t>(port.needs_grh())};
    std::copy_n(own.encode().begin(), wire::QueueAddress::size, &bytes[address_offset]);
    std::copy_n(private_data_.bytes().begin(), private_data_.size(), &bytes[header_size]);

    rdma_conn_param parameters{};
    parameters.private_data = bytes.data();
    parameters.private_data_len = static_cast<uint8_t>(header_size + private_data_.size());
    parameters.qp_num = own.qp_num;
    return check(operation, call(id_.get(), &parameters));
}

uint8_t DatagramConnection::read(const Event& event) {
    const transport::Bytes bytes = event.private_data.bytes();
    if (bytes.size() < header_size || bytes[1] > bytes.size() - header_size) return none;
    const auto address = wire::QueueAddress::decode(bytes.subspan<address_offset, wire::QueueAddress::size>());
    peer().is_datagram = true;
    const Port& port = local_.device.port();
    const GidPair gids = port.gids().choose({&address.gid, 1}, bytes[2]).value_or(port.gids().towards(address.gid));
    peer().route = port.route(address.lid, gids, bytes[3] != 0);
    peer().qp_num = address.qp_num;
    peer().private_data = transport::PrivateData{bytes.subspan(header_size, bytes[1])};
    return bytes[0];
}

Status DatagramConnection::send_request() { return send(req_kind, "rdma_connect", rdma_connect); }

Status DatagramConnection::read_request(const Event& request) {
    owes_rep_ = true;
    return read(request) == req_kind ? Status::ok() : error(DAT_INVALID_PARAMETER);
}

Status DatagramConnection::accept(const transport::Offer& offer) {
    if (offer.private_data.size() > short_private_data) {
        return fail(invalid_argument(3), "the answer to a datagram endpoint carries up to %u bytes of private data",
                    short_private_data);
    }
    begin(offer);
    owes_rep_ = false;
    if (explanation().take_from(send(rep_kind, "rdma_accept", rdma_accept))) {
        establish();
    } else {
        end(Ending::broken);
    }
    return Status::ok();
}

void DatagramConnection::reject(transport::Bytes private_data) {
    private_data_ = transport::PrivateData{private_data};
    owes_rep_ = false;
    static_cast<void>(send(rej_kind, "rdma_accept", rdma_accept));
}

void DatagramConnection::on_response(const Event& event) {
    if (event.type != RDMA_CM_EVENT_ESTABLISHED) return end(event.status < 0 ? Ending::unreachable : Ending::refused);
    const uint8_t kind = read(event);
    if (kind == rep_kind) return establish();
    end(kind == rej_kind ? Ending::rejected : Ending::refused);
}

}  // namespace dapl::openib::cma
