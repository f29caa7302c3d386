// One connection made over TCP. The socket stays open to tell of the peer's end.
// Used under the adapter's lock.
//
// The active side sends a REQ and the passive side a REP or a REJ. The active side then
// sends the first four bytes of an RTU. Four more bytes from either side disconnect.
#pragma once

#include "providers/common/tcp_connection.h"
#include "providers/openib/wire/handshake.h"

namespace dapl::openib::scm {

class Connection final : public transport::TcpConnection {
public:
    Connection(Device& device, const Address& local_address);
    ~Connection() override { close(); }

    /// The active side.
    Status open(const Address& address, const transport::Offer& offer);
    /// The passive side.
    Status open(Descriptor socket, transport::PendingRequests& pending) { return adopt(std::move(socket), pending); }
    [[nodiscard]] const char* hold_up() const override {
        return resolving_ ? Neighbours::hold_up : TcpConnection::hold_up();
    }

private:
    void prepare(const transport::Offer& offer) override;
    Status dial() override;
    bool send(CmMessage message) override;
    void on_readable() override;
    void hang_up() override;

    void on_bytes();
    /// Holds back a REQ or a REP until a QP can be joined to its sender without a wait for ARP.
    void resolve_peer(CmMessage message);
    void on_resolved(bool is_resolved);
    /// `number` is an errno, or 0 for an orderly close.
    void on_hangup(int number);
    bool send_req();
    bool write_message(const wire::Message& message);

    Device& device_;
    Address local_address_;
    Address target_;
    std::optional<Handshake> handshake_;
    wire::Message received_;                ///< The peer's REQ or REP.
    std::shared_ptr<CmMessage> resolving_;  ///< What that is, while it is held back.
    bool speaks_old_version_{};
    std::array<uint8_t, wire::max_message_size + 8> input_{};
    size_t input_size_{};
};

}  // namespace dapl::openib::scm
