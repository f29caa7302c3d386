#include "providers/software/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include "dat/common/newer_linux.h"
#include "providers/software/receive_queue.h"

namespace dapl::software {
namespace {

using transport::Rights;

constexpr Rights changing_rights = Rights{DAT_MEM_PRIV_WRITE_FLAG} | Rights{DAT_IB_MEM_PRIV_REMOTE_ATOMIC};
constexpr Rights local_rights = Rights{DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG};

/// Like a card, refuses memory that is not mapped, or not writable where it must be. Nothing is locked.
Status check_mapped(const transport::RegionSetup& setup) {
    const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
    const uintptr_t slack = reinterpret_cast<uintptr_t>(setup.address) % page;
    void* start = static_cast<std::byte*>(setup.address) - slack;
    const bool is_written = (setup.rights & changing_rights) != 0;

    // Before Linux 5.14, only a hole can be found.
    const int advice = is_written ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
    const bool can_populate = madvise(start, 0, advice) == 0;
    if ((can_populate ? madvise(start, setup.length + slack, advice) : msync(start, setup.length + slack, MS_ASYNC)) ==
        0)
        return Status::ok();
    return fail(invalid_argument(3), "cannot register %lu bytes at %p: they are not all %s memory", setup.length,
                setup.address, is_written ? "writable" : "readable");
}

class Region final : public transport::Region {
public:
    Status open(KeySource& keys, const transport::RegionSetup& setup, uint32_t zone) {
        DAPL_TRY(check_mapped(setup));
        DAPL_TRY(keys.make_key(key_));
        // As on verbs: this side may always read, and may change whatever a peer may.
        Rights rights = setup.rights | DAT_MEM_PRIV_LOCAL_READ_FLAG;
        if ((rights & changing_rights) != 0) rights |= DAT_MEM_PRIV_LOCAL_WRITE_FLAG;
        const auto address = reinterpret_cast<uintptr_t>(setup.address);
        grant_ = {rights, zone, 0, 0, setup.zero_based ? 0 : address, address, setup.length};
        value_ = key_->grant(grant_);
        return Status::ok();
    }

    [[nodiscard]] uint64_t real_address(uint64_t address) const { return grant_.address + (address - grant_.base); }
    [[nodiscard]] uint32_t local_key() const override { return value_; }
    [[nodiscard]] uint32_t remote_key() const override { return value_; }
    Status release() override {
        key_->revoke();
        return Status::ok();
    }

private:
    std::unique_ptr<Key> key_;
    uint32_t value_{};
    Grant grant_;
};

class Window final : public transport::Window {
public:
    explicit Window(bool for_one_queue) : for_one_queue_{for_one_queue} {}
    Status open(KeySource& keys) { return keys.make_key(key_); }

    [[nodiscard]] uint32_t key() const override { return value_; }

    void bind(const transport::Binding& binding, Scope scope) {
        key_->revoke();
        const auto* region = static_cast<const Region*>(binding.region);
        if (region == nullptr) return;
        value_ = key_->grant({binding.rights & ~local_rights, scope.zone, for_one_queue_ ? scope.queue : 0,
                              region->local_key(), binding.zero_based ? 0 : binding.address,
                              region->real_address(binding.address), binding.length});
    }

private:
    std::unique_ptr<Key> key_;
    uint32_t value_{};
    bool for_one_queue_;
};

/// Datagrams stay on one host, so the queue number says it all.
class AddressHandle final : public transport::AddressHandle {
public:
    void* token() override { return this; }
};

}  // namespace

Status Zone::register_memory(const transport::RegionSetup& setup, std::unique_ptr<transport::Region>& region) {
    return transport::make<Region>(region, std::tie(), keys_, setup, number_);
}

Status Zone::create_window(bool for_one_queue, std::unique_ptr<transport::Window>& window) {
    return transport::make<Window>(window, std::tie(for_one_queue), keys_);
}

Status Zone::create_address_handle(const transport::Route& /*route*/,
                                   std::unique_ptr<transport::AddressHandle>& handle) {
    handle = std::make_unique<AddressHandle>();
    return Status::ok();
}

Status Zone::create_shared_queue(const transport::SharedQueueSetup& setup,
                                 std::unique_ptr<transport::SharedQueue>& queue) {
    queue =
        std::make_unique<ReceiveQueue>(host_, setup.owner, number_, transport::QueueShape{setup.depth, setup.segments});
    return queue->resize(setup.depth);
}

void bind_window(const transport::Binding& binding, Scope scope) {
    static_cast<Window*>(binding.window)->bind(binding, scope);
}

}  // namespace dapl::software
