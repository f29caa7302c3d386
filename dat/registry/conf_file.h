// Finds and reads this machine's dat.conf.
#pragma once

#include <string>

#include "dat/registry/conf_parser.h"

namespace dat {

/// What the registry offers where no dat.conf exists.
inline constexpr std::string_view built_in_conf =
    "ofa-v2-shm u2.0 nonthreadsafe default libdaplshm.so.2 dapl.2.0 \"lo 0\" \"\"\n";

/// $DAT_OVERRIDE, else the first that exists of the configured file and /etc/dat.conf, else empty.
std::string conf_path();

struct ConfFile {
    std::string path;  ///< Empty for the built-in text.
    Conf conf;
    bool was_read{};

    [[nodiscard]] const char* name() const { return path.empty() ? "the built-in dat.conf" : path.c_str(); }
};

ConfFile read_conf(const std::string& path);

}  // namespace dat
