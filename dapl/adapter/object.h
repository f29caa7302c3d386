// What every DAT object has: its handle, its place in its adapter, and a count of what uses it.
#pragma once

#include <dat2/dat_registry.h>

#include <array>
#include <atomic>
#include <string>
#include <utility>

#include "dapl/support/list.h"
#include "dapl/support/status.h"

namespace dapl {

class Adapter;

using Kind = DAT_HANDLE_TYPE;
inline constexpr size_t kind_count = DAT_HANDLE_TYPE_EXTENSION_BASE;

/// What a DAT handle points at. The registry reads the first word, so this has no virtual table.
struct Handle {
    /// Sets our objects apart from another provider's, which keep other things here.
    static constexpr uint32_t signature = 0xDA9100;

    const DAT_PROVIDER* provider;
    uint32_t tag;  ///< The signature plus the kind, while the object lives.
};

/// Its adapter owns it from adopt() on. The counts may change without the adapter's lock.
class Object : public Handle, public ListHook<Adapter> {
public:
    Object(Adapter& adapter, const DAT_PROVIDER* table, Kind kind);
    Object(Adapter& adapter, Kind kind);
    virtual ~Object();
    Object(const Object&) = delete;
    Object& operator=(const Object&) = delete;

    DAT_HANDLE handle() { return static_cast<Handle*>(this); }
    [[nodiscard]] Kind kind() const { return static_cast<Kind>(tag - signature); }
    [[nodiscard]] Adapter& adapter() const { return adapter_; }
    std::atomic<DAT_CONTEXT>& context() { return context_; }

    void count_user(Kind kind, int change) { users_[kind] += change; }
    [[nodiscard]] int users(Kind kind) const { return users_[kind]; }
    /// Like "2 EP, 1 LMR". Empty if there are none.
    [[nodiscard]] std::string describe_users() const;
    /// Fails with `subtype`, and logs the users, if there are any.
    Status check_unused(DAT_RETURN_SUBTYPE subtype) const;

private:
    Adapter& adapter_;
    std::atomic<DAT_CONTEXT> context_{};
    std::array<std::atomic<int>, kind_count> users_{};
};

/// Null unless the handle is a live object of ours.
inline Object* any_object(DAT_HANDLE handle) {
    // Smaller values are null, an index of the registry's, or one of DAT's special handles.
    if (reinterpret_cast<uintptr_t>(handle) < 4096) return nullptr;
    auto* header = static_cast<Handle*>(handle);
    return header->tag - Handle::signature < kind_count ? static_cast<Object*>(header) : nullptr;
}

template <class T>
T* object_of(DAT_HANDLE handle, Kind kind = T::handle_kind) {
    Object* object = any_object(handle);
    return object != nullptr && object->kind() == kind ? static_cast<T*>(object) : nullptr;
}

inline DAT_HANDLE handle_of(Object* object) { return object != nullptr ? object->handle() : nullptr; }

/// A pointer that keeps its target from being freed. It may be null.
template <class T>
class Use {
public:
    Use() = default;
    Use(T* target, Kind user) : target_{target}, user_{user} {
        if (target_ != nullptr) target_->count_user(user_, 1);
    }
    Use(Use&& other) noexcept : target_{std::exchange(other.target_, nullptr)}, user_{other.user_} {}
    Use& operator=(Use&& other) noexcept {
        std::swap(target_, other.target_);
        std::swap(user_, other.user_);
        return *this;
    }
    ~Use() {
        if (target_ != nullptr) target_->count_user(user_, -1);
    }

    explicit operator bool() const { return target_ != nullptr; }
    [[nodiscard]] T* get() const { return target_; }
    T* operator->() const { return target_; }

private:
    T* target_{};
    Kind user_{};
};

}  // namespace dapl
