// libdaplshm: DAT between the processes of one host, through shared memory.
#include <sys/prctl.h>

#include "dapl/support/interfaces.h"
#include "providers/common/socket_service.h"
#include "providers/shm/connection.h"
#include "providers/shm/datagram_queue_pair.h"
#include "providers/shm/settings.h"
#include "providers/software/device.h"

namespace dapl::shm {
namespace {

/// Whether the socket that has the name takes no connections, as that of a service point that has been freed.
bool refuses_connections(const SocketName& name) {
    const Descriptor probe{socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    return probe && connect(probe.get(), &name.address(), name.size) != 0 && errno == ECONNREFUSED;
}

class ShmDevice final : public software::Device {
public:
    explicit ShmDevice(transport::Host& host)
        : software::Device{host},
          local_{host, polled_},
          starting_{host.reactor(), call<&KeyTable::lock_life_mutex>(&local_.keys)} {}

    Status open(const std::string& interface) {
        // This works even where loopback is down, as in a new network namespace.
        local_.address.v4 = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
        if (interface != "lo") DAPL_TRY(find_local_address(interface, local_.address));
        local_.may_copy = setting("DAPL_SHM_SINGLE_COPY", 1) != 0;
        if (setting("DAPL_SHM_PTRACER", 0) != 0) prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);

        DAPL_TRY(local_.keys.open());
        starting_.start({});

        std::strcpy(capabilities_.limits.adapter_name, "shm");
        capabilities_.limits.max_lmrs = capabilities_.limits.max_rmrs = static_cast<DAT_COUNT>(local_.keys.capacity());
        capabilities_.address = local_.address;
        capabilities_.spin_before_sleep = std::chrono::microseconds{setting("DAPL_SHM_SPIN_US", 20)};
        capabilities_.named = {{"DAT_IB_PROVIDER_NAME", "SHM"}};
        return Status::ok();
    }

    Status create_cq(void* /*owner*/, Callback on_notify, uint32_t length,
                     std::unique_ptr<transport::Cq>& queue) override {
        return transport::make<PolledCq>(queue, std::tie(on_notify), length);
    }

    Status create_qp(const transport::QpAttr& attr, std::unique_ptr<transport::Qp>& qp) override {
        if (attr.is_datagram) return transport::make<UdQp>(qp, std::tie(local_, attr));
        qp = std::make_unique<RcQp>(local_, attr, next_qp_num());
        return Status::ok();
    }

private:
    KeySource& keys() override { return local_.keys; }

    Status listen(uint64_t qualifier, transport::ListenerObserver& observer,
                  std::unique_ptr<transport::Listener>& listener) override {
        auto adopt = [this, qualifier](Descriptor socket, auto& pending, auto& connection) {
            return transport::make<Connection>(connection, std::tie(local_), std::move(socket), qualifier, pending);
        };
        const SocketName name = local_.names.of_service(qualifier);
        // A child that has just been forked holds the name of a freed service point until it first runs.
        for (const auto deadline = Clock::now() + std::chrono::seconds{1};;) {
            Status status = transport::make<transport::SocketService>(
                listener, std::tie(local_.host.reactor(), observer, adopt), SOCK_SEQPACKET, name.address(), name.size);
            if (!status.is(DAT_CONN_QUAL_IN_USE) || Clock::now() > deadline || !refuses_connections(name))
                return status;
            std::this_thread::sleep_for(std::chrono::milliseconds{1});
        }
    }

    Status connect(const Address& address, uint64_t qualifier, const transport::Offer& offer,
                   std::unique_ptr<transport::Connection>& connection) override {
        DAPL_TRY(address.check_ip());
        return transport::make<Connection>(connection, std::tie(local_), address, qualifier, offer);
    }

    Local local_;
    Timer starting_;
};

}  // namespace
}  // namespace dapl::shm

dapl::Status dapl::transport::open_device(Host& host, const std::vector<std::string>& parameters,
                                          std::unique_ptr<Device>& device) {
    return make<shm::ShmDevice>(device, std::tie(host), parameters[0]);
}
