#include "dapl/entry/entry.h"
#include "dapl/events/event_dispatcher.h"

namespace dapl::entry {
namespace {

Status give_async_evd(Adapter& adapter, DAT_COUNT length, DAT_EVD_HANDLE& evd) {
    if (evd == nullptr) {
        if (length <= 0) return fail(invalid_argument(2), "the length of the async EVD is %d", length);
        auto events = std::make_unique<EventDispatcher>(adapter, DAT_EVD_ASYNC_FLAG);
        DAPL_TRY(events->open(std::min(length, adapter.limits().max_evd_qlen)));
        adapter.own_async_evd(std::move(events));
    } else if (evd != DAT_EVD_ASYNC_EXISTS && !adapter.share_async_evd(evd)) {
        return fail(invalid_handle(DAT_INVALID_HANDLE_EVD_ASYNC),
                    "the async EVD is neither null nor that of an open adapter");
    }
    evd = adapter.async_handle();
    return Status::ok();
}

/// The registry asks for the text once the open has returned. It is too long for thread-local storage, so opens that
/// fail take turns with a few buffers.
thread_local const char* last_open_failure;

void keep_open_failure(const Explanation& held) {
    static std::array<Explanation, 64> kept;
    static std::atomic<size_t> turn;
    last_open_failure = held ? (kept[turn++ % kept.size()] = held).text() : nullptr;
}

DAT_RETURN open(DAT_NAME_PTR name, DAT_COUNT async_length, DAT_EVD_HANDLE* async_evd, DAT_IA_HANDLE* ia) {
    return dat::at_boundary([&] {
        Explanation held;
        const auto holding = held.hold_failures();
        const AtExit keeping{[&] { keep_open_failure(held); }};
        dat::configure_log(dat::Logger::provider);
        AdapterLine* line = name != nullptr ? find_line(name) : nullptr;
        if (line == nullptr) return invalid_argument(1);
        if (async_evd == nullptr) return invalid_argument(3);
        if (ia == nullptr) return invalid_argument(4);

        *ia = nullptr;
        return Hca::open_adapter(
                   *line, [&](Adapter& adapter) { return give_async_evd(adapter, async_length, *async_evd); }, *ia)
            .code();
    });
}

DAT_RETURN close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags) {
    return dat::at_boundary([&] {
        Adapter* closing = nullptr;
        const DAT_RETURN result = on<Adapter>(ia, [&](Adapter& adapter) {
            closing = &adapter;
            return adapter.begin_close(flags);
        });
        if (result == DAT_SUCCESS) Hca::finish_close(*closing);
        return result;
    });
}

DAT_RETURN query_adapter(DAT_IA_HANDLE ia, DAT_EVD_HANDLE* async_evd, DAT_IA_ATTR_MASK ia_mask, DAT_IA_ATTR* ia_attr,
                         DAT_PROVIDER_ATTR_MASK provider_mask, DAT_PROVIDER_ATTR* provider_attr) {
    return on<Adapter>(ia, [&](Adapter& adapter) -> Status {
        if ((ia_mask & ~DAT_IA_FIELD_ALL) != 0) return invalid_argument(3);
        if (ia_mask != 0 && ia_attr == nullptr) return invalid_argument(4);
        const bool wants_provider = (provider_mask & DAT_PROVIDER_FIELD_ALL) != 0;
        if (wants_provider && provider_attr == nullptr) return invalid_argument(6);

        if (async_evd != nullptr) *async_evd = adapter.async_handle();
        if (ia_mask != 0) *ia_attr = adapter.hca().attributes().of_adapter();
        if (wants_provider) *provider_attr = adapter.hca().attributes().of_provider();
        return Status::ok();
    });
}

DAT_RETURN is_related(DAT_IA_HANDLE ia, DAT_NAME_PTR /*name*/, DAT_BOOLEAN* related) {
    // No adapter of ours takes over from another.
    return on<Adapter>(ia, [&](Adapter&) -> Status {
        if (related == nullptr) return invalid_argument(3);
        *related = DAT_FALSE;
        return Status::ok();
    });
}

template <class Body>
DAT_RETURN on_any(DAT_HANDLE handle, bool has_argument, Body body) {
    if (Handle::kind_of(handle) == Handle::revoked) return invalid_handle(DAT_INVALID_HANDLE1);
    if (!has_argument) return invalid_argument(2);
    body(*static_cast<Handle*>(handle));
    return DAT_SUCCESS;
}

}  // namespace

const char* open_failure() { return last_open_failure; }

void add_adapter_calls(DAT_PROVIDER& table) {
    table.ia_open_func = open;
    table.ia_close_func = close;
    table.ia_query_func = query_adapter;
    table.ia_ha_related_func = is_related;
    table.set_consumer_context_func = [](DAT_HANDLE handle, DAT_CONTEXT context) {
        return on_any(handle, true, [&](Handle& found) { found.context = context; });
    };
    table.get_consumer_context_func = [](DAT_HANDLE handle, DAT_CONTEXT* context) {
        return on_any(handle, context != nullptr, [&](Handle& found) { *context = found.context; });
    };
    table.get_handle_type_func = [](DAT_HANDLE handle, DAT_HANDLE_TYPE* type) {
        const Kind kind = Handle::kind_of(handle);
        return on_any(handle, type != nullptr, [&](Handle&) { *type = kind; });
    };
}

}  // namespace dapl::entry
