#include "providers/shm/key_table.h"

#include <chrono>
#include <thread>

namespace dapl::shm {
namespace {

constexpr uint32_t max_keys = (1U << 18) - 1;
/// An entry is used again only while more than this many are vacant, and the oldest goes first. A key has 13 bits
/// for its entry's uses, so it comes back only after 33 million others.
constexpr uint32_t min_vacant = 4096;
/// It includes entry 0.
constexpr uint32_t spare_entries = min_vacant + 1;
static_assert(max_keys + spare_entries <= SharedKeys::index_range);

bool ends_soon(const Access& access, uint32_t sequence) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds{1};
    while (access.sequence == sequence) {
        if (std::chrono::steady_clock::now() > deadline) return false;
        std::this_thread::yield();
    }
    return true;
}

}  // namespace

class KeyTable::OwnKey final : public Key {
public:
    explicit OwnKey(KeyTable& table) : table_{table}, fits_{++table.key_count_ <= table.capacity_} {}
    ~OwnKey() override {
        revoke();
        --table_.key_count_;
    }

    Status open() const { return fits_ ? Status::ok() : out_of(DAT_RESOURCE_MEMORY_REGION); }
    uint32_t grant(const Grant& grant) override { return value_ = table_.grant(grant); }
    void revoke() override {
        if (value_ != 0) table_.revoke(std::exchange(value_, 0));
    }

private:
    KeyTable& table_;
    bool fits_;
    uint32_t value_{};  ///< A peer may have invalidated it since, and its QP may still be reading the grant.
};

Status KeyTable::open() {
    // It shrinks to fit `ulimit -f`. Where not even one key fits, create() says so.
    const size_t size = std::clamp(SharedMemory::max_size(), SharedKeys::bytes_for(1 + spare_entries),
                                   SharedKeys::bytes_for(max_keys + spare_entries));
    capacity_ = (size - SharedKeys::bytes_for(spare_entries)) / sizeof(SharedKeys::Entry);
    DAPL_TRY(memory_.create("dapl-keys", size, file_));
    keys_ = SharedKeys{memory_};
    keys_.start().nonce = static_cast<uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
    return Status::ok();
}

void KeyTable::lock_life_mutex() {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&keys_.start().life, &attributes);
    pthread_mutexattr_destroy(&attributes);
    // It is new, so this cannot fail. Nobody ever waits for it, so it has no place in the lock order.
    std::ignore = pthread_mutex_trylock(&keys_.start().life);
}

Status KeyTable::make_key(std::unique_ptr<Key>& key) {
    Status status = transport::make<OwnKey>(key, std::tie(*this));
    if (status) return status;
    return fail(status.code(), "an shm adapter holds up to %u LMRs and RMRs%s", capacity_,
                capacity_ < max_keys ? " under this limit on the size of a file (raise ulimit -f)" : "");
}

uint32_t KeyTable::grant(const Grant& grant) {
    const std::scoped_lock lock{entries_lock_};
    uint32_t index = 0;
    if (vacant_.count > min_vacant) {
        index = std::exchange(vacant_.first, keys_.entry_of(vacant_.first).next_vacant);
        --vacant_.count;
    } else {
        index = first_unused_++;
    }
    SharedKeys::Entry& entry = keys_.entry_of(index);
    entry.grant = grant;
    entry.last_key = (entry.last_key + SharedKeys::index_range) | index;
    return entry.key = entry.last_key;
}

void KeyTable::revoke(uint32_t key) {
    keys_.entry_of(key).key = 0;
    pins_.await_copies();
    // An MR's windows are freed or unbound before it is, and they wait in their turn.
    if (keys_.copies_with(key) != 0) {
        const std::scoped_lock lock{peers_lock_};
        for (LinkAccessor& each : peers_) each.await_peer();
    }
    const uint32_t index = key % SharedKeys::index_range;
    const std::scoped_lock lock{entries_lock_};
    if (vacant_.count++ == 0) {
        vacant_.first = index;
    } else {
        keys_.entry_of(vacant_.last).next_vacant = index;
    }
    vacant_.last = index;
}

LinkAccessor::LinkAccessor(KeyTable& table, Access& peer, const PeerThreads& threads)
    : Accessor{table}, table_{table}, peer_{peer}, threads_{threads} {
    const std::scoped_lock lock{table_.peers_lock_};
    table_.peers_.push_back(*this);
}

LinkAccessor::~LinkAccessor() {
    const std::scoped_lock lock{table_.peers_lock_};
    ListHook<KeyTable>::unlink();
}

void LinkAccessor::await_peer() {
    const uint32_t sequence = peer_.sequence;
    if (!threads_.is_open() || sequence % 2 == 0 || sequence == cancelled_sequence_ || ends_soon(peer_, sequence))
        return;
    // The peer is stopped, dead or held up. If it has yet to enter the kernel, it now copies nothing. If it is in
    // there, it is waited for.
    for (iovec& range : peer_.ranges) std::atomic_ref{range.iov_len} = 0;
    for (PeerThreads::Suspect suspect{peer_.thread}; threads_.may_be_in_copy(suspect);) {
        if (ends_soon(peer_, sequence)) return;
    }
    cancelled_sequence_ = sequence;
}

bool LinkAccessor::invalidate(uint32_t key, Scope scope) {
    {
        const std::scoped_lock pinned{*this};
        SharedKeys::Entry& found = keys_.entry_of(key);
        if (key == 0 || found.key != key || found.grant.qp_num != scope.qp_num) return false;
        found.key = 0;
    }
    await_peer();
    return true;
}

}  // namespace dapl::shm
