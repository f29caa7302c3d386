// What to tell a user whose adapter is absent. It depends on the cards that this host has.
#pragma once

#include <string>

#include "dat/registry/conf_parser.h"

namespace dat {

/// Whether the line is for shm or tcp.
bool needs_no_card(const ConfEntry& line);
/// The provider of libfabric that it names, if any.
std::string fabric_of(const ConfEntry& line);

/// The text of a line of dat.conf, without its end.
std::string conf_line(const std::string& name, const std::string& library, const std::string& parameters);

/// Sentences for the end of the error. `line` has only a name where dat.conf lacks it.
std::string advice_for_absent(const ConfEntry& line);

/// The same for a program that runs without a card. Empty unless a port is active.
std::string advice_for_unused_card();

}  // namespace dat
