// What the consumer of the differential suite sees, as lines of a label and a value. It runs on the reference
// too, so a line holds nothing that differs from run to run: handles have names, and addresses are compared.
#pragma once

#include <algorithm>
#include <functional>
#include <string_view>
#include <utility>

#include "test/support/node.h"

namespace test::differential {

/// The two lines of dat.conf that every case can open. Both are on the adapter under test.
inline constexpr auto client_line = "one";
inline constexpr auto server_line = "two";

struct Case {
    enum Scope { any_provider, verbs_only };

    Case(const char* name, Scope scope, void (*body)());
    static std::vector<Case>& all();

    const char* name;
    Scope scope;
    void (*body)();
};

void run_random_sequence(unsigned seed);

/// Takes standard output for the transcript, and sends the libraries' own output to standard error.
void open_transcript();
/// Names the part of the case that the following lines belong to.
void step(const std::string& text);
void see(std::string_view label, const std::string& value);
void see(std::string_view label, int64_t value);
void see(std::string_view label, const void* handle);
/// Returns whether it succeeded.
bool see_result(std::string_view label, DAT_RETURN result);
void name(DAT_HANDLE handle, const std::string& text);

/// The reference hangs in what comes next, so the case is given only a few more seconds.
void expect_a_hang();
/// Leaves the device and the service threads time for what has no event.
void settle();

/// Notes every field of the next event that means anything. The event is zeroed if none came.
DAT_EVENT see_event(std::string_view label, DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout = patience);
void see_event(std::string_view label, const DAT_EVENT& event);
void see_evd(DAT_EVD_HANDLE evd, DAT_EVD_PARAM_MASK mask = DAT_EVD_FIELD_ALL);
void see_ep(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask = DAT_EP_FIELD_ALL);
void see_lmr(DAT_LMR_HANDLE lmr, const void* memory, DAT_LMR_PARAM_MASK mask = DAT_LMR_FIELD_ALL);
void see_status(DAT_EP_HANDLE ep);
/// A digest of them.
void see_bytes(std::string_view label, std::span<const uint8_t> bytes);

/// A node whose objects have names.
struct Side : Node {
    Side(const char* line, const std::string& side_name);
    /// Attributes that are the same on both libraries and fit every provider.
    [[nodiscard]] static DAT_EP_ATTR attributes(DAT_COUNT depth = 16);
    DAT_EP_HANDLE add_ep(const std::string& ep_name, const DAT_EP_ATTR& with, DAT_SRQ_HANDLE srq = nullptr) const;
    /// Starts the node's PSP.
    void serve(DAT_PSP_FLAGS flags = DAT_PSP_CONSUMER_FLAG);
};

/// A qualifier that this process has not used yet.
DAT_CONN_QUAL fresh_qualifier();

/// Two sides that are not connected yet. The server is listening.
struct Sides {
    explicit Sides(const char* servers = server_line) : server{servers, "server"} { server.serve(); }
    void connect() { test::connect(client, client.ep, server, server.ep); }

    Side client{client_line, "client"};
    Side server;
};

/// Makes an object that is never destroyed, since the reference can hang or crash in an abrupt close.
template <class T, class... Arguments>
T& lasting(Arguments&&... arguments) {
    return *new T{std::forward<Arguments>(arguments)...};
}

inline Side& one_side() { return lasting<Side>(client_line, "client"); }

inline Sides& connected_sides() {
    Sides& sides = lasting<Sides>();
    sides.connect();
    return sides;
}

/// Any bits as a set of flags, as a C program may pass them.
template <class Flags>
Flags bits(uint64_t value) {
    return static_cast<Flags>(value);
}

}  // namespace test::differential

#define DEFINE_CASE(case_name, scope)                                \
    void case_name();                                                \
    const Case case_name##_case{#case_name, Case::scope, case_name}; \
    void case_name()
#define CASE(case_name) DEFINE_CASE(case_name, any_provider)
/// One that shows the device's own limits or behaviour, and so is not run on shm and ofi.
#define VERBS_CASE(case_name) DEFINE_CASE(case_name, verbs_only)

#define SEE(value) see(#value, value)
#define CALL(call) see_result(#call, call)
#define EVENT(evd) see_event(#evd, evd)
/// For an event that one of the libraries, or both, may never deliver.
#define ANY_EVENT(evd) see_event(#evd, evd, 300'000)
