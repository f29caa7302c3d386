// An adapter's registrations, under keys that are random. Any thread may call it: it has a lock of its
// own, under which nothing is allocated. Every copy into registered memory holds that lock, so a revocation waits
// for it.
#pragma once

#include <boost/intrusive/set.hpp>
#include <mutex>

#include "dapl/support/biased_lock.h"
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
    struct Entry : boost::intrusive::set_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
        uint32_t key{};
        Grant grant;
    };
    struct ByKey {
        using type = uint32_t;
        uint32_t operator()(const Entry& entry) const { return entry.key; }
    };
    class OwnKey;

    BiasedLock lock_{BiasedLock::key_table_rank};
    boost::intrusive::set<Entry, boost::intrusive::key_of_value<ByKey>, boost::intrusive::constant_time_size<false>>
        entries_;
};

}  // namespace dapl::ofi
