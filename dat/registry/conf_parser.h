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

/// The library to load for it. On a u1.2 line, the reference's old providers stand for our present ones.
inline std::string library_of(const ConfEntry& entry) {
    const std::string_view file = std::string_view{entry.library}.substr(entry.library.rfind('/') + 1);
    if (entry.major_version == 1 && file.starts_with("libdaplcma.so")) return "libdaplofa.so.2";
    return entry.major_version == 1 && file.starts_with("libdaplscm.so") ? "libdaploscm.so.2" : entry.library;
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
