// The passive side of a test. It serves one client at a time.
#pragma once

#include <sys/types.h>

#include <boost/core/noncopyable.hpp>
#include <csignal>

#include "dat/datctl/session.h"

namespace datctl {

class Server {
public:
    /// A qualifier of 0 lets the provider choose one.
    Server(const std::string& adapter, DAT_CONN_QUAL qualifier);

    [[nodiscard]] const Location& location() const { return location_; }
    /// Returns when the client has gone, however it went, or when `stop` is set.
    void serve_one(const volatile std::sig_atomic_t& stop);

private:
    static bool await(DAT_EVD_HANDLE evd, DAT_EVENT& event, const volatile std::sig_atomic_t& stop);
    bool accept(DAT_CR_HANDLE request);
    void answer(const volatile std::sig_atomic_t& stop);

    Session session_;
    DAT_EVD_HANDLE arrivals_;
    Location location_;
};

/// Owns a child process that serves one client. Make it before opening any adapter.
class ChildServer : boost::noncopyable {
public:
    explicit ChildServer(const std::string& adapter);
    ~ChildServer();

    [[nodiscard]] const Location& location() const { return location_; }

private:
    void end() const;

    pid_t pid_{};
    Location location_;
};

}  // namespace datctl
