// A hash table of entries by their lkeys or rkeys. Its owner's lock guards it. A free from inside malloc may take that
// lock, so unlike a standard one it never allocates under it.
#pragma once

#include <cstdint>
#include <mutex>
#include <vector>

#include "dapl/support/list.h"

namespace dapl {

/// `Entry` derives from ListHook<>, and has a `key`. Several may have the same.
template <class Entry>
class KeyMap {
public:
    /// Grows it if it is full, so that its chains stay short. Call it without the lock, which it takes.
    template <class AnyLock>
    void make_room(AnyLock& lock) {
        std::unique_lock held{lock};
        const size_t count = buckets_.size();
        if (size_ < count) return;
        held.unlock();
        // Cards count their keys in steps of 256, which an odd number spreads.
        std::vector<List<Entry>> other(2 * count + 1);
        const std::scoped_lock again{lock};
        if (buckets_.size() != count) return;
        buckets_.swap(other);
        for (List<Entry>& chain : other)
            chain.clear_and_dispose([this](Entry* each) { buckets_[each->key % buckets_.size()].push_back(*each); });
    }

    void add(Entry& entry) {
        buckets_[entry.key % buckets_.size()].push_back(entry);
        ++size_;
    }
    /// It need not be in the table.
    void remove(Entry& entry) {
        if (!entry.is_linked()) return;
        entry.unlink();
        --size_;
    }

    /// The first of that key that `suits(entry)`, or null.
    template <class Suits>
    [[nodiscard]] Entry* find(uint32_t key, Suits suits) const {
        for (Entry& each : buckets_[key % buckets_.size()]) {
            if (each.key == key && suits(each)) return &each;
        }
        return nullptr;
    }
    [[nodiscard]] Entry* find(uint32_t key) const {
        return find(key, [](const Entry&) { return true; });
    }

private:
    mutable std::vector<List<Entry>> buckets_ = std::vector<List<Entry>>(15);
    size_t size_{};
};

}  // namespace dapl
