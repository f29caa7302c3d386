// Undoes what editors do to a text file.
#pragma once

#include <string>
#include <string_view>

namespace dat {

/// Takes UTF-8, UTF-16 or Windows-1252. Gives text with LF line ends, ASCII spaces and quotes, and
/// no invisible marks. Other characters come out as UTF-8, or as the bytes they were.
std::string plain_text(std::string_view bytes);

}  // namespace dat
