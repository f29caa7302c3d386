// Finds an HCA's LMRs and RMRs by their keys. The objects lock guards it.
#pragma once

#include "dapl/adapter/object.h"

namespace dapl {

class KeyIndex {
public:
    /// Its owner unlinks it under the lock.
    struct Entry : SetHook {
        Object* object{};
        uint32_t key{};
    };

    void add(Entry& entry, Object& object, uint32_t key) {
        entry.object = &object;
        entry.key = key;
        entries_.insert(entry);
    }

    /// Null if there is none. An object that is being freed is passed over, since another may have its key by now.
    template <class T>
    [[nodiscard]] T* find(uint32_t key) const {
        for (auto each = entries_.lower_bound(key); each != entries_.end() && each->key == key; ++each) {
            if (Handle::kind_of(each->object->handle()) == T::handle_kind) return static_cast<T*>(each->object);
        }
        return nullptr;
    }

private:
    struct ByKey {
        using type = uint32_t;
        uint32_t operator()(const Entry& entry) const { return entry.key; }
    };

    boost::intrusive::multiset<Entry, boost::intrusive::key_of_value<ByKey>,
                               boost::intrusive::constant_time_size<false>>
        entries_;
};

struct KeyIndexes {
    KeyIndex by_lkey;
    KeyIndex by_rkey;  ///< It has LMRs, and the RMRs that are bound.
};

}  // namespace dapl
