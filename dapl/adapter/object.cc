#include "dapl/adapter/object.h"

#include <algorithm>
#include <cstdio>

#include "dapl/adapter/adapter.h"

namespace dapl {
namespace {

constexpr std::array<const char*, kind_count> kind_names{"CR", "EP",  "EVD", "IA",  "LMR", "PSP",
                                                         "PZ", "RMR", "RSP", "CNO", "SRQ", "CSP"};

}  // namespace

Object::Object(Adapter& adapter, Hca& hca)
    : adapter_{adapter},
      hca_{hca},
      handle_{make_handle(hca.anchor(), DAT_HANDLE_TYPE_IA, *this)},
      kind_{DAT_HANDLE_TYPE_IA} {}

Object::Object(Adapter& adapter, Kind kind)
    : adapter_{adapter}, hca_{adapter.hca()}, handle_{make_handle(adapter.anchor(), kind, *this)}, kind_{kind} {
    ++adapter_.child_count();
}

Object::~Object() {
    // A closed adapter may be freed as soon as this is done.
    if (kind_ != DAT_HANDLE_TYPE_IA) --adapter_.child_count();
}

bool Object::is_in_use() const {
    return std::ranges::any_of(users_, [](const std::atomic<int>& count) { return count > 0; });
}

Object::Users Object::describe_users() const {
    Users text{};
    int size = 0;
    for (size_t kind = 0; kind < kind_count; ++kind) {
        const int count = users_[kind];
        if (count > 0)
            size += std::snprintf(&text[size], text.size() - size, "%s%d %s", size > 0 ? ", " : "", count,
                                  kind_names[kind]);
    }
    return text;
}

Report& Object::begin_record(Report& report, const char* kind) {
    std::array<char, 24> address{};
    std::snprintf(address.data(), address.size(), "%p", handle());
    return report.begin(kind).number("id", id_).text("handle", address.data()).number("ia", adapter_.id());
}

Status Object::claim(DAT_HANDLE handle, Kind kind, DAT_RETURN_SUBTYPE in_use, Object*& claimed) {
    Handle& found = *static_cast<Handle*>(handle);
    Anchor& anchor = *found.anchor;
    std::unique_lock lock{anchor.objects_lock};
    if (!found.is(kind, anchor)) return bad_handle(kind);
    if (!found.object->is_in_use()) {
        claimed = found.object;
        claimed->revoke();
        return Status::ok();
    }
    const Users users = found.object->describe_users();
    lock.unlock();
    // Consumers routinely try to free EVDs that are in use, the async one above all.
    log(kind == DAT_HANDLE_TYPE_EVD ? Level::info : Level::warn, "cannot free the %s on %s: it is still used by %s",
        kind_names[kind], anchor.device_name, users.data());
    return invalid_state(in_use);
}

}  // namespace dapl
