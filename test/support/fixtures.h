// What the GoogleTest programs share.
#pragma once

#include <gtest/gtest.h>

#include "test/support/node.h"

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

/// What `body` writes to standard error.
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
    return testing::internal::GetCapturedStderr();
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
#define SKIP_WITHOUT(node, attribute) \
    if ((node).named(attribute).empty()) GTEST_SKIP() << "the device lacks " attribute
