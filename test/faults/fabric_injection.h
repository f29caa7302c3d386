// Lets a test program see the ofi provider's calls of libfabric, and make them fail.
#pragma once

namespace test::faults {

enum class FabricCall { open_domain, post, read_completions, other };

/// The program defines it. It returns the errno that the call is to fail with, or 0.
int fabric_failure_of(FabricCall call);

}  // namespace test::faults
