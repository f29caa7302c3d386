// Prints a live process for a person. Unless `is_whole`, long lists are summed up, so that it fits a screen.
#pragma once

#include "dat/datctl/findings.h"

namespace datctl {

void print_process(const Snapshot& snapshot);
void print_objects(const LiveAdapter& adapter, const std::vector<Finding>& findings, bool is_whole);
void print_judgement(const Snapshot& snapshot, const Judgement& judgement, bool is_whole);

}  // namespace datctl
