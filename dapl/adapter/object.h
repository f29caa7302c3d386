// What every DAT object has: its handle, its place in its HCA, and a count of what uses it.
#pragma once

#include <array>
#include <atomic>
#include <utility>

#include "dapl/adapter/handle.h"

namespace dapl {

class Adapter;
class Hca;

/// Its HCA owns it from Adapter::adopt() on. The counts may change without the adapter's lock.
class Object : public ListHook<Hca> {
public:
    /// For the adapter itself.
    Object(Adapter& adapter, Hca& hca);
    Object(Adapter& adapter, Kind kind);
    virtual ~Object();
    Object(const Object&) = delete;
    Object& operator=(const Object&) = delete;

    DAT_HANDLE handle() { return handle_.get(); }
    /// From now on, calls with its handle are refused.
    void revoke() { handle_->revoke(); }
    [[nodiscard]] Kind kind() const { return kind_; }
    [[nodiscard]] Anchor& anchor() const { return *handle_->anchor; }
    /// The open that it was made from. That may have been closed, while another open still uses this.
    [[nodiscard]] Adapter& adapter() const { return adapter_; }
    [[nodiscard]] Hca& hca() const { return hca_; }
    std::atomic<DAT_CONTEXT>& context() { return context_; }

    void count_user(Kind kind, int change) { users_[kind] += change; }
    [[nodiscard]] int users(Kind kind) const { return users_[kind]; }
    /// Like "2 EP, 1 LMR". Empty if there are none.
    using Users = std::array<char, 192>;
    [[nodiscard]] Users describe_users() const;
    /// Fails with `subtype`, and logs the users, if there are any.
    Status check_unused(DAT_RETURN_SUBTYPE subtype) const;
    [[nodiscard]] virtual bool is_in_use() const;
    /// Wakes the threads that wait on it for good, and lets go of the lock until they have left.
    virtual void dismiss_waiters() {}

private:
    Adapter& adapter_;
    Hca& hca_;
    OwnedHandle handle_;
    Kind kind_;
    std::atomic<DAT_CONTEXT> context_{};
    std::array<std::atomic<int>, kind_count> users_{};
};

/// Null unless the handle is that of a `T` of that anchor's.
template <class T>
T* find_object(DAT_HANDLE handle, const Anchor& anchor) {
    const Handle* found = Handle::from(handle);
    return found != nullptr && found->is(T::handle_kind, anchor) ? static_cast<T*>(found->object) : nullptr;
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
