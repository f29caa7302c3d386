// What every call from a consumer needs on its way from C into C++.
#pragma once

#include <pthread.h>

#include <boost/core/noncopyable.hpp>
#include <exception>

#include "dat/common/result_code.h"

namespace dat {

/// Keeps the calling thread from being cancelled while it lives.
class NoCancellation : boost::noncopyable {
public:
    NoCancellation() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &previous_); }
    ~NoCancellation() { pthread_setcancelstate(previous_, nullptr); }

    /// Makes one blocking call under the consumer's own setting.
    template <class Call>
    auto except_in(Call call) const {
        pthread_setcancelstate(previous_, nullptr);
        auto result = call();
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
        return result;
    }

private:
    int previous_{};
};

/// Only allocation throws here. The unwinding of a cancelled thread is no std::exception, and passes.
template <class Result = DAT_RETURN, class Body>
Result without_exceptions(Body body) {
    try {
        return body();
    } catch (const std::exception&) {
        return out_of_memory;
    }
}

/// For work that nobody waits for the result of. Returns false if memory ran out.
template <class Work>
bool succeeds(Work work) {
    return without_exceptions([&] {
               work();
               return DAT_RETURN{DAT_SUCCESS};
           }) == DAT_SUCCESS;
}

/// Runs a call that is off the data path.
template <class Body>
DAT_RETURN at_boundary(Body body) {
    const NoCancellation no_cancellation;
    return without_exceptions(body);
}

}  // namespace dat
