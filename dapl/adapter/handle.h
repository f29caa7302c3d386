// What a DAT handle points at, and the part of an HCA that it leads to. Neither is ever freed, so a
// call that races with a free or a close gives DAT_INVALID_HANDLE.
#pragma once

#include <dat2/dat_registry.h>

#include <array>
#include <memory>

#include "dapl/support/reactor.h"

namespace dapl {

class Inbox;
class Object;

using Kind = DAT_HANDLE_TYPE;
inline constexpr size_t kind_count = DAT_HANDLE_TYPE_EXTENSION_BASE;

/// How an EVD or a CNO is reached from another HCA, which may be another provider library's. Any thread may
/// call these, with any handle of ours.
struct EventCalls {
    bool (*takes)(DAT_EVD_HANDLE evd, DAT_EVD_FLAGS flag);
    /// Queues the event on an EVD, or triggers a CNO with the event's EVD.
    void (*post)(DAT_HANDLE target, const DAT_EVENT& event);
};

struct Anchor : DAT_PROVIDER {
    EventCalls event_calls;  ///< Other provider libraries read no more than this.
    Inbox* inbox;
    AdapterLock lock;
    std::atomic<uint32_t> epoch;
    std::array<std::atomic<int>, 2> visitors;  ///< Of even epochs, and of odd ones.
    std::array<char, DAT_NAME_MAX_LENGTH> name;
    Anchor* next_vacant;

    /// Lets go after lock.enter(). It passes on the result of the call, which need then be kept nowhere.
    DAT_RETURN leave_with(DAT_RETURN result) {
        if (lock.has_deferred()) [[unlikely]]
            return unlock_with(result);
        lock.leave();
        return result;
    }
    [[gnu::cold]] DAT_RETURN unlock_with(DAT_RETURN result) noexcept;

    /// Returns once every visit that had begun has ended, however many others follow. Call it without the lock,
    /// and from one thread at a time.
    void wait_for_visitors();

    /// Holds up a close, for a call that does not hold the lock throughout.
    class Visit {
    public:
        explicit Visit(Anchor& anchor) : count_{anchor.visitors[anchor.epoch % 2]} { ++count_; }
        ~Visit() { --count_; }
        Visit(const Visit&) = delete;
        Visit& operator=(const Visit&) = delete;

    private:
        std::atomic<int>& count_;
    };
};

struct Handle {
    /// Sets our handles apart from another provider's, which keep other things in that place. Change it
    /// with the layout of a Handle or of EventCalls, since provider libraries of two versions may share a process.
    static constexpr uint32_t our_signature = 0xDA9310;

    std::atomic<Anchor*> anchor;        ///< The registry reads this as the provider's table.
    std::atomic<uint32_t> signature;    ///< 0 once it is revoked.
    std::atomic<uint32_t> empty_polls;  ///< Of an EVD, in a row. It is counted outside the lock.
    std::atomic<uintptr_t> stamp;       ///< Its anchor and its kind in one word. 0 once it is revoked.
    Object* object;
    Handle* next_vacant;

    /// Null unless `handle` is ours and has not been revoked.
    static Handle* from(DAT_HANDLE handle) {
        // Smaller values are null, an index of the registry's, or one of DAT's special handles.
        if (reinterpret_cast<uintptr_t>(handle) < 4096) return nullptr;
        auto* found = static_cast<Handle*>(handle);
        return found->signature == our_signature ? found : nullptr;
    }

    static uintptr_t stamp_of(Kind kind, const Anchor& owner) { return reinterpret_cast<uintptr_t>(&owner) + kind; }
    /// The answer holds while the caller has that anchor's lock, or a visit.
    [[nodiscard]] bool is(Kind kind, const Anchor& owner) const { return stamp == stamp_of(kind, owner); }
    void revoke() { stamp = signature = 0; }
};

struct GiveBack {
    void operator()(Anchor* anchor) const;
    void operator()(Handle* handle) const;
};
using OwnedAnchor = std::unique_ptr<Anchor, GiveBack>;
using OwnedHandle = std::unique_ptr<Handle, GiveBack>;

OwnedAnchor make_anchor(const DAT_PROVIDER& table, const EventCalls& event_calls);
OwnedHandle make_handle(Anchor& anchor, Kind kind, Object& object);

}  // namespace dapl
