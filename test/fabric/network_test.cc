// The fabric carrier on udp;ofi_rxd, between two network namespaces whose link loses packets. It makes those itself.
#include <random>

#include "test/support/far_host.h"
#include "test/support/fixtures.h"
#include "test/support/live_log.h"
#include "test/support/remote.h"
#include "test/support/temporary_conf.h"

namespace test {
namespace {

struct Rxd : testing::Test {
    static constexpr size_t size = 1 << 20;

    void SetUp() override {
        if (!FarHost::make_link()) GTEST_SKIP() << "this run cannot make a namespace with a veth";
        far.emplace([this] { serve(); });
        card = up.take<Card>();
        client.emplace("near");
        start_connect(client->ep, card);
        expect_event(client->connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    }

    void serve() const {
        Node node{"far"};
        up.put(card_of(node, node.buffer(size).remote()));
        accept_next(node);
        DAT_EVENT ending{};
        DAT_COUNT more = 0;
        must(dat_evd_wait(node.connections, DAT_TIMEOUT_INFINITE, 1, &ending, &more));
        up.put(ending.event_number);
    }

    /// In both directions.
    [[nodiscard]] bool drop_udp(int percent) const {
        const std::string rule =
            "nft 'add table ip loss; add chain ip loss in { type filter hook input priority 0; }; "
            "add rule ip loss in meta l4proto udp numgen random mod 100 <= " +
            std::to_string(percent - 1) + " counter drop'";
        return runs(rule) && far->runs_there(rule);
    }

    const TemporaryConf conf{conf_line("near", "libdaplofi.so.2", "near 0 udp;ofi_rxd") +
                             conf_line("far", "libdaplofi.so.2", "far 0 udp;ofi_rxd")};
    Pipe up;
    std::optional<FarHost> far;
    Card card{};
    std::optional<Node> client;
};

TEST_F(Rxd, LosesNoDataThoughTwoPacketsInAHundredAreDropped) {
    if (!drop_udp(2)) GTEST_SKIP() << "nft cannot drop packets here";
    std::mt19937 random{5};
    for (unsigned round = 0; round < 26; ++round) {
        const size_t length = 1 + random() % (size_t{1} << (8 + round % 13));
        const Buffer& source = client->buffer(pattern(length, round));
        const Buffer& copy = client->buffer(length);
        must(write(client->ep, source.local(), card.memory));
        must(read(client->ep, copy.local(), card.memory));
        for (int count = 0; count < 2; ++count) expect_success(client->requests);
        ASSERT_TRUE(copy.bytes == source.bytes) << length;
    }
    EXPECT_TRUE(runs("nft list table ip loss | grep -q 'counter packets [1-9]'"));
}

struct RxdWithShortTimeout : Rxd {
    const Setting timeout{"DAPL_OFI_TIMEOUT_MS", "2000"};
};

TEST_F(RxdWithShortTimeout, ThatDeliversNothingBreaksTheConnectionAndSaysSo) {
    if (!drop_udp(100)) GTEST_SKIP() << "nft cannot drop packets here";
    const LiveLog log;
    must(write(client->ep, client->buffer(8).local(), card.memory));
    expect_event(client->connections, DAT_CONNECTION_EVENT_BROKEN);
    EXPECT_EQ(up.take<DAT_EVENT_NUMBER>(), DAT_CONNECTION_EVENT_BROKEN);
    EXPECT_EQ(next_completion(client->requests).status, DAT_DTO_ERR_FLUSHED);
    EXPECT_TRUE(is_one_line_with(log.await(1), {"the peer runs, but the fabric has brought it nothing"}));
}

}  // namespace
}  // namespace test
