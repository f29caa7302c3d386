#include "dat/common/sysfs.h"

#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

namespace dat {

std::string sysfs_class(const std::string& name) {
    const char* root = secure_getenv("SYSFS_PATH");
    return (root != nullptr ? root : "/sys") + ("/class/" + name);
}

std::string first_line(const std::string& file) {
    const auto close_file = [](FILE* stream) { std::fclose(stream); };
    const std::unique_ptr<FILE, decltype(close_file)> stream{std::fopen(file.c_str(), "re"), close_file};
    std::array<char, 256> line{};
    if (!stream || std::fgets(line.data(), line.size(), stream.get()) == nullptr) return {};
    return {line.data(), std::strcspn(line.data(), "\n")};
}

std::vector<std::string> names_in(const std::string& folder) {
    const auto close_folder = [](DIR* stream) { closedir(stream); };
    const std::unique_ptr<DIR, decltype(close_folder)> stream{opendir(folder.c_str()), close_folder};
    std::vector<std::string> names;
    while (const dirent* entry = stream ? readdir(stream.get()) : nullptr) {
        if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
    }
    std::ranges::sort(names,
                      [](const auto& one, const auto& other) { return strverscmp(one.c_str(), other.c_str()) < 0; });
    return names;
}

std::string link_target(const std::string& link) {
    std::string target(PATH_MAX, '\0');
    target.resize(std::max<ssize_t>(readlink(link.c_str(), target.data(), target.size()), 0));
    return target.substr(target.rfind('/') + 1);
}

}  // namespace dat
