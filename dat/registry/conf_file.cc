#include "dat/registry/conf_file.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "dat/common/log.h"
#include "dat/common/settings.h"

namespace dat {
namespace {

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

std::string conf_path() {
    if (const char* path = text_setting("DAT_OVERRIDE")) return path;
    for (const char* path : {DAT_SYSCONFDIR "/dat.conf", "/etc/dat.conf"}) {
        if (access(path, F_OK) == 0) return path;
    }
    return {};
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
