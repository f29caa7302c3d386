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

/// DAT's own call has no argument for this.
thread_local dat::Sentences* cause_of_failed_open;

Status open_line(const char* name, DAT_COUNT async_length, DAT_EVD_HANDLE* async_evd, DAT_IA_HANDLE* ia) {
    dat::configure_log(dat::Logger::provider);
    AdapterLine* line = name != nullptr ? find_line(name) : nullptr;
    if (line == nullptr) return invalid_argument(1);
    if (async_evd == nullptr) return invalid_argument(3);
    if (ia == nullptr) return invalid_argument(4);

    *ia = nullptr;
    return Hca::open_adapter(
        *line, [&](Adapter& adapter) { return give_async_evd(adapter, async_length, *async_evd); }, *ia);
}

/// Programs try one adapter after another, so it is the registry that judges whether a failure is worth a line.
DAT_RETURN open(DAT_NAME_PTR name, DAT_COUNT async_length, DAT_EVD_HANDLE* async_evd, DAT_IA_HANDLE* ia) {
    return dat::at_boundary([&] {
        Explanation why;
        const DAT_RETURN result = why.take_from(open_line(name, async_length, async_evd, ia)).code();
        if (why) log(Level::debug, "%s", why.text());
        if (dat::Sentences* cause = cause_of_failed_open) std::snprintf(cause->data(), cause->size(), "%s", why.text());
        return result;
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

void explain_opens_to(dat::Sentences* cause) { cause_of_failed_open = cause; }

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
