// The test device's objects. One lock, which every Call holds, guards them all.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <set>
#include <thread>

#include "test/device/ports.h"

namespace test::device {

using Clock = std::chrono::steady_clock;
using Bytes = std::vector<uint8_t>;

class Call {
public:
    Call();
    ~Call();
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;

    /// Sets errno, if the test wants this call to fail.
    static bool fails(const char* name = __builtin_FUNCTION());
    /// The same, and for a context whose device is lost.
    static bool fails_on(const ibv_context* context, const char* name = __builtin_FUNCTION());

    /// See `writes_raise_sigpipe`.
    static void write_to_stream();

    // Both let go of the lock meanwhile.
    static void take_control_time();
    static void wait(std::condition_variable& condition, Clock::time_point deadline = Clock::time_point::max());
};

/// The card's own time: a thread that does what is due. There is one while there are queue pairs.
class Engine {
public:
    Engine();
    /// Call it without the lock.
    ~Engine();
    Engine(const Engine&) = delete;
    Engine& operator=(const Engine&) = delete;

    void after(Clock::duration delay, std::function<void()> task);
    /// A poll calls this too, so that a thread which spins cannot keep the engine from the lock.
    void run_due_tasks();

private:
    std::multimap<Clock::time_point, std::function<void()>> tasks_;
    std::condition_variable has_news_;
    bool is_stopping_{};
    std::thread thread_;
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
    /// Leaves the descriptor for the program to close.
    void abandon() { descriptor_ = -1; }
    void add() const;
    void take() const;

private:
    int descriptor_;
};

template <class Event>
class EventQueue {
public:
    [[nodiscard]] int descriptor() const { return counter_.descriptor(); }
    void abandon() { counter_.abandon(); }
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

struct Channel;

struct Context : ibv_context {
    explicit Context(Card& card);

    EventQueue<ibv_async_event> events{};
    bool is_lost{};
    std::set<Channel*> channels{};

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
    Path path{};
};

struct CompletionQueue;
struct SharedQueue;

struct Channel : ibv_comp_channel {
    Entry entry{"completion channel"};
    EventQueue<CompletionQueue*> events{};
};

/// A completion, and what polling it does.
struct Completion {
    enum class Frees { nothing, requests, receive, shared_receive };

    ibv_wc entry{};
    Frees frees{};
    uint64_t requests_done{};
    SharedQueue* shared_queue{};
    Bytes payload{};  ///< Scatter to CQE: the poll copies it to `segments`.
    std::vector<ibv_sge> segments{};

    void free_slots() const;
};

struct CompletionQueue : ibv_cq {
    enum class Armed { no, for_solicited, for_any };

    Entry entry{"CQ"};
    std::deque<Completion> entries{};
    Armed armed{};
    bool has_overrun{};  ///< Then it takes nothing more.
    bool has_lost_its_memory{};
    int users{};

    /// Ends the process if it cannot be used.
    void touch() const;
    void push(Completion completion, bool is_solicited);
};

struct Receive {
    uint64_t id;
    std::vector<ibv_sge> segments;
};

struct SharedQueue : ibv_srq {
    Entry entry{"SRQ"};
    ibv_srq_attr attributes{};
    std::deque<Receive> receives{};
    uint32_t slots_in_use{};
    std::set<uint32_t> waiting_senders{};
    int users{};
};

struct Request {
    ibv_send_wr work{};
    std::vector<ibv_sge> segments{};
    Bytes inlined{};
    Path path{};  ///< Of a datagram.
    // A bind names its window and region by number, since either may be freed before its turn.
    uint32_t window{};
    uint32_t region_key{};
    uint64_t sequence{};
    std::optional<Clock::time_point> gives_up_at{};
};

struct QueuePair : ibv_qp {
    Entry entry{"QP"};
    ibv_qp_attr attributes{};
    size_t send_queue_bytes{};
    Path path{};
    std::deque<Request> requests{};
    std::deque<Receive> receives{};
    std::optional<Receive> stalled_receive{};
    uint64_t requests_posted{};
    uint64_t requests_freed{};
    uint32_t receive_slots_in_use{};
    bool is_due{};
    bool owes_last_wqe{};
    bool is_silent{};
    // iWARP's connection manager sets these two.
    bool is_connecting{};
    std::function<void()> abort_connection{};

    /// Has run() called when the card gets to it.
    void ring();
    /// Carries out what it can of its requests.
    void run();
    /// Moves to the error state. The flushes come later.
    void fail();
    void flush();
    /// Rings whoever may have been waiting for this one.
    void wake_peer() const;
    /// Calls the method after the delay, if the queue pair is still there.
    void after(Clock::duration delay, void (QueuePair::*method)()) const;
};

struct Fabric {
    std::map<std::string, int> ledger;
    Conditions conditions;
    Statistics statistics;
    std::minstd_rand losses;
    std::vector<Card> cards = make_cards();
    std::set<Context*> contexts;
    std::set<CompletionQueue*> completion_queues;
    std::set<SharedQueue*> shared_queues;
    std::map<uint32_t, QueuePair*> queue_pairs;
    std::map<uint32_t, Access> keys;
    std::map<uint32_t, Region*> regions;
    std::map<uint32_t, Window*> windows;
    uint32_t last_number = 100;
    Delivery last_delivery{};
    std::unique_ptr<Engine> engine;
    std::condition_variable connect_has_ended;
    std::condition_variable conditions_have_changed;
    std::set<std::pair<const Port*, Gid>> neighbours;
    bool has_registered{};
    bool is_fork_safe{};

    QueuePair* find(uint32_t number);
};
Fabric& fabric();

inline Card& card_of(const ibv_context* context) { return *static_cast<Card*>(context->device); }
inline const Driver& driver_of(const ibv_context* context) { return card_of(context).profile->driver; }
inline bool is_iwarp(const ibv_context* context) { return context->device->transport_type == IBV_TRANSPORT_IWARP; }

/// Makes an object in a domain, unless `name` is to fail.
template <class Object>
Object* make_in(ibv_pd* pd, const char* name = __builtin_FUNCTION()) {
    if (Call::fails_on(pd->context, name)) return nullptr;
    auto* object = new Object{{}};
    object->context = pd->context;
    object->pd = pd;
    ++static_cast<Domain*>(pd)->users;
    return object;
}

/// The kernel has freed the objects of a device that is lost, and libibverbs passes on its refusal to do so again.
inline int result_of_destroy(const ibv_context* context) {
    return static_cast<const Context*>(context)->is_lost ? EIO : 0;
}

template <class Object>
int free_in_domain(Object* object) {
    const int result = result_of_destroy(object->context);
    --static_cast<Domain*>(object->pd)->users;
    static_cast<Context*>(object->context)->forget(object);
    delete object;
    return result;
}

/// What a driver returns for a size that it does not take.
inline std::nullptr_t refuse_size(const ibv_context* context) {
    if (driver_of(context).sets_errno) errno = EINVAL;
    return nullptr;
}

size_t length_of(std::span<const ibv_sge> segments);
/// ibv_modify_qp, for a caller that has the lock.
int modify(QueuePair& pair, const ibv_qp_attr& wanted, int mask);
void add_data_path(ibv_context_ops& operations);
void add_windows(ibv_context_ops& operations);

}  // namespace test::device
