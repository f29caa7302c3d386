// A connection whose handshake goes over TCP, as those of scm and ofi do. It owns the socket, and dials it. The
// adapter's lock guards it.
#pragma once

#include "providers/common/stream_connection.h"

namespace dapl::transport {

class TcpConnection : public StreamConnection {
protected:
    explicit TcpConnection(Host& host)
        : StreamConnection{host}, watch_{host.reactor(), call<&TcpConnection::read>(this)} {}

    /// The passive side begins here.
    Status adopt(Descriptor socket, PendingRequests& pending);
    /// For dial(). With no `source`, the kernel chooses this side's address.
    Status dial_to(const Address& target, const Address* source = nullptr);
    /// Returns whether the errno is one of an overloaded peer, and so leads to another try.
    bool redials_after(int number);
    /// The socket's buffer is all but empty, so a short write is a failure. errno is 0 after that.
    bool write(Bytes bytes);

    void stop_reading() override { watch_.stop(); }
    void hang_up() override;

    Descriptor socket_;

private:
    /// Once the socket is connected.
    virtual void on_readable() = 0;
    void read() final;
    void on_connect_result(int number);

    int overloads_{};
    Watch watch_;
};

}  // namespace dapl::transport
