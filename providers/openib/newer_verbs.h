// The verbs that old versions of rdma-core lack. Each is looked up at run time, so that one build loads on all.
#pragma once

#include <dlfcn.h>

#include "providers/openib/gid_table.h"

namespace dapl::openib {

/// Null where the libraries lack it.
template <class Function>
Function* find_verb(const char* name) {
    return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

/// Returns an errno, which is ENODATA for an entry that is not in use.
int query_gid(ibv_context* context, uint8_t port, bool is_roce, uint8_t index, GidEntry& entry);

/// False too where rdma-core is too old to tell, as it is before 35.
bool kernel_copies_on_fork();

bool has_reg_mr_iova();
/// As ibv_reg_mr_iova2: peers name the first byte by `iova`.
ibv_mr* reg_mr_at(ibv_pd* pd, void* address, size_t length, uint64_t iova, unsigned access);

}  // namespace dapl::openib
