#include "dapl/adapter/object.h"

#include <cstdio>

#include "dapl/adapter/adapter.h"

namespace dapl {
namespace {

constexpr std::array<const char*, kind_count> kind_names{"CR", "EP",  "EVD", "IA",  "LMR", "PSP",
                                                         "PZ", "RMR", "RSP", "CNO", "SRQ", "CSP"};

}  // namespace

Object::Object(Adapter& adapter, Anchor& anchor, Kind kind)
    : adapter_{adapter}, handle_{make_handle(anchor, kind, *this)}, kind_{kind} {}

Object::Object(Adapter& adapter, Kind kind) : Object{adapter, adapter.anchor(), kind} {}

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

Status Object::check_unused(DAT_RETURN_SUBTYPE subtype) const {
    const Users users = describe_users();
    if (users[0] == '\0') return Status::ok();
    // Consumers routinely try to free EVDs that are in use, the async one above all.
    log(kind() == DAT_HANDLE_TYPE_EVD ? Level::info : Level::warn, "cannot free the %s on %s: it is still used by %s",
        kind_names[kind()], anchor().device_name, users.data());
    return invalid_state(subtype);
}

}  // namespace dapl
