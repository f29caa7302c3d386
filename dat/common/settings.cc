#include "dat/common/settings.h"

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string_view>

#include "dat/common/log.h"

namespace dat {
namespace {

bool is_first_report(std::string_view name, std::string_view value) {
    static std::array<std::atomic<size_t>, 64> reported;
    const std::hash<std::string_view> hash;
    const size_t mark = (hash(name) * 31 + hash(value)) | 1U;
    for (auto& slot : reported) {
        size_t found = 0;
        if (slot.compare_exchange_strong(found, mark)) return true;
        if (found == mark) return false;
    }
    return true;
}

}  // namespace

const char* text_setting(const char* name) {
    const char* value = secure_getenv(name);
    return value != nullptr && *value != '\0' ? value : nullptr;
}

long setting(const char* name, long fallback, long lowest, long highest) {
    const char* text = text_setting(name);
    if (text == nullptr) return fallback;

    char* end = nullptr;
    const long value = std::strtol(text, &end, 0);
    const bool is_number = end != text && end[std::strspn(end, " \t\r\n")] == '\0';
    if (is_number && value >= lowest && value <= highest) return value;

    std::array<char, 64> expected{};
    std::snprintf(expected.data(), expected.size(), "a number from %ld to %ld", lowest, highest);
    report_bad_setting(name, expected.data());
    return fallback;
}

void report_bad_setting(const char* name, const char* expected) {
    const char* value = text_setting(name);
    if (value == nullptr || !is_first_report(name, value)) return;
    log(Level::warn, "ignoring %s=%s and using the default: expected %s", name, value, expected);
}

}  // namespace dat
