// The C entry points. Each checks its handles and pointers, takes a lock, and calls one object.
#pragma once

#include <functional>

#include "dapl/adapter/adapter.h"
#include "dat/common/boundary.h"

namespace dapl::entry {

// Each fills in its part of the table.
void add_adapter_calls(DAT_PROVIDER& table);
void add_memory_calls(DAT_PROVIDER& table);
void add_event_calls(DAT_PROVIDER& table);
void add_connection_calls(DAT_PROVIDER& table);
void add_endpoint_calls(DAT_PROVIDER& table);
void add_transfer_calls(DAT_PROVIDER& table);
/// Each provider library defines this one, with data_calls.h.
void add_data_calls(DAT_PROVIDER& table);

DAT_RETURN extension(DAT_HANDLE handle, DAT_EXTENDED_OP operation, va_list arguments);

/// While `cause` is not null, an open in this thread writes there why it has failed.
void explain_opens_to(dat::Sentences* cause);

/// The line that the registry initialised under this name, or null.
AdapterLine* find_line(const char* name);

/// Runs `body(object)` under the object's own lock. This is for the data path and the waits, which take care of thread
/// cancellation themselves. `handle` is ours, since the caller has found our table through it.
template <class T, class Body>
DAT_RETURN on_data_path(DAT_HANDLE handle, Body body) {
    Handle& own = *static_cast<Handle*>(handle);
    const std::scoped_lock lock{own.lock};
    if (own.kind != T::handle_kind) [[unlikely]]
        return bad_handle(T::handle_kind);
    return dat::without_exceptions([&] { return Status{body(static_cast<T&>(*own.object))}.code(); });
}

/// Runs `body(handle)` without a lock. The adapter stays open meanwhile.
template <class Body>
DAT_RETURN visit(DAT_HANDLE handle, Kind kind, Body body) {
    const Handle* found = Handle::from(handle);
    if (found == nullptr) return bad_handle(kind);
    Anchor& anchor = *found->anchor;
    const auto visit = anchor.visit();
    if (!found->is(kind, anchor)) return bad_handle(kind);
    return dat::at_boundary([&] { return Status{body(*found)}.code(); });
}

/// Runs `body(object)` under the adapter's lock, once all that the data path has reported has taken effect.
template <class T, Kind kind = T::handle_kind, class Body>
DAT_RETURN on(DAT_HANDLE handle, Body body) {
    const Handle* found = Handle::from(handle);
    if (found == nullptr) return bad_handle(kind);
    return dat::at_boundary([&] {
        Anchor& anchor = *found->anchor;
        const std::scoped_lock lock{anchor.lock};
        anchor.lock.run_deferred();
        return found->is(kind, anchor) ? Status{body(static_cast<T&>(*found->object))}.code() : bad_handle(kind);
    });
}

/// The entry of a call whose arguments after the handle are those of a method.
template <class T, auto Method, class... Arguments>
DAT_RETURN method(DAT_HANDLE handle, Arguments... arguments) {
    return on<T>(handle, [&](T& object) { return (object.*Method)(arguments...); });
}

/// The entry of a query. It fills in every field, whatever its mask is.
template <class T, auto Describe = &T::describe, Kind kind = T::handle_kind, class Mask, class Param>
DAT_RETURN query(DAT_HANDLE handle, Mask /*mask*/, Param* param) {
    return on<T, kind>(handle, [&](T& object) -> Status {
        if (param == nullptr) return invalid_argument(3);
        *param = (object.*Describe)();
        return Status::ok();
    });
}

/// Frees the object, if `release(object)` succeeds.
template <class T, class Release>
DAT_RETURN free_if(DAT_HANDLE handle, Release release) {
    return on<T>(handle, [&](T& object) {
        DAPL_TRY(release(object));
        object.adapter().destroy(object);
        return Status::ok();
    });
}

/// Frees the object unless another uses it. Its waiters leave first.
template <class T, DAT_RETURN_SUBTYPE in_use = DAT_NO_SUBTYPE, Kind kind = T::handle_kind>
DAT_RETURN free_unused(DAT_HANDLE handle) {
    return on<T, kind>(handle, [&](T& object) {
        Object* claimed = nullptr;
        DAPL_TRY(Object::claim(handle, kind, in_use, claimed));
        const auto visit = object.anchor().visit();
        object.dismiss_waiters();
        object.adapter().destroy(object);
        return Status::ok();
    });
}

/// Gives the object to its adapter and its handle to the consumer, if `open(object)` succeeds. Where the reference
/// leaves a null handle after a failure, the caller sets that first.
template <class T, class Open>
Status create(std::unique_ptr<T> object, DAT_HANDLE& handle, Open open) {
    DAPL_TRY(std::invoke(open, *object));
    Adapter& adapter = object->adapter();
    handle = adapter.adopt(std::move(object)).handle();
    return Status::ok();
}

/// `position` is that of the size, which the pointer follows.
inline Status check_private_data(const Adapter& adapter, DAT_COUNT size, const void* data, uint32_t max, int position) {
    if (static_cast<uint32_t>(size) > max) {
        return fail(invalid_argument(position), "%d bytes of private data: %s carries 0 to %u", size, adapter.name(),
                    max);
    }
    return size > 0 && data == nullptr ? invalid_argument(position + 1) : Status::ok();
}

inline transport::Bytes bytes_of(DAT_COUNT size, const void* data) {
    return {static_cast<const uint8_t*>(data), static_cast<size_t>(size)};
}

}  // namespace dapl::entry
