// A transport's protection zones, and what lives in them.
#pragma once

#include <array>
#include <memory>
#include <tuple>

#include "dapl/support/status.h"
#include "dapl/transport/work.h"

namespace dapl::transport {

/// The base of every transport object: it is held through a unique_ptr, and frees what it stands for.
class Resource : boost::noncopyable {
public:
    Resource() = default;
    virtual ~Resource() = default;
};

/// Constructs a `T` from the tuple, and hands it over if its `open(arguments...)` succeeds.
template <class T, class Interface, class Tuple, class... Arguments>
Status make(std::unique_ptr<Interface>& result, Tuple construction, Arguments&&... arguments) {
    auto made = std::apply([](auto&... each) { return std::make_unique<T>(each...); }, construction);
    DAPL_TRY(made->open(std::forward<Arguments>(arguments)...));
    result = std::move(made);
    return Status::ok();
}

/// Made and freed without the adapter's lock, possibly from inside a consumer's malloc or munmap.
/// So the transport must not allocate while it holds any lock that a region takes.
class Mr : public Resource {
public:
    [[nodiscard]] virtual uint32_t lkey() const = 0;
    [[nodiscard]] virtual uint32_t rkey() const = 0;
    /// Ends all access. The destructor does so too, but cannot report a refusal.
    virtual Status release() = 0;
};

class Mw : public Resource {
public:
    /// Changes when a bind is posted.
    [[nodiscard]] virtual uint32_t key() const = 0;
};

/// Names a peer's port in the transport's own terms. Equal routes share one address handle.
using Route = std::array<uint8_t, 20>;

class AddressHandle : public Resource {
public:
    /// What consumers see as the `ah` of a DAT_IB_ADDR_HANDLE.
    virtual void* token() = 0;
};

/// Posts come under the lock of the core's SRQ.
class Srq : public Resource {
public:
    /// The lower half of the id is less than the greatest depth so far, and is its own until its completion is polled.
    virtual Status post(WorkId id, Segments segments) = 0;
    virtual Status resize(uint32_t depth) = 0;
    /// Asks for one Fault::srq_limit, when fewer than `limit` receives are left. 0 withdraws it.
    virtual Status set_limit(uint32_t limit) = 0;
};

struct MrAttr {
    void* address{};
    uint64_t length{};
    AccessFlags access{};
    bool zero_based{};
};

struct SrqAttr {
    void* owner{};  ///< Names the queue in faults.
    uint32_t depth{};
    uint32_t segments{};
};

class Pd : public Resource {
public:
    virtual Status reg_mr(const MrAttr& setup, std::unique_ptr<Mr>& mr) = 0;
    /// A window `is_type2` is reached only through the queue pair that bound it, and that
    /// one's peer can invalidate it. A bind of any window revokes its earlier key.
    virtual Status alloc_mw(bool is_type2, std::unique_ptr<Mw>& mw) = 0;
    virtual Status create_address_handle(const Route& route, std::unique_ptr<AddressHandle>& handle) = 0;
    virtual Status create_srq(const SrqAttr& setup, std::unique_ptr<Srq>& queue) = 0;
};

}  // namespace dapl::transport
