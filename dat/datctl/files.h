// Reads files that may be absent or may vanish, and writes files so that a failure loses nothing.
#pragma once

#include <unistd.h>

#include <boost/core/noncopyable.hpp>
#include <filesystem>
#include <string>
#include <vector>

namespace datctl {

struct OwnedDescriptor : boost::noncopyable {
    explicit OwnedDescriptor(int number) : number{number} {}
    ~OwnedDescriptor() { close(number); }

    /// It leads to the same file, from this process or its children.
    [[nodiscard]] std::string path() const { return "/proc/self/fd/" + std::to_string(number); }

    int number;
};

/// Returns the descriptor of a new file in memory.
int make_memory_file(const std::string& text = {});

// These two give nothing for what cannot be read.
std::string read_file(const std::filesystem::path& file);
/// In order.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder);

/// Puts `text` in the file's place all at once, with the file's mode and owner. A link is followed.
void replace_file(const std::string& name, const std::string& text);

/// Copies the file to the first free name of NAME.bak, NAME.bak.1 and so on, and returns that.
std::string back_up(const std::string& name);

/// Throws unless replace_file() has a place to write.
void check_writable(const std::string& name);

}  // namespace datctl
