// libdaplofa: connections are made by librdmacm, on InfiniBand, RoCE and iWARP.
#include <poll.h>

#include <mutex>

#include "dapl/support/interfaces.h"
#include "dapl/support/thread.h"
#include "providers/openib/cma/connection.h"
#include "providers/openib/device_list.h"
#include "providers/openib/settings.h"

namespace dapl::openib::cma {
namespace {

using OwnedChannel = Owned<rdma_event_channel, rdma_destroy_event_channel>;

/// The reference's mapping, which a peer must share.
uint16_t port_for(uint64_t qualifier) {
    return static_cast<uint16_t>(qualifier > UINT16_MAX ? 33534 + qualifier % 32001 : qualifier);
}

Resolution resolution(SettingName timeout, SettingName tries) {
    return {static_cast<int>(setting(timeout, 4000)), static_cast<int>(setting(tries, 15))};
}

/// What a closed adapter leaves of its abandoned ids. A silent peer holds them for the MPA timeout, which is 10 s
/// or more, and a close must not wait for that.
struct Remains {
    std::shared_ptr<ibv_context> context;
    OwnedChannel channel;
    AbandonedId::List ids;
};

/// A fork takes it, since the child would otherwise inherit the locks that librdmacm holds during a destroy.
constinit std::mutex reaping_lock;

/// Destroys each id once its outcome has come.
void reap(std::unique_ptr<Remains> remains) {
    while (remains) {
        pollfd readable{remains->channel->fd, POLLIN, 0};
        poll(&readable, 1, -1);
        const std::scoped_lock lock{reaping_lock};
        Event event;
        const EventTarget* target = take_event(remains->channel.get(), event);
        if (event.type == RDMA_CM_EVENT_ADDR_CHANGE) continue;
        remains->ids.remove_if([&](const AbandonedId& each) { return &each == target; });
        if (remains->ids.empty()) remains.reset();
    }
}

/// Owns an id that listens for connections, and one for datagram endpoints.
class Listener final : public transport::Listener, private EventTarget {
public:
    Listener(Local& local, transport::ListenerObserver& observer) : local_{local}, observer_{observer} {}

    Status open(uint16_t port) {
        DAPL_TRY(listen(RDMA_PS_TCP, port, reliable_));
        return local_.device.capabilities().datagrams ? listen(RDMA_PS_UDP, port, datagram_) : Status::ok();
    }

private:
    Status listen(rdma_port_space space, uint16_t port, OwnedId& id) {
        DAPL_TRY(local_.create_id(space, this, id));
        Address address = local_.address.with_port(port);
        if (rdma_bind_addr(id.get(), &address.any) == 0 && rdma_listen(id.get(), SOMAXCONN) == 0) return Status::ok();
        if (errno == EADDRINUSE || errno == EADDRNOTAVAIL || errno == EBUSY) return error(DAT_CONN_QUAL_IN_USE);
        return local_.device.port().failed("rdma_listen", errno);
    }

    void on_event(Event& event) override {
        if (!event.request) return;
        std::unique_ptr<transport::Connection> request;
        Status made = event.request->ps == RDMA_PS_UDP
                          ? transport::make<DatagramConnection>(request, std::tie(local_), event)
                          : transport::make<ReliableConnection>(request, std::tie(local_), event);
        if (made) observer_.on_request(std::move(request));
    }

    Local& local_;
    transport::ListenerObserver& observer_;
    OwnedId reliable_;
    OwnedId datagram_;
};

class RdmaManager final : public Manager {
public:
    static constexpr const char* name = "CMA";
    static constexpr uint32_t inline_default = 64;

    explicit RdmaManager(Device& device)
        : local_{device}, watch_{device.host().reactor(), call<&Local::handle_next_event>(&local_)} {}
    ~RdmaManager() override {
        watch_.stop();
        if (!local_.abandoned.empty()) destroy_abandoned_ids_later();
        // librdmacm keeps a device open until it next lists them, and so would hold up a removal.
        if (!local_.device.port().has_gone()) return;
        const Owned<ibv_context*, rdma_free_devices> listed{rdma_get_devices(nullptr)};
    }

