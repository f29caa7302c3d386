// What the GoogleTest programs share.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <ctime>

#include "test/support/node.h"
#include "test/support/process.h"

namespace test {

inline DAT_RETURN result(DAT_RETURN_TYPE type, DAT_RETURN_SUBTYPE subtype = DAT_NO_SUBTYPE) {
    return static_cast<DAT_RETURN>(type) | static_cast<DAT_RETURN>(subtype);
}

inline testing::AssertionResult gives(DAT_RETURN actual, DAT_RETURN_TYPE type,
                                      DAT_RETURN_SUBTYPE subtype = DAT_NO_SUBTYPE) {
    if ((actual & ~DAT_CLASS_ERROR) == result(type, subtype)) return testing::AssertionSuccess();
    return testing::AssertionFailure() << describe(actual) << ", in place of " << describe(result(type, subtype));
}

inline bool contains(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

/// Whether there is just one line, and it has all of these.
inline testing::AssertionResult is_one_line_with(const std::vector<std::string>& lines,
                                                 std::initializer_list<std::string> parts) {
    if (lines.size() == 1 && std::ranges::all_of(parts, [&](const auto& part) { return contains(lines[0], part); }))
        return testing::AssertionSuccess();
    return testing::AssertionFailure() << testing::PrintToString(lines);
}

/// What `body` writes to standard error, without the stamps.
template <class Body>
std::string log_of(Body body) {
    struct Capture {
        Capture() { testing::internal::CaptureStderr(); }
        ~Capture() {
            if (!is_done) testing::internal::GetCapturedStderr();
        }
        bool is_done{};
    } capture;
    body();
    capture.is_done = true;
    return without_stamps(testing::internal::GetCapturedStderr());
}

/// A whole line of the log of that process.
inline std::string log_line(const std::string& message, pid_t process = getpid()) {
    return "dapl[" + host_name() + ':' + std::to_string(process) + "]: " + message + '\n';
}

/// Waits in vain on `evd`, during which this process must use next to no processor time.
inline void expect_idle_wait(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout) {
    const std::clock_t before = std::clock();
    DAT_EVENT event{};
    DAT_COUNT remaining = 0;
    EXPECT_TRUE(gives(dat_evd_wait(evd, timeout, 1, &event, &remaining), DAT_TIMEOUT_EXPIRED));
    EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 50);
}

inline void expect_message_passes(Node& from, DAT_EP_HANDLE sender, Node& to, DAT_EP_HANDLE receiver) {
    Buffer& inbox = to.buffer(300);
    must(receive(receiver, inbox.local()));
    must(send(sender, from.buffer(pattern(300)).local()));
    expect_success(from.requests);
    EXPECT_EQ(expect_success(to.receives).ep_handle, receiver);
    EXPECT_EQ(inbox.bytes, pattern(300));
}

/// Connects two new EPs, and passes a message each way.
inline void expect_working_connection(Node& client, Node& server) {
    DAT_EP_HANDLE active = client.make_ep();
    DAT_EP_HANDLE passive = server.make_ep();
    connect(client, active, server, passive);
    expect_message_passes(client, active, server, passive);
    expect_message_passes(server, passive, client, active);
}

/// What follows a request that the peer refuses. On iWARP, a send or a write is complete once TCP has it,
/// and the peer's refusal only ends the connection.
inline void expect_refusal(const Node& node, DAT_DTO_COMPLETION_STATUS actual, DAT_DTO_COMPLETION_STATUS usual,
                           bool is_read = false) {
    const DAT_EVENT_NUMBER ending = next_event(node.connections).event_number;
    if (node.is_iwarp()) {
        EXPECT_EQ(actual, is_read ? DAT_DTO_ERR_FLUSHED : DAT_DTO_SUCCESS);
        EXPECT_TRUE(ending == DAT_CONNECTION_EVENT_DISCONNECTED || ending == DAT_CONNECTION_EVENT_BROKEN) << ending;
    } else {
        EXPECT_EQ(std::pair(actual, ending), std::pair(usual, DAT_CONNECTION_EVENT_BROKEN));
    }
}

/// On iWARP no confirmation follows the reply, so an accept may succeed before it shows that the client has gone.
inline void expect_failed_accept(const Node& server) {
    const DAT_EVENT_NUMBER first = next_event(server.connections).event_number;
    if (server.is_iwarp() && first == DAT_CONNECTION_EVENT_ESTABLISHED) {
        expect_event(server.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    } else {
        EXPECT_EQ(first, DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
    }
}

struct OneNode : testing::Test {
    Node node;
};

struct TwoNodes : testing::Test {
    Node client;
    Node server;
};

struct Connected : TwoNodes {
    Connected() { connect(client, client.ep, server, server.ep); }
};

}  // namespace test

#define EXPECT_DAT(call, ...) EXPECT_TRUE(::test::gives(call, __VA_ARGS__))
#define EXPECT_BAD_ARGUMENT(call, position) EXPECT_DAT(call, DAT_INVALID_PARAMETER, DAT_INVALID_ARG##position)
#define SKIP_WITHOUT_RNR_RETRY(node) \
    if ((node).is_iwarp()) GTEST_SKIP() << "on iWARP a send cannot wait for its receive"
#define SKIP_WITHOUT(node, attribute) \
    if ((node).named(attribute).empty()) GTEST_SKIP() << "the device lacks " attribute
