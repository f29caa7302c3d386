#include "dapl/entry/entry.h"
#include "dapl/events/event_dispatcher.h"

namespace dapl::entry {
namespace {

DAT_RETURN create_dispatcher(DAT_IA_HANDLE ia, DAT_COUNT length, DAT_CNO_HANDLE cno, DAT_EVD_FLAGS flags,
                             DAT_EVD_HANDLE* evd) {
    return on<Adapter>(ia, [&](Adapter& adapter) -> Status {
        if (evd == nullptr) return invalid_argument(5);
        *evd = nullptr;
        return create(std::make_unique<EventDispatcher>(adapter, flags), *evd, [&](EventDispatcher& events) {
            DAPL_TRY(events.open(length));
            return events.set_notifier(cno);
        });
    });
}

DAT_RETURN wait(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout, DAT_COUNT threshold, DAT_EVENT* event, DAT_COUNT* remaining) {
    return on_data_path<EventDispatcher>(evd, [&](EventDispatcher& events) -> Status {
        if (event == nullptr) return invalid_argument(4);
        if (remaining == nullptr) return invalid_argument(5);
        return events.wait(timeout, threshold, *event, *remaining);
    });
}

template <auto Set, bool value>
DAT_RETURN set(DAT_EVD_HANDLE evd) {
    return on<EventDispatcher>(evd, [](EventDispatcher& events) {
        (events.*Set)(value);
        return Status::ok();
    });
}

}  // namespace

void add_event_calls(DAT_PROVIDER& table) {
    table.cno_create_func = [](DAT_IA_HANDLE ia, DAT_OS_WAIT_PROXY_AGENT agent, DAT_CNO_HANDLE* cno) {
        return on<Adapter>(ia, [&](Adapter& adapter) -> Status {
            if (cno == nullptr) return invalid_argument(3);
            return create(std::make_unique<Notifier>(adapter), *cno,
                          [&](Notifier& notifier) { return notifier.set_agent(agent); });
        });
    };
    table.cno_fd_create_func = [](DAT_IA_HANDLE ia, DAT_FD* fd, DAT_CNO_HANDLE* cno) {
        return on<Adapter>(ia, [&](Adapter& adapter) -> Status {
            if (fd == nullptr) return invalid_argument(2);
            if (cno == nullptr) return invalid_argument(3);
            return create(std::make_unique<Notifier>(adapter), *cno,
                          [&](Notifier& notifier) { return notifier.open_descriptor(*fd); });
        });
    };
    table.cno_modify_agent_func = method<Notifier, &Notifier::set_agent>;
    table.cno_query_func = query<Notifier>;
    table.cno_wait_func = [](DAT_CNO_HANDLE cno, DAT_TIMEOUT timeout, DAT_EVD_HANDLE* evd) {
        return on_data_path<Notifier>(cno, [&](Notifier& notifier) {
            return evd != nullptr ? notifier.wait(timeout, *evd) : invalid_argument(3);
        });
    };
    table.cno_trigger_func = [](DAT_CNO_HANDLE cno, DAT_EVD_HANDLE* evd) {
        return on<Notifier>(
            cno, [&](Notifier& notifier) { return evd != nullptr ? notifier.poll(*evd) : invalid_argument(2); });
    };
    table.cno_free_func = free_unused<Notifier, DAT_INVALID_STATE_CNO_IN_USE>;

    table.evd_create_func = create_dispatcher;
    table.evd_free_func = free_unused<EventDispatcher, DAT_INVALID_STATE_EVD_IN_USE>;
    table.evd_wait_func = wait;
    table.evd_enable_func = set<&EventDispatcher::set_enabled, true>;
    table.evd_disable_func = set<&EventDispatcher::set_enabled, false>;
    table.evd_set_unwaitable_func = set<&EventDispatcher::set_waitable, false>;
    table.evd_clear_unwaitable_func = set<&EventDispatcher::set_waitable, true>;
    table.evd_query_func = query<EventDispatcher>;
    table.evd_modify_cno_func = method<EventDispatcher, &EventDispatcher::set_notifier>;
    table.evd_resize_func = method<EventDispatcher, &EventDispatcher::resize>;
    table.evd_post_se_func = [](DAT_EVD_HANDLE evd, const DAT_EVENT* event) {
        return on<EventDispatcher>(evd, [&](EventDispatcher& events) {
            return event != nullptr ? events.post_software(*event) : invalid_argument(2);
        });
    };
}

}  // namespace dapl::entry
