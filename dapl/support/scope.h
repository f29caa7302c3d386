// What is undone at the end of a scope, however that ends.
#pragma once

#include <boost/core/noncopyable.hpp>
#include <mutex>

namespace dapl {

template <class Call>
class AtExit : boost::noncopyable {
public:
    explicit AtExit(Call call) : call_{call} {}
    ~AtExit() { call_(); }

private:
    Call call_;
};

/// Adds one to a count while the result lives.
template <class Count>
[[nodiscard]] auto counted_in(Count& count) {
    ++count;
    return AtExit{[&count] { --count; }};
}

/// Lets go of a lock while the result lives.
template <class AnyLock>
[[nodiscard]] auto let_go_of(AnyLock& lock) {
    lock.unlock();
    return AtExit{[&lock] { lock.lock(); }};
}

}  // namespace dapl
