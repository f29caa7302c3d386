// A PSP, an RSP or a CSP. It owns a listener, and an RSP holds its EP until a request comes.
// Used under the adapter's lock.
#pragma once

#include "dapl/endpoint/endpoint.h"

namespace dapl {

class ServicePoint final : public Object, private transport::ListenerObserver {
public:
    ServicePoint(Adapter& adapter, Kind kind, const EventRoute& events, DAT_PSP_FLAGS flags);
    ~ServicePoint() override;

    Status listen(uint64_t qualifier);
    /// Picks a free qualifier that is also a valid port.
    Status listen_anywhere();
    Status listen_for(Endpoint& endpoint, uint64_t qualifier);
    Status listen_at(const DAT_COMM& comm, const Address& address);

    [[nodiscard]] uint64_t qualifier() const override { return qualifier_; }
    DAT_PSP_PARAM describe_public();
    DAT_RSP_PARAM describe_reserved();
    DAT_CSP_PARAM describe_common();
    void report(Report& report) override;

    /// Takes `connection` and posts its event, unless this is an RSP that has had its request.
    Status deliver(std::unique_ptr<transport::Connection>& connection);

    static ServicePoint* find(Adapter& adapter, uint64_t qualifier);
    /// The qualifier that a common service point's address stands for.
    static uint16_t port_of(const Adapter& adapter, const Address& address);

private:
    void on_request(std::unique_ptr<transport::Connection> request) override;
    [[nodiscard]] bool has_room() const;
    void stop_listening() { listener_.reset(); }

    EventRoute events_;
    Use<EventDispatcher> local_events_;
    DAT_PSP_FLAGS flags_;
    long chosen_backlog_;  ///< DAPL_CR_BACKLOG, or -1.
    uint64_t qualifier_{};
    Endpoint* reserved_{};
    DAT_EP_HANDLE reserved_handle_{};
    DAT_COMM comm_{};
    Address address_;
    std::unique_ptr<transport::Listener> listener_;
    Deferred closing_;  ///< An RSP gives up its qualifier once it has had its request.
};

}  // namespace dapl
