// The root of a transport, and what the core offers it in return. Used under the adapter's lock.
#pragma once

#include <dat2/dat_ib_extensions.h>

#include <string>
#include <vector>

#include "dapl/support/reactor.h"
#include "dapl/transport/connection.h"

namespace dapl::transport {

/// What a device can do. It is fixed once the device is open, except for the address.
struct Capabilities {
    DAT_IA_ATTR limits{};  ///< The core fills in the address and the extensions.
    Address address;
    size_t port_offset = offsetof(sockaddr_in, sin_port);  ///< Of a common service point's port in an address.
    /// Where dat_psp_create_any looks. By default they are valid ports below Linux's ephemeral ones.
    struct {
        uint64_t first = 1024;
        uint64_t count = 30000;
    } any_qualifiers;
    uint32_t max_srq_sge{};
    uint32_t request_private_data{};
    uint32_t reply_private_data{};
    uint32_t reject_private_data{};
    uint32_t mtu{};
    bool datagrams{};
    bool atomics{};
    bool immediate_data{};
    bool type1_mws{};
    bool type2_mws{};
    bool srq_resize = true;
    bool solicited_events = true;  ///< If not, every message wakes a waiter.
    bool read_sink_needs_remote_write{};
    std::chrono::microseconds spin_before_sleep{};
    /// An EP that has posted no request for this long probes its peer. 0 where the transport notices a dead peer
    /// itself.
    std::chrono::seconds keepalive{};
    std::vector<std::pair<std::string, std::string>> named;  ///< More provider-specific attributes.
};

enum class Fault {
    device_lost,
    port_down,
    address_lost,     ///< Peers can no longer reach the adapter by what they were told.
    address_changed,  ///< Capabilities::address is another.
    cq_overrun,
    qp_error,
    qp_access_error,  ///< The peer has used a key, a range or a right that it does not have.
    qp_bad_request,   ///< The peer has sent something that makes no sense.
    work_failed,      ///< A QP has stopped, and a completion says why.
    srq_error,
    srq_limit,
};

class Host {
public:
    /// That of its dat.conf line.
    [[nodiscard]] virtual const char* name() const = 0;
    virtual Reactor& reactor() = 0;
    /// `owner` is what the object was made with, or null for the device. The core may poll CQs in it.
    virtual void fault(Fault fault, void* owner) = 0;
    virtual void count(DAT_IA_COUNTERS counter) = 0;

protected:
    ~Host() = default;
};

/// It outlives everything made from it.
class Device : public Resource {
public:
    [[nodiscard]] virtual const Capabilities& capabilities() const = 0;
    virtual ConnectionManager& connections() = 0;
    virtual Status alloc_pd(std::unique_ptr<Pd>& pd) = 0;
    /// Any thread may call `on_notify`, with any lock of the transport's.
    virtual Status create_cq(void* owner, Callback on_notify, uint32_t length, std::unique_ptr<Cq>& queue) = 0;
    virtual Status create_qp(const QpAttr& setup, std::unique_ptr<Qp>& qp) = 0;
    /// The calling thread may now sleep on a CNO. What its polls have been moving along must go on without them.
    virtual void end_polling() {}
};

/// Each provider library defines this. `parameters` are the words of the first quoted field of the
/// dat.conf line, and there is at least one.
Status open_device(Host& host, const std::vector<std::string>& parameters, std::unique_ptr<Device>& device);

}  // namespace dapl::transport
