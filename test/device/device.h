// The test device. It takes the place of libibverbs and librdmacm in a program that links with it or
// preloads it, and joins the queue pairs of that one process. Any thread may call it.
//
//   ib0     InfiniBand, at 127.0.0.1. It posts as a card does.
//   roce0   RoCE, at 127.0.0.2. Its posts are cancellation points, as a software device's are.
//   iwarp0  iWARP, at 127.0.0.3, without atomics, windows or shared queues.
#pragma once

#include <rdma/rdma_cma.h>

#include <atomic>
#include <string>

namespace test::device {

/// What is live or unacknowledged, like "1 PD, 2 QP". Empty if nothing is.
std::string ledger();
int live(const std::string& kind);

/// Asked before each call that can fail. It returns an errno to fail it with, or 0.
extern std::atomic<int (*)(const char* call)> failure;
/// Whether this thread is in the device's own code.
bool is_inside();
bool is_in_libfabric(const void* code);
/// Called as a thread enters that code, and as it leaves.
extern std::atomic<void (*)()> on_crossing;

/// Raises the event on every open context, for each object that it can be about.
void raise(ibv_event_type type);
/// Raises the event on every id that does not listen.
void raise(rdma_cm_event_type type, int status = 0);
/// Delivers the latest completion once more, after `change` if there is one. Its queue must still exist.
void repeat_last_completion(void (*change)(ibv_wc&) = nullptr);
/// This many address resolutions, and as many route resolutions, time out.
extern std::atomic<int> resolutions_to_lose;
extern std::atomic<ibv_port_state> port_state;
/// What ibv_open_device fails with, or 0.
extern std::atomic<int> open_error;

}  // namespace test::device
