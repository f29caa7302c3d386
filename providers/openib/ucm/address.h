// The IA address of ucm, which names a mailbox. It is a wire address, with two twists for programs that
// hand on only a part of it. MVAPICH2 keeps its first 16 bytes, and Debian's tools its LID, QPN and port.
//
// RoCE has no LID, so the LID and port fields carry the end of the GID, which is all of an IPv4 address.
// An InfiniBand port that needs a GRH sets the top bit of the QPN, and puts its GUID in place of the subnet prefix.
#pragma once

#include "providers/openib/port.h"
#include "providers/openib/wire/message.h"

namespace dapl::openib::ucm {

struct MailboxAddress {
    wire::QueueAddress queue;
    bool needs_grh{};

    [[nodiscard]] Address encode() const;
    /// What a program left out is taken to be as in `own`.
    Status decode(const Address& address, const Port& port, const wire::QueueAddress& own);
};

/// Like "LID 4 QP 72", or on RoCE "::ffff:10.1.0.9 QP 72". An IP address stays one.
AddressName name_mailbox(const Address& address, const Port& port);

/// It has `gid` if the port has that.
wire::QueueAddress own_address(const Port& port, uint32_t qp_num, const Gid& gid);

}  // namespace dapl::openib::ucm
