#include "providers/software/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include "dat/common/newer_linux.h"
#include "providers/software/shared_receive_queue.h"

namespace dapl::software {
namespace {

using transport::AccessFlags;

constexpr AccessFlags write_access = AccessFlags{DAT_MEM_PRIV_WRITE_FLAG} | AccessFlags{DAT_IB_MEM_PRIV_REMOTE_ATOMIC};
constexpr AccessFlags local_access = AccessFlags{DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG};

/// Like a card, refuses memory that is not mapped, or not writable where it must be. Nothing is locked.
Status check_mapped(const transport::MrAttr& attr) {
    const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
    const uintptr_t slack = reinterpret_cast<uintptr_t>(attr.address) % page;
    void* start = static_cast<std::byte*>(attr.address) - slack;
    const bool is_written = (attr.access & write_access) != 0;

    // Before Linux 5.14, only a hole can be found.
    const int advice = is_written ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
    const bool can_populate = madvise(start, 0, advice) == 0;
    if ((can_populate ? madvise(start, attr.length + slack, advice) : msync(start, attr.length + slack, MS_ASYNC)) == 0)
        return Status::ok();
    return fail(invalid_argument(3), "cannot register %lu bytes at %p: they are not all %s memory", attr.length,
                attr.address, is_written ? "writable" : "readable");
}

class Mr final : public transport::Mr {
public:
    Status open(KeySource& keys, const transport::MrAttr& attr, uint32_t pd) {
        DAPL_TRY(check_mapped(attr));
        DAPL_TRY(keys.make_key(key_));
        // As on verbs: this side may always read, and may change whatever a peer may.
        AccessFlags access = attr.access | DAT_MEM_PRIV_LOCAL_READ_FLAG;
        if ((access & write_access) != 0) access |= DAT_MEM_PRIV_LOCAL_WRITE_FLAG;
        const auto address = reinterpret_cast<uintptr_t>(attr.address);
        grant_ = {.access = access,
                  .pd = pd,
                  .base = attr.zero_based ? 0 : address,
                  .address = address,
                  .length = attr.length};
        value_ = key_->grant(grant_);
        return Status::ok();
    }

    [[nodiscard]] uint64_t real_address(uint64_t address) const { return grant_.address + (address - grant_.base); }
    [[nodiscard]] uint32_t lkey() const override { return value_; }
    [[nodiscard]] uint32_t rkey() const override { return value_; }
    Status release() override {
        key_->revoke();
        return Status::ok();
    }

private:
    std::unique_ptr<Key> key_;
    uint32_t value_{};
    Grant grant_;
};

class Mw final : public transport::Mw {
public:
    explicit Mw(bool is_type2) : is_type2_{is_type2} {}
    Status open(KeySource& keys) { return keys.make_key(key_); }

    [[nodiscard]] uint32_t key() const override { return value_; }

    void bind(const transport::Binding& binding, Scope scope) {
        key_->revoke();
        const auto* mr = static_cast<const Mr*>(binding.mr);
        if (mr == nullptr) return;
        value_ = key_->grant({.access = binding.access & ~local_access,
                              .pd = scope.pd,
                              .qp_num = is_type2_ ? scope.qp_num : 0,
                              .parent = mr->lkey(),
                              .base = binding.zero_based ? 0 : binding.address,
                              .address = mr->real_address(binding.address),
                              .length = binding.length});
    }

private:
    std::unique_ptr<Key> key_;
    uint32_t value_{};
    bool is_type2_;
};

}  // namespace

Status Pd::reg_mr(const transport::MrAttr& attr, std::unique_ptr<transport::Mr>& mr) {
    if (attr.zero_based) has_had_zero_based_ = true;
    return transport::make<Mr>(mr, std::tie(), keys_, attr, number_);
}

Status Pd::alloc_mw(bool is_type2, std::unique_ptr<transport::Mw>& mw) {
    return transport::make<Mw>(mw, std::tie(is_type2), keys_);
}

Status Pd::create_address_handle(const transport::Route& route, std::unique_ptr<transport::AddressHandle>& handle) {
    handle = std::make_unique<AddressHandle>(route);
    return Status::ok();
}

Status Pd::create_srq(const transport::SrqAttr& attr, std::unique_ptr<transport::Srq>& queue) {
    return transport::make<Srq>(queue, std::tie(host_, attr, number_));
}

void bind_mw(const transport::Binding& binding, Scope scope) { static_cast<Mw*>(binding.mw)->bind(binding, scope); }

}  // namespace dapl::software
