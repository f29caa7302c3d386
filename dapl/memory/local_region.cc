#include "dapl/memory/local_region.h"

#include <cstring>

namespace dapl {

LocalRegion::~LocalRegion() {
    pz_->registered_bytes() -= param_.registered_size;
    const std::scoped_lock lock{anchor().objects_lock};
    hca().keys().by_lkey.remove(by_lkey_);
    hca().keys().by_rkey.remove(by_rkey_);
}

Status LocalRegion::locate(DAT_MEM_TYPE type, const DAT_REGION_DESCRIPTION& description) {
    switch (type) {
        case DAT_MEM_TYPE_VIRTUAL: attr_.address = param_.region_desc.for_va = description.for_va; return Status::ok();
        case DAT_MEM_TYPE_LMR: {
            const std::scoped_lock lock{anchor().objects_lock};
            const auto* original = adapter().child<LocalRegion>(description.for_lmr_handle);
            if (original == nullptr) return invalid_handle(DAT_INVALID_HANDLE_LMR);
            param_.region_desc.for_lmr_handle = description.for_lmr_handle;
            attr_ = original->attr_;
            return Status::ok();
        }
        case DAT_MEM_TYPE_SHARED_VIRTUAL: {
            // The identifier would let a device share its page tables. Each process registers its own.
            const DAT_SHARED_MEMORY& shared = description.for_shared_memory;
            if (shared.shared_memory_id == nullptr) return invalid_argument(3);
            std::memcpy(shared_memory_id_, shared.shared_memory_id, sizeof shared_memory_id_);
            param_.region_desc.for_shared_memory = {shared.virtual_address, &shared_memory_id_};
            attr_.address = shared.virtual_address;
            return Status::ok();
        }
    }
    return invalid_argument(2);
}

Status LocalRegion::open(DAT_MEM_TYPE type, const DAT_REGION_DESCRIPTION& description, DAT_VLEN length,
                         DAT_MEM_PRIV_FLAGS privileges, DAT_VA_TYPE va_type) {
    attr_.length = length;
    DAPL_TRY(locate(type, description));
    const auto start = reinterpret_cast<uintptr_t>(attr_.address);
    if (start == 0) return invalid_argument(3);
    if (attr_.length == 0 || start + attr_.length < start) return invalid_argument(4);

    // The reference ignores the bits and the address types that it does not know.
    attr_.access = privileges & all_access;
    attr_.zero_based = va_type == DAT_VA_TYPE_ZB;
    hca().keys().by_lkey.make_room(anchor().objects_lock);
    hca().keys().by_rkey.make_room(anchor().objects_lock);
    DAPL_TRY(pz_->pd().reg_mr(attr_, mr_));

    param_.mem_type = type;
    param_.length = param_.registered_size = attr_.length;
    pz_->registered_bytes() += attr_.length;
    param_.pz_handle = pz_->handle();
    param_.mem_priv = privileges;
    param_.va_type = attr_.zero_based ? DAT_VA_TYPE_ZB : DAT_VA_TYPE_VA;
    param_.lmr_context = mr_->lkey();
    param_.rmr_context = mr_->rkey();
    param_.registered_address = attr_.zero_based ? 0 : start;

    const std::scoped_lock lock{anchor().objects_lock};
    hca().keys().by_lkey.add(by_lkey_, *this, param_.lmr_context);
    hca().keys().by_rkey.add(by_rkey_, *this, param_.rmr_context);
    return Status::ok();
}

bool LocalRegion::contains(const DAT_LMR_TRIPLET& range) const {
    const uint64_t offset = range.virtual_address - param_.registered_address;
    return offset <= param_.registered_size && range.segment_length <= param_.registered_size - offset;
}

}  // namespace dapl
