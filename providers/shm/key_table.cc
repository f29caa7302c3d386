#include "providers/shm/key_table.h"

#include <dat2/dat_ib_extensions.h>

#include <chrono>
#include <thread>

namespace dapl::shm {
namespace {

using namespace std::chrono_literals;

/// One copy takes well under a millisecond.
constexpr auto patience = 100ms;

constexpr transport::Rights remote_rights =
    transport::Rights{DAT_MEM_PRIV_REMOTE_READ_FLAG | DAT_MEM_PRIV_REMOTE_WRITE_FLAG};

bool changes_soon(const std::atomic<uint32_t>& value, uint32_t from) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (value == from) {
        if (std::chrono::steady_clock::now() > deadline) return false;
        std::this_thread::yield();
    }
    return true;
}

}  // namespace

void Accessor::wait_until_idle() {
    const uint32_t sequence = access->sequence;
    if (sequence % 2 == 0 || sequence == abandoned || changes_soon(access->sequence, sequence)) return;

    // The peer is stopped or dead. If it has yet to enter the kernel, it now copies nothing. If it
    // is in there, a stop does not hold it, and it is soon done.
    std::atomic_ref{access->range.iov_len} = 0;
    abandoned = sequence;
    changes_soon(access->sequence, sequence);
}

Status KeyTable::open() {
    DAPL_TRY(memory_.create("dapl-keys", sizeof(Keys), SharedMemory::Peers::read, file_));
    memory_.as<Keys>().nonce = static_cast<uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
    return Status::ok();
}

uint32_t KeyTable::claim() {
    const std::scoped_lock lock{lock_};
    if (first_vacant_ != 0) return std::exchange(first_vacant_, entry(first_vacant_).next_vacant);
    return first_unused_ < Keys::capacity ? first_unused_++ : 0;
}

uint32_t KeyTable::grant(uint32_t index, const Grant& grant) {
    const std::scoped_lock lock{lock_};
    Keys::Entry& granted = entry(index);
    granted.grant = grant;
    granted.last_key = (granted.last_key + Keys::capacity) | index;
    granted.key = granted.last_key;
    return granted.last_key;
}

void KeyTable::revoke_locked(Keys::Entry& revoked) {
    if (revoked.key.exchange(0) == 0) return;
    // A region's windows are freed or unbound before it is, and they wait in their turn.
    if ((revoked.grant.rights & remote_rights) == 0) return;
    for (Accessor& accessor : accessors_) accessor.wait_until_idle();
}

void KeyTable::revoke(uint32_t index) {
    const std::scoped_lock lock{lock_};
    revoke_locked(entry(index));
}

bool KeyTable::invalidate(uint32_t key, Scope scope) {
    const std::scoped_lock lock{lock_};
    Keys::Entry& found = entry(key % Keys::capacity);
    const bool is_ours = key != 0 && found.key == key && found.grant.queue == scope.queue;
    if (is_ours) revoke_locked(found);
    return is_ours;
}

void KeyTable::vacate(uint32_t index) {
    const std::scoped_lock lock{lock_};
    revoke_locked(entry(index));
    entry(index).next_vacant = std::exchange(first_vacant_, index);
}

void KeyTable::add(Accessor& accessor) {
    const std::scoped_lock lock{lock_};
    accessors_.push_back(accessor);
}

void KeyTable::remove(Accessor& accessor) {
    const std::scoped_lock lock{lock_};
    if (accessor.is_linked()) accessor.wait_until_idle();
    accessor.unlink();
}

}  // namespace dapl::shm
