// Runs datctl as a user would, on a dat.conf and a sysfs that the test makes.
#pragma once

#include <regex.h>
#include <sys/wait.h>

#include <nlohmann/json.hpp>

#include "test/support/fixtures.h"
#include "test/support/temporary_conf.h"

namespace test {

struct Outcome {
    int status;
    std::string output;

    [[nodiscard]] nlohmann::json json() const { return nlohmann::json::parse(output); }
};

inline Outcome shell(const std::string& command) {
    FILE* pipe = popen(command.c_str(), "r");
    std::string output;
    for (int each = 0; (each = std::fgetc(pipe)) != EOF;) output += static_cast<char>(each);
    const int status = pclose(pipe);
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, output};
}

/// Whether some line has that extended regular expression in it.
inline bool matches(const std::string& text, const std::string& pattern) {
    regex_t compiled;
    require(regcomp(&compiled, pattern.c_str(), REG_EXTENDED | REG_NEWLINE | REG_NOSUB) == 0, pattern + " compiles");
    const bool is_found = regexec(&compiled, text.c_str(), 0, nullptr, 0) == 0;
    regfree(&compiled);
    return is_found;
}

inline std::string contents(const std::filesystem::path& file) {
    std::ifstream stream{file};
    return {std::istreambuf_iterator<char>{stream}, {}};
}

inline const std::string shm_line = conf_line("ofa-v2-shm", "libdaplshm.so.2");

/// The working folder is the machine's /sys as well.
struct Datctl : testing::Test {
    Datctl() { std::filesystem::create_directories(folder); }
    ~Datctl() override { std::filesystem::remove_all(folder); }

    void put(const std::filesystem::path& file, const std::string& text) const {
        std::filesystem::create_directories((folder / file).parent_path());
        std::ofstream{folder / file} << text;
    }

    void add_port(const std::string& device, const std::string& state, const char* link = "InfiniBand",
                  const char* rate = "100", const char* file = "uverbs999") const {
        const std::filesystem::path port = "class/infiniband/" + device + "/ports/1";
        put(port / "state", state + '\n');
        put(port / "link_layer", std::string{link} + '\n');
        put(port / "rate", std::string{rate} + " Gb/sec\n");
        if (file != nullptr) put(std::filesystem::path{"class/infiniband_verbs"} / file / "ibdev", device + '\n');
    }

    /// `before` may set variables or limits.
    [[nodiscard]] Outcome run(const std::string& arguments, const std::string& before = "") const {
        return shell("cd " + folder.string() + " && " + before + " SYSFS_PATH=. " + std::getenv("DATCTL") + ' ' +
                     arguments);
    }

    const std::filesystem::path folder =
        std::filesystem::temp_directory_path() / ("datctl-" + std::to_string(getpid()));
};

}  // namespace test
