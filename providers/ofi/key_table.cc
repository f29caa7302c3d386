#include "providers/ofi/key_table.h"

#include "providers/ofi/random.h"

namespace dapl::ofi {

class KeyTable::OwnKey final : public Key {
public:
    OwnKey(KeyTable& table, uint32_t first) : table_{table}, next_{first} {}
    ~OwnKey() override { revoke(); }

    uint32_t grant(const Grant& grant) override {
        const std::scoped_lock lock{table_.lock_};
        entry_.grant = grant;
        do {
            entry_.key = next_;
            // Only a window is granted twice. Should the kernel then refuse, its keys still differ.
            if (!draw(next_)) ++next_;
        } while (entry_.key == 0 || !table_.entries_.insert(entry_).second);
        return entry_.key;
    }

    void revoke() override {
        const std::scoped_lock lock{table_.lock_};
        entry_.unlink();
    }

private:
    KeyTable& table_;
    uint32_t next_;
    Entry entry_;
};

Status KeyTable::make_key(std::unique_ptr<Key>& key) {
    uint32_t first = 0;
    if (!draw(first)) return fail_errno(errno, "getrandom", "a key");
    key = std::make_unique<OwnKey>(*this, first);
    return Status::ok();
}

uint64_t KeyTable::resolve(const transport::Segment& range, transport::AccessFlags access, Scope scope) const {
    const auto found = entries_.find(range.lmr_context);
    if (found == entries_.end()) return 0;
    return found->grant.resolve(range, access, scope, [&](uint32_t parent) { return entries_.count(parent) > 0; });
}

bool KeyTable::invalidate(uint32_t key, Scope scope) {
    const std::scoped_lock lock{lock_};
    const auto found = entries_.find(key);
    if (found == entries_.end() || found->grant.qp_num != scope.qp_num) return false;
    found->unlink();
    return true;
}

}  // namespace dapl::ofi
