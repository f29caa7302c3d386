// Finds an HCA's LMRs and RMRs by their keys. The objects lock guards it.
#pragma once

#include "dapl/adapter/object.h"
#include "dapl/support/key_map.h"

namespace dapl {

struct KeyedObject : ListHook<> {
    Object* object{};
    uint32_t key{};
};

class KeyIndex : public KeyMap<KeyedObject> {
public:
    void add(KeyedObject& entry, Object& object, uint32_t key) {
        entry.object = &object;
        entry.key = key;
        KeyMap::add(entry);
    }

    /// Null if there is none. An object that is being freed is passed over, since another may have its key by now.
    template <class T>
    [[nodiscard]] T* find(uint32_t key) const {
        const KeyedObject* found = KeyMap::find(
            key, [](const KeyedObject& each) { return Handle::kind_of(each.object->handle()) == T::handle_kind; });
        return found != nullptr ? static_cast<T*>(found->object) : nullptr;
    }
};

struct KeyIndexes {
    KeyIndex by_lkey;
    KeyIndex by_rkey;  ///< It has LMRs, and the RMRs that are bound.
};

}  // namespace dapl
