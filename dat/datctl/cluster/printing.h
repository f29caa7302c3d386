// The three forms of a test's result.
#pragma once

#include "dat/datctl/cluster/verdict.h"

namespace datctl::cluster {

/// A row for each host, and then the verdict.
void print_as_table(const std::string& adapter, const Results& results, const std::vector<Blame>& blames);
void print_as_json(const std::string& adapter, const Results& results, const std::vector<Blame>& blames);
/// An SVG with a square for each direction of each pair.
std::string as_heat_map(const std::string& adapter, const Results& results);

}  // namespace datctl::cluster
