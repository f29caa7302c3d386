// The test device. It takes the place of libibverbs and librdmacm in a program that links with it or
// preloads it, and joins the queue pairs of that one process. Any thread may call it.
//
// It is as strict as a card. Work completes after its post has returned, and flushes come later
// still. A request holds its slot until a completion at or after it is polled. Fields that the
// manual leaves undefined hold garbage. Data arrives only if both ends agree on LIDs, GIDs and the
// RoCE version. profiles.cc lists the cards, with their addresses and their drivers' rules.
//
// For a program that only preloads it, these variables change it:
//   TEST_DEVICE_OLD_RDMACM  it lacks the calls that rdma-core 22 lacks
//   TEST_DEVICE_CORRUPTS    it flips one bit in each send and write of a kilobyte or more
//   TEST_DEVICE_NO_QPS      it refuses every QP
#pragma once

#include <rdma/rdma_cma.h>

#include <atomic>
#include <chrono>
#include <string>

namespace test::device {

/// What is live or unacknowledged, like "1 PD, 2 QP". Empty if nothing is.
std::string ledger();
int live(const std::string& kind);

/// Asked before each call that can fail. It returns an errno to fail it with, or 0.
extern std::atomic<int (*)(const char* call)> failure;
/// Whether this thread is in the device's own code.
bool is_inside();
/// Called as a thread enters that code, and as it leaves.
extern std::atomic<void (*)()> on_crossing;
/// Called at the end of each call that takes `control_time`, without the device's lock.
extern std::atomic<void (*)()> in_control_call;

struct Conditions {
    /// From a post until its work is carried out. With 0, that is done inside the post.
    std::chrono::microseconds work_time{20};
    /// From a QP's move to the error state until its flushes.
    std::chrono::microseconds flush_time{200};
    /// What it takes to create, modify or destroy a QP, to create an address handle, or to register memory.
    std::chrono::microseconds control_time{};
    /// How long an iWARP connect waits for the MPA reply.
    std::chrono::milliseconds mpa_timeout{2000};
    int datagram_loss_percent{};
    int datagrams_to_lose{};  ///< The next ones.
    /// This many address resolutions of each id, and as many route resolutions, time out.
    int resolutions_to_lose{};
    /// The next ARP requests on RoCE get no answer. The call that sent each one fails after `arp_timeout`, or as soon
    /// as other conditions are set.
    int arp_requests_to_lose{};
    std::chrono::milliseconds arp_timeout{10};
    /// From an iWARP disconnect until the peer has closed its side, on a card whose driver does not wait for that.
    std::chrono::microseconds close_time{500};
    /// A send takes its receive, as its first packet does, and its last packet never comes.
    bool messages_stall{};
    /// Each call in which soft-iWARP may write to its socket raises SIGPIPE, as it does on a stream that was reset.
    bool writes_raise_sigpipe{};
};
void set(const Conditions& conditions);

struct Statistics {
    int tcp_resets{};
    int datagrams_without_receive{};
    int lost_arp_requests{};
};
Statistics statistics();

struct QueuePairView {
    ibv_qp_attr attributes{};  ///< As ibv_modify_qp has set them, with the capacity that was granted.
    size_t send_queue_bytes{};
    int receive_cq_entries{};
};
/// The newest one that is live.
QueuePairView newest_queue_pair();

struct PortName {
    const char* device;
    uint8_t number = 1;
};
// Each of these raises the asynchronous event that the kernel would.
void set_port_state(PortName port, ibv_port_state state);
void set_lid(PortName port, uint16_t lid);
void swap_partition_keys(PortName port);
/// A RoCE port reaches only the IPv4 addresses in the /24 of the GID that it sends from.
void add_address(PortName port, const char* address);
void remove_address(PortName port, const char* address);

/// As udev does, before any program runs. Give the name that the profile has.
void rename(const char* device, const char* name);
/// What becomes of the newest RC queue pair when its process dies: it answers no more, and tells nobody.
void silence_newest_queue_pair();
/// Whether ibv_fork_init has been called, and before any registration.
bool is_fork_safe();

/// Puts the conditions, the statistics and the ports back as they were at the start.
void reset();

/// Raises the event on every open context, for each object that it can be about. After
/// IBV_EVENT_DEVICE_FATAL, those contexts complete nothing more, and their control calls and destroys fail with EIO.
void raise(ibv_event_type type);
/// Raises the event on every id that does not listen.
void raise(rdma_cm_event_type type, int status = 0);

struct Delivery {
    ibv_cq* queue;
    ibv_wc completion;
};
Delivery last_delivery();
/// Adds a completion that no work has caused. Its queue must still exist.
void deliver(const Delivery& delivery);

/// In every failed completion.
inline constexpr uint32_t vendor_error = 0x81;

}  // namespace test::device
