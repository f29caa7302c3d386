#include "dat/datctl/test_program.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <sstream>
#include <thread>
#include <utility>

#include "dat/common/selftest.h"
#include "dat/datctl/consumer.h"
#include "dat/datctl/files.h"

namespace datctl {
namespace {

/// A test gives up on an event long before this.
constexpr std::chrono::seconds longest_test{90};
constexpr size_t max_output = 2000;

/// The tests assert what these would change. Those that describe the site's fabric stay.
constexpr std::array settings_to_unset{
    "DAPL_FALLBACK",   "DAPL_LOG",          "DAPL_DBG_TYPE",     "DAT_DBG_TYPE",
    "DAPL_DBG_DEST",   "DAT_DBG_DEST",      "DAPL_REPORT_LEAKS", "DAPL_PENDING_WARNING_S",
    "DAPL_CR_BACKLOG", "DAPL_SHARED_OPENS", "DAPL_LEGACY_EVENTS"};

[[noreturn]] void become(const std::string& program, const std::string& adapter, const std::string& filter,
                         uint64_t seed) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (const char* name : settings_to_unset) unsetenv(name);
    setenv("DAPL_TEST_ADAPTER", adapter.c_str(), 1);
    setenv("MIX_SEED", std::to_string(seed).c_str(), 1);
    setenv("MIX_SECONDS", "10", 0);
    execl(program.c_str(), program.c_str(), ("--gtest_filter=" + filter).c_str(), "--gtest_fail_fast",
          dat::selftest::option, nullptr);
    std::perror(program.c_str());
    _exit(1);
}

/// Returns how it has ended, in words. Empty if it has passed.
std::string await_end(pid_t child, const OwnedDescriptor& records) {
    int status = 0;
    off_t size = 0;
    auto moved_at = std::chrono::steady_clock::now();
    while (waitpid(child, &status, WNOHANG) == 0) {
        std::this_thread::sleep_for(std::chrono::milliseconds{10});
        const auto now = std::chrono::steady_clock::now();
        if (std::exchange(size, lseek(records.number, 0, SEEK_CUR)) != size) moved_at = now;
        if (now - moved_at < longest_test) continue;
        kill(child, SIGKILL);
        waitpid(child, &status, 0);
        return "it has not ended in " + std::to_string(longest_test.count()) + " s";
    }
    if (WIFSIGNALED(status)) return std::string{"it dies of: "} + strsignal(WTERMSIG(status));
    return WEXITSTATUS(status) == 0 ? "" : "it ends with status " + std::to_string(WEXITSTATUS(status));
}

std::vector<TestResult> parse_records(const std::string& bytes) {
    std::vector<TestResult> results;
    std::istringstream fields{bytes};
    for (TestResult each; std::getline(fields, each.outcome, '\0') && std::getline(fields, each.name, '\0') &&
                          std::getline(fields, each.why, '\0');) {
        if (each.outcome != dat::selftest::started && !results.empty()) results.pop_back();
        results.push_back(each);
        if (each.outcome == dat::selftest::failed) break;
    }
    return results;
}

}  // namespace

std::vector<TestResult> run_tests(const std::string& adapter, const std::string& filter, uint64_t seed) {
    const std::string program = std::filesystem::path{registry_in_use().first}.parent_path() / dat::selftest::program;
    if (access(program.c_str(), X_OK) != 0)
        throw Failure{"cannot run " + program + ": " + std::strerror(errno) +
                      " (it is installed only if GoogleTest is there when dapl-ng is built)"};
    const OwnedDescriptor records{make_memory_file()};
    const OwnedDescriptor output{make_memory_file()};
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child < 0) throw Failure{"cannot start " + program + ": " + std::strerror(errno)};
    if (child == 0) {
        for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(output.number, stream);
        // It may have that number already, and the exec would then close it.
        dup2(dup(records.number), dat::selftest::descriptor);
        become(program, adapter, filter, seed);
    }

    const std::string ending = await_end(child, records);
    std::vector<TestResult> results = parse_records(read_file(records.path()));
    if (ending.empty()) return results;
    if (results.empty()) results.push_back({filter, "", ""});
    TestResult& last = results.back();
    if (last.outcome != dat::selftest::failed) last = {last.name, dat::selftest::failed, ending};
    const std::string said = read_file(output.path());
    if (!said.empty())
        last.why += "\nThe last output was:\n" + said.substr(said.size() - std::min(said.size(), max_output));
    return results;
}

}  // namespace datctl
