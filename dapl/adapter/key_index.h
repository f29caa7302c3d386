// Finds an HCA's LMRs or RMRs by their keys. The objects lock guards it, so unlike a standard hash table it allocates
// nothing under that. With a tree, a close of many LMRs takes twice as long.
#pragma once

#include "dapl/adapter/object.h"

namespace dapl {

class KeyIndex {
public:
    struct Entry : ListHook<> {
        Object* object{};
        uint32_t key{};
    };

    /// Grows it if it is full, so that its chains stay short. Call it without the lock, which it takes.
    void make_room(std::mutex& lock) {
        std::unique_lock held{lock};
        const size_t count = chains_.size();
        if (size_ < count) return;
        held.unlock();
        // Cards count their keys in steps of 256, which an odd number spreads.
        std::vector<List<Entry>> other(2 * count + 1);
        const std::scoped_lock again{lock};
        if (chains_.size() != count) return;
        chains_.swap(other);
        for (List<Entry>& chain : other)
            chain.clear_and_dispose([this](Entry* each) { chains_[each->key % chains_.size()].push_back(*each); });
    }

    void add(Entry& entry, Object& object, uint32_t key) {
        entry.object = &object;
        entry.key = key;
        chains_[key % chains_.size()].push_back(entry);
        ++size_;
    }
    void remove(Entry& entry) {
        if (entry.is_linked()) --size_;
        entry.unlink();
    }

    /// Null if there is none. An object that is being freed is passed over, since another may have its key by now.
    template <class T>
    [[nodiscard]] T* find(uint32_t key) const {
        for (const Entry& each : chains_[key % chains_.size()]) {
            if (each.key == key && Handle::kind_of(each.object->handle()) == T::handle_kind)
                return static_cast<T*>(each.object);
        }
        return nullptr;
    }

private:
    std::vector<List<Entry>> chains_ = std::vector<List<Entry>>(15);
    size_t size_{};
};

struct KeyIndexes {
    KeyIndex by_lkey;
    KeyIndex by_rkey;  ///< It has LMRs, and the RMRs that are bound.
};

}  // namespace dapl
