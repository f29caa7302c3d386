#include "dat/common/kernel_names.h"

#include <fnmatch.h>
#include <net/if_arp.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <vector>

#include "dat/common/sysfs.h"

namespace dat {
namespace {

struct Family {
    std::string_view driver;  ///< Of the PCI function.
    const char* prefix;
};

constexpr std::array<Family, 14> families{{
    {"mlx5_core", "mlx5_"},
    {"mlx4_core", "mlx4_"},
    {"ib_mthca", "mthca"},
    {"hfi1", "hfi1_"},
    {"ib_qib", "qib"},
    {"cxgb4", "cxgb4_"},
    {"bnxt_en", "bnxt_re"},
    {"ice", "irdma"},
    {"i40e", "irdma"},
    {"qede", "qedr"},
    {"hns3", "hns_"},
    {"erdma", "erdma_"},
    {"mana", "mana_"},
    {"efa", "efa_"},
}};

struct Member {
    std::string name;
    std::string prefix;  ///< That of its family's names. Empty if it has no family that we know.
};

std::string prefix_of_device(const std::string& name) {
    const std::string folder = sysfs_class("infiniband/" + name);
    const std::string driver = link_target(folder + "/device/driver");
    // A soft device has no driver of its own. Old kernels show that of the Ethernet card which is its parent.
    if (driver.empty() || !first_line(folder + "/parent").empty())
        return first_line(folder + "/node_type").ends_with("RNIC") ? "siw" : "rxe";
    const auto* family = std::ranges::find(families, driver, &Family::driver);
    return family != families.end() ? family->prefix : "";
}

std::string prefix_of_interface(const std::string& folder) {
    // A VLAN, a bond or a partition has no device of its own, or has another interface as its link.
    if (link_target(folder + "/device").empty() || first_line(folder + "/iflink") != first_line(folder + "/ifindex"))
        return "";
    const int type = std::atoi(first_line(folder + "/type").c_str());
    if (type == ARPHRD_INFINIBAND) return "ib";
    return type == ARPHRD_ETHER && link_target(folder + "/phy80211").empty() ? "eth" : "";
}

/// One whose name is of the kernel's form has not been renamed, whatever its place: a container may see only mlx5_3.
KernelNames number_each_family(const std::vector<Member>& in_order) {
    KernelNames names;
    std::map<std::string, int> counts;
    for (const auto& [name, prefix] : in_order) {
        const std::string kernel_name = prefix + std::to_string(counts[prefix]++);
        const bool has_kernels_form =
            name.starts_with(prefix) && name.find_first_not_of("0123456789", prefix.size()) == std::string::npos;
        const bool is_taken = std::ranges::count(in_order, kernel_name, &Member::name) > 0;
        if (!prefix.empty() && !has_kernels_form && !is_taken) names[name] = kernel_name;
    }
    return names;
}

}  // namespace

KernelNames kernel_names_of_devices() {
    std::vector<Member> devices;
    for (const std::string& file : names_in(sysfs_class("infiniband_verbs"))) {
        const std::string name = first_line(sysfs_class("infiniband_verbs/" + file + "/ibdev"));
        if (!name.empty()) devices.push_back({name, prefix_of_device(name)});
    }
    return number_each_family(devices);
}

KernelNames kernel_names_of_interfaces() {
    std::map<int, Member> by_index;
    for (const std::string& name : names_in(sysfs_class("net"))) {
        const std::string folder = sysfs_class("net/" + name);
        if (std::string prefix = prefix_of_interface(folder); !prefix.empty())
            by_index[std::atoi(first_line(folder + "/ifindex").c_str())] = {name, std::move(prefix)};
    }
    std::vector<Member> interfaces;
    interfaces.reserve(by_index.size());
    for (const auto& [index, member] : by_index) interfaces.push_back(member);
    return number_each_family(interfaces);
}

bool is_pattern(const std::string& word) { return word == "default" || word.find_first_of("*?[") != std::string::npos; }

bool stands_for(const std::string& word, const std::string& name, const KernelNames& kernel_names) {
    const auto matches = [&](const std::string& text) { return fnmatch(word.c_str(), text.c_str(), 0) == 0; };
    const auto renamed = kernel_names.find(name);
    return word == "default" || matches(name) || (renamed != kernel_names.end() && matches(renamed->second));
}

}  // namespace dat
