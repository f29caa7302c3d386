// Connections made by librdmacm. Used under the adapter's lock.
//
// The queue pair is ours, and is on our own device context. So it can take receives before there is an id, and an
// adapter's asynchronous events are its own.
#pragma once

#include <rdma/rdma_cma.h>

#include <list>

#include "providers/openib/queue_pair.h"

namespace dapl::openib::cma {

/// If it is of a request that has had no answer, the kernel rejects that.
void destroy_id(rdma_cm_id* id);
using OwnedId = Owned<rdma_cm_id, destroy_id>;

/// A copy of an rdma_cm event, which has been acknowledged already.
struct Event {
    rdma_cm_event_type type{};
    int status{};
    transport::PrivateData private_data;
    uint8_t responder_resources{};
    uint8_t initiator_depth{};
    OwnedId request;  ///< The new id that comes with a connection request.
};

/// What an id's context points at.
class EventTarget {
public:
    virtual void on_event(Event& event) = 0;

protected:
    ~EventTarget() = default;
};

/// Null if there is no event. An id cannot be destroyed while it has one that is not acknowledged, so that comes first.
EventTarget* take_event(rdma_event_channel* channel, Event& event);

/// Between an iWARP connect or accept and its outcome, destroying the id or its QP blocks in the kernel. An
/// attempt that is given up leaves them here until that outcome comes.
class AbandonedId final : public EventTarget {
public:
    using List = std::list<AbandonedId>;

    explicit AbandonedId(std::shared_ptr<Qp::Handles> qp) : qp_{std::move(qp)} {}
    /// Moves the one member of `from` to `to`, with the id. It allocates nothing.
    static void keep(OwnedId id, List& from, List& to);
    void on_event(Event& event) override;

private:
    std::shared_ptr<Qp::Handles> qp_;
    OwnedId id_;
    List* list_{};
    List::iterator place_;
};

struct Resolution {
    int timeout_ms;
    int tries;
};

/// What all of an adapter's connections share.
struct Local {
    Device& device;
    rdma_event_channel* channel{};
    Address address{};
    Resolution address_resolution{};
    Resolution route_resolution{};
    uint8_t type_of_service{};
    AbandonedId::List abandoned{};
    Clock::time_point skip_close_wait_until{};

    void handle_next_event() const;
    Status create_id(rdma_port_space space, EventTarget* target, OwnedId& id) const;
};

inline constexpr uint32_t request_private_data = 56;
inline constexpr uint32_t reply_private_data = 160;
/// What fits in the answer to a datagram endpoint, behind our own header.
inline constexpr uint32_t short_private_data = 104;
/// On iWARP the kernel counts in one byte, and that includes the 4 bytes of MPA v2. A reject has our header too.
inline constexpr uint32_t mpa_private_data = UINT8_MAX - 4;
inline constexpr uint32_t mpa_reject_private_data = mpa_private_data - 4;

/// Owns the id. The base finds the way to the peer, and each subclass speaks to it.
class Connection : public transport::Connection, public EventTarget {
public:
    explicit Connection(Local& local) : local_{local} {}

    /// The active side.
    Status open(const Address& address, const transport::Offer& offer);
    /// The passive side.
    Status open(Event& request);

    void on_event(Event& event) final;
    void close() final;
    void disconnect(transport::Qp& qp) final;
    [[nodiscard]] const char* hold_up() const final { return hold_up_; }

protected:
    /// The route is known.
    virtual Status send_request() = 0;
    virtual Status read_request(const Event& request) = 0;
    /// The peer has answered, in any way.
    virtual void on_response(const Event& event) = 0;

    void begin(const transport::Offer& offer);
    /// Calls rdma_connect or rdma_accept, and returns an errno.
    int start_exchange(int (*call)(rdma_cm_id*, rdma_conn_param*), rdma_conn_param parameters);
    /// Tries again with a new id, which gets another local port.
    Status start_over();
    void establish();
    void end(transport::Ending ending);
    Status check(const char* operation, int result) const;

    Local& local_;
    OwnedId id_;
    Qp* qp_{};
    transport::PrivateData private_data_;
    uint8_t reads_in_{};
    uint8_t reads_out_{};
    bool has_ended_{};

private:
    Status make_id();
    Status resolve_address();
    Status resolve_route();
    /// Takes the next step towards the peer.
    template <class Step>
    void proceed(Step step);
    void give_up();
    void await_end_of_stream();

    transport::ConnectionObserver* observer_{};
    AbandonedId::List if_abandoned_;  ///< It has a member while the id cannot be destroyed.
    const char* hold_up_ = transport::awaits_rtu;
    int tries_left_{};
    int ids_left_ = 16;
    bool is_connected_{};
    bool is_stream_closed_{};
};

class ReliableConnection final : public Connection {
public:
    using Connection::Connection;
    ~ReliableConnection() override { close(); }

    Status accept(const transport::Offer& offer) override;
    void reject(transport::Bytes private_data) override;

private:
    Status send_request() override;
    Status read_request(const Event& request) override;
    void on_response(const Event& event) override;
    [[nodiscard]] rdma_conn_param parameters() const;
    Status start_queue_pair(bool is_passive);

    uint8_t requested_in_{};
    uint8_t requested_out_{};
};

/// rdma_cm tells only the active side where datagrams go, and only its own queue pair. So each side
/// puts a header before its private data: 1 byte of kind, 1 of size, 1 of RoCE versions, 1 that is set if the
/// port needs a GRH, and a wire address.
class DatagramConnection final : public Connection {
public:
    using Connection::Connection;
    ~DatagramConnection() override;

    Status accept(const transport::Offer& offer) override;
    void reject(transport::Bytes private_data) override;

private:
    Status send_request() override;
    Status read_request(const Event& request) override;
    void on_response(const Event& event) override;
    template <class Send>
    Status send(uint8_t kind, const char* operation, Send call);
    /// Returns the kind, or 0 if there is no header.
    uint8_t read(const Event& event);

    bool owes_rep_{};
};

}  // namespace dapl::openib::cma
