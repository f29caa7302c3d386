#include "providers/openib/newer_verbs.h"

#include <fcntl.h>

#include <bit>
#include <string>

#include "dapl/support/descriptor.h"

namespace dapl::openib {
namespace {

/// The layout of ibv_gid_entry, which came with rdma-core 32.
struct ExtendedGid {
    enum Type : uint32_t { infiniband, version1, version2 };

    ibv_gid gid;
    uint32_t index;
    uint32_t port;
    Type type;
    uint32_t interface;
};

// They are looked up as the provider is loaded, since dlsym may allocate, and a registration must not.
const auto query_gid_ex =
    find_verb<int(ibv_context*, uint32_t, uint32_t, ExtendedGid*, uint32_t, size_t)>("_ibv_query_gid_ex");
const auto is_fork_initialized = find_verb<int()>("ibv_is_fork_initialized");
const auto reg_mr_iova2 = find_verb<ibv_mr*(ibv_pd*, void*, size_t, uint64_t, unsigned)>("ibv_reg_mr_iova2");

/// A kernel that does not say has only RoCE v1.
RoceVersions version_in_sysfs(const ibv_device& device, uint8_t port, uint8_t index) {
    const std::string path =
        std::string{device.ibdev_path} + "/ports/" + std::to_string(port) + "/gid_attrs/types/" + std::to_string(index);
    const Descriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC)};
    std::array<char, 32> text{};
    const bool was_read = file && read(file.get(), text.data(), text.size() - 1) > 0;
    return was_read && std::string_view{text.data()}.starts_with("RoCE v2") ? roce_v2 : roce_v1;
}

}  // namespace

int query_gid(ibv_context* context, uint8_t port, bool is_roce, uint8_t index, GidEntry& entry) {
    ExtendedGid found{};
    RoceVersions version = 0;
    if (query_gid_ex != nullptr) {
        if (const int number = query_gid_ex(context, port, index, &found, 0, sizeof found); number != 0) return number;
        if (found.type != ExtendedGid::infiniband) version = found.type == ExtendedGid::version2 ? roce_v2 : roce_v1;
    } else {
        if (ibv_query_gid(context, port, index, &found.gid) != 0) return errno != 0 ? errno : ENODATA;
        if (std::bit_cast<Gid>(found.gid) == Gid{}) return ENODATA;
        if (is_roce) version = version_in_sysfs(*context->device, port, index);
    }
    entry = {std::bit_cast<Gid>(found.gid), index, version};
    return 0;
}

bool kernel_copies_on_fork() {
    constexpr int unneeded = 2;  // IBV_FORK_UNNEEDED
    return is_fork_initialized != nullptr && is_fork_initialized() == unneeded;
}

bool has_reg_mr_iova() { return reg_mr_iova2 != nullptr; }

ibv_mr* reg_mr_at(ibv_pd* pd, void* address, size_t length, uint64_t iova, unsigned access) {
    // The parentheses keep out the macro of that name, which would call the newer verb.
    if (iova == reinterpret_cast<uintptr_t>(address))
        return (ibv_reg_mr)(pd, address, length, static_cast<int>(access));
    errno = EOPNOTSUPP;
    return reg_mr_iova2 != nullptr ? reg_mr_iova2(pd, address, length, iova, access) : nullptr;
}

}  // namespace dapl::openib
