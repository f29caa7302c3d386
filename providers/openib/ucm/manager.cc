// libdaploucm: connections are made by messages on a datagram queue pair.
#include <bit>

#include "dat/common/settings.h"
#include "providers/openib/ucm/exchange.h"

namespace dapl::openib::ucm {
namespace {

using Listeners = std::map<uint16_t, transport::ListenerObserver*>;

/// A qualifier that is too big wraps round.
uint16_t port_for(uint64_t qualifier) { return static_cast<uint16_t>(qualifier); }

uint16_t half_of(const Gid& gid, size_t at) { return static_cast<uint16_t>(gid[at] << 8 | gid[at + 1]); }

class Listener final : public transport::Listener {
public:
    Listener(Listeners& listeners, uint16_t port, transport::ListenerObserver& observer)
        : listeners_{listeners}, port_{port} {
        listeners[port] = &observer;
    }
    ~Listener() override { listeners_.erase(port_); }

private:
    Listeners& listeners_;
    uint16_t port_;
};

class DatagramManager final : public Manager {
public:
    static constexpr const char* name = "UCM";
    static constexpr uint32_t inline_default = 64;

    explicit DatagramManager(Device& device)
        : local_{device, {device, [this](const wire::Message& message) { on_message(message); }}} {}

    Status open(const std::vector<std::string>& parameters) {
        Port& port = local_.device.port();
        DAPL_TRY(port.open(parameters));
        if (port.is_iwarp())
            return fail(not_supported, "%s is an iWARP device, which only libdaplofa.so.2 can connect", port.name());
        DAPL_TRY(local_.mailbox.open(read_settings()));

        wire::QueueAddress& address = local_.address;
        address = {AF_INET6,
                   port.attributes().lid,
                   local_.mailbox.queue_number(),
                   port.preferred_gid(),
                   0,
                   port.settings().service_level,
                   IBV_QPT_UD};
        if (port.is_ethernet()) {
            // RoCE has no LID, and programs hand on only the LID, the QPN and at best the port.
            // So those two fields carry the end of the GID, which is all of an IPv4 address.
            address.lid = half_of(address.gid, 14);
            address.port = half_of(address.gid, 12);
        }
        // A process that takes over a queue number must not be mistaken for the one before it.
        local_.next_id = static_cast<uint32_t>(Clock::now().time_since_epoch().count()) >> 1;
        return Status::ok();
    }

    void describe(transport::Capabilities& capabilities) const override {
        capabilities.address.v6 = std::bit_cast<sockaddr_in6>(local_.address.encode());
        capabilities.port_offset = offsetof(sockaddr_in6, sin6_scope_id);
        describe_wire(capabilities);
    }

    Status listen(uint64_t qualifier, transport::ListenerObserver& observer,
                  std::unique_ptr<transport::Listener>& listener) override {
        if (port_for(qualifier) == 0) return fail(invalid_argument(2), "qualifier %lu stands for port 0", qualifier);
        if (listeners_.contains(port_for(qualifier))) return error(DAT_CONN_QUAL_IN_USE);
        listener = std::make_unique<Listener>(listeners_, port_for(qualifier), observer);
        return Status::ok();
    }

    Status connect(const Address& address, uint64_t qualifier, const transport::Offer& offer,
                   std::unique_ptr<transport::Connection>& connection) override {
        auto target = wire::QueueAddress::decode(std::bit_cast<std::array<uint8_t, sizeof address>>(address));
        if (address.family() != AF_INET6 || target.queue_number == 0) {
            return fail(error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED),
                        "ucm needs the IA address that the peer got from dat_ia_query, not an IP address");
        }
        if (port_for(qualifier) == 0) return error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_MALFORMED);
        if (local_.device.port().is_ethernet()) complete_gid(target);
        return transport::make<Connection>(connection, std::tie(local_), target, port_for(qualifier), offer);
    }

private:
    /// Returns the depth of the mailbox.
    uint32_t read_settings() {
        const auto number = [](dat::SettingName name, long fallback) { return dat::setting(name, fallback); };
        const auto time = [](dat::SettingName name, long fallback) {
            return std::chrono::milliseconds{dat::setting(name, fallback)};
        };
        // The reference gives a large job more time and more room.
        const long ranks =
            number("DAPL_NETWORK_PROCESS_NUM", number("DAPL_NETWORK_NODES", 32) * number("DAPL_NETWORK_PPN", 32));
        const bool is_large = ranks > number("DAPL_NETWORK_TRESHOLD", 1024);

        const auto retries = static_cast<int>(number("DAPL_UCM_RETRY", 10));
        local_.request = {time("DAPL_UCM_REP_TIME", is_large ? 16000 : 800), retries};
        local_.reply = {time("DAPL_UCM_RTU_TIME", is_large ? 16000 : 800), retries};
        local_.disconnect = {time("DAPL_UCM_DREP_TIME", is_large ? 400 : 200),
                             static_cast<int>(number("DAPL_UCM_DREQ_RETRY", 8))};
        local_.time_wait = time("DAPL_UCM_WAIT_TIME", 60000);
        const long depth = is_large ? 5000 : 500;
        local_.most_ended = depth;
        return static_cast<uint32_t>(std::max({number("DAPL_UCM_QP_SIZE", depth), number("DAPL_UCM_CQ_SIZE", 0), 1L}));
    }

    /// What a program left out of a RoCE address is taken to be as in our own.
    void complete_gid(wire::QueueAddress& target) const {
        if (target.lid == 0 || half_of(target.gid, 14) == target.lid) return;
        target.gid = local_.address.gid;
        const uint16_t high = target.port != 0 ? target.port : local_.address.port;
        for (const auto& [at, half] : {std::pair{12, high}, std::pair{14, target.lid}}) {
            target.gid[at] = half >> 8;
            target.gid[at + 1] = half & 0xFF;
        }
    }

    void on_message(const wire::Message& message) {
        const auto known = local_.exchanges.find(Key::of_incoming(message));
        if (known != local_.exchanges.end() && known->second->matches(message))
            return known->second->on_message(message);
        if (message.kind != wire::Kind::request && message.kind != wire::Kind::disconnect) return;

        const auto listener = listeners_.find(static_cast<uint16_t>(message.target_port));
        if (message.kind == wire::Kind::request && listener != listeners_.end()) {
            std::unique_ptr<transport::Connection> request;
            if (transport::make<Connection>(request, std::tie(local_), message))
                listener->second->on_request(std::move(request));
            return;
        }
        wire::Message answer = answer_to(message, local_);
        answer.kind = message.kind == wire::Kind::request ? wire::Kind::reject : wire::Kind::disconnect_reply;
        const Port& port = local_.device.port();
        local_.mailbox.send(port.route_to(message.source.lid, sender_gid(port, message)), answer);
    }

    Local local_;
    Listeners listeners_;
};

}  // namespace
}  // namespace dapl::openib::ucm

dapl::Status dapl::transport::open_device(Host& host, const std::vector<std::string>& parameters,
                                          std::unique_ptr<Device>& device) {
    return openib::open_with<openib::ucm::DatagramManager>(host, parameters, device);
}
