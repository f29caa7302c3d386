#include "dat/datctl/server.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <boost/endian/conversion.hpp>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <optional>

#include "dat/datctl/output.h"

namespace datctl {

Server::Server(const std::string& adapter, DAT_CONN_QUAL qualifier)
    : session_{adapter},
      arrivals_{session_.consumer().make_evd(1024, DAT_EVD_CR_FLAG)},
      location_{session_.consumer().listen(qualifier, arrivals_)} {}

bool Server::await(DAT_EVD_HANDLE evd, DAT_EVENT& event, const volatile std::sig_atomic_t& stop) {
    constexpr DAT_TIMEOUT between_looks = 100'000;
    DAT_COUNT remaining = 0;
    while (stop == 0) {
        const DAT_RETURN result = dat_evd_wait(evd, between_looks, 1, &event, &remaining);
        if (result == DAT_SUCCESS) return true;
        if (DAT_GET_TYPE(result) != DAT_TIMEOUT_EXPIRED && DAT_GET_TYPE(result) != DAT_INTERRUPTED_CALL)
            give_up("dat_evd_wait", result);
    }
    return false;
}

bool Server::accept(DAT_CR_HANDLE request) {
    DAT_CR_PARAM asked{};
    check("dat_cr_query", dat_cr_query(request, DAT_CR_FIELD_ALL, &asked));
    DAT_RMR_TRIPLET wanted{};
    if (asked.private_data_size >= DAT_COUNT{sizeof wanted}) std::memcpy(&wanted, asked.private_data, sizeof wanted);
    try {
        session_.make_endpoint(swap_for_wire(wanted).segment_length);
    } catch (const Failure& failure) {
        print_error("cannot serve " + format_address(widen(*asked.remote_ia_address_ptr)) + ": " + failure.what());
        return false;
    }
    DAT_RMR_TRIPLET areas = swap_for_wire(session_.exposed());
    return dat_cr_accept(request, session_.ep(), sizeof areas, &areas) == DAT_SUCCESS;
}

void Server::serve_one(const volatile std::sig_atomic_t& stop) {
    DAT_EVENT event{};
    if (!await(arrivals_, event, stop)) return;
    DAT_CR_HANDLE request = event.event_data.cr_arrival_event_data.cr_handle;
    if (!accept(request)) {
        dat_cr_reject(request, 0, nullptr);
    } else if (await(session_.connections(), event, stop) && event.event_number == DAT_CONNECTION_EVENT_ESTABLISHED) {
        answer(stop);
    }
    session_.free_endpoint();
}

void Server::answer(const volatile std::sig_atomic_t& stop) {
    DAT_DTO_COMPLETION_EVENT_DATA completion{};
    DAT_EVENT ending{};
    uint64_t unanswered = 0;
    // A client that has stopped must not keep the next ones waiting.
    constexpr std::chrono::seconds patience{15};
    std::optional<std::chrono::steady_clock::time_point> silent_since;
    for (uint32_t answers = 0; stop == 0;) {
        if (!session_.poll(completion)) {
            if (!silent_since) silent_since = std::chrono::steady_clock::now();
            if (dat_evd_dequeue(session_.connections(), &ending) == DAT_SUCCESS ||
                std::chrono::steady_clock::now() > *silent_since + patience)
                return;
            continue;
        }
        silent_since.reset();
        if (completion.status != DAT_DTO_SUCCESS) return;
        if (completion.user_cookie.as_64 != Session::a_receive) continue;

        if (unanswered > 0) {
            --unanswered;
        } else {
            const auto message = session_.bytes(Session::inbox, announcement_size);
            const uint8_t command = message[0];
            if (command == announce_stream) unanswered = boost::endian::load_big_u64(&message[1]);
            const bool is_signalled = ++answers % Session::window == 0;
            session_.post_send(command == show_target ? Session::target : Session::inbox, completion.transfered_length,
                               is_signalled ? DAT_COMPLETION_DEFAULT_FLAG : DAT_COMPLETION_SUPPRESS_FLAG);
        }
        session_.post_receive();
    }
}

ChildServer::ChildServer(const std::string& adapter) {
    /// What the child says once it listens, or has failed to. A pipe carries so few bytes in one piece.
    struct Start {
        Location location;
        std::array<char, 2048> failure{};
    } start;
    std::array<int, 2> ends{};
    std::fflush(nullptr);
    if (pipe2(ends.data(), O_CLOEXEC) != 0 || (pid_ = fork()) < 0) throw Failure{"cannot start a server process"};
    if (pid_ == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        bool has_started = false;
        try {
            Server server{adapter, 0};
            start.location = server.location();
            has_started = write(ends[1], &start, sizeof start) > 0;
            const std::sig_atomic_t never_set = 0;
            if (has_started) server.serve_one(never_set);
        } catch (const std::exception& failure) {
            std::snprintf(start.failure.data(), start.failure.size(), "%s", failure.what());
            if (has_started || write(ends[1], &start, sizeof start) < 0)
                print_error(std::string{"server: "} + failure.what());
        }
        _exit(0);
    }

    close(ends[1]);
    const bool has_answered = read(ends[0], &start, sizeof start) == sizeof start;
    close(ends[0]);
    location_ = start.location;
    if (has_answered && start.failure[0] == '\0') return;
    end();
    throw Failure{has_answered ? start.failure.data() : "the server process died while it opened " + adapter};
}

ChildServer::~ChildServer() { end(); }

void ChildServer::end() const {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
}

}  // namespace datctl
