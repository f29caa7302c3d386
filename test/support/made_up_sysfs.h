// A sysfs that a test fills in. The libraries and datctl read it in place of the real one while this lives.
#pragma once

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "test/support/process.h"

namespace test {

class MadeUpSysfs {
public:
    MadeUpSysfs() { std::filesystem::create_directories(root_); }
    ~MadeUpSysfs() { std::filesystem::remove_all(root_); }
    MadeUpSysfs(const MadeUpSysfs&) = delete;
    MadeUpSysfs& operator=(const MadeUpSysfs&) = delete;

    /// With one port. The kernel has found the devices in the order of these calls.
    void add_device(const std::string& name, const std::string& driver, const std::string& link = "InfiniBand",
                    const std::string& state = "4: ACTIVE") {
        const std::string folder = "class/infiniband/" + name;
        put(folder + "/ports/1/state", state);
        put(folder + "/ports/1/link_layer", link);
        put("class/infiniband_verbs/uverbs" + std::to_string(devices_++) + "/ibdev", name);
        put_link(folder + "/device/driver", "../../bus/pci/drivers/" + driver);
    }

    /// `type` is 1 for Ethernet, and 32 for IPoIB. One that has a `parent` is a VLAN or a partition of that one.
    void add_interface(const std::string& name, int type, int index, int parent = 0) const {
        const std::string folder = "class/net/" + name;
        put(folder + "/type", std::to_string(type));
        put(folder + "/ifindex", std::to_string(index));
        put(folder + "/iflink", std::to_string(parent != 0 ? parent : index));
        put_link(folder + "/device", "../../0000:3b:00.0");
    }

    void put(const std::string& file, const std::string& line) const {
        std::filesystem::create_directories((root_ / file).parent_path());
        std::ofstream{root_ / file} << line << '\n';
    }

private:
    void put_link(const std::string& link, const std::string& target) const {
        std::filesystem::create_directories((root_ / link).parent_path());
        std::filesystem::create_symlink(target, root_ / link);
    }

    std::filesystem::path root_ = std::filesystem::temp_directory_path() / ("sysfs-" + std::to_string(getpid()));
    Setting setting_{"SYSFS_PATH", root_};
    int devices_{};
};

}  // namespace test
