// The grammar of dat.conf, as a pure function of the file's bytes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace dat {

inline constexpr size_t max_conf_size = 1U << 20;
inline constexpr size_t max_conf_line = 8192;

/// One line that declares a user-level adapter.
struct ConfEntry {
    std::string name;
    unsigned major_version{};
    unsigned minor_version{};
    bool thread_safe{};
    bool is_default{};
    std::string library;
    std::string parameters;
    size_t line{};

    bool operator==(const ConfEntry&) const = default;
};

/// What has taken the place of one of the reference's DAT 1.2 providers. Any other library is its own successor.
inline std::string successor_of(const std::string& library) {
    const std::string_view file = std::string_view{library}.substr(library.rfind('/') + 1);
    if (file.starts_with("libdaplcma.so")) return "libdaplofa.so.2";
    return file.starts_with("libdaplscm.so") ? "libdaploscm.so.2" : library;
}

/// The library to load for it.
inline std::string library_of(const ConfEntry& entry) {
    return entry.major_version == 1 ? successor_of(entry.library) : entry.library;
}

struct ConfProblem {
    size_t line{};  ///< 0 where the whole file is at fault.
    std::string cause;
};

struct Conf {
    std::vector<ConfEntry> entries;
    std::vector<ConfProblem> problems;
};

Conf parse_conf(std::string_view bytes);

}  // namespace dat
