#include "providers/openib/ucm/address.h"

#include <bit>
#include <boost/endian/conversion.hpp>
#include <cstdio>

namespace dapl::openib::ucm {
namespace {

using boost::endian::load_big_u16;
using boost::endian::load_big_u64;
using boost::endian::store_big_u16;

constexpr uint32_t needs_grh_bit = 1U << 31;
constexpr size_t guid_offset = 8;
constexpr DAT_RETURN unsupported = error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED);

void complete_roce_gid(wire::QueueAddress& target, const wire::QueueAddress& own) {
    if (target.lid == 0 || load_big_u16(&target.gid[14]) == target.lid) return;
    target.gid = own.gid;
    store_big_u16(&target.gid[12], target.port != 0 ? target.port : own.port);
    store_big_u16(&target.gid[14], target.lid);
}

}  // namespace

wire::QueueAddress own_address(const Port& port, uint32_t qp_num, const Gid& gid) {
    wire::QueueAddress address{.family = AF_INET6,
                               .lid = port.attributes().lid,
                               .qp_num = qp_num,
                               .gid = port.gids().preferred(gid),
                               .service_level = port.settings().service_level,
                               .queue_type = IBV_QPT_UD};
    if (port.is_ethernet()) {
        address.lid = load_big_u16(&address.gid[14]);
        address.port = load_big_u16(&address.gid[12]);
    }
    return address;
}

AddressName name_mailbox(const Address& address, const Port& port) {
    const auto queue = wire::QueueAddress::decode(std::bit_cast<std::array<uint8_t, sizeof address>>(address));
    const uint32_t qp_num = queue.qp_num & ~needs_grh_bit;
    if (address.family() != AF_INET6 || qp_num == 0) return address.name();
    AddressName name{};
    if (port.is_ethernet()) {
        std::snprintf(name.data(), name.size(), "%.45s QP %u", address.name().data(), qp_num);
    } else {
        std::snprintf(name.data(), name.size(), "LID %u QP %u", queue.lid, qp_num);
    }
    return name;
}

Address MailboxAddress::encode() const {
    wire::QueueAddress published = queue;
    published.family = AF_INET6;
    if (needs_grh) {
        published.qp_num |= needs_grh_bit;
        std::copy_n(&queue.gid[guid_offset], guid_offset, published.gid.begin());
    }
    return {std::bit_cast<sockaddr_in6>(published.encode())};
}

Status MailboxAddress::decode(const Address& address, const Port& port, const wire::QueueAddress& own) {
    queue = wire::QueueAddress::decode(std::bit_cast<std::array<uint8_t, sizeof address>>(address));
    if (address.family() != AF_INET6 || queue.qp_num == 0)
        return fail(unsupported, "ucm needs the IA address that the peer got from dat_ia_query, not an IP address");
    if (port.is_ethernet()) {
        complete_roce_gid(queue, own);
        return Status::ok();
    }

    needs_grh = (queue.qp_num & needs_grh_bit) != 0;
    if (needs_grh) {
        queue.qp_num &= ~needs_grh_bit;
        std::copy_n(queue.gid.begin(), guid_offset, &queue.gid[guid_offset]);
        std::copy_n(own.gid.begin(), guid_offset, queue.gid.begin());
    }
    if (load_big_u64(&queue.gid[guid_offset]) != 0) return Status::ok();
    queue.gid = {};
    if (!needs_grh && !port.needs_grh()) return Status::ok();
    return fail(unsupported,
                "the path from %s to LID %u needs a GRH, and this program has left the GID out of the peer's "
                "address (use an scm or cma adapter)",
                port.name(), queue.lid);
}

}  // namespace dapl::openib::ucm
