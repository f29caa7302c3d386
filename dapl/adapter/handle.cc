#include "dapl/adapter/handle.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>

#include "dapl/support/stable_pool.h"

namespace dapl {
namespace {

constinit StablePool<Anchor, 256, 16> anchors;
constinit StablePool<Handle, 65536, 1024> handles;

/// Where transparent huge pages are always on, the first few handles would cost each process up to 4 MiB. This runs
/// before any other code of the library has touched what lies beside them.
[[gnu::constructor(101)]] void keep_handles_in_small_pages() {
    const auto start = reinterpret_cast<uintptr_t>(&handles);
    const uintptr_t offset = start % sysconf(_SC_PAGESIZE);
    madvise(reinterpret_cast<void*>(start - offset), offset + sizeof handles, MADV_NOHUGEPAGE);
}

}  // namespace

void Anchor::wait_for_visitors() {
    for (size_t turn = 0; turn < visitors.size(); ++turn) {
        const std::atomic<int>& earlier = visitors[epoch++ % 2];
        while (earlier > 0) std::this_thread::sleep_for(std::chrono::microseconds{50});
    }
}

OwnedAnchor make_anchor(const DAT_PROVIDER& table, const EventCalls& event_calls) {
    OwnedAnchor anchor{&anchors.take()};
    // Every line has the same functions, and a stale call may be reading them.
    if (anchor->device_name == nullptr) {
        static_cast<DAT_PROVIDER&>(*anchor) = table;
        anchor->device_name = anchor->name.data();
        anchor->event_calls = event_calls;
    }
    std::snprintf(anchor->name.data(), anchor->name.size(), "%s", table.device_name);
    return anchor;
}

OwnedHandle make_handle(Anchor& anchor, Kind kind, Object& object) {
    OwnedHandle handle{&handles.take()};
    handle->lock.set_rank(kind);
    handle->anchor = &anchor;
    handle->object = &object;
    handle->context = DAT_CONTEXT{};
    handle->kind = kind;
    handle->signature = Handle::our_signature;
    return handle;
}

void GiveBack::operator()(Anchor* anchor) const { anchors.give_back(*anchor); }

void GiveBack::operator()(Handle* handle) const {
    handle->kind = Handle::revoked;
    handles.give_back(*handle);
}

}  // namespace dapl
