// Runs this process's side of a test.
#pragma once

#include <functional>

#include "dat/datctl/client.h"
#include "dat/datctl/commands.h"

namespace datctl {

/// Serves until SIGTERM or SIGINT, or calls `test` with a connected client.
void run_side(const Sides& sides, const char* command, const std::function<void(Client&)>& test);

}  // namespace datctl
