// An adapter's registrations, under keys that are random. Any thread may call it: it has a lock of its
// own, under which nothing is allocated. Every copy into registered memory holds that lock, so a revocation waits
// for it.
#pragma once

#include <mutex>

#include "dapl/support/biased_lock.h"
#include "dapl/support/key_map.h"
#include "providers/software/keys.h"

namespace dapl::ofi {

using namespace software;

class KeyTable final : public KeySource {
public:
    Status make_key(std::unique_ptr<Key>& key) override;

    // These four make it the `Keys` of for_each_iovec() and of a Responder.
    void lock() { lock_.lock(); }
    void unlock() { lock_.unlock(); }
    [[nodiscard]] uint64_t resolve(const transport::Segment& range, transport::AccessFlags access, Scope scope) const;
    /// Revokes it if it is the key of an MW for this QP alone.
    bool invalidate(uint32_t key, Scope scope);

private:
    struct Entry : ListHook<> {
        uint32_t key{};
        Grant grant;
    };
    class OwnKey;

    BiasedLock lock_{BiasedLock::key_table_rank};
    KeyMap<Entry> entries_;
    std::atomic<size_t> key_count_{};  ///< With those that grant nothing yet.
};

}  // namespace dapl::ofi
