// Writes files so that a failure loses nothing.
#pragma once

#include <string>

namespace datctl {

/// Puts `text` in the file's place all at once, with the file's mode and owner. A link is followed.
void replace_file(const std::string& name, const std::string& text);

/// Copies the file to the first free name of NAME.bak, NAME.bak.1 and so on, and returns that.
std::string back_up(const std::string& name);

/// Throws unless replace_file() has a place to write.
void check_writable(const std::string& name);

}  // namespace datctl
