// Owns the sockets of connections that have ended, until the peer's kernel has their last bytes or a deadline has
// passed. A socket that is closed answers the peer's next frame with a reset, and drops what it has yet to send. The
// adapter's lock guards it.
#pragma once

#include <list>

#include "dapl/support/reactor.h"
#include "providers/ofi/frame_writer.h"

namespace dapl::ofi {

class LingeringSockets : boost::noncopyable {
public:
    explicit LingeringSockets(Reactor& reactor) : reactor_{reactor} {}
    /// It gives them one more moment.
    ~LingeringSockets();

    /// Sends the bytes, and then closes the socket. Without the memory to wait, it closes it at once.
    void add(Descriptor socket, ByteVector unsent);

private:
    struct Farewell {
        /// Returns whether the socket can be closed.
        bool advance();

        Descriptor socket;
        ByteVector unsent;
        bool is_shut{};
    };

    struct Entry {
        Entry(LingeringSockets& all, Farewell farewell);
        void on_ready();
        void close() { all.entries_.erase(place); }

        LingeringSockets& all;
        std::list<Entry>::iterator place;
        Farewell farewell;
        Watch watch;
        Timer timer;
    };

    Reactor& reactor_;
    std::list<Entry> entries_;
};

}  // namespace dapl::ofi
