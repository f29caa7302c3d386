// Answers `datctl show`. It owns a listening socket, and the readers that have not had all of their report. The
// adapter's lock guards it. It never waits for a reader.
#pragma once

#include <functional>
#include <list>

#include "dapl/support/report.h"

namespace dapl {

class Inspector {
public:
    Inspector(Reactor& reactor, std::function<void(Report&)> describe);
    /// An adapter works without it, so a failure is only logged.
    void open();

private:
    struct Reader {
        Reader(Inspector& inspector, Descriptor socket, std::string report);
        void send();
        void drop();

        Inspector& inspector;
        Descriptor socket;
        std::string report;
        size_t sent{};
        Watch watch;
        Timer deadline;
    };

    Status listen();
    void on_reader();
    void serve(Descriptor socket);
    void resume() { watch_.change(EPOLLIN); }

    Reactor& reactor_;
    std::function<void(Report&)> describe_;
    Descriptor socket_;
    Watch watch_;
    Timer pause_;
    std::list<Reader> readers_;
};

}  // namespace dapl
