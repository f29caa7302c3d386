#include "dat/registry/conf_file.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "dat/common/log.h"
#include "dat/common/settings.h"

namespace dat {
namespace {

struct Place {
    const char* path;
    unsigned major_version;
};

/// RHEL 6 and later, and then RHEL 5.
constexpr std::array<Place, 4> red_hat_places{{
    {"/etc/rdma/dat.conf", 2},
    {"/etc/rdma/compat-dapl/dat.conf", 1},
    {"/etc/ofed/dat.conf", 2},
    {"/etc/ofed/compat-dapl/dat.conf", 1},
}};

/// Stops once past the size limit, so that an endless file is refused too. Returns an errno.
int read_bytes(const std::string& path, std::string& bytes) {
    const auto close_file = [](FILE* file) { std::fclose(file); };
    const std::unique_ptr<FILE, decltype(close_file)> file{std::fopen(path.c_str(), "re")};
    if (!file) return errno;

    std::array<char, 4096> block{};
    while (bytes.size() <= max_conf_size && std::feof(file.get()) == 0) {
        const size_t size = std::fread(block.data(), 1, block.size(), file.get());
        if (std::ferror(file.get()) != 0) return errno;
        bytes.append(block.data(), size);
    }
    return 0;
}

}  // namespace

std::vector<std::string> fallback_names() {
    const char* list = text_setting("DAPL_FALLBACK");
    const std::string_view text = list != nullptr ? list : "";
    std::vector<std::string> names;
    for (size_t start = 0; (start = text.find_first_not_of(", ", start)) != std::string_view::npos;) {
        names.emplace_back(text.substr(start, text.find_first_of(", ", start) - start));
        start += names.back().size();
    }
    return names;
}

std::vector<std::string> existing_conf_paths(unsigned major_version) {
    std::vector<std::string> paths;
    const auto add = [&](const char* path) {
        if (std::ranges::count(paths, path) == 0 && access(path, F_OK) == 0) paths.emplace_back(path);
    };
    add(DAT_SYSCONFDIR "/dat.conf");
    add("/etc/dat.conf");
    for (const bool is_own : {true, false}) {
        for (const Place& place : red_hat_places) {
            if ((place.major_version == major_version) == is_own) add(place.path);
        }
    }
    return paths;
}

std::string conf_path(unsigned major_version) {
    if (const char* path = text_setting("DAT_OVERRIDE")) return path;
    const std::vector<std::string> paths = existing_conf_paths(major_version);
    return paths.empty() ? std::string{} : paths.front();
}

bool is_red_hat_conf(const std::string& path) {
    return text_setting("DAT_OVERRIDE") == nullptr &&
           std::ranges::any_of(red_hat_places, [&](const Place& place) { return path == place.path; });
}

ConfFile read_conf(const std::string& path) {
    if (path.empty()) return {path, parse_conf(built_in_conf), true};

    std::string bytes;
    if (const int number = read_bytes(path, bytes); number != 0) {
        return {path, {{}, {{0, std::string{"it cannot be read: "} + describe_errno(number)}}}, false};
    }
    return {path, parse_conf(bytes), true};
}

}  // namespace dat
