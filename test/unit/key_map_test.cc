#include "dapl/support/key_map.h"

#include <gtest/gtest.h>

#include <deque>

namespace dapl {
namespace {

struct Entry : ListHook<> {
    uint32_t key{};
};

/// However keys are counted, a search and a removal meet few other entries.
TEST(KeyMap, FindsEveryKeyInAShortChainAsItGrows) {
    for (const uint32_t step : {1U, 256U, 2'654'435'761U}) {
        std::mutex lock;
        KeyMap<Entry> map;
        std::deque<Entry> entries(20'000);
        uint32_t key = 0;
        for (Entry& entry : entries) {
            entry.key = key += step;
            map.make_room(lock);
            map.add(entry);
        }
        for (Entry& entry : entries) {
            ASSERT_EQ(map.find(entry.key), &entry);
            ASSERT_LT(List<Entry>::node_algorithms::count(entry.this_ptr()), 12U);
            map.remove(entry);
            ASSERT_EQ(map.find(entry.key), nullptr);
        }
    }
}

TEST(KeyMap, TellsApartEntriesOfOneKey) {
    KeyMap<Entry> map;
    std::array<Entry, 2> entries;
    for (Entry& entry : entries) map.add(entry);
    for (Entry& entry : entries) EXPECT_EQ(map.find(0, [&](const Entry& each) { return &each == &entry; }), &entry);
}

}  // namespace
}  // namespace dapl
