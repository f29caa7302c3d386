// A CR. It owns the transport's request until that is answered, and holds the EP that came with it.
// Used under the adapter's lock.
#pragma once

#include "dapl/endpoint/endpoint.h"

namespace dapl {

class ConnectionRequest final : public Object {
public:
    static constexpr Kind handle_kind = DAT_HANDLE_TYPE_CR;

    explicit ConnectionRequest(Adapter& adapter);
    /// Refuses the request if it is unanswered. A reserved EP is released, and a made one is freed.
    ~ConnectionRequest() override;

    /// `qualifier` is that of the service point.
    void take(std::unique_ptr<transport::Connection> connection, uint64_t qualifier);
    void hold(Endpoint& endpoint, Endpoint::Input input);

    DAT_CR_PARAM describe();
    /// `endpoint` may be null where the request came with one.
    Status accept(Endpoint* endpoint, transport::Bytes private_data);
    void reject(transport::Bytes private_data);
    Status hand_off(uint64_t qualifier);
    void on_tick(const Tick& tick) override;
    void report(Report& report) override;

private:
    std::unique_ptr<transport::Connection> connection_;
    uint64_t qualifier_{};
    ConnectionLog log_{hca()};
    Endpoint* endpoint_{};
};

}  // namespace dapl
