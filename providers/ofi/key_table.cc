#include "providers/ofi/key_table.h"

#include "providers/ofi/random.h"

namespace dapl::ofi {

class KeyTable::OwnKey final : public Key {
public:
    OwnKey(KeyTable& table, uint32_t first) : table_{table}, next_{first} { ++table_.key_count_; }
    ~OwnKey() override {
        revoke();
        --table_.key_count_;
    }

    uint32_t grant(const Grant& grant) override {
        const std::scoped_lock lock{table_.lock_};
        entry_.grant = grant;
        do {
            entry_.key = next_;
            // Only a window is granted twice. Should the kernel then refuse, its keys still differ.
            if (!draw(next_)) ++next_;
        } while (entry_.key == 0 || table_.entries_.find(entry_.key) != nullptr);
        table_.entries_.add(entry_);
        return entry_.key;
    }

    void revoke() override {
        const std::scoped_lock lock{table_.lock_};
        table_.entries_.remove(entry_);
    }

private:
    KeyTable& table_;
    uint32_t next_;
    Entry entry_;
};

Status KeyTable::make_key(std::unique_ptr<Key>& key) {
    uint32_t first = 0;
    if (!draw(first)) return fail_errno(errno, "getrandom", "a key");
    entries_.make_room(lock_, key_count_);
    key = std::make_unique<OwnKey>(*this, first);
    return Status::ok();
}

uint64_t KeyTable::resolve(const transport::Segment& range, transport::AccessFlags access, Scope scope) const {
    const Entry* found = entries_.find(range.lmr_context);
    if (found == nullptr) return 0;
    return found->grant.resolve(range, access, scope,
                                [&](uint32_t parent) { return entries_.find(parent) != nullptr; });
}

bool KeyTable::invalidate(uint32_t key, Scope scope) {
    const std::scoped_lock lock{lock_};
    Entry* found = entries_.find(key);
    if (found == nullptr || found->grant.qp_num != scope.qp_num) return false;
    entries_.remove(*found);
    return true;
}

}  // namespace dapl::ofi
