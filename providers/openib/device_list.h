// Owns libibverbs' list of devices, and finds in it those that a word of dat.conf stands for.
#pragma once

#include "providers/openib/verbs.h"

namespace dapl::openib {

inline constexpr DAT_RETURN no_device = error(DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE);

class DeviceList {
public:
    /// `word` is a device's name, the one that the kernel gave it, a pattern of either, or "default". It fails if that
    /// stands for none.
    Status find(const std::string& word);
    /// In the order in which the kernel found them.
    [[nodiscard]] std::span<ibv_device* const> found() const { return found_; }

private:
    Owned<ibv_device*, ibv_free_device_list> list_;
    std::vector<ibv_device*> found_;
};

}  // namespace dapl::openib
