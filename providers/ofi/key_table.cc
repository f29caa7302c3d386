#include "providers/ofi/key_table.h"

#include <mutex>
#include <utility>

#include "providers/ofi/random.h"

namespace dapl::ofi {

class KeyTable::OwnKey final : public Key {
public:
    OwnKey(KeyTable& table, uint32_t first) : table_{table}, entry_{first, {}} { table_.make_room(); }
    ~OwnKey() override {
        revoke();
        const std::scoped_lock lock{table_.lock_};
        --table_.key_count_;
    }

    uint32_t grant(const Grant& grant) override {
        entry_.grant = grant;
        if (std::exchange(has_been_granted_, true)) draw_again();
        const std::scoped_lock lock{table_.lock_};
        while (entry_.key == 0 || table_.slot_of(entry_.key) != nullptr) draw_again();
        table_.slot_of(entry_.key) = &entry_;
        is_granted_ = true;
        return entry_.key;
    }

    void revoke() override {
        if (!std::exchange(is_granted_, false)) return;
        // A peer may have invalidated it, and another key may have its slot by now.
        if (const std::scoped_lock lock{table_.lock_}; table_.slot_of(entry_.key) == &entry_)
            table_.slot_of(entry_.key) = nullptr;
        table_.pins_.await_copies();
    }

private:
    /// The kernel has answered once. Should it refuse now, the key still changes.
    void draw_again() {
        if (!draw(entry_.key)) ++entry_.key;
    }

    KeyTable& table_;
    Entry entry_;
    bool has_been_granted_{};
    bool is_granted_{};
};

Status KeyTable::make_key(std::unique_ptr<Key>& key) {
    uint32_t first = 0;
    if (!draw(first)) return fail_errno(errno, "getrandom", "a key");
    key = std::make_unique<OwnKey>(*this, first);
    return Status::ok();
}

void KeyTable::make_room() {
    const std::scoped_lock lock{lock_};
    while (2 * key_count_ >= owned_slots_->size()) {
        const size_t size = owned_slots_->size();
        const auto unlocked = let_go_of(lock_);
        auto other = std::make_unique<Slots>(2 * size);
        // Keys that have different slots in this table have different ones in the next.
        if (const std::scoped_lock again{lock_}; owned_slots_->size() == size) {
            for (const Entry* each : *owned_slots_) {
                if (each != nullptr) (*other)[each->key % other->size()].store(each, std::memory_order_relaxed);
            }
            owned_slots_.swap(other);
            slots_ = owned_slots_.get();
        }
        pins_.await_copies();
    }
    ++key_count_;
}

bool Accessor::invalidate(uint32_t key, Scope scope) {
    const std::scoped_lock lock{table_.lock_};
    const KeyTable::Entry* entry = table_.find(key);
    if (entry == nullptr || entry->grant.qp_num != scope.qp_num) return false;
    table_.slot_of(key) = nullptr;
    return true;
}

}  // namespace dapl::ofi
