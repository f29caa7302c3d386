// What everything on one shm adapter shares.
#pragma once

#include "dapl/transport/device.h"
#include "providers/shm/key_table.h"
#include "providers/shm/peer_process.h"
#include "providers/shm/poll_list.h"
#include "providers/shm/socket_names.h"

namespace dapl::shm {

struct Local {
    explicit Local(transport::Host& host) : host{host}, processes{host.reactor()} {}

    transport::Host& host;
    KeyTable keys;
    PeerProcesses processes;
    PolledQps polled;
    SocketNames names;
    Address address;
    bool may_copy{};  ///< Whether to try process_vm_readv and process_vm_writev.
};

}  // namespace dapl::shm
