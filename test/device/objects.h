// The test device's objects. One lock, which every Call holds, guards them all.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "test/device/device.h"

namespace test::device {

inline constexpr int most_segments = 32;
inline constexpr uint32_t most_inline = 256;

class Call {
public:
    Call();
    ~Call();
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;

    /// Sets errno, if the test wants this call to fail.
    static bool fails(const char* name = __builtin_FUNCTION());
};

/// A line in the ledger.
class Entry {
public:
    explicit Entry(const char* kind) : kind_{kind} { count(kind_, 1); }
    ~Entry() { count(kind_, -1); }
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;

    static void count(const char* kind, int change);

private:
    const char* kind_;
};

/// A descriptor that counts what is waiting to be read.
class Counter {
public:
    Counter();
    ~Counter();
    Counter(const Counter&) = delete;
    Counter& operator=(const Counter&) = delete;

    [[nodiscard]] int descriptor() const { return descriptor_; }
    void add() const;
    void take() const;

private:
    int descriptor_;
};

template <class Event>
class EventQueue {
public:
    [[nodiscard]] int descriptor() const { return counter_.descriptor(); }
    void push(Event event) {
        events_.push_back(std::move(event));
        counter_.add();
    }
    /// Sets errno where there is none.
    std::optional<Event> pop() {
        errno = EAGAIN;
        if (events_.empty()) return std::nullopt;
        counter_.take();
        std::optional<Event> first{std::move(events_.front())};
        events_.pop_front();
        return first;
    }
    template <class Matches>
    void drop(Matches matches) {
        for (auto count = std::erase_if(events_, matches); count > 0; --count) counter_.take();
    }

private:
    Counter counter_;
    std::deque<Event> events_;
};

struct Context : ibv_context {
    Entry entry{"context"};
    EventQueue<ibv_async_event> events{};

    void raise(ibv_event_type type, void* object);
    void forget(void* object);
};

struct Domain : ibv_pd {
    Entry entry{"PD"};
    int users{};
};

/// What a key gives access to.
struct Access {
    ibv_pd* pd{};
    uint64_t base{};
    uint64_t address{};
    uint64_t length{};
    unsigned rights{};
    ibv_qp* only_through{};
};

struct Region : ibv_mr {
    Entry entry{"MR"};
    int windows{};
};

struct Window : ibv_mw {
    Entry entry{"MW"};
    Region* region{};
    uint32_t bound_key{};

    void unbind();
};

struct AddressHandle : ibv_ah {
    Entry entry{"AH"};
};

struct CompletionQueue;

struct Channel : ibv_comp_channel {
    Entry entry{"completion channel"};
    EventQueue<CompletionQueue*> events{};
};

struct CompletionQueue : ibv_cq {
    enum class Armed { no, for_solicited, for_any };

    Entry entry{"CQ"};
    std::deque<ibv_wc> entries{};
    Armed armed{};
    bool has_overrun{};
    int users{};

    void push(const ibv_wc& completion, bool is_solicited);
};

struct Receive {
    uint64_t id;
    std::vector<ibv_sge> segments;
};

struct SharedQueue : ibv_srq {
    Entry entry{"SRQ"};
    ibv_srq_attr attributes{};
    std::deque<Receive> receives{};
    int users{};
};

struct Request {
    ibv_send_wr work;
    std::vector<ibv_sge> segments;
    std::vector<uint8_t> inlined;
};

struct QueuePair : ibv_qp {
    Entry entry{"QP"};
    ibv_qp_cap capacity{};
    uint32_t peer_number{};
    std::deque<Request> requests{};
    std::deque<Receive> receives{};

    /// Carries out what it can of its requests.
    void run();
    /// Moves to the error state, and flushes.
    void fail();
    /// Runs whoever may have been waiting for this one.
    void wake_peer();
};

struct Fabric {
    std::set<Context*> contexts;
    std::set<CompletionQueue*> completion_queues;
    std::set<SharedQueue*> shared_queues;
    std::map<uint32_t, QueuePair*> queue_pairs;
    std::map<uint32_t, Access> keys;
    std::set<Window*> windows;
    uint32_t last_number = 100;
    std::pair<CompletionQueue*, ibv_wc> last_completion;

    QueuePair* find(uint32_t number);
};
Fabric& fabric();

/// The device that has this address, or null.
ibv_device* device_at(const sockaddr& address);
void add_data_path(ibv_context_ops& operations);
void add_windows(ibv_context_ops& operations);

}  // namespace test::device
