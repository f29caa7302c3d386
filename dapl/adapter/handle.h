// What a DAT handle points at, and the part of an HCA that it leads to. Neither is ever freed, so a
// call that races with a free or a close gives DAT_INVALID_HANDLE.
#pragma once

#include <dat2/dat_registry.h>

#include <array>
#include <memory>

#include "dapl/support/biased_lock.h"
#include "dapl/support/cache_line.h"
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
    /// Guards the HCA's lists and key indexes, the bindings of RMRs, and the step from a handle to a use of its
    /// object or to its free. dat_lmr_free takes it, maybe from inside malloc, so nothing is allocated under it.
    std::mutex objects_lock;
    std::atomic<uint32_t> epoch;
    std::array<std::atomic<int>, 2> visitors;  ///< Of even epochs, and of odd ones.
    std::array<char, DAT_NAME_MAX_LENGTH> name;
    Anchor* next_vacant;

    /// Returns once every visit that had begun has ended, however many others follow. Call it without the lock,
    /// and from one thread at a time.
    void wait_for_visitors();

    /// The result holds up a close, for a call that does not hold the adapter's lock throughout.
    [[nodiscard]] auto visit() { return counted_in(visitors[epoch % 2]); }
};

struct Handle : CacheAligned {
    /// Sets our handles apart from another provider's, which keep other things in that place. Change it
    /// with the layout of a Handle or of EventCalls, since provider libraries of two versions may share a process.
    static constexpr uint32_t our_signature = 0xDA9321;
    static constexpr Kind revoked = DAT_HANDLE_TYPE_EXTENSION_BASE;

    std::atomic<Anchor*> anchor;  ///< The registry reads this as the provider's table.
    std::atomic<uint32_t> signature;
    std::atomic<Kind> kind;
    union {
        Object* object;
        Handle* next_vacant;
    };
    std::atomic<DAT_CONTEXT> context;
    /// The lock of an EP, EVD, CNO, SRQ or PZ. It is here so that a call can take it before it knows whether
    /// the object still exists.
    BiasedLock lock{0};

    /// Null unless `handle` is ours. It may have been revoked.
    static Handle* from(DAT_HANDLE handle) {
        // Smaller values are null, an index of the registry's, or one of DAT's special handles.
        if (reinterpret_cast<uintptr_t>(handle) < 4096) return nullptr;
        auto* found = static_cast<Handle*>(handle);
        return found->signature == our_signature ? found : nullptr;
    }
    /// `revoked` unless it is one of ours that is valid.
    static Kind kind_of(DAT_HANDLE handle) {
        const Handle* found = from(handle);
        return found != nullptr ? found->kind.load() : revoked;
    }

    [[nodiscard]] bool is(Kind wanted, const Anchor& owner) const { return kind == wanted && anchor == &owner; }
};
static_assert(sizeof(Handle) == cache_line && kind_count <= BiasedLock::qp_rank);

struct GiveBack {
    void operator()(Anchor* anchor) const;
    void operator()(Handle* handle) const;
};
using OwnedAnchor = std::unique_ptr<Anchor, GiveBack>;
using OwnedHandle = std::unique_ptr<Handle, GiveBack>;

OwnedAnchor make_anchor(const DAT_PROVIDER& table, const EventCalls& event_calls);
OwnedHandle make_handle(Anchor& anchor, Kind kind, Object& object);

}  // namespace dapl
