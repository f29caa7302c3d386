#include "providers/software/requester.h"

#include <gtest/gtest.h>

#include "test/unit/software_rig.h"

namespace dapl::software {
namespace {

using transport::Operation;
using Results = std::vector<std::pair<uint64_t, DAT_DTO_COMPLETION_STATUS>>;

/// Its link gives the answer that the test has set, and notes what it was offered.
struct ScriptedQp final : Qp {
    using Qp::Qp;

    Status post(const transport::Request& request) override {
        if (!requester.post(request)) requester.issue();
        return Status::ok();
    }
    Transmit transmit(Send& work, const Request& /*request*/, const Range& local) {
        if (answer == Transmit::blocked || answer == Transmit::bad_key) return answer;
        taken.push_back(work.cookie);
        data.assign(work.length, ' ');
        if (local.is_inline) gather_inline(local.segments, reinterpret_cast<std::byte*>(data.data()));
        return answer;
    }
    void stop_link() override { requester.flush(); }

    Requester<ScriptedQp> requester{*this, *this};
    Transmit answer = Transmit::sent;
    std::vector<uint64_t> taken;
    std::string data;  ///< Of the last, if that was inline.
};

struct NoKeys final : KeySource {
    Status make_key(std::unique_ptr<Key>& /*key*/) override { return not_supported; }
};

struct Requests : testing::Test {
    Requests() {
        core.open(qp.wqe_sizes().request);
        qp.use_rings(&*core.ring, nullptr);
    }
    void post(Operation operation = Operation::send, uint8_t flags = 0, const std::string& bytes = "hello") {
        const auto length = static_cast<uint32_t>(bytes.size());
        const transport::Segment segment{reinterpret_cast<uintptr_t>(bytes.data()), length, 0};
        core.add(operation, length, flags, [&](transport::WorkId id) {
            return qp.post(
                {.operation = operation, .flags = flags, .length = length, .id = id, .segments = {&segment, 1}});
        });
    }
    uint32_t ack(uint64_t cookie) {
        const uint32_t count = requester.on_ack([&](const Send& work) { return work.cookie <= cookie; });
        requester.issue();
        return count;
    }
    /// The CQ hears of completions as the QP is unlocked.
    Results poll() {
        { const std::scoped_lock held{qp}; }
        return core.poll();
    }

    QuietHost host;
    const std::scoped_lock<AdapterLock> held{host.lock};
    NoKeys keys;
    Pd pd{host, keys, 1};
    CoreQueue core;
    ScriptedQp qp{host, {.pd = &pd, .send_cq = &core.cq, .requests = {CoreQueue::depth, 1}, .receives = {}}};
    Requester<ScriptedQp>& requester = qp.requester;
};

TEST_F(Requests, CompleteInOrderAndOnlyOnceTheyAreAcknowledged) {
    for (int count = 0; count < 3; ++count) post();
    EXPECT_EQ(poll(), Results{});
    EXPECT_EQ(ack(2), 2U);
    EXPECT_EQ(poll(), (Results{{1, DAT_DTO_SUCCESS}, {2, DAT_DTO_SUCCESS}}));
    qp.stop();
    EXPECT_EQ(poll(), (Results{{3, DAT_DTO_ERR_FLUSHED}}));
}

TEST_F(Requests, ThatAreSuppressedAreReportedOnceForARunAndWakeNobody) {
    ASSERT_TRUE(core.cq.arm(false));
    for (int count = 0; count < 3; ++count) post(Operation::send, Send::suppressed);
    post();
    ack(3);
    EXPECT_EQ(poll(), (Results{{3, DAT_DTO_SUCCESS}}));
    EXPECT_EQ(core.notifications, 0);
    ack(4);
    EXPECT_EQ(poll(), (Results{{4, DAT_DTO_SUCCESS}}));
    EXPECT_EQ(core.notifications, 1);
}

TEST_F(Requests, ThatMustWaitKeepTheirInlineDataAndTheirOrder) {
    qp.answer = Transmit::blocked;
    std::string bytes(inline_limit, 'a');
    post(Operation::write);
    post(Operation::send, 0, bytes);
    bytes.assign(inline_limit, 'b');
    qp.answer = Transmit::sent;
    requester.issue();
    EXPECT_EQ(qp.taken, (std::vector<uint64_t>{1, 2}));
    EXPECT_EQ(qp.data, std::string(inline_limit, 'a'));
}

TEST_F(Requests, AreNotInlineIfLongFencedOrHeld) {
    post(Operation::send, 0, std::string(inline_limit + 1, 'a'));
    for (const uint8_t flag : {Send::fenced, Send::held}) post(Operation::send, flag);
    post(Operation::read);
    for (uint32_t place = 0; place < 4; ++place) EXPECT_FALSE(requester.at(place).is_inline) << place;
}

TEST_F(Requests, WithAFenceWaitForTheResponsesToEarlierReads) {
    post(Operation::read);
    post(Operation::send, Send::fenced);
    EXPECT_EQ(ack(2), 0U) << "an ACK completes no read";
    EXPECT_FALSE(requester.on_response(2, true));
    EXPECT_EQ(qp.taken.size(), 1U);
    EXPECT_TRUE(requester.on_response(3, true));
    requester.issue();
    EXPECT_EQ(qp.taken.size(), 2U);
    EXPECT_EQ(poll(), (Results{{1, DAT_DTO_SUCCESS}}));
}

TEST_F(Requests, WithABadKeyFailInTheirTurnAndTheRestAreFlushed) {
    post();
    qp.answer = Transmit::bad_key;
    post();
    post();
    EXPECT_EQ(poll(), Results{});
    ack(1);
    host.lock.run_deferred();
    EXPECT_EQ(host.faults, 1);
    qp.stop();
    EXPECT_EQ(poll(), (Results{{1, DAT_DTO_SUCCESS}, {2, DAT_DTO_ERR_LOCAL_PROTECTION}, {3, DAT_DTO_ERR_FLUSHED}}));
}

TEST_F(Requests, AreSentAgainFromWhereThePeerDroppedThem) {
    for (const Operation each : {Operation::send, Operation::send, Operation::read}) post(each);
    requester.go_back_to(1);
    EXPECT_EQ(requester.responses_due(), 0U);
    requester.issue();
    EXPECT_EQ(qp.taken, (std::vector<uint64_t>{1, 2, 3, 2, 3}));
}

TEST_F(Requests, TakeNoStatusFromAPeerThatOnlyThisSideCouldGive) {
    post();
    requester.on_nak(DAT_DTO_SUCCESS);
    EXPECT_EQ(poll(), (Results{{1, DAT_DTO_ERR_TRANSPORT}}));
}

}  // namespace
}  // namespace dapl::software
