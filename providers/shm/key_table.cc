#include "providers/shm/key_table.h"

#include <dat2/dat_ib_extensions.h>

#include <chrono>
#include <thread>

namespace dapl::shm {
namespace {

using namespace std::chrono_literals;

/// One copy takes well under a millisecond.
constexpr auto patience = 100ms;

constexpr transport::AccessFlags remote_rights =
    transport::AccessFlags{DAT_MEM_PRIV_REMOTE_READ_FLAG | DAT_MEM_PRIV_REMOTE_WRITE_FLAG};

bool changes_within(std::chrono::nanoseconds time, const std::atomic<uint32_t>& value, uint32_t from) {
    const auto deadline = std::chrono::steady_clock::now() + time;
    while (value == from) {
        if (std::chrono::steady_clock::now() > deadline) return false;
        std::this_thread::yield();
    }
    return true;
}

}  // namespace

class KeyTable::OwnKey final : public Key {
public:
    explicit OwnKey(KeyTable& table) : table_{table} {}

    Status open() {
        const std::scoped_lock lock{table_.lock_};
        if (table_.first_vacant_ != 0) {
            index_ = std::exchange(table_.first_vacant_, table_.entry(table_.first_vacant_).next_vacant);
        } else if (table_.first_unused_ < Keys::capacity) {
            index_ = table_.first_unused_++;
        }
        return index_ != 0 ? Status::ok() : out_of(DAT_RESOURCE_MEMORY_REGION);
    }

    ~OwnKey() override {
        if (index_ == 0) return;
        const std::scoped_lock lock{table_.lock_};
        table_.revoke_locked(table_.entry(index_));
        table_.entry(index_).next_vacant = std::exchange(table_.first_vacant_, index_);
    }

    uint32_t grant(const Grant& grant) override {
        const std::scoped_lock lock{table_.lock_};
        Keys::Entry& granted = table_.entry(index_);
        granted.grant = grant;
        granted.last_key = (granted.last_key + Keys::capacity) | index_;
        return granted.key = granted.last_key;
    }

    void revoke() override {
        const std::scoped_lock lock{table_.lock_};
        table_.revoke_locked(table_.entry(index_));
    }

private:
    KeyTable& table_;
    uint32_t index_{};
};

Status KeyTable::make_key(std::unique_ptr<Key>& key) {
    const Status status = transport::make<OwnKey>(key, std::tie(*this));
    return status ? status : fail(status.code(), "an shm adapter holds up to %u LMRs and RMRs", Keys::capacity - 1);
}

void KeyTable::wait_until_idle(Accessor& accessor) {
    const uint32_t sequence = accessor.access->sequence;
    if (sequence % 2 == 0 || sequence == accessor.abandoned || changes_within(1ms, accessor.access->sequence, sequence))
        return;
    for (Accessor& each : accessors_) each.suspect = each.access->sequence;
    if (changes_within(patience, accessor.access->sequence, sequence)) return;

    // The peer is stopped or dead. If it has yet to enter the kernel, it now copies nothing. If it
    // is in there, a stop does not hold it, and it is soon done. One wait serves all such peers.
    for (Accessor& each : accessors_) {
        if (each.suspect % 2 == 0 || each.access->sequence != each.suspect) continue;
        std::atomic_ref{each.access->range.iov_len} = 0;
        each.abandoned = each.suspect;
    }
    const auto deadline = std::chrono::steady_clock::now() + patience;
    for (const Accessor& each : accessors_) {
        if (each.abandoned % 2 != 0)
            changes_within(deadline - std::chrono::steady_clock::now(), each.access->sequence, each.abandoned);
    }
}

Status KeyTable::open() {
    DAPL_TRY(memory_.create("dapl-keys", sizeof(Keys), SharedMemory::Peers::read, file_));
    memory_.as<Keys>().nonce = static_cast<uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
    return Status::ok();
}

void KeyTable::revoke_locked(Keys::Entry& revoked) {
    if (revoked.key.exchange(0) == 0) return;
    // A region's windows are freed or unbound before it is, and they wait in their turn.
    if ((revoked.grant.access & remote_rights) == 0) return;
    for (Accessor& accessor : accessors_) wait_until_idle(accessor);
}

bool KeyTable::invalidate(uint32_t key, Scope scope) {
    const std::scoped_lock lock{lock_};
    Keys::Entry& found = entry(key % Keys::capacity);
    const bool is_ours = key != 0 && found.key == key && found.grant.queue == scope.queue;
    if (is_ours) revoke_locked(found);
    return is_ours;
}

void KeyTable::add(Accessor& accessor) {
    const std::scoped_lock lock{lock_};
    accessors_.push_back(accessor);
}

void KeyTable::remove(Accessor& accessor) {
    const std::scoped_lock lock{lock_};
    if (accessor.is_linked()) wait_until_idle(accessor);
    accessor.unlink();
}

}  // namespace dapl::shm
