// How a transport joins two queue pairs. Everything here is used under the adapter's lock.
#pragma once

#include <algorithm>

#include "dapl/support/address.h"
#include "dapl/support/list.h"
#include "dapl/transport/queues.h"

namespace dapl::transport {

using Bytes = std::span<const uint8_t>;

/// The consumer's bytes that travel with a request or its answer.
class PrivateData {
public:
    static constexpr size_t capacity = 256;

    PrivateData() = default;
    explicit PrivateData(Bytes bytes) : size_{std::min(bytes.size(), capacity)} {
        std::copy_n(bytes.begin(), size_, bytes_.begin());
    }

    [[nodiscard]] Bytes bytes() const { return {bytes_.data(), size_}; }
    /// Never null, and zero past the end: consumers read, and some write, without checking the size.
    uint8_t* data() { return bytes_.data(); }
    [[nodiscard]] DAT_COUNT size() const { return static_cast<DAT_COUNT>(size_); }

private:
    alignas(8) std::array<uint8_t, capacity> bytes_{};
    size_t size_{};
};

/// It ends with a NUL.
using HostName = std::array<char, 68>;

/// What is known of the other side: from its request, or once it has answered.
struct Peer {
    Address address;
    uint64_t port{};
    uint64_t local_port{};
    PrivateData private_data;
    bool is_datagram{};
    Route route{};  ///< With the queue number, where its datagrams go.
    uint32_t qp_num{};
    pid_t process{};  ///< 0 unless it is known.
    HostName host{};  ///< Empty unless the peer has said it.
};

/// `rejected` is the other consumer's choice, and `refused` anyone else's. The last two come from the core alone.
enum class Ending { rejected, refused, unreachable, disconnected, broken, timed_out, by_consumer };

/// Neither call destroys the connection.
class ConnectionObserver {
public:
    virtual void on_established() = 0;
    virtual void on_ended(Ending ending) = 0;

protected:
    ~ConnectionObserver() = default;
};

/// What this side brings to a connection. The queue pair outlives the connection.
struct Offer {
    Qp& qp;
    ConnectionObserver& observer;
    Bytes private_data;
    uint32_t reads_in;
    uint32_t reads_out;
};

/// Between datagram queue pairs, it only tells each side the other's route.
/// Destroying it closes it, and refuses it if it is a request that has not been answered.
class Connection : public Resource, public ListHook<ConnectionObserver> {
public:
    /// Only for a request. If its sender has gone meanwhile, the observer hears that it ended.
    virtual Status accept(const Offer& offer) = 0;
    virtual void reject(Bytes private_data) = 0;
    /// Tells the peer, without waiting for it. The observer hears nothing more.
    virtual void close() = 0;
    /// Stops the queue pair and closes. The peer must not hear of the end while our buffers are still in use.
    virtual void disconnect(Qp& qp) {
        qp.stop();
        close();
    }

    /// Takes in the peer's confirmation of an accept, if that has arrived. For managers that read
    /// each connection apart, and so can see a peer's messages out of order.
    virtual void catch_up() {}

    /// What a connect or an accept that has no outcome yet is waiting for, and the likely fix.
    [[nodiscard]] virtual const char* hold_up() const = 0;

    Peer& peer() { return peer_; }
    /// Where it knows more than an Ending says, it sets this first. With `disconnected`, that marks a peer that has
    /// gone without disconnecting.
    Explanation& explanation() { return explanation_; }
    void leave_unconfirmed() { ListHook<ConnectionObserver>::unlink(); }

private:
    Peer peer_;
    Explanation explanation_;
};

/// The hold-ups that more than one transport has.
inline constexpr const char* awaits_rep = "the program there has not accepted or rejected it (run datctl show there)";
inline constexpr const char* awaits_rtu = "the peer has not confirmed it (is that process stopped, or cut off?)";
inline constexpr const char* awaits_any_answer =
    "the request has no answer (is the peer down or cut off, or has the program there not accepted it?)";

/// Connections that this side has accepted, and whose peers have yet to confirm.
using Unconfirmed = List<Connection, ConnectionObserver>;

class ListenerObserver {
public:
    [[nodiscard]] virtual uint64_t qualifier() const = 0;
    /// The request stays valid after its listener has gone.
    virtual void on_request(std::unique_ptr<Connection> request) = 0;

protected:
    ~ListenerObserver() = default;
};

class Listener : public Resource {};

class ConnectionManager {
public:
    /// Gives DAT_CONN_QUAL_IN_USE, without a message, where the qualifier is taken.
    virtual Status listen(uint64_t qualifier, ListenerObserver& observer, std::unique_ptr<Listener>& listener) = 0;
    /// A peer that cannot be reached is reported to the observer, perhaps before this returns.
    virtual Status connect(const Address& address, uint64_t qualifier, const Offer& offer,
                           std::unique_ptr<Connection>& connection) = 0;
    /// How messages name an IA address.
    [[nodiscard]] virtual AddressName name_of(const Address& address) const { return address.name(); }

protected:
    ~ConnectionManager() = default;
};

}  // namespace dapl::transport
