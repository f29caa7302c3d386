// An EP. It has its setup and its state, and owns a part for each other job: its queues, its connection or its
// datagram peers, and its watermarks.
//
// A post holds the EP's own lock, and any other call the adapter's. What a post reads changes only under both.
#pragma once

#include "dapl/endpoint/datagram_peers.h"
#include "dapl/endpoint/endpoint_connection.h"
#include "dapl/endpoint/endpoint_queues.h"
#include "dapl/endpoint/watermarks.h"

namespace dapl {

class Endpoint final : public Object, public CacheAligned, public ListHook<SharedReceiveQueue> {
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

    explicit Endpoint(Adapter& adapter) : Object{adapter, handle_kind} {}
    ~Endpoint() override;

    /// Changes nothing if it fails.
    Status configure(const EndpointSetup& setup);
    Status modify(DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM& param);
    DAT_EP_PARAM describe();
    Status set_watermarks(DAT_COUNT soft, DAT_COUNT hard);
    Status reset();
    /// Whether a service point or a request holds it.
    [[nodiscard]] bool is_in_use() const override { return !allows(Input::free); }
    /// Disconnects, so that its last events are queued before it goes.
    void prepare_to_free();
    void on_fault(transport::Fault fault, Object* subject) override { connection_.on_fault(fault, subject); }
    void on_tick(const Tick& tick) override;
    void report(Report& report) override;

    [[nodiscard]] const EndpointSetup& setup() const { return setup_; }
    [[nodiscard]] bool is_datagram() const { return setup_.is_datagram(); }
    EndpointQueues& queues() { return queues_; }
    EndpointConnection& connection() { return connection_; }
    DatagramPeers& datagram_peers() { return datagram_peers_; }
    Watermarks& watermarks() { return watermarks_; }

    // The state machine, and the calls that start a connection, are in endpoint_states.cc.

    [[nodiscard]] DAT_EP_STATE state() const { return state_; }
    [[nodiscard]] bool allows(Input input) const;
    /// The state must allow the input.
    void advance(Input input);
    /// The same, for the holder of the EP's lock.
    void advance_locked(Input input);
    /// The error for a call that this state does not allow.
    [[nodiscard]] DAT_RETURN wrong_state() const;

    Status connect(const Address& address, uint64_t qualifier, DAT_TIMEOUT timeout, transport::Bytes private_data);
    Status connect_like(const Endpoint& other, DAT_TIMEOUT timeout, transport::Bytes private_data);
    /// Takes `request`, which came to `qualifier`, if it succeeds. `is_own` says that it came with this EP.
    Status accept(std::unique_ptr<transport::Connection>& request, uint64_t qualifier, transport::Bytes private_data,
                  bool is_own);

private:
    struct Remote {
        Address address;
        uint64_t qualifier{};
        bool is_server{};
    };

    /// No post may be able to reach `old` any more.
    void release(EndpointQueues::Parts& old);
    Status check_ready() const;
    [[nodiscard]] transport::Offer offer(transport::ConnectionObserver& observer, transport::Bytes private_data);

    EndpointQueues queues_{*this};
    DAT_EP_STATE state_ = DAT_EP_STATE_UNCONNECTED;
    EndpointSetup setup_;
    std::array<Use<Object>, 5> uses_;
    Remote remote_;
    EndpointConnection connection_{*this};
    DatagramPeers datagram_peers_{*this};
    Watermarks watermarks_{*this};
};

}  // namespace dapl
