// The objects of the test device's librdmacm. Used under the device's lock.
#pragma once

#include "test/device/objects.h"

namespace test::device {

struct Event : rdma_cm_event {
    Bytes bytes{};
};

struct EventChannel : rdma_event_channel {
    Entry entry{"CM channel"};
    EventQueue<std::unique_ptr<Event>> events{};
};

struct Id : rdma_cm_id {
    Entry entry{"CM id"};
    uint32_t number{};
    Port* port{};
    Id* peer{};
    uint32_t own_queue{};
    rdma_conn_param peers_parameters{};  ///< Without the private data.
    int address_tries{};
    int route_tries{};
    uint8_t type_of_service{};
    bool is_listening{};
    bool is_connected{};
    bool awaits_mpa_reply{};  ///< Then it can be neither destroyed nor disconnected.

    static Id& make(rdma_event_channel* channel, void* context, rdma_port_space space);
    /// Binds it to the port that has this address. Returns false if none has.
    bool attach(const sockaddr& address);
    /// InfiniBand's messages have a fixed size, to which `padded_size` fills the private data.
    Event& notify(rdma_cm_event_type type, int status = 0, const rdma_conn_param& parameters = {},
                  size_t padded_size = 0);
    /// Ends its connection or its attempt, and tells the peer.
    void part(const rdma_conn_param& refusal = {});
};

/// By number.
std::map<uint32_t, Id*>& ids();
Id* listener_at(const sockaddr_in& address, rdma_port_space space);

inline Id& own(rdma_cm_id* id) { return *static_cast<Id*>(id); }

inline int fail_with(int number) {
    errno = number;
    return -1;
}

/// What librdmacm does for a queue pair that it has made itself. Returns an errno.
int start_own_queue_pair(Id& id);
/// What it does with the reply to such a queue pair's request.
void establish(Id& id);

}  // namespace test::device
