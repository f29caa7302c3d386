#include "dat/registry/adapter_table.h"

#include <array>
#include <atomic>

namespace dat {
namespace {

struct Slot {
    std::atomic<DAT_IA_HANDLE> object;
    std::atomic<Registration*> registration;
};

constinit std::array<Slot, max_open_adapters> slots;

OpenAdapter adapter_at(uintptr_t index) {
    return {DAT_UL_TO_IA_HANDLE(index), slots[index].object, slots[index].registration};
}

}  // namespace

DAT_IA_HANDLE insert_adapter(DAT_IA_HANDLE object, Registration& registration) {
    for (uintptr_t index = 1; index < slots.size(); ++index) {
        Registration* vacant = nullptr;
        if (slots[index].registration.compare_exchange_strong(vacant, &registration)) {
            slots[index].object = object;
            return DAT_UL_TO_IA_HANDLE(index);
        }
    }
    return nullptr;
}

void erase_adapter(DAT_IA_HANDLE index) {
    Slot& slot = slots[DAT_IA_HANDLE_TO_UL(index)];
    slot.object = nullptr;
    slot.registration = nullptr;
}

OpenAdapter find_adapter(DAT_IA_HANDLE handle) {
    if (is_index(handle)) return adapter_at(DAT_IA_HANDLE_TO_UL(handle));
    for (uintptr_t index = 1; index < slots.size(); ++index) {
        if (slots[index].object == handle) return adapter_at(index);
    }
    return {};
}

}  // namespace dat