    Status open(const std::vector<std::string>& parameters) {
        DAPL_TRY(find_local_address(parameters[0], local_.address));
        channel_.reset(rdma_create_event_channel());
        if (!channel_ && (errno == ENODEV || errno == ENOENT || errno == ENOSYS)) {
            return fail(no_device, "this host has no RDMA device, or the rdma_ucm module is not loaded");
        }
        if (!channel_) return fail_errno(errno, "rdma_create_event_channel", "/dev/infiniband/rdma_cm");
        local_.channel = channel_.get();
        DAPL_TRY(open_port(parameters[0]));

        local_.address_resolution = resolution("DAPL_CM_ARP_TIMEOUT_MS", "DAPL_CM_ARP_RETRY_COUNT");
        local_.route_resolution = resolution("DAPL_CM_ROUTE_TIMEOUT_MS", "DAPL_CM_ROUTE_RETRY_COUNT");
        local_.type_of_service = static_cast<uint8_t>(setting("DAPL_CM_TOS", 0));
        DAPL_TRY(make_nonblocking(channel_->fd, "rdma_cm"));
        return watch_.start(channel_->fd);
    }

    void describe(transport::Capabilities& capabilities) const override {
        capabilities.address = local_.address;
        const bool is_iwarp = local_.device.port().is_iwarp();
        capabilities.request_private_data = is_iwarp ? mpa_private_data : request_private_data;
        capabilities.reply_private_data = is_iwarp ? mpa_private_data : reply_private_data;
        capabilities.reject_private_data = is_iwarp ? mpa_reject_private_data : short_private_data;
    }

    Status listen(uint64_t qualifier, transport::ListenerObserver& observer,
                  std::unique_ptr<transport::Listener>& listener) override {
        if (qualifier == 0) return fail(invalid_argument(2), "qualifier 0 stands for no port");
        return transport::make<Listener>(listener, std::tie(local_, observer), port_for(qualifier));
    }

    Status connect(const Address& address, uint64_t qualifier, const transport::Offer& offer,
                   std::unique_ptr<transport::Connection>& connection) override {
        DAPL_TRY(address.check_ip());
        const Address target = address.with_port(port_for(qualifier));
        if (verbs_qp(offer).is_datagram())
            return transport::make<DatagramConnection>(connection, std::tie(local_), target, offer);
        return transport::make<ReliableConnection>(connection, std::tie(local_), target, offer);
    }

private:
    void destroy_abandoned_ids_later() {
        const auto unlock = [] { reaping_lock.unlock(); };
        [[maybe_unused]] static const int once = pthread_atfork([] { reaping_lock.lock(); }, unlock, unlock);
        Status result = dat::without_exceptions<Status>([&] {
            auto remains = std::make_unique<Remains>(
                Remains{local_.device.port().share_context(), std::move(channel_), std::move(local_.abandoned)});
            Thread reaper;
            Status started = reaper.start("dapl-reaper", Thread::stack_for_our_code,
                                          [remains = std::move(remains)]() mutable { reap(std::move(remains)); });
            if (started) reaper.detach();
            return started;
        });
        if (Explanation why; !why.take_from(std::move(result)))
            log(Level::info, "a close had to wait for unanswered connects, since no thread could be started: %s",
                why.text());
    }

    Status open_port(const std::string& interface) {
        OwnedId probe;
        DAPL_TRY(local_.create_id(RDMA_PS_TCP, nullptr, probe));
        const bool is_bound = rdma_bind_addr(probe.get(), &local_.address.any) == 0;
        if (!is_bound && errno != ENODEV && errno != EADDRNOTAVAIL)
            return fail_errno(errno, "rdma_bind_addr", interface.c_str());
        if (!is_bound || probe->verbs == nullptr) {
            return fail(no_device, "no RDMA device has the address of %s, %s (see rdma link)", interface.c_str(),
                        local_.address.text().c_str());
        }
        return local_.device.port().open(probe->verbs->device->name, probe->port_num);
    }

    OwnedChannel channel_;
    Local local_;
    Watch watch_;
};

}  // namespace
}  // namespace dapl::openib::cma

dapl::Status dapl::transport::open_device(Host& host, const std::vector<std::string>& parameters,
                                          std::unique_ptr<Device>& device) {
    return openib::open_with<openib::cma::RdmaManager>(host, parameters, device);
}
