// Owns one libfabric domain with its completion queue and its event queue, which a bounded number of wires share. The
// engine's lock guards it.
#pragma once

#include <array>
#include <unordered_map>

#include "dapl/support/descriptor.h"
#include "dapl/support/list.h"
#include "providers/ofi/library.h"

namespace dapl::ofi {

class Wire;

/// It is in the engine's list while it is awake: from any use until try_wait() succeeds. Only while it is not, do its
/// descriptors show that it has work.
class Domain : public ListHook<>, boost::noncopyable {
public:
    /// Its descriptors go into the epoll set, with a pointer to the domain.
    Domain(fid_fabric& fabric, const Descriptor& epoll) : fabric_{fabric}, epoll_{epoll} {}
    ~Domain();
    Status open(fi_info& info);

    [[nodiscard]] size_t size() const { return wires_.size(); }
    /// Returns the context of the wire's posts. Its low byte is 0, and is the wire's own to set.
    uintptr_t add(Wire& wire);
    void remove(uintptr_t context) { wires_.erase(context); }
    Status open_endpoint(fi_info& info, Wire& wire, Owned<fid_ep>& endpoint);

    /// Gives the wires some of their completions, and now and then their connection events. Returns how many.
    int read();
    int read_events();
    /// Returns false if there is more to read.
    bool try_wait();

private:
    Status watch(fid& queue, int& descriptor);
    int read_completions();

    fid_fabric& fabric_;
    const Descriptor& epoll_;
    Owned<fid_domain> domain_;
    Owned<fid_eq> events_;
    Owned<fid_cq> completions_;
    std::array<int, 2> descriptors_{-1, -1};
    std::unordered_map<uintptr_t, Wire*> wires_;
    uintptr_t last_context_{};
    uint32_t reads_{};
};

/// The bound on any loop of reads, which keeps busy peers from holding a thread for ever.
inline constexpr int max_reads = 256;

}  // namespace dapl::ofi
