// libdaplofi: DAT between hosts that have no verbs card, over TCP or over a fabric that libfabric reaches.
#include "providers/software/device.h"
#include "dapl/support/interfaces.h"
#include "providers/ofi/connection.h"
#include "providers/ofi/datagram_queue_pair.h"
#include "providers/ofi/fabric/fabric.h"
#include "providers/ofi/settings.h"
#include "providers/ofi/socket_queue_pair.h"

namespace dapl::ofi {
namespace {

class OfiDevice final : public software::Device {
public:
    explicit OfiDevice(transport::Host& host)
        : software::Device{host},
          local_{.host = host,
                 .address = capabilities_.address,
                 .peer_hosts{host.reactor(), PeerHosts::Milliseconds{setting("DAPL_OFI_TIMEOUT_MS", 30'000)}},
                 .lingering = LingeringSockets{host.reactor()}} {}

    Status open(const std::vector<std::string>& parameters) {
        DAPL_TRY(find_address(parameters[0]));
        if (parameters.size() > 2 && parameters[2] != "tcp")
            DAPL_TRY(use_fabric(parameters[2], parameters.size() > 3 ? parameters[3] : ""));
        parameters[0].copy(capabilities_.limits.adapter_name, sizeof capabilities_.limits.adapter_name - 1);
        ports_.describe(capabilities_);
        capabilities_.named = {{"DAT_IB_PROVIDER_NAME", "OFI"}, {"DAT_OFI_PROVIDER", local_.carrier.data()}};
        return Status::ok();
    }

    Status create_cq(void* /*owner*/, Callback on_notify, uint32_t length,
                     std::unique_ptr<transport::Cq>& queue) override {
        if (fabric_) return fabric_->create_cq(on_notify, length, queue);
        return transport::make<Poller>(queue, std::tie(on_notify, host_.reactor(), polled_), length);
    }

    Status create_qp(const transport::QpAttr& attr, std::unique_ptr<transport::Qp>& qp) override {
        if (attr.is_datagram) return transport::make<UdQp>(qp, std::tie(host_, attr, keys_), local_.address, ports_);
        const uint32_t number = next_qp_num();
        if (fabric_) return fabric_->create_qp(keys_, attr, number, qp);
        return transport::make<SocketQp>(qp, std::tie(host_, keys_, attr, number));
    }

private:
    Status use_fabric(const std::string& provider, const std::string& domain) {
        if (provider.size() >= local_.carrier.size()) {
            return fail(error(DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE),
                        "the third word of its line, \"%s\", is too long for a provider of libfabric",
                        provider.c_str());
        }
        const FabricChoice choice{.provider = provider, .domain = domain, .address = local_.address};
        DAPL_TRY(open_fabric(host_, polled_, choice, local_.peer_hosts.timeout(), fabric_));
        local_.carrier = {};
        provider.copy(local_.carrier.data(), provider.size());
        local_.fabric_address = fabric_->address();
        // A sleeper would need the service thread to poll for it.
        if (!fabric_->has_wait_descriptor()) capabilities_.spin_before_sleep = std::chrono::microseconds{20};
        return Status::ok();
    }

    Status find_address(const std::string& interface) {
        const char* chosen = interface == "default" ? dat::text_setting(SettingName{"DAPL_OFI_INTERFACE"}) : nullptr;
        if (chosen == nullptr) return find_local_address(interface, capabilities_.address);
        Explanation why;
        const Status status = why.take_from(find_local_address(chosen, capabilities_.address));
        return status ? Status::ok() : fail(status.code(), "DAPL_OFI_INTERFACE=%s: %s", chosen, why.text());
    }

    /// A qualifier that is no port for an ordinary user goes to one below Linux's ephemeral ports.
    [[nodiscard]] uint16_t port_for(uint64_t qualifier) const {
        if (ports_.count() > 0) return ports_.confine(qualifier);
        return qualifier >= 1024 && qualifier <= UINT16_MAX ? qualifier : 1024 + qualifier % 31744;
    }

    KeySource& keys() override { return keys_; }

    Status listen(uint64_t qualifier, transport::ListenerObserver& observer,
                  std::unique_ptr<transport::Listener>& listener) override {
        const auto adopt = [this, qualifier](Descriptor socket, auto& pending, auto& connection) {
            return transport::make<Connection>(connection, std::tie(local_, qualifier), std::move(socket), pending);
        };
        return ports_.listen(host_, local_.address.with_port(port_for(qualifier)), observer, adopt, listener);
    }

    Status connect(const Address& address, uint64_t qualifier, const transport::Offer& offer,
                   std::unique_ptr<transport::Connection>& connection) override {
        DAPL_TRY(address.check_ip());
        const Address& own = local_.address;
        if (address.family() != own.family() && (!address.is_loopback() || own.is_loopback())) {
            return fail(error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED),
                        "the adapter has the address %s, and IPv4 and IPv6 cannot be joined (in dat.conf, name an "
                        "address of one family on every host)",
                        own.name().data());
        }
        return transport::make<Connection>(connection, std::tie(local_, qualifier),
                                           address.with_port(port_for(qualifier)), offer);
    }

    KeyTable keys_;
    transport::PortRange ports_;
    Local local_;
    std::unique_ptr<Fabric> fabric_;  ///< Null for tcp.
};

}  // namespace
}  // namespace dapl::ofi

dapl::Status dapl::transport::open_device(Host& host, const std::vector<std::string>& parameters,
                                          std::unique_ptr<Device>& device) {
    return make<ofi::OfiDevice>(device, std::tie(host), parameters);
}
