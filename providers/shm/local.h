// What everything on one shm adapter shares.
#pragma once

#include "dapl/transport/device.h"
#include "providers/shm/key_table.h"
#include "providers/shm/peer_process.h"
#include "providers/shm/socket_names.h"
#include "providers/software/progress.h"

namespace dapl::shm {

struct Local {
    Local(transport::Host& host, PolledLinks& polled) : host{host}, polled{polled}, processes{host.reactor()} {}

    transport::Host& host;
    PolledLinks& polled;
    KeyTable keys;
    PeerProcesses processes;
    SocketNames names;
    Address address;
    bool may_copy{};  ///< Whether to try process_vm_readv and process_vm_writev.
};

}  // namespace dapl::shm
