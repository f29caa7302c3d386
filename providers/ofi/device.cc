// libdaplofi: DAT between hosts that have no verbs card, on libfabric's connected endpoints.
#include "providers/software/device.h"
#include "dapl/support/interfaces.h"
#include "providers/common/port_range.h"
#include "providers/ofi/connection.h"
#include "providers/ofi/listener.h"

namespace dapl::ofi {
namespace {

class FabricDevice final : public software::Device {
public:
    explicit FabricDevice(transport::Host& host) : software::Device{host}, engine_{host} {}

    Status open(const std::vector<std::string>& parameters) {
        const std::string provider = parameters.size() > 2 ? parameters[2] : "tcp";
        DAPL_TRY(find_local_address(parameters[0], capabilities_.address));
        DAPL_TRY(engine_.open(capabilities_.address, provider));
        parameters[0].copy(capabilities_.limits.adapter_name, sizeof capabilities_.limits.adapter_name - 1);
        ports_.describe(capabilities_);
        capabilities_.mtu = 4096;  // As on a card. It limits nothing, since there are no datagrams.
        const uint32_t version = library().version();
        capabilities_.named = {
            {"DAT_IB_PROVIDER_NAME", "OFI"},
            {"DAT_OFI_PROVIDER", provider},
            {"DAT_OFI_VERSION", std::to_string(FI_MAJOR(version)) + '.' + std::to_string(FI_MINOR(version))}};
        return Status::ok();
    }

    Status create_cq(void* owner, Callback on_notify, uint32_t length, std::unique_ptr<transport::Cq>& queue) override {
        return transport::make<Cq>(queue, std::tie(host_, owner, on_notify, engine_), length);
    }

    Status create_qp(const transport::QpAttr& attr, std::unique_ptr<transport::Qp>& qp) override {
        qp = std::make_unique<RcQp>(engine_, attr, next_qp_num());
        return Status::ok();
    }

    void end_polling() override { engine_.rest(); }

private:
    /// A qualifier that is no port for an ordinary user goes to one below Linux's ephemeral ports.
    [[nodiscard]] uint16_t port_for(uint64_t qualifier) const {
        return ports_.confine(qualifier >= 1024 && qualifier <= UINT16_MAX ? qualifier : 1024 + qualifier % 31744);
    }

    KeySource& keys() override { return engine_.keys(); }

    Status listen(uint64_t qualifier, transport::ListenerObserver& observer,
                  std::unique_ptr<transport::Listener>& listener) override {
        return transport::make<Listener>(listener, std::tie(engine_, observer),
                                         capabilities_.address.with_port(port_for(qualifier)));
    }

    Status connect(const Address& address, uint64_t qualifier, const transport::Offer& offer,
                   std::unique_ptr<transport::Connection>& connection) override {
        DAPL_TRY(address.check_ip());
        if (address.family() != capabilities_.address.family()) {
            return fail(error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED),
                        "the adapter has the address %s, and IPv4 and IPv6 cannot be joined (in dat.conf, name an "
                        "address of one family on every host)",
                        capabilities_.address.name().data());
        }
        return transport::make<Connection>(connection, std::tie(engine_), address.with_port(port_for(qualifier)),
                                           offer);
    }

    Engine engine_;
    transport::PortRange ports_;
};

}  // namespace
}  // namespace dapl::ofi

dapl::Status dapl::transport::open_device(Host& host, const std::vector<std::string>& parameters,
                                          std::unique_ptr<Device>& device) {
    return make<ofi::FabricDevice>(device, std::tie(host), parameters);
}
