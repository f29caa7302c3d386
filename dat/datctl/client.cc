#include "dat/datctl/client.h"

#include <endian.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <random>
#include <thread>
#include <utility>

#include "dat/datctl/output.h"

namespace datctl {

const char* name_of(Operation operation) {
    return std::array{"send", "write", "read"}.at(static_cast<size_t>(operation));
}

Client::Client(Session& session, const Location& server, uint32_t largest_message,
               std::chrono::duration<double> patience)
    : session_{session}, server_{server}, patience_{patience} {
    // A server that is started with its client may not be listening yet.
    constexpr std::chrono::milliseconds between_tries{200};
    const auto deadline = std::chrono::steady_clock::now() + patience;
    DAT_EVENT event = connect(largest_message, patience);
    while (event.event_number == DAT_CONNECTION_EVENT_NON_PEER_REJECTED &&
           std::chrono::steady_clock::now() + 2 * between_tries < deadline) {
        std::this_thread::sleep_for(between_tries);
        event = connect(largest_message, std::max<Seconds>(deadline - std::chrono::steady_clock::now(), between_tries));
    }
    if (event.event_number != DAT_CONNECTION_EVENT_ESTABLISHED) fail_to_connect(describe(event.event_number));
    const auto& answer = event.event_data.connect_event_data;
    if (answer.private_data_size < static_cast<DAT_COUNT>(sizeof remote_)) fail("the server is not datctl");
    std::memcpy(&remote_, answer.private_data, sizeof remote_);
    remote_ = swap_for_wire(remote_);
    if (remote_area_size() < largest_message)
        fail("the server takes no more than " + in_binary_units(remote_area_size()));
}

DAT_EVENT Client::connect(uint32_t largest_message, Seconds timeout) {
    session_.make_endpoint(largest_message);
    session_.keep_failure();
    DAT_RMR_TRIPLET wanted = swap_for_wire({0, largest_message, 0});
    // The reference's ucm gives a client only as much private data as it sent.
    const DAT_RETURN result = dat_ep_connect(session_.ep(), reinterpret_cast<sockaddr*>(&server_.address),
                                             server_.qualifier, static_cast<DAT_TIMEOUT>(timeout.count() * 1e6),
                                             sizeof wanted, &wanted, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG);
    if (result != DAT_SUCCESS) fail_to_connect(describe(result));

    DAT_EVENT event{};
    DAT_COUNT remaining = 0;
    check("dat_evd_wait", dat_evd_wait(session_.connections(), DAT_TIMEOUT_INFINITE, 1, &event, &remaining));
    return event;
}

void Client::fail_to_connect(const std::string& own_words) const {
    if (!session_.failure().empty()) throw Failure{session_.failure()};
    throw Failure{"cannot connect to " + server_.text() + " on " + session_.consumer().name() + ": " + own_words};
}

void Client::fail(const std::string& cause) const {
    throw Failure{"the test with " + server_.text() + " on " + session_.consumer().name() + " failed: " + cause};
}

Client::~Client() { dat_ep_disconnect(session_.ep(), DAT_CLOSE_ABRUPT_FLAG); }

void Client::post(Operation operation, uint32_t size, bool is_signalled, Session::Area remote_area) {
    const DAT_COMPLETION_FLAGS flags = is_signalled ? DAT_COMPLETION_DEFAULT_FLAG : DAT_COMPLETION_SUPPRESS_FLAG;
    awaited_ += is_signalled ? 1 : 0;
    if (operation == Operation::send) return session_.post_send(Session::outbox, size, flags);

    const DAT_RMR_TRIPLET remote{remote_.virtual_address + uint64_t{remote_area} * remote_area_size(), size,
                                 remote_.rmr_context};
    DAT_LMR_TRIPLET local = session_.segment(operation == Operation::write ? Session::outbox : Session::target, size);
    if (operation == Operation::write)
        return check("dat_ep_post_rdma_write", dat_ep_post_rdma_write(session_.ep(), 1, &local, {}, &remote, flags));
    check("dat_ep_post_rdma_read", dat_ep_post_rdma_read(session_.ep(), 1, &local, {}, &remote, flags));
}

bool Client::next_completion() {
    DAT_DTO_COMPLETION_EVENT_DATA completion{};
    if (!session_.poll(completion)) {
        const auto deadline = std::chrono::steady_clock::now() + patience_;
        while (!session_.poll(completion)) {
            if (std::chrono::steady_clock::now() > deadline) fail("the server has stopped answering");
        }
    }
    if (completion.status != DAT_DTO_SUCCESS) {
        const bool is_explained = completion.status != DAT_DTO_ERR_FLUSHED && !session_.failure().empty();
        fail(is_explained ? session_.failure() : describe(completion.status));
    }
    if (completion.user_cookie.as_64 == Session::a_receive) return true;
    --awaited_;
    return false;
}

void Client::exchange(Command command, uint32_t size) {
    session_.bytes(Session::outbox, 1)[0] = command;
    post(Operation::send, size, ++exchanges_ % (Session::window / 2) == 0);
    // The last answer's receive is replaced while this message travels.
    if (std::exchange(owes_receive_, true)) session_.post_receive();
    while (!next_completion()) {}
}

void Client::round_trip(Operation operation, uint32_t size) {
    if (operation == Operation::send) return exchange(echo, size);
    post(operation, size, true);
    while (awaited_ > 0) next_completion();
}

void Client::stream(Operation operation, uint32_t size, uint64_t count) {
    constexpr uint64_t batch = Session::window / 2;
    if (operation == Operation::send) {
        // The server has one inbox, which later messages overwrite, so it is told how many to expect.
        const uint64_t announced = htobe64(count);
        std::memcpy(&session_.bytes(Session::outbox, announcement_size)[1], &announced, sizeof announced);
        exchange(announce_stream, announcement_size);
    }
    for (uint64_t posted = 1; posted <= count; ++posted) {
        post(operation, size, posted % batch == 0 || posted == count);
        while (awaited_ > 1) next_completion();
    }
    while (awaited_ > 0) next_completion();
}

void Client::verify(Operation operation, uint32_t size) {
    const auto sent = session_.bytes(Session::outbox, size);
    std::minstd_rand random{size + exchanges_ + 1};
    std::generate(sent.begin(), sent.end(), [&] { return static_cast<uint8_t>(random() >> 8); });

    // A write is checked by the server's sending it back, and a read against what a send left there.
    sent[0] = operation == Operation::write ? show_target : echo;
    if (operation == Operation::write) round_trip(operation, size);
    exchange(static_cast<Command>(sent[0]), size);
    if (operation == Operation::read) {
        post(operation, size, true, Session::inbox);
        while (awaited_ > 0) next_completion();
    }
    const auto arrived = session_.bytes(operation == Operation::read ? Session::target : Session::inbox, size);
    if (!std::equal(sent.begin(), sent.end(), arrived.begin()))
        fail(std::string{"the data of a "} + name_of(operation) + " of " + std::to_string(size) + " bytes is wrong");
}

}  // namespace datctl
