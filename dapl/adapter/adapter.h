// An IA: one open of an HCA. It has its own async EVD and counters, and its close frees the objects that were
// made from it. Used under its HCA's lock, which is called the adapter's lock elsewhere.
#pragma once

#include <optional>

#include "dapl/adapter/hca.h"
#include "dapl/adapter/leak_report.h"

namespace dapl {

class Adapter final : public Object {
public:
    static constexpr Kind handle_kind = DAT_HANDLE_TYPE_IA;

    explicit Adapter(Hca& hca) : Object{*this, hca} {}

    void own_async_evd(std::unique_ptr<Object> evd);
    /// Returns false unless it is the async EVD of an open adapter.
    bool share_async_evd(DAT_EVD_HANDLE evd) { return async_route_.lead_by_inbox_to(evd, DAT_EVD_ASYNC_FLAG); }
    /// If it succeeds, the handle has been revoked, and the caller goes on with Hca::finish_close().
    Status begin_close(DAT_CLOSE_FLAGS flags);
    /// Whether a graceful close is refused. As with the reference, a CNO is no reason for that.
    [[nodiscard]] bool is_in_use() const override;
    [[nodiscard]] bool is_closed() const { return phase_ != Phase::open; }
    void end_close() { phase_ = Phase::closed; }
    /// Whether nothing refers to it any more.
    [[nodiscard]] bool can_be_freed() const { return phase_ == Phase::closed && child_count_ == 0; }

    [[nodiscard]] const transport::Capabilities& capabilities() const { return hca().capabilities(); }
    [[nodiscard]] const DAT_IA_ATTR& limits() const { return capabilities().limits; }
    [[nodiscard]] const char* name() const { return hca().name(); }
    /// The handle that the consumer knows it by.
    DAT_IA_HANDLE public_handle();
    [[nodiscard]] DAT_EVD_HANDLE async_handle() const {
        return async_route_.handle() != nullptr ? async_route_.handle() : DAT_EVD_OUT_OF_SCOPE;
    }
    std::span<std::atomic<uint64_t>> counters() { return counters_; }
    void count(DAT_IA_COUNTERS counter) { counters_[counter].fetch_add(1, std::memory_order_relaxed); }
    std::atomic<size_t>& child_count() { return child_count_; }
    size_t& waiting_requests() { return waiting_requests_; }

    template <class T>
    T& adopt(std::unique_ptr<T> child) {
        count_life(*child, 1);
        hca().link(*child);
        return *child.release();
    }
    void destroy(Object& child);

    /// Null unless the handle is that of an object of this HCA, from whichever open.
    template <class T>
    T* child(DAT_HANDLE handle) {
        return find_object<T>(handle, anchor());
    }

    void post_async(DAT_EVENT_NUMBER number, DAT_HANDLE subject, DAT_COUNT reason);
    void report(Report& report) override;

private:
    enum class Phase { open, closing, closed };

    void count_life(const Object& child, int change);

    Phase phase_ = Phase::open;
    std::array<std::atomic<uint64_t>, DCNT_IA_ALL_COUNTERS> counters_{};
    std::atomic<size_t> child_count_{};
    Use<Object> own_async_;
    EventRoute async_route_;
    size_t waiting_requests_{};
    std::optional<LeakReport> leak_report_{*this};
};

}  // namespace dapl
