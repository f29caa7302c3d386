#include "dapl/adapter/object.h"

#include "dapl/adapter/adapter.h"

namespace dapl {
namespace {

constexpr std::array<const char*, kind_count> kind_names{"CR", "EP",  "EVD", "IA",  "LMR", "PSP",
                                                         "PZ", "RMR", "RSP", "CNO", "SRQ", "CSP"};

}  // namespace

Object::Object(Adapter& adapter, const DAT_PROVIDER* table, Kind kind)
    : Handle{table, signature + kind}, adapter_{adapter} {}

Object::Object(Adapter& adapter, Kind kind) : Object{adapter, adapter.provider, kind} {}

// Volatile, or the store to a dying object is dropped. It turns most uses after free into an error.
Object::~Object() { *static_cast<volatile uint32_t*>(&tag) = 0; }

std::string Object::describe_users() const {
    std::string text;
    for (size_t kind = 0; kind < kind_count; ++kind) {
        const int count = users_[kind];
        if (count > 0) text += (text.empty() ? "" : ", ") + std::to_string(count) + ' ' + kind_names[kind];
    }
    return text;
}

Status Object::check_unused(DAT_RETURN_SUBTYPE subtype) const {
    const std::string users = describe_users();
    if (users.empty()) return Status::ok();
    // Consumers routinely try to free EVDs that are in use, the async one above all.
    log(kind() == DAT_HANDLE_TYPE_EVD ? Level::info : Level::warn, "cannot free the %s on %s: it is still used by %s",
        kind_names[kind()], provider->device_name, users.c_str());
    return invalid_state(subtype);
}

}  // namespace dapl
