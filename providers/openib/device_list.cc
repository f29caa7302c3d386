#include "providers/openib/device_list.h"

#include <cstring>

#include "dat/common/kernel_names.h"

namespace dapl::openib {

Status DeviceList::find(const std::string& word) {
    int count = 0;
    list_.reset(ibv_get_device_list(&count));
    if (!list_ && errno != ENOSYS) return fail_errno(errno, "ibv_get_device_list", "this host");
    const std::span all{list_.get(), static_cast<size_t>(count)};

    const bool is_present = std::ranges::count(all, word, ibv_get_device_name) > 0;
    const dat::KernelNames kernel_names = is_present ? dat::KernelNames{} : dat::kernel_names_of_devices();
    std::ranges::copy_if(all, std::back_inserter(found_),
                         [&](const ibv_device* each) { return dat::stands_for(word, each->name, kernel_names); });
    if (found_.empty()) return fail(no_device, "this host has no RDMA device \"%s\"", word.c_str());
    std::ranges::sort(found_, [](const ibv_device* one, const ibv_device* other) {
        return strverscmp(one->dev_name, other->dev_name) < 0;
    });
    if (!is_present && !dat::is_pattern(word))
        log(Level::info, "%s is the kernel's name for the device %s", word.c_str(), found_[0]->name);
    return Status::ok();
}

}  // namespace dapl::openib
