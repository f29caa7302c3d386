// Loads libfabric, and owns its objects. Any thread may call it.
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#include <memory>

#include "dapl/support/status.h"

namespace dapl::ofi {

/// The calls of libfabric that are not inline.
struct Library {
    decltype(fi_getinfo)* get_info;
    decltype(fi_dupinfo)* copy_info;
    decltype(fi_freeinfo)* free_info;
    decltype(fi_fabric)* open_fabric;
    decltype(fi_version)* version;
};

/// It is loaded by hand, and for good. As a dependency it would bring in libraries whose constructors
/// take over the process's handlers for SIGINT, SIGTERM and SIGSEGV, with no moment to put them back.
Status load_library();
/// After load_library() has succeeded.
const Library& library();

struct Close {
    template <class Object>
    void operator()(Object* object) const {
        fi_close(&object->fid);
    }
    void operator()(fi_info* info) const { library().free_info(info); }
};
template <class T>
using Owned = std::unique_ptr<T, Close>;

/// libfabric returns a negated errno, or a negated number of its own.
inline Status check(const char* operation, ssize_t result) {
    return result >= 0 ? Status::ok() : fail_errno(static_cast<int>(-result), operation, "libfabric");
}

/// `open(&pointer)` makes the object.
template <class T, class Open>
Status open_into(Owned<T>& object, const char* operation, Open open) {
    T* made = nullptr;
    DAPL_TRY(check(operation, open(&made)));
    object.reset(made);
    return Status::ok();
}

}  // namespace dapl::ofi
