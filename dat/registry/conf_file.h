// Finds and reads this machine's dat.conf.
#pragma once

#include <string>
#include <vector>

#include "dat/registry/conf_parser.h"

namespace dat {

/// What the registry offers where no dat.conf exists.
inline constexpr std::string_view built_in_conf =
    "ofa-v2-shm u2.0 nonthreadsafe default libdaplshm.so.2 dapl.2.0 \"lo 0\" \"\"\n";

/// The adapters that open by name where dat.conf lacks them. They are not listed, since an MPI stack that tries each
/// would use them in place of a fabric that has failed.
inline constexpr std::string_view unlisted_conf =
    "ofa-v2-shm u2.0 nonthreadsafe default libdaplshm.so.2 dapl.2.0 \"lo 0\" \"\"\n"
    "ofa-v2-tcp u2.0 nonthreadsafe default libdaplofi.so.2 dapl.2.0 \"default 0 tcp\" \"\"\n";

/// The adapters that DAPL_FALLBACK lists.
std::vector<std::string> fallback_names();

/// The files that exist, of those that a program of that version of DAT would read. It reads the first.
std::vector<std::string> existing_conf_paths(unsigned major_version);
/// $DAT_OVERRIDE, else the first of those, else empty.
std::string conf_path(unsigned major_version = 2);
/// Whether the file is where Red Hat's packages keep theirs, and has been found there.
bool is_red_hat_conf(const std::string& path);

struct ConfFile {
    std::string path;  ///< Empty for the built-in text.
    Conf conf;
    bool was_read{};

    [[nodiscard]] const char* name() const { return path.empty() ? "the built-in dat.conf" : path.c_str(); }
};

ConfFile read_conf(const std::string& path);

}  // namespace dat
