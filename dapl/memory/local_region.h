// An LMR. It owns one registration. It is made and freed without the adapter's lock, and never
// changes in between.
#pragma once

#include "dapl/memory/protection_zone.h"

namespace dapl {

class LocalRegion final : public Object {
public:
    static constexpr Kind handle_kind = DAT_HANDLE_TYPE_LMR;
    static constexpr transport::AccessFlags all_rights =
        transport::AccessFlags{DAT_MEM_PRIV_ALL_FLAG} | transport::AccessFlags{DAT_IB_MEM_PRIV_REMOTE_ATOMIC};

    LocalRegion(Adapter& adapter, ProtectionZone& zone) : Object{adapter, handle_kind}, zone_{&zone, handle_kind} {}

    Status open(DAT_MEM_TYPE type, const DAT_REGION_DESCRIPTION& description, DAT_VLEN length,
                DAT_MEM_PRIV_FLAGS privileges, DAT_VA_TYPE va_type);
    Status release();

    [[nodiscard]] ProtectionZone* zone() const { return zone_.get(); }
    transport::Mr& region() { return *region_; }
    [[nodiscard]] const DAT_LMR_PARAM& describe() const { return param_; }
    [[nodiscard]] bool contains(const DAT_LMR_TRIPLET& range) const;

private:
    Status locate(DAT_MEM_TYPE type, const DAT_REGION_DESCRIPTION& description);

    Use<ProtectionZone> zone_;
    std::unique_ptr<transport::Mr> region_;
    transport::MrAttr setup_;
    DAT_LMR_PARAM param_{};
    char shared_memory_id_[DAT_LMR_COOKIE_SIZE]{};
};

}  // namespace dapl
