// Settings from the environment, which a set-uid program does not take. Any thread may read them.
#pragma once

namespace dat {

/// Null where the variable is unset or empty.
const char* text_setting(const char* name);

/// A decimal, octal or hexadecimal number. A bad value is reported, and gives `fallback`.
long setting(const char* name, long fallback, long lowest, long highest);

/// Warns once for each variable and value.
void report_bad_setting(const char* name, const char* expected);

}  // namespace dat
