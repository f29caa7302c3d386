// An adapter's registrations, under keys that are random. Any thread may call it. A look at a key takes no lock, and
// nothing is allocated under the one that a change takes.
#pragma once

#include <vector>

#include "providers/software/keys.h"
#include "providers/software/pins.h"

namespace dapl::ofi {

using namespace software;

class KeyTable final : public KeySource {
public:
    Status make_key(std::unique_ptr<Key>& key) override;

private:
    friend class Accessor;
    class OwnKey;

    struct Entry {
        uint32_t key{};
        Grant grant;
    };
    /// A key's low bits are its slot, and a key whose slot is taken is drawn again. At most half are taken.
    using Slots = std::vector<std::atomic<const Entry*>>;

    [[nodiscard]] std::atomic<const Entry*>& slot_of(uint32_t key) const {
        Slots& slots = *slots_;
        return slots[key & (slots.size() - 1)];
    }
    /// Null if there is none. The caller has a pin, or the lock.
    [[nodiscard]] const Entry* find(uint32_t key) const {
        const Entry* entry = slot_of(key);
        return entry != nullptr && entry->key == key ? entry : nullptr;
    }
    /// Counts one more key.
    void make_room();

    std::mutex lock_;
    size_t key_count_{};
    std::unique_ptr<Slots> owned_slots_ = std::make_unique<Slots>(64);
    std::atomic<Slots*> slots_ = owned_slots_.get();
    Pins pins_;
};

/// One QP's use of the table. It is the `Keys` of for_each_iovec() and of a Responder.
class Accessor : public Pin {
public:
    explicit Accessor(KeyTable& table) : Pin{table.pins_}, table_{table} {}

    [[nodiscard]] uint64_t resolve(const transport::Segment& range, transport::AccessFlags access, Scope scope) const {
        const KeyTable::Entry* entry = table_.find(range.lmr_context);
        if (entry == nullptr) return 0;
        return entry->grant.resolve(range, access, scope,
                                    [&](uint32_t parent) { return table_.find(parent) != nullptr; });
    }
    /// Revokes the key if it is that of an MW for this QP alone.
    bool invalidate(uint32_t key, Scope scope);

private:
    KeyTable& table_;
};

}  // namespace dapl::ofi
