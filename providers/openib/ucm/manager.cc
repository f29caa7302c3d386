// libdaploucm: connections are made by messages on a datagram queue pair.
#include "providers/openib/settings.h"
#include "providers/openib/ucm/exchange.h"

namespace dapl::openib::ucm {
namespace {

using Listeners = std::map<uint16_t, transport::ListenerObserver*>;

/// A qualifier that is too big wraps round.
uint16_t port_for(uint64_t qualifier) { return static_cast<uint16_t>(qualifier); }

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
        if (!port.abilities().creates_address_handles)
            return fail(not_supported, "%s has no UD, which ucm needs: use libdaploscm.so.2 or libdaplofa.so.2",
                        port.name());
        DAPL_TRY(local_.mailbox.open(read_settings(), static_cast<uint32_t>(setting("DAPL_UCM_CQ_SIZE", 0))));

        first_gid_ = port.gids().preferred();
        local_.address = own_address(port, local_.mailbox.qp_num(), first_gid_);
        // A process that takes over a queue number must not be mistaken for the one before it.
        local_.next_id = static_cast<uint32_t>(Clock::now().time_since_epoch().count()) >> 1;
        local_.jitter.seed(local_.next_id);
        return Status::ok();
    }

    void on_port_change() override {
        local_.address = own_address(local_.device.port(), local_.mailbox.qp_num(), first_gid_);
        local_.mailbox.on_port_change();
    }

    void describe(transport::Capabilities& capabilities) const override {
        const Port& port = local_.device.port();
        // With DAPL_GLOBAL_ROUTING, every peer sends a GRH, and the reference must be able to read the address.
        capabilities.address =
            MailboxAddress{local_.address, port.needs_grh() && !port.settings().global_routing}.encode();
        capabilities.port_offset = offsetof(sockaddr_in6, sin6_scope_id);
        // No socket and no kernel tells a peer that this process has died.
        capabilities.keepalive = keepalive_;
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
        local_.device.catch_up();
        MailboxAddress target;
        DAPL_TRY(target.decode(address, local_.device.port(), local_.address));
        if (port_for(qualifier) == 0) return error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_MALFORMED);
        // This only logs a port that is down: the request is repeated, and gets through if the port comes back.
        static_cast<void>(local_.device.port().check_active());
        return transport::make<Connection>(connection, std::tie(local_), target, port_for(qualifier), offer);
    }

    [[nodiscard]] AddressName name_of(const Address& address) const override {
        return name_mailbox(address, local_.device.port());
    }

private:
    /// Returns the depth of the mailbox.
    uint32_t read_settings() {
        const auto time = [](SettingName name, long fallback) {
            return std::chrono::milliseconds{setting(name, fallback)};
        };
        // The reference gives a large job more time and more room.
        const long ranks =
            setting("DAPL_NETWORK_PROCESS_NUM", setting("DAPL_NETWORK_NODES", 32) * setting("DAPL_NETWORK_PPN", 32));
        const bool is_large = ranks > setting("DAPL_NETWORK_TRESHOLD", 1024);

        const auto retries = static_cast<int>(setting("DAPL_UCM_RETRY", 10));
        local_.req = {time("DAPL_UCM_REP_TIME", is_large ? 16000 : 800), retries};
        local_.rep = {time("DAPL_UCM_RTU_TIME", is_large ? 16000 : 800), retries};
        local_.dreq = {time("DAPL_UCM_DREP_TIME", is_large ? 400 : 200),
                       static_cast<int>(setting("DAPL_UCM_DREQ_RETRY", 8))};
        local_.time_wait = time("DAPL_UCM_WAIT_TIME", 60000);
        const long depth = is_large ? 5000 : 500;
        local_.max_ended = depth;
        return static_cast<uint32_t>(std::max(setting("DAPL_UCM_QP_SIZE", depth), 1L));
    }

    void on_message(const wire::Message& message) {
        using wire::Kind;
        const auto known = local_.exchanges.find(Key::of_incoming(message));
        if (known != local_.exchanges.end() && known->second->matches(message))
            return known->second->on_message(message);

        if (message.kind == Kind::req) return on_request(message);
        if (message.kind == Kind::dreq) return answer(message, Kind::drep);
        // The exchange has been forgotten, and its last message was lost. Between datagram EPs that was the RTU.
        if (message.kind == Kind::rep && known == local_.exchanges.end())
            answer(message, message.source.queue_type == IBV_QPT_UD ? Kind::rtu : Kind::rej);
    }

    void on_request(const wire::Message& message) {
        const auto listener = listeners_.find(static_cast<uint16_t>(message.target_port));
        if (listener == listeners_.end()) return answer(message, wire::Kind::rej);
        std::unique_ptr<transport::Connection> request;
        if (transport::make<Connection>(request, std::tie(local_), message))
            listener->second->on_request(std::move(request));
    }

    /// Answers a message that belongs to no exchange.
    void answer(const wire::Message& message, wire::Kind kind) {
        wire::Message outgoing = response_to(message, local_);
        outgoing.kind = kind;
        local_.mailbox.send(route_to_sender(message, local_.device.port()), outgoing);
    }

    Local local_;
    Listeners listeners_;
    std::chrono::seconds keepalive_{setting("DAPL_UCM_KEEPALIVE_S", 20)};
    Gid first_gid_{};  ///< It is in the address whenever the port has it.
};

}  // namespace
}  // namespace dapl::openib::ucm

dapl::Status dapl::transport::open_device(Host& host, const std::vector<std::string>& parameters,
                                          std::unique_ptr<Device>& device) {
    return openib::open_with<openib::ucm::DatagramManager>(host, parameters, device);
}
