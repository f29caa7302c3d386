// A dat.conf that is in force while this lives.
#pragma once

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "test/support/node.h"
#include "test/support/process.h"

namespace test {

inline std::string conf_line(const std::string& name, const std::string& library,
                             const std::string& parameters = "lo 0") {
    return name + " u2.0 nonthreadsafe default " + library + " dapl.2.0 \"" + parameters + "\" \"\"\n";
}

class TemporaryConf {
public:
    explicit TemporaryConf(const std::string& text) { std::ofstream{path_, std::ios::binary} << text; }
    ~TemporaryConf() { unlink(path_.c_str()); }
    TemporaryConf(const TemporaryConf&) = delete;
    TemporaryConf& operator=(const TemporaryConf&) = delete;

    [[nodiscard]] const std::string& path() const { return path_; }

private:
    // Each has a name of its own, since the registry reads a file once.
    static inline int count_ = 0;
    std::string path_ = std::filesystem::temp_directory_path() /
                        ("dat-" + std::to_string(getpid()) + '-' + std::to_string(++count_) + ".conf");
    Setting setting_{"DAT_OVERRIDE", path_};
};

/// Opens an adapter and closes it again.
inline DAT_RETURN try_open(const char* name, DAT_UINT32 major = 2, DAT_UINT32 minor = 0,
                           DAT_BOOLEAN thread_safe = DAT_FALSE) {
    DAT_EVD_HANDLE async_events = nullptr;
    DAT_IA_HANDLE ia = nullptr;
    const DAT_RETURN result = dat_ia_openv(const_cast<char*>(name), 8, &async_events, &ia, major, minor, thread_safe);
    return result == DAT_SUCCESS ? dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG) : result;
}

}  // namespace test
