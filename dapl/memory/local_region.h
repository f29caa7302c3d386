// An LMR. It owns one MR. It is made and freed without the adapter's lock, and never changes in between.
#pragma once

#include "dapl/memory/protection_zone.h"

namespace dapl {

class LocalRegion final : public Object {
public:
    static constexpr Kind handle_kind = DAT_HANDLE_TYPE_LMR;
    static constexpr transport::AccessFlags all_access =
        transport::AccessFlags{DAT_MEM_PRIV_ALL_FLAG} | transport::AccessFlags{DAT_IB_MEM_PRIV_REMOTE_ATOMIC};

    LocalRegion(Adapter& adapter, Use<ProtectionZone> pz) : Object{adapter, handle_kind}, pz_{std::move(pz)} {}
    ~LocalRegion() override;

    Status open(DAT_MEM_TYPE type, const DAT_REGION_DESCRIPTION& description, DAT_VLEN length,
                DAT_MEM_PRIV_FLAGS privileges, DAT_VA_TYPE va_type);

    [[nodiscard]] ProtectionZone* pz() const { return pz_.get(); }
    transport::Mr& mr() { return *mr_; }
    /// It lacks the IA handle.
    [[nodiscard]] const DAT_LMR_PARAM& describe() const { return param_; }
    [[nodiscard]] bool contains(const DAT_LMR_TRIPLET& range) const;

private:
    Status locate(DAT_MEM_TYPE type, const DAT_REGION_DESCRIPTION& description);

    Use<ProtectionZone> pz_;
    std::unique_ptr<transport::Mr> mr_;
    transport::MrAttr attr_;
    DAT_LMR_PARAM param_{};
    char shared_memory_id_[DAT_LMR_COOKIE_SIZE]{};
    KeyIndex::Entry by_lkey_;
    KeyIndex::Entry by_rkey_;
};

}  // namespace dapl
