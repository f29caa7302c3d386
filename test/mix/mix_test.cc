// A random mix of all kinds of work, which checks every byte and every completion. DAPL_TEST_ADAPTER names the adapter.
// It plays rounds for MIX_SECONDS. MIX_SEED is the seed of the first, and each next one has the next number.
#include <dlfcn.h>

#include <iostream>

#include "test/mix/round.h"
#include "test/support/fixtures.h"

namespace test::mix {
namespace {

uint64_t setting(const char* name, uint64_t fallback) {
    const char* text = std::getenv(name);
    return text != nullptr ? std::stoull(text) : fallback;
}

Abilities abilities_of(const Node& node) {
    const auto segments = static_cast<size_t>(node.segments_up_to(17));
    const bool is_soft_iwarp = std::string_view{node.limits.vendor_name} == "0x626d74";
    return {.segments = segments,
            .read_segments = std::min<size_t>(segments, node.limits.max_iov_segments_per_rdma_read),
            .has_srq = node.provider.srq_supported == DAT_TRUE,
            .is_iwarp = node.is_iwarp(),
            // mlx5 copies a small message when it is polled for, and soft-iWARP finishes the request that it has begun.
            .frees_busy_lmrs = !node.is_mellanox() && !is_soft_iwarp,
            .reads_wait_for_fences = std::string_view{node.limits.adapter_name}.starts_with("rxe") ||
                                     std::string_view{node.limits.vendor_name} == "0xffffff",
            .reads_one_way = is_soft_iwarp};
}

void be_side(size_t side, const Channel& channel) {
    Node node;
    const Card peer = channel.swap(card_of(node));
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds{setting("MIX_SECONDS", 3)};
    const uint64_t first = setting("MIX_SEED", 1);
    uint64_t seed = first;
    size_t requests = 0;
    for (bool goes_on = true; goes_on; ++seed) {
        const Plan plan{seed, abilities_of(node)};
        Round{node, plan, side, channel, peer}.play();
        for (const LinkPlan& link : plan.links) requests += link.ends[0].requests.size() + link.ends[1].requests.size();
        const bool has_time = std::chrono::steady_clock::now() < end;
        goes_on = channel.swap(has_time) && has_time;
    }
    if (side == 0)
        std::cerr << "the mix played seeds " << first << " to " << seed - 1 << ", with " << requests << " requests\n";
}

/// Its fabric does not reach beyond one process.
bool is_on_test_device() { return dlopen("libtest-device.so", RTLD_NOW | RTLD_NOLOAD) != nullptr; }

TEST(Mix, KeepsEveryRule) {
    const std::array<Pipe, 2> pipes;
    const auto be_active = [&] { be_side(0, {pipes[0], pipes[1]}); };
    const auto be_passive = [&] { be_side(1, {pipes[1], pipes[0]}); };
    if (is_on_test_device()) {
        const Setting apart{"DAPL_SHARED_OPENS", "0"};
        Child both{[&] {
            const std::jthread passive{be_passive};
            be_active();
        }};
        EXPECT_EQ(both.wait(), 0);
    } else {
        Child active{be_active};
        Child passive{be_passive};
        ASSERT_EQ(active.wait(), 0);
        EXPECT_EQ(passive.wait(), 0);
    }
}

}  // namespace
}  // namespace test::mix
