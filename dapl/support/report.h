// Owns the bytes of one report for datctl, in the format of dat/common/inspection.h. No key and no payload goes in.
#pragma once

#include <string>

#include "dapl/support/reactor.h"
#include "dat/common/inspection.h"

namespace dapl {

class Report {
public:
    Report& begin(const char* kind) { return append(kind); }
    Report& text(const char* key, const char* value) { return field(key, dat::inspection::text_type, value); }
    Report& number(const char* key, uint64_t value) {
        return field(key, dat::inspection::number_type, std::to_string(value).c_str());
    }
    Report& flag(const char* key, bool value) { return field(key, dat::inspection::flag_type, value ? "1" : "0"); }
    Report& seconds_since(const char* key, Clock::time_point then) {
        return number(key, std::chrono::floor<std::chrono::seconds>(std::max(now_, then) - then).count());
    }

    [[nodiscard]] Clock::time_point now() const { return now_; }
    std::string finish() { return std::move(begin(dat::inspection::end_kind).bytes_); }

private:
    Report& append(const char* text) {
        bytes_.append(text).push_back('\0');
        return *this;
    }
    Report& field(const char* key, char type, const char* value) {
        bytes_.append(key).push_back(type);
        return append(value);
    }

    Clock::time_point now_ = Clock::now();
    std::string bytes_;
};

}  // namespace dapl
