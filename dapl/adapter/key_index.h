// Finds an HCA's LMRs or RMRs by their keys. The objects lock guards it, so it allocates nothing.
#pragma once

#include "dapl/adapter/object.h"

namespace dapl {

class KeyIndex {
public:
    /// A hook that unlinked itself would walk up the tree, and miss the cache at each level.
    struct Entry : boost::intrusive::set_base_hook<> {
        Object* object{};
        uint32_t key{};

        bool operator<(const Entry& other) const { return key < other.key; }
    };

    void add(Entry& entry, Object& object, uint32_t key) {
        entry.object = &object;
        entry.key = key;
        entries_.insert(entry);
    }
    void remove(Entry& entry) {
        if (entry.is_linked()) entries_.erase(entries_.iterator_to(entry));
    }

    /// Null if there is none. An object that is being freed is passed over, since another may have its key by now.
    template <class T>
    [[nodiscard]] T* find(uint32_t key) const {
        for (auto each = entries_.lower_bound({{}, nullptr, key}); each != entries_.end() && each->key == key; ++each) {
            if (Handle::kind_of(each->object->handle()) == T::handle_kind) return static_cast<T*>(each->object);
        }
        return nullptr;
    }

private:
    boost::intrusive::multiset<Entry> entries_;
};

struct KeyIndexes {
    KeyIndex by_lkey;
    KeyIndex by_rkey;  ///< It has LMRs, and the RMRs that are bound.
};

}  // namespace dapl
