// An EP. It owns a queue pair, the records of its work, and its connection.
// Used under the adapter's lock.
//
// endpoint.cc makes and changes it, endpoint_states.cc connects it, and transfer/ moves its data.
#pragma once

#include <optional>

#include "dapl/endpoint/datagram_peers.h"
#include "dapl/endpoint/endpoint_setup.h"
#include "dapl/transfer/held_requests.h"
#include "dapl/transfer/post.h"
#include "dapl/transfer/work_queue.h"

namespace dapl {

class Endpoint final : public Object, private transport::ConnectionObserver {
public:
    static constexpr Kind handle_kind = DAT_HANDLE_TYPE_EP;

    explicit Endpoint(Adapter& adapter);
    ~Endpoint() override;

    /// Changes nothing if it fails.
    Status configure(const EndpointSetup& setup);
    Status modify(DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM& param);
    DAT_EP_PARAM describe();
    Status set_watermarks(DAT_COUNT soft, DAT_COUNT hard);
    /// Disconnects, so that its last events are queued before it goes.
    Status prepare_to_free();
    /// Whether a service point or a request holds it.
    [[nodiscard]] bool is_in_use() const override;

    [[nodiscard]] DAT_EP_STATE state() const { return state_; }
    [[nodiscard]] ProtectionZone* zone() const { return setup_.zone; }
    [[nodiscard]] bool is_datagram() const { return setup_.is_datagram(); }
    [[nodiscard]] bool completes_into(const EventDispatcher& events) const {
        return setup_.receive_events == &events || setup_.request_events == &events;
    }
    [[nodiscard]] uint32_t posted_receives() const { return receives_ ? receives_->size() : 0; }
    [[nodiscard]] uint32_t posted_requests() const { return requests_ ? requests_->size() : 0; }
    [[nodiscard]] bool has_no_requests() const { return posted_requests() == 0 && held_requests_.empty(); }
    DatagramPeers& datagram_peers() { return datagram_peers_; }
    std::span<uint64_t> counters() { return counters_; }

    // Connections.

    Status connect(const Address& address, uint64_t qualifier, DAT_TIMEOUT timeout, transport::Bytes private_data);
    Status connect_like(const Endpoint& other, DAT_TIMEOUT timeout, transport::Bytes private_data);
    /// Takes `request` if it succeeds. `is_own` says that the request came with this EP.
    Status accept(std::unique_ptr<transport::Connection>& request, transport::Bytes private_data, bool is_own);
    Status disconnect(DAT_CLOSE_FLAGS flags);
    Status reset();
    /// Moves between UNCONNECTED and the states in which a service point or a request holds it.
    void hold(DAT_EP_STATE state) { state_ = state; }
    /// The error for a call that this state does not allow.
    [[nodiscard]] DAT_RETURN wrong_state() const;
    void break_connection();
    void on_device_error();

    // Data transfer.

    /// The caller fills in the operation and its remote side.
    Status post(const transport::Request& request, Buffers buffers, DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags);
    Status post_receive(Buffers buffers, DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags);
    /// True only for a post that needs no further check, and may go straight to its submit_*().
    bool is_usual_request(Buffers buffers, DAT_COMPLETION_FLAGS flags, uint32_t& length) const;
    bool is_usual_receive(Buffers buffers, DAT_COMPLETION_FLAGS flags, uint32_t& length) const;
    template <class Qp>
    Status submit_request(transport::Request request, transport::Segments segments, uint32_t length,
                          DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags);
    template <class Qp>
    Status submit_receive(transport::Segments segments, uint32_t length, DAT_DTO_COOKIE cookie,
                          DAT_COMPLETION_FLAGS flags);
    Status post_bind(const transport::Binding& binding, DAT_RMR_HANDLE rmr, DAT_RMR_COOKIE cookie,
                     DAT_COMPLETION_FLAGS flags);
    void collect();
    /// Writes the event of a plain completion.
    void describe_plain(const WorkRecord& record, uint32_t received, DAT_EVENT& event);
    void on_completion(const WorkQueue& queue, const WorkRecord& record, const transport::Completion& completion);
    void on_shared_receive(DAT_DTO_COOKIE cookie, const transport::Completion& completion);

private:
    [[nodiscard]] bool needs_other_queues(const EndpointSetup& setup) const;
    Status replace_queues(const EndpointSetup& setup);
    void release_queues();
    void find_usual_posts();
    void check_watermarks(uint32_t buffers);

    Status check_ready() const;
    [[nodiscard]] transport::Offer offer(transport::ConnectionObserver& observer, transport::Bytes private_data) const;
    void on_established() override;
    void on_ended(transport::Ending ending) override;
    void on_timer();
    void drain();
    void end_soon(DAT_EVENT_NUMBER event);
    void end();
    void flush_work();
    void post_connection_event(DAT_EVENT_NUMBER number, bool with_private_data);

    [[nodiscard]] bool holds_requests() const;
    Status check_request();
    /// Posts them, or flushes them once the EP is disconnected.
    void release_held_requests();
    template <class Qp>
    Status submit(transport::Request& request, WorkRecord record);
    /// An empty write that nobody hears of, whose completion stands for all before it.
    Status post_marker();
    void describe_receive(const transport::Completion& completion, DAT_EVENT& event);
    void on_failure(const WorkRecord& record, const transport::Completion& completion);

    DAT_EP_STATE state_ = DAT_EP_STATE_UNCONNECTED;
    EndpointSetup setup_;
    std::array<Use<Object>, 5> uses_;
    std::optional<WorkQueue> requests_;
    std::optional<WorkQueue> receives_;
    std::unique_ptr<transport::Qp> qp_;
    HeldRequests held_requests_;
    Deferred releasing_;
    uint32_t max_request_bytes_{};
    uint32_t usual_request_segments_{};  ///< Either is 0 where no post is usual.
    uint32_t usual_receive_segments_{};
    std::unique_ptr<transport::Connection> connection_;
    DatagramPeers datagram_peers_;
    /// The peer's answer to the last connect. Its event points here, and may be read after a reset.
    transport::PrivateData answer_;
    Address remote_address_;
    uint64_t remote_qualifier_{};
    bool is_active_side_{};
    bool has_reported_break_{};
    bool was_left_by_peer_{};

    Timer timer_;  ///< The connect timeout, or the next look at a graceful disconnect.
    Clock::time_point drain_deadline_;
    uint32_t undrained_{};
    Deferred ending_;
    DAT_EVENT_NUMBER ending_event_{};

    uint32_t soft_watermark_ = UINT32_MAX;
    uint32_t hard_watermark_ = UINT32_MAX;
    std::array<uint64_t, DCNT_EP_ALL_COUNTERS> counters_{};
};

}  // namespace dapl
