// What a live process says of its adapters. dat/common/inspection.h has the protocol.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace datctl {

/// One object. A field that its library is too old to know reads as 0, false or empty.
struct Record {
    using Value = std::variant<uint64_t, bool, std::string>;
    std::vector<std::pair<std::string, Value>> fields;

    [[nodiscard]] uint64_t number(std::string_view key) const { return get<uint64_t>(key); }
    [[nodiscard]] bool flag(std::string_view key) const { return get<bool>(key); }
    [[nodiscard]] std::string text(std::string_view key) const { return get<std::string>(key); }
    /// A number, in decimal.
    [[nodiscard]] std::string digits(std::string_view key) const { return std::to_string(number(key)); }

private:
    template <class T>
    [[nodiscard]] T get(std::string_view key) const {
        for (const auto& [name, value] : fields) {
            if (name == key && std::holds_alternative<T>(value)) return std::get<T>(value);
        }
        return {};
    }
};

/// All opens of one dat.conf line, with their objects.
struct LiveAdapter : Record {
    int slot{};  ///< It tells apart two of one name.
    std::map<std::string, std::vector<Record>> objects{{"ias", {}}, {"eps", {}},  {"evds", {}}, {"service_points", {}},
                                                       {"crs", {}}, {"srqs", {}}, {"pzs", {}}};

    /// Of one field, over all objects of a kind.
    [[nodiscard]] uint64_t sum(const std::string& kind, std::string_view key) const;
};

struct Snapshot {
    pid_t pid{};
    std::string user;
    std::string command;
    std::string rank;  ///< These two are empty unless its launcher has said.
    std::string job;
    bool is_running{};  ///< One of the program's own threads is on a processor, or is waiting for one.
    std::chrono::steady_clock::time_point time;
    bool has_adapter{};
    std::vector<LiveAdapter> adapters;
    std::string silence;  ///< Why an adapter that it has open is not among those, and what to do. Otherwise empty.
    bool is_private{};    ///< That is only because we may not look, or cannot from here.
};

/// Returns within a few seconds, whatever state the process is in.
Snapshot take_snapshot(pid_t pid);
/// Those that have an adapter open, of any user.
std::vector<pid_t> processes_with_adapters();

}  // namespace datctl
