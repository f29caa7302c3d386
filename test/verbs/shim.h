// Stands between a provider and libibverbs, on a real device, to bring about what soft-RoCE will not.
// A test program links with it, and other programs get it through LD_PRELOAD.
//
// With VERBS_SHIM_LIDS=1 it makes a RoCE port look as the reference needs it to for datagrams: the
// port has a LID, and every address without a GID leads back to this port.
#pragma once

#include <infiniband/verbs.h>

#include <atomic>

namespace test::shim {

/// While it is not 0, the device refuses every post with this reason, and leaves another in errno.
extern std::atomic<int> refusal;

/// While it is set, a fifth of the connection messages are dropped, repeated or delayed.
extern std::atomic<bool> is_lossy;
extern std::atomic<int> disturbed_messages;

/// What the last queue pair to be connected was given.
ibv_qp_attr last_path();

}  // namespace test::shim
