#include "dapl/adapter/inspector.h"

namespace dapl {
namespace {

using namespace std::chrono_literals;

/// These two bound the memory that stalled readers hold. The oldest gives way to a new one.
constexpr size_t max_readers = 4;
constexpr auto reader_timeout = 5s;

/// After each report, the socket is left alone for this many times as long as that took, and a little more. So
/// readers that never pause take only a small share of the service thread, and of the adapter's lock.
constexpr int pause_factor = 9;
constexpr auto min_pause = 10ms;

bool is_same_user_or_root(const Descriptor& socket) {
    ucred reader{};
    socklen_t size = sizeof reader;
    return getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &reader, &size) == 0 &&
           (reader.uid == geteuid() || reader.uid == 0);
}

}  // namespace

Inspector::Inspector(Reactor& reactor, std::function<void(Report&)> describe)
    : reactor_{reactor},
      describe_{std::move(describe)},
      watch_{reactor, call<&Inspector::on_reader>(this)},
      pause_{reactor, call<&Inspector::resume>(this)} {}

void Inspector::open() {
    Explanation explanation;
    if (explanation.take_from(listen())) return;
    socket_ = {};
    log(Level::info, "datctl show cannot look into this process: %s", explanation.text());
}

Status Inspector::listen() {
    socket_ = Descriptor{socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    if (!socket_) return fail_errno(errno, "socket", "this process");
    for (int slot = 0;; ++slot) {
        const dat::inspection::SocketName name{getpid(), slot};
        if (bind(socket_.get(), name.address(), name.size) == 0) break;
        if (errno != EADDRINUSE || slot + 1 == dat::inspection::slot_count)
            return fail_errno(errno, "bind", "this process");
    }
    constexpr int backlog = 16;
    if (::listen(socket_.get(), backlog) != 0) return fail_errno(errno, "listen", "this process");
    return watch_.start(socket_.get());
}

void Inspector::on_reader() {
    const auto start = Clock::now();
    watch_.change(0);
    const AtExit pausing{[&] { pause_.start(min_pause + pause_factor * (Clock::now() - start)); }};
    // Without a free descriptor, the reader stays in the backlog, and datctl says why.
    Descriptor accepted{accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
    if (accepted) serve(std::move(accepted));
}

void Inspector::serve(Descriptor socket) {
    Report report;
    if (is_same_user_or_root(socket)) {
        describe_(report);
    } else {
        report.begin(dat::inspection::refusal_kind);
    }
    Reader& reader = readers_.emplace_back(*this, std::move(socket), report.finish());
    if (readers_.size() > max_readers) readers_.pop_front();
    reader.deadline.start(reader_timeout);
    if (!reader.watch.start(reader.socket.get(), EPOLLOUT)) return reader.drop();
    reader.send();
}

Inspector::Reader::Reader(Inspector& inspector, Descriptor socket, std::string report)
    : inspector{inspector},
      socket{std::move(socket)},
      report{std::move(report)},
      watch{inspector.reactor_, call<&Reader::send>(this)},
      deadline{inspector.reactor_, call<&Reader::drop>(this)} {}

void Inspector::Reader::send() {
    const ssize_t count = ::send(socket.get(), &report[sent], report.size() - sent, MSG_NOSIGNAL);
    if (count < 0) {
        if (errno != EAGAIN) drop();
        return;
    }
    sent += count;
    if (sent == report.size()) drop();
}

void Inspector::Reader::drop() {
    inspector.readers_.remove_if([this](const Reader& each) { return &each == this; });
}

}  // namespace dapl
