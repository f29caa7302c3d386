#include "providers/shm/key_table.h"

#include <dat2/dat_ib_extensions.h>

#include <chrono>
#include <span>
#include <thread>

#include "providers/shm/copying_thread.h"

namespace dapl::shm {
namespace {

using namespace std::chrono_literals;

/// One copy takes well under a millisecond.
constexpr auto copy_timeout = 100ms;

constexpr transport::AccessFlags remote_access =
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
        const std::scoped_lock lock{table_.vacancies_lock_};
        if (table_.first_vacant_ != 0) {
            index_ = std::exchange(table_.first_vacant_, table_.entry(table_.first_vacant_).next_vacant);
        } else if (table_.first_unused_ < Keys::capacity) {
            index_ = table_.first_unused_++;
        }
        return index_ != 0 ? Status::ok() : out_of(DAT_RESOURCE_MEMORY_REGION);
    }

    ~OwnKey() override {
        if (index_ == 0) return;
        revoke();
        const std::scoped_lock lock{table_.vacancies_lock_};
        table_.entry(index_).next_vacant = std::exchange(table_.first_vacant_, index_);
    }

    uint32_t grant(const Grant& grant) override {
        Keys::Entry& granted = table_.entry(index_);
        granted.grant = grant;
        granted.last_key = (granted.last_key + Keys::capacity) | index_;
        is_granted_ = true;
        return granted.key = granted.last_key;
    }

    void revoke() override {
        if (std::exchange(is_granted_, false)) table_.revoke(table_.entry(index_));
    }

private:
    KeyTable& table_;
    uint32_t index_{};
    bool is_granted_{};  ///< A peer may have invalidated it since, and its QP may still be reading the grant.
};

Status KeyTable::open() {
    DAPL_TRY(memory_.create("dapl-keys", sizeof(Keys), SharedMemory::Peers::read, file_));
    memory_.as<Keys>().nonce = static_cast<uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
    return Status::ok();
}

Status KeyTable::make_key(std::unique_ptr<Key>& key) {
    const Status status = transport::make<OwnKey>(key, std::tie(*this));
    return status ? status : fail(status.code(), "an shm adapter holds up to %u LMRs and RMRs", Keys::capacity - 1);
}

void KeyTable::revoke(Keys::Entry& revoked) {
    revoked.key = 0;
    const std::scoped_lock lock{accessors_lock_};
    if (!accessors_.empty() && has_membarrier) fence_every_thread();
    for (Accessor& each : accessors_) {
        for (const uint32_t pins = each.pins_; pins % 2 != 0 && each.pins_ == pins;) std::this_thread::yield();
        // An MR's windows are freed or unbound before it is, and they wait in their turn.
        if ((revoked.grant.access & remote_access) != 0) each.await_peer(accessors_);
    }
}

Accessor::Accessor(KeyTable& table, Access* peer_access, pid_t peer_pid)
    : table_{table}, keys_{table.keys()}, peer_access_{peer_access}, peer_pid_{peer_pid} {
    const std::scoped_lock lock{table_.accessors_lock_};
    table_.accessors_.push_back(*this);
}

Accessor::~Accessor() {
    const std::scoped_lock lock{table_.accessors_lock_};
    unlink();
}

bool Accessor::invalidate(uint32_t key, Scope scope) {
    {
        const std::scoped_lock pin{*this};
        Keys::Entry& found = table_.entry(key % Keys::capacity);
        if (key == 0 || found.key != key || found.grant.qp_num != scope.qp_num) return false;
        found.key = 0;
    }
    await_peer();
    return true;
}

void Accessor::await_peer() {
    std::span only{this, 1};
    await_peer(only);
}

void Accessor::await_peer_for_good() {
    if (peer_access_->sequence % 2 == 0) return;
    const std::scoped_lock lock{table_.accessors_lock_};
    await_peer(table_.accessors_);
}

template <class Accessors>
void Accessor::await_peer(Accessors& all) {
    const auto sequence_of = [](const Accessor& each) {
        return each.peer_access_ != nullptr ? each.peer_access_->sequence.load() : 0;
    };
    const uint32_t sequence = sequence_of(*this);
    if (sequence % 2 == 0 || sequence == abandoned_ || changes_within(1ms, peer_access_->sequence, sequence)) return;
    for (Accessor& each : all) each.suspect_ = sequence_of(each);
    if (changes_within(copy_timeout, peer_access_->sequence, sequence)) return;

    // The peer is stopped, dead or held up. If it has yet to enter the kernel, it now copies nothing. If it is in
    // there, it is waited for, however long that takes. The first wait serves all such peers, and is the only one for
    // a peer whose thread we cannot see.
    const auto hangs = [&](const Accessor& each) {
        return each.suspect_ % 2 != 0 && sequence_of(each) == each.suspect_;
    };
    for (Accessor& each : all) {
        if (!hangs(each)) continue;
        for (iovec& range : each.peer_access_->ranges) std::atomic_ref{range.iov_len} = 0;
    }
    const auto deadline = std::chrono::steady_clock::now() + copy_timeout;
    for (Accessor& each : all) {
        const uint32_t suspect = each.suspect_;
        if (!hangs(each)) continue;
        changes_within(deadline - std::chrono::steady_clock::now(), each.peer_access_->sequence, suspect);
        for (CopyingThread thread{each.peer_pid_, each.peer_access_->thread}; hangs(each) && thread.may_be_in_copy();)
            changes_within(1ms, each.peer_access_->sequence, suspect);
        each.abandoned_ = suspect;
    }
}

}  // namespace dapl::shm
