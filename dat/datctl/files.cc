#include "dat/datctl/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <sstream>

#include "dat/common/newer_linux.h"
#include "dat/datctl/failure.h"

namespace datctl {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot_write(const std::string& name, int number) {
    throw Failure{"cannot write " + name + ": " + std::strerror(number)};
}

/// A device or a pipe is written into, and not replaced.
bool is_stream(const std::string& name) { return fs::is_other(name); }

fs::path real_path(const std::string& name) { return fs::weakly_canonical(fs::absolute(name)); }

}  // namespace

int make_memory_file(const std::string& text) {
    const int file = dat::create_memfd("datctl", MFD_CLOEXEC);
    if (file < 0 || write(file, text.data(), text.size()) != std::ssize(text))
        throw Failure{std::string{"cannot make a file in memory: "} + std::strerror(errno)};
    return file;
}

std::string read_file(const fs::path& file) { return (std::ostringstream{} << std::ifstream{file}.rdbuf()).str(); }

std::vector<fs::path> entries_of(const fs::path& folder) {
    std::vector<fs::path> entries;
    std::error_code gone;
    for (fs::directory_iterator next{folder, gone}; next != fs::directory_iterator{}; next.increment(gone))
        entries.push_back(*next);
    std::sort(entries.begin(), entries.end());
    return entries;
}

void check_writable(const std::string& name) {
    if (fs::is_directory(name)) cannot_write(name, EISDIR);
    if (!is_stream(name) && access(real_path(name).parent_path().c_str(), W_OK) != 0) cannot_write(name, errno);
}

void replace_file(const std::string& name, const std::string& text) {
    if (is_stream(name)) {
        if (!(std::ofstream{name} << text << std::flush)) cannot_write(name, errno);
        return;
    }
    const std::string target = real_path(name);
    const std::string temporary = target + ".new." + std::to_string(getpid());
    const int file = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0) cannot_write(name, errno);
    if (struct stat old{}; stat(target.c_str(), &old) == 0) {
        [[maybe_unused]] const int may_be_refused = fchown(file, old.st_uid, old.st_gid);
        fchmod(file, old.st_mode & ALLPERMS);
    }
    errno = ENOSPC;  // What a short write means.
    const bool is_done = write(file, text.data(), text.size()) == std::ssize(text) && fsync(file) == 0 &&
                         rename(temporary.c_str(), target.c_str()) == 0;
    const int number = errno;
    close(file);
    if (is_done) return;
    unlink(temporary.c_str());
    cannot_write(name, number);
}

std::string back_up(const std::string& name) {
    for (int count = 0;; ++count) {
        std::string copy = name + ".bak" + (count > 0 ? '.' + std::to_string(count) : "");
        if (fs::exists(fs::symlink_status(copy))) continue;
        std::error_code failure;
        if (!fs::copy_file(name, copy, failure)) cannot_write(copy, failure.value());
        return copy;
    }
}

}  // namespace datctl
