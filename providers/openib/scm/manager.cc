// libdaploscm: connections are made over TCP sockets.
#include "dapl/support/interfaces.h"
#include "providers/common/port_range.h"
#include "providers/openib/scm/connection.h"
#include "providers/openib/settings.h"

namespace dapl::openib::scm {
namespace {

constexpr uint32_t port_offset = 1000;

/// As the reference does: the first IPv4 address that is not loopback, with IPoIB's as the last resort.
Status choose_address(Address& address) {
    if (const char* name = dat::text_setting(SettingName{"DAPL_SCM_NETDEV"})) return find_local_address(name, address);

    std::vector<InterfaceAddress> interfaces;
    DAPL_TRY(list_interfaces(interfaces));
    for (const bool takes_ipoib : {false, true}) {
        for (const auto& each : interfaces) {
            if (!each.is_up || each.address.family() != AF_INET || each.address.is_loopback()) continue;
            if (each.name.starts_with("ib") && !takes_ipoib) continue;
            address = each.address;
            return Status::ok();
        }
    }
    return fail(error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED),
                "no interface but loopback has an IPv4 address (set DAPL_SCM_NETDEV to choose one)");
}

class SocketManager final : public Manager {
public:
    static constexpr const char* name = "SCM";
    static constexpr uint32_t inline_default = 200;

    explicit SocketManager(Device& device) : device_{device} {}

    Status open(const std::vector<std::string>& parameters) {
        DAPL_TRY(device_.port().open(parameters));
        return choose_address(address_);
    }

    void describe(transport::Capabilities& capabilities) const override {
        capabilities.address = address_;
        ports_.describe(capabilities, port_offset);
        describe_wire(capabilities);
    }

    Status listen(uint64_t qualifier, transport::ListenerObserver& observer,
                  std::unique_ptr<transport::Listener>& listener) override {
        if (port_for(qualifier) == 0)
            return fail(invalid_argument(2), "qualifier %lu stands for TCP port 0", qualifier);
        auto adopt = [this](Descriptor socket, auto& pending, auto& connection) {
            return transport::make<Connection>(connection, std::tie(device_, address_), std::move(socket), pending);
        };
        return ports_.listen(device_.host(), address_.with_port(port_for(qualifier)), observer, adopt, listener);
    }

    Status connect(const Address& address, uint64_t qualifier, const transport::Offer& offer,
                   std::unique_ptr<transport::Connection>& connection) override {
        DAPL_TRY(address.check_ip());
        return transport::make<Connection>(connection, std::tie(device_, address_),
                                           address.with_port(port_for(qualifier)), offer);
    }

private:
    /// A qualifier that is too big wraps round.
    [[nodiscard]] uint16_t port_for(uint64_t qualifier) const {
        const auto port = static_cast<uint16_t>(qualifier + port_offset);
        return ports_.count() > 0 ? ports_.confine(port) : port;
    }

    transport::PortRange ports_;
    Device& device_;
    Address address_;
};

}  // namespace
}  // namespace dapl::openib::scm

dapl::Status dapl::transport::open_device(Host& host, const std::vector<std::string>& parameters,
                                          std::unique_ptr<Device>& device) {
    return openib::open_with<openib::scm::SocketManager>(host, parameters, device);
}
