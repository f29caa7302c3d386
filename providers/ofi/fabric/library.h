// Loads libfabric, and owns its objects. Any thread may call it.
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#include <csignal>
#include <memory>

#include "dapl/support/status.h"

namespace dapl::ofi {

/// The calls of libfabric that are not inline.
struct Library {
    decltype(fi_getinfo)* getinfo;
    decltype(fi_dupinfo)* dupinfo;
    decltype(fi_freeinfo)* freeinfo;
    decltype(fi_fabric)* fabric;
    decltype(fi_strerror)* strerror;
};

/// It is loaded by hand, and for good, so that other lines do not depend on it. Call it with a SignalGuard.
Status load_library();
/// After load_library() has succeeded.
const Library& library();
/// The process is ending, and libfabric may have run its destructors. Nothing may call it any more.
inline std::atomic<bool> is_library_gone;

/// libfabric's plug-ins, and the libraries behind them, set signal handlers as they load and as they open endpoints.
/// This puts the program's back at its end. Threads that are made meanwhile take no signals.
class SignalGuard : boost::noncopyable {
public:
    SignalGuard();
    ~SignalGuard();

private:
    std::unique_lock<std::mutex> lock_;
    std::array<struct sigaction, NSIG> actions_{};
    sigset_t mask_{};
};

struct Close {
    template <class Object>
    void operator()(Object* object) const {
        if (!is_library_gone) fi_close(&object->fid);
    }
    void operator()(fi_info* info) const {
        if (!is_library_gone) library().freeinfo(info);
    }
};
template <class T>
using Owned = std::unique_ptr<T, Close>;

/// libfabric returns a negated errno, or a negated number of its own.
Status check(const char* call, ssize_t result);

/// `open(&pointer)` makes the object.
template <class T, class Open>
int open_into(Owned<T>& object, Open open) {
    T* made = nullptr;
    const int result = open(&made);
    if (result == 0) object.reset(made);
    return result;
}

}  // namespace dapl::ofi
