#include "dapl/endpoint/datagram_peers.h"

#include <cstring>

#include "dapl/endpoint/endpoint.h"
#include "dapl/events/legacy_events.h"

namespace dapl {

using transport::Ending;

DatagramPeers::Exchange::Exchange(DatagramPeers& peers, bool is_active)
    : peers{peers},
      is_active{is_active},
      log{peers.endpoint_.hca()},
      timer{peers.endpoint_.hca().reactor(), call<&Exchange::on_timeout>(this)},
      reporting{peers.endpoint_.hca().reactor(), call<&Exchange::report>(this)} {
    if (peers.freed_answers_.size() > answers_to_keep) {
        answer.splice(answer.end(), peers.freed_answers_, peers.freed_answers_.begin());
    } else {
        answer.emplace_back();
    }
}

DatagramPeers::Exchange::~Exchange() { peers.freed_answers_.splice(peers.freed_answers_.end(), answer); }

void DatagramPeers::Exchange::on_established() {
    if (!std::exchange(is_decided, true)) reporting.start();
}

void DatagramPeers::Exchange::on_ended(Ending how) {
    if (std::exchange(is_decided, true)) return;
    ending = how;
    reporting.start();
}

void DatagramPeers::Exchange::on_timeout() {
    if (static std::atomic<bool> has_hinted; !has_hinted.exchange(true)) {
        dapl::log(Level::warn,
                  "a UD connect has timed out on %s. If this program worked with DAPL 2.1 and stops here, set "
                  "DAPL_LEGACY_EVENTS=1",
                  peers.endpoint_.adapter().name());
    }
    on_ended(Ending::timed_out);
}

Status DatagramPeers::Exchange::resolve(DAT_IB_ADDR_HANDLE& destination) const {
    const transport::Peer& peer = connection->peer();
    std::shared_ptr<ProtectionZone::Destination> share;
    DAPL_TRY(peers.endpoint_.setup().pz->share_destination(peer.route, share));
    const std::scoped_lock held{peers.endpoint_.lock()};
    peers.shares_.emplace(share->token(), share);
    destination = {static_cast<ibv_ah*>(share->token()), peer.qp_num, peer.address.v6};
    return Status::ok();
}

void DatagramPeers::Exchange::report() {
    timer.stop();
    if (ending) log.end(*ending, *connection);
    DAT_IB_EXTENSION_EVENT_DATA extension{};
    extension.context.as_ptr = this;
    DAT_IB_EVENT_NUMBER number = DAT_IB_UD_CONNECTION_ERROR_EVENT;
    extension.type = DAT_IB_UD_CONNECT_ERROR;
    extension.status = DAT_IB_OP_ERR;

    if (ending == Ending::rejected || ending == Ending::refused) {
        number = DAT_IB_UD_CONNECTION_REJECT_EVENT;
        extension.type = DAT_IB_UD_CONNECT_REJECT;
    } else if (!ending && dat::without_exceptions([&] { return resolve(extension.remote_ah).code(); }) == DAT_SUCCESS) {
        number = DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED;
        extension.type = is_active ? DAT_IB_UD_REMOTE_AH : DAT_IB_UD_PASSIVE_REMOTE_AH;
        extension.status = DAT_OP_SUCCESS;
        peers.endpoint_.advance(Endpoint::Input::resolve);
        peers.endpoint_.adapter().count(DCNT_IA_CM_AH_RESOLVED);
    }
    connection->close();

    transport::PrivateData& private_data = answer.front();
    private_data = connection->peer().private_data;
    DAT_EVENT event{};
    event.event_number = static_cast<DAT_EVENT_NUMBER>(number);
    event.event_data.connect_event_data = {peers.endpoint_.handle(), private_data.size(), private_data.data()};
    static_assert(sizeof extension <= sizeof event.event_extension_data);
    std::memcpy(event.event_extension_data, &extension, sizeof extension);
    peers.endpoint_.setup().connection_events.post(event);
}

Status DatagramPeers::start(bool is_active, DAT_TIMEOUT timeout, const BeginConnection& begin) {
    auto owner = std::make_unique<Exchange>(*this, is_active);
    Exchange& exchange = *owner;
    // The entry is made first, since it must not be what fails once the peer has been told.
    decltype(exchanges_) entry;
    entry.emplace(&exchange, std::move(owner));
    exchanges_.reserve(exchanges_.size() + 1);
    DAPL_TRY(begin(exchange, exchange.log, exchange.connection));
    exchanges_.merge(entry);
    if (timeout != DAT_TIMEOUT_INFINITE && times_out_datagram_connects())
        exchange.timer.start(std::chrono::microseconds{timeout});
    return Status::ok();
}

void DatagramPeers::on_tick(const Tick& tick) {
    for (const auto& [context, exchange] : exchanges_) {
        if (!exchange->is_decided) exchange->log.tick(tick, exchange->connection->hold_up());
    }
}

bool DatagramPeers::report_pending(Report& report) const {
    const Exchange* oldest = nullptr;
    for (const auto& [context, exchange] : exchanges_) {
        if (!exchange->is_decided && (oldest == nullptr || exchange->began < oldest->began)) oldest = exchange.get();
    }
    if (oldest != nullptr) oldest->log.report(report, oldest->connection->hold_up());
    return oldest != nullptr;
}

void DatagramPeers::free_address_handle(void* token) {
    decltype(shares_)::node_type share;  // It goes once the lock is free.
    const std::scoped_lock held{endpoint_.lock()};
    share = shares_.extract(token);
}

}  // namespace dapl
