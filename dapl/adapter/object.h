// What every DAT object has: its handle, its place in its HCA, and a count of what uses it.
#pragma once

#include <array>
#include <atomic>
#include <utility>

#include "dapl/adapter/connection_log.h"
#include "dapl/adapter/handle.h"

namespace dapl {

class Adapter;
class Hca;

/// Its HCA owns it from Adapter::adopt() on. The counts may change without the adapter's lock.
class Object : public ListHook<Hca>, boost::noncopyable {
public:
    /// For the adapter itself.
    Object(Adapter& adapter, Hca& hca);
    Object(Adapter& adapter, Kind kind);
    virtual ~Object();

    DAT_HANDLE handle() { return handle_.get(); }
    /// From now on, calls with its handle are refused. One that holds its lock may still be under way.
    void revoke() { handle_->kind = Handle::revoked; }
    void reinstate() { handle_->kind = kind_; }
    [[nodiscard]] BiasedLock& lock() const { return handle_->lock; }
    [[nodiscard]] Kind kind() const { return kind_; }
    [[nodiscard]] Anchor& anchor() const { return *handle_->anchor; }
    /// The open that it was made from. That may have been closed, while another open still uses this.
    [[nodiscard]] Adapter& adapter() const { return adapter_; }
    [[nodiscard]] Hca& hca() const { return hca_; }

    void count_user(Kind kind, int change) { users_[kind] += change; }
    [[nodiscard]] int users(Kind kind) const { return users_[kind]; }
    /// Like "2 EP, 1 LMR". Empty if there are none.
    using Users = std::array<char, 192>;
    [[nodiscard]] Users describe_users() const;
    /// Revokes the handle, unless it is stale or its object is in use, which fails with `in_use` and logs the users.
    /// The caller then has the object to itself, to destroy.
    static Status claim(DAT_HANDLE handle, Kind kind, DAT_RETURN_SUBTYPE in_use, Object*& claimed);
    [[nodiscard]] virtual bool is_in_use() const;

    /// Wakes the threads that wait on it for good, and lets go of the adapter's lock until they have left.
    virtual void dismiss_waiters() {}
    /// Whether it is an EVD that takes such events.
    [[nodiscard]] virtual bool takes(DAT_EVD_FLAGS /*flag*/) const { return false; }
    /// An EVD queues the event, and a CNO is triggered by the event's EVD. Call it without this object's lock.
    virtual void deliver(const DAT_EVENT& /*event*/) {}
    /// `subject` is the object that the device has named, which may be another, or null.
    virtual void on_fault(transport::Fault /*fault*/, Object* /*subject*/) {}
    /// The service thread calls it for EPs, EVDs, CRs and PZs. It takes no lock that the data path does.
    virtual void on_tick(const Tick& /*tick*/) {}
    /// Adds its record for `datctl show`, if its kind has one. The caller has the adapter's lock alone.
    virtual void report(Report& /*report*/) {}
    /// It counts from 1 among the objects of its kind on its HCA, and is never used again.
    [[nodiscard]] uint64_t id() const { return id_; }
    void set_id(uint64_t id) { id_ = id; }

protected:
    /// Begins the record with what every object has.
    Report& begin_record(Report& report, const char* kind);

private:
    Adapter& adapter_;
    Hca& hca_;
    OwnedHandle handle_;
    Kind kind_;
    uint64_t id_{};
    std::array<std::atomic<int>, kind_count> users_{};
};

constexpr DAT_RETURN bad_handle(Kind kind) {
    // DAT has no subtype for an EVD as such, so it is named by its place in the call.
    constexpr std::array subtypes{DAT_INVALID_HANDLE_CR,  DAT_INVALID_HANDLE_EP,  DAT_INVALID_HANDLE1,
                                  DAT_INVALID_HANDLE_IA,  DAT_INVALID_HANDLE_LMR, DAT_INVALID_HANDLE_PSP,
                                  DAT_INVALID_HANDLE_PZ,  DAT_INVALID_HANDLE_RMR, DAT_INVALID_HANDLE_RSP,
                                  DAT_INVALID_HANDLE_CNO, DAT_INVALID_HANDLE_SRQ, DAT_INVALID_HANDLE_CSP};
    return invalid_handle(subtypes[kind]);
}

/// Null unless the handle is that of a `T` of that anchor's. The caller has the object's lock, the objects lock
/// or, for any kind but an LMR, the adapter's lock.
template <class T>
T* find_object(DAT_HANDLE handle, const Anchor& anchor) {
    const Handle* found = Handle::from(handle);
    return found != nullptr && found->is(T::handle_kind, anchor) ? static_cast<T*>(found->object) : nullptr;
}

inline DAT_HANDLE handle_of(Object* object) { return object != nullptr ? object->handle() : nullptr; }

inline uint64_t id_of(const Object* object) { return object != nullptr ? object->id() : 0; }

struct EndUse {
    Kind user;
    void operator()(Object* target) const { target->count_user(user, -1); }
};

/// A pointer that keeps its target from being freed. It may be null.
template <class T>
struct Use : std::unique_ptr<T, EndUse> {
    Use() = default;
    Use(T* target, Kind user) : std::unique_ptr<T, EndUse>{target, {user}} {
        if (target != nullptr) target->count_user(user, 1);
    }
};

/// For a caller that lacks the lock under which the object is freed. It is null if the handle is bad.
template <class T>
Use<T> use_object(DAT_HANDLE handle, Anchor& anchor, Kind user) {
    const std::scoped_lock lock{anchor.objects_lock};
    return {find_object<T>(handle, anchor), user};
}

}  // namespace dapl
