// An EP. It owns a QP, the rings of its work, and its connection.
//
// A post holds the EP's own lock, and any other call the adapter's. What a post reads changes only under both.
// endpoint.cc makes and changes an EP, endpoint_states.cc connects it, endpoint_posts.h moves its data, and
// endpoint_report.cc describes it to datctl.
#pragma once

#include <list>
#include <optional>

#include "dapl/endpoint/datagram_peers.h"
#include "dapl/endpoint/endpoint_setup.h"
#include "dapl/transfer/post.h"

namespace dapl {

class Endpoint final : public Object,
                       public CacheAligned,
                       public ListHook<SharedReceiveQueue>,
                       private transport::ConnectionObserver {
public:
    static constexpr Kind handle_kind = DAT_HANDLE_TYPE_EP;

    /// What can happen to an EP. The first five come from service points, CRs and datagram exchanges.
    enum class Input {
        reserve,
        request_reserved,
        request_new,
        release,
        resolve,
        connect,
        accept_any,
        accept_own,
        establish,
        drain,
        end,
        reset,
        free,
    };

    explicit Endpoint(Adapter& adapter);
    ~Endpoint() override;

    /// Changes nothing if it fails.
    Status configure(const EndpointSetup& setup);
    Status modify(DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM& param);
    DAT_EP_PARAM describe();
    Status set_watermarks(DAT_COUNT soft, DAT_COUNT hard);
    /// Whether a service point or a request holds it.
    [[nodiscard]] bool is_in_use() const override;
    /// Disconnects, so that its last events are queued before it goes.
    void prepare_to_free();
    void on_fault(transport::Fault fault, Object* subject) override;
    void on_tick(const Tick& tick) override;
    void report(Report& report) override;

    [[nodiscard]] DAT_EP_STATE state() const { return state_; }
    [[nodiscard]] const EndpointSetup& setup() const { return setup_; }
    [[nodiscard]] bool is_datagram() const { return setup_.is_datagram(); }
    [[nodiscard]] uint32_t posted_receives() const { return queues_.receives ? queues_.receives->size() : 0; }
    [[nodiscard]] uint32_t posted_requests() const { return queues_.requests ? queues_.requests->size() : 0; }
    [[nodiscard]] bool has_no_requests() const;
    ConnectionLog& connection_log() { return log_; }
    DatagramPeers& datagram_peers() { return datagram_peers_; }
    /// The caller also holds the locks of the EP and of its receive EVD.
    std::span<uint64_t> counters() { return counters_; }
    /// Takes in the completions of its EVDs.
    void collect() const;

    // Connections.

    Status connect(const Address& address, uint64_t qualifier, DAT_TIMEOUT timeout, transport::Bytes private_data);
    Status connect_like(const Endpoint& other, DAT_TIMEOUT timeout, transport::Bytes private_data);
    /// Takes `request`, which came to `qualifier`, if it succeeds. `is_own` says that it came with this EP.
    Status accept(std::unique_ptr<transport::Connection>& request, uint64_t qualifier, transport::Bytes private_data,
                  bool is_own);
    Status disconnect(DAT_CLOSE_FLAGS flags);
    Status reset();
    [[nodiscard]] bool allows(Input input) const;
    /// The state must allow the input.
    void advance(Input input);
    /// The error for a call that this state does not allow.
    [[nodiscard]] DAT_RETURN wrong_state() const;

    // Posts. `Qp` is the transport's interface, or the provider's own class, whose calls are then inlined.

    [[nodiscard]] bool accepts(transport::Operation operation) const {
        return (operations_ >> static_cast<unsigned>(operation) & 1) != 0;
    }
    /// The error for an operation that it does not accept.
    [[gnu::cold]] Status refuse(transport::Operation operation) const;
    /// It must accept the operation. The caller fills in that and its remote side.
    template <class Qp>
    Status post(transport::Request& request, Buffers buffers, Cookie cookie, DAT_COMPLETION_FLAGS flags);
    template <class Qp>
    Status post_receive(Buffers buffers, Cookie cookie, DAT_COMPLETION_FLAGS flags);
    /// This one takes the EP's lock. `number` names the bind to its RMR.
    Status post_bind(transport::Binding binding, DAT_RMR_HANDLE rmr, uint32_t number, Cookie cookie,
                     DAT_COMPLETION_FLAGS flags);

private:
    /// Either work queue is null where the EP has no EVD for it.
    struct Queues {
        std::unique_ptr<WorkQueue> requests;
        std::unique_ptr<WorkQueue> receives;
        std::unique_ptr<transport::Qp> qp;
    };

    /// Where a post that has passed its checks goes in this state.
    enum class Route : uint8_t { to_qp, held, flushed };

    /// A copy of a request that came between an accept and the peer's RTU, or while the connection ends.
    struct HeldRequest {
        transport::Request request;
        Cookie cookie;
        std::vector<transport::Segment> segments;
    };

    /// Why a connection ends. The first five are a transport::Ending.
    enum class Cause { rejected, refused, unreachable, disconnected, broken, timed_out, consumer };

    [[nodiscard]] bool needs_other_queues(const EndpointSetup& setup) const;
    Status make_queues(const EndpointSetup& setup, Queues& queues);
    void release_queues(Queues& queues, const EndpointSetup& setup);
    void apply_watermarks();
    void note_buffers(uint32_t count);
    void on_shared_receive() { note_buffers(1); }
    void check_watermarks();

    void advance_locked(Input input);
    Status check_ready() const;
    [[nodiscard]] transport::Offer offer(transport::ConnectionObserver& observer, transport::Bytes private_data) const;
    /// Logs the cause if the call itself fails.
    Status start_connect(const Address& address, uint64_t qualifier, const transport::Offer& offer, ConnectionLog& log,
                         std::unique_ptr<transport::Connection>& connection);
    [[nodiscard]] bool is_pending() const { return connection_ && allows(Input::establish); }
    void on_established() override;
    void on_ended(transport::Ending ending) override;
    void on_timer();
    /// A card notices that a peer has died only when it sends to it.
    void keep_alive(Clock::time_point now);
    void drain();
    /// Any thread may call it.
    void break_connection();
    void end_soon(Cause cause);
    void end();
    void await_flushes();
    [[nodiscard]] static DAT_EVENT_NUMBER event_of(Cause cause, DAT_EP_STATE state);
    void post_connection_event(DAT_EVENT_NUMBER number, bool with_private_data);

    // These need the EP's lock.
    /// Works out what posts may do, from the state and the queues.
    void route_posts();
    [[gnu::cold]] static Status make_room(EventDispatcher& events, const WorkQueue& queue, int64_t more = 0);
    /// Finds a place for a request that cannot go straight to the QP. `subject` is what its event is to name.
    [[gnu::cold]] Status divert(transport::Request&& request, DAT_HANDLE subject, Cookie cookie);
    [[gnu::cold]] Status divert_receive(transport::Segments segments, uint32_t length, Cookie cookie, uint8_t flags);
    template <class Qp>
    Status issue(transport::Request& request, DAT_HANDLE subject, Cookie cookie);
    template <class Qp>
    Status issue_receive(CheckedSegments local, Cookie cookie, uint8_t flags);
    /// Makes room for a request, or fails.
    Status make_room_for_request();
    void release_held_requests();
    /// Follows suppressed requests at the end of the queue, if that is possible now, with an empty write that nobody
    /// hears of. Its completion stands for all before it.
    void post_marker();
    /// Whether the QP has a request that it will report.
    [[nodiscard]] bool awaits_request_completion() const;
    void flush_work();

    Queues queues_;
    uint32_t operations_{};  ///< A bit for each that it accepts now.
    Route route_{};
    bool is_binding_{};  ///< A bind that is being prepared has a place reserved.
    /// A post goes straight to the QP while fewer than so many are outstanding, and is diverted otherwise.
    uint32_t direct_requests_{};
    uint32_t direct_receives_{};
    Limits request_limits_;
    Limits receive_limits_;
    std::atomic<uint32_t> lowest_watermark_ = UINT32_MAX;
    std::array<uint64_t, DCNT_EP_ALL_COUNTERS> counters_{};
    DAT_EP_STATE state_ = DAT_EP_STATE_UNCONNECTED;
    EndpointSetup setup_;
    std::list<HeldRequest> held_requests_;

    std::array<Use<Object>, 5> uses_;
    std::unique_ptr<transport::Connection> connection_;
    ConnectionLog log_{hca()};
    DatagramPeers datagram_peers_;
    /// The peer's answer to the last connect. Its event points here, and may be read after a reset.
    transport::PrivateData peer_private_data_;
    Address remote_address_;
    uint64_t remote_qualifier_{};
    bool is_active_side_{};
    bool has_reported_break_{};
    bool was_left_by_peer_{};
    std::atomic<bool> is_broken_{};

    Timer timer_;  ///< The connect timeout, or the next look at a graceful disconnect.
    /// What the last look at a graceful disconnect saw.
    struct {
        uint32_t requests{};
        std::optional<uint64_t> progress;
        Clock::time_point moved_at;
    } draining_;
    std::optional<Cause> cause_;
    Deferred ending_;

    uint32_t soft_watermark_ = UINT32_MAX;
    uint32_t hard_watermark_ = UINT32_MAX;
    std::atomic<uint32_t> buffers_to_check_{};
    Deferred checking_watermarks_;
};

}  // namespace dapl
