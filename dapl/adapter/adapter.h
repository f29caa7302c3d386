// An open IA. It owns the device, the service thread, and every object made from it.
// Its reactor is the one lock for all of them, except for LMRs.
#pragma once

#include <memory>
#include <mutex>

#include "dapl/adapter/attributes.h"
#include "dapl/adapter/leak_report.h"
#include "dapl/events/event_route.h"
#include "dapl/events/wait_queue.h"
#include "dapl/transfer/work_table.h"
#include "dapl/transport/device.h"

namespace dapl {

class LocalRegion;

/// One line of dat.conf, as the registry passed it.
struct AdapterLine {
    DAT_PROVIDER table{};
    DAT_PROVIDER_INFO info{};
    std::vector<std::string> parameters;
};

class Adapter final : private OwnedAnchor, public Object, public transport::Host {
public:
    static constexpr Kind handle_kind = DAT_HANDLE_TYPE_IA;

    explicit Adapter(const AdapterLine& line);
    /// Wakes the waiters, and frees everything. Call it without the lock.
    ~Adapter() override;

    /// `async_evd` is null to have one made, or an earlier adapter's to share it.
    Status open(DAT_COUNT async_length, DAT_EVD_HANDLE& async_evd);
    /// If it succeeds, every handle has been revoked, and the caller destroys the adapter.
    Status begin_close(DAT_CLOSE_FLAGS flags);

    transport::Device& device() { return *device_; }
    [[nodiscard]] const transport::Capabilities& capabilities() const { return *capabilities_; }
    [[nodiscard]] const DAT_IA_ATTR& limits() const { return capabilities_->limits; }
    Attributes& attributes() { return *attributes_; }
    [[nodiscard]] const char* name() const { return line_.info.ia_name; }
    /// The handle that the consumer knows it by.
    DAT_IA_HANDLE public_handle();
    [[nodiscard]] DAT_EVD_HANDLE async_handle() const {
        return async_route_.handle() != nullptr ? async_route_.handle() : DAT_EVD_OUT_OF_SCOPE;
    }
    [[nodiscard]] const std::shared_ptr<Inbox>& inbox() const { return inbox_; }
    WorkTable& work() { return work_; }
    BellPool& bells() { return bells_; }
    std::span<std::atomic<uint64_t>> counters() { return counters_; }

    template <class T>
    T& adopt(std::unique_ptr<T> child) {
        link(*child);
        return *child.release();
    }
    void destroy(Object& child);
    /// Not for LMRs, which come and go without the lock.
    List<Object, Adapter>& children(Kind kind) { return children_[kind]; }

    size_t& waiting_requests() { return waiting_requests_; }
    transport::Unconfirmed& unconfirmed() { return unconfirmed_; }
    /// Until this time, no EP waits for the device's flushes, since one has waited in vain.
    Clock::time_point& flushes_doubted_until() { return flushes_doubted_until_; }
    /// Takes a handle that may have been freed.
    EventDispatcher* find_dispatcher(DAT_EVD_HANDLE evd);
    /// The LMR that has `value` as that one of its two contexts, or null.
    LocalRegion* find_region(DAT_UINT32 DAT_LMR_PARAM::*context, DAT_UINT32 value);

    /// Null unless the handle is one of this adapter's objects.
    template <class T>
    T* child(DAT_HANDLE handle) {
        const Handle* found = Handle::from(handle);
        return found != nullptr && found->is(T::handle_kind, anchor()) ? static_cast<T*>(found->object) : nullptr;
    }

    void post_async(DAT_EVENT_NUMBER number, DAT_HANDLE subject, DAT_COUNT reason);

    Reactor& reactor() override { return reactor_; }
    void complete(const transport::Completion& completion) override;
    void fault(transport::Fault fault, void* owner) override;
    void count(DAT_IA_COUNTERS counter) override { counters_[counter].fetch_add(1, std::memory_order_relaxed); }

private:
    Status open_async(DAT_COUNT length, DAT_EVD_HANDLE evd);
    void link(Object& child);
    void revoke_handles();
    void send_callers_away();

    const AdapterLine& line_;
    Reactor reactor_;
    WorkTable work_;
    BellPool bells_;
    std::array<std::atomic<uint64_t>, DCNT_IA_ALL_COUNTERS> counters_{};
    std::unique_ptr<transport::Device> device_;
    const transport::Capabilities* capabilities_{};
    std::unique_ptr<Attributes> attributes_;
    std::unique_ptr<EventDispatcher> own_async_;
    EventRoute async_route_;
    std::shared_ptr<Inbox> inbox_;
    size_t waiting_requests_{};
    transport::Unconfirmed unconfirmed_;
    Clock::time_point flushes_doubted_until_;
    LeakReport leak_report_{*this};

    // dat_lmr_free takes this, maybe from inside malloc, so nothing is allocated or freed under it.
    Lock children_lock_;
    std::array<List<Object, Adapter>, kind_count> children_;
};

}  // namespace dapl
