#include "providers/ofi/listener.h"

#include <netinet/tcp.h>

#include "providers/ofi/connection.h"

namespace dapl::ofi {
namespace {

bool listens_at(int descriptor, const Address& address) {
    int is_listening = 0;
    socklen_t size = sizeof is_listening;
    if (getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &is_listening, &size) != 0 || is_listening == 0) return false;
    const Address name = Address::of_socket(descriptor);
    return name.is_same_host(address) && name.port() == address.port();
}

/// The tcp provider reads a request with a blocking call, and keeps a client that has sent none for ever. With these
/// options the kernel keeps a silent client to itself, and a read of half a request soon gives up. libfabric has no
/// call that gives the listening socket, so it is looked for among the process's descriptors. The kernel gave it the
/// lowest free number, so the search passes only those that were open.
void guard_socket_at(const Address& address) {
    for (int descriptor = 0, limit = getdtablesize(); descriptor < limit; ++descriptor) {
        if (!listens_at(descriptor, address)) continue;
        const int seconds = 3600;
        const timeval shortest{0, 1};
        setsockopt(descriptor, IPPROTO_TCP, TCP_DEFER_ACCEPT, &seconds, sizeof seconds);
        setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &shortest, sizeof shortest);
        fcntl(descriptor, F_SETFD, FD_CLOEXEC);
        return;
    }
}

}  // namespace

Listener::Listener(Engine& engine, transport::ListenerObserver& observer)
    : engine_{engine},
      lists_clients_{engine.is_old_tcp()},
      pending_{observer},
      watch_{engine.host().reactor(), call<&Listener::on_readable>(this)},
      pause_{engine.host().reactor(), call<&Listener::on_readable>(this)} {}

Status Listener::open(const Address& address) {
    fi_eq_attr attributes{};
    attributes.wait_obj = lists_clients_ ? FI_WAIT_POLLFD : FI_WAIT_FD;
    DAPL_TRY(open_into(events_, "fi_eq_open",
                       [&](auto made) { return fi_eq_open(engine_.fabric(), &attributes, made, nullptr); }));
    DAPL_TRY(listen(address));
    if (engine_.is_tcp()) guard_socket_at(address);
    if (lists_clients_) {
        read_request();  // It lists a new socket only from then on.
        if (waited_on().empty()) return fail(error(DAT_INTERNAL_ERROR), "libfabric does not list its listening socket");
        descriptor_ = waited_on().back().fd;
        own_descriptors_ = waited_on().size();
    } else {
        DAPL_TRY(check("fi_control", fi_control(&events_->fid, FI_GETWAIT, &descriptor_)));
    }
    fcntl(descriptor_, F_SETFD, FD_CLOEXEC);
    return watch_.start(descriptor_);
}

Status Listener::listen(const Address& address) {
    const Owned<fi_info> info{library().copy_info(&engine_.info())};
    if (!info) return dat::out_of_memory;
    std::memcpy(info->src_addr, &address, address.size());
    fid_pep* made = nullptr;
    int result = fi_passive_ep(engine_.fabric(), info.get(), &made, nullptr);
    if (result == 0) {
        endpoint_.reset(made);
        DAPL_TRY(check("fi_pep_bind", fi_pep_bind(made, &events_->fid, 0)));
        result = fi_listen(made);
    }
    return result == -FI_EADDRINUSE ? error(DAT_CONN_QUAL_IN_USE) : check("fi_listen", result);
}

std::span<pollfd> Listener::waited_on() {
    fi_wait_pollfd list{0, descriptors_.size(), descriptors_.data()};
    if (fi_control(&events_->fid, FI_GETWAIT, &list) != 0) return {};
    changes_ = list.change_index;
    return std::span{descriptors_}.first(list.nfds).subspan(own_descriptors_);
}

/// Returns whether libfabric may have clients that it has not heard. Those with nothing to say are shut.
bool Listener::end_stragglers() {
    const uint64_t changes_before = changes_;
    bool has_any = false;
    for (pollfd each : waited_on()) {
        has_any = true;
        if (poll(&each, 1, 0) == 0) shutdown(each.fd, SHUT_RDWR);
    }
    return has_any || changes_ != changes_before;
}

/// Returns whether there was an event.
bool Listener::read_request() {
    uint32_t type = 0;
    alignas(fi_eq_cm_entry) std::array<std::byte, sizeof(fi_eq_cm_entry) + max_private_data> bytes;
    errno = 0;  // The tcp provider takes a short read for whatever errno says.
    const ssize_t size = fi_eq_read(events_.get(), &type, bytes.data(), bytes.size(), 0);
    if (fi_eq_err_entry failure{}; size == -FI_EAVAIL) return fi_eq_readerr(events_.get(), &failure, 0) > 0;
    if (size < 0 || type != FI_CONNREQ) return size >= 0;

    const auto& request = *reinterpret_cast<fi_eq_cm_entry*>(bytes.data());
    const Owned<fi_info> info{request.info};
    const Address peer =
        info->dest_addr != nullptr ? Address::from(*static_cast<sockaddr*>(info->dest_addr)) : Address{};
    const int version = version_in(std::span{bytes}.first(size).subspan(sizeof request));
    const bool is_ours = version == protocol_version;
    if (!is_ours && version != 0) {
        Explanation explanation;
        explain_version(version, explanation);
        pending_.report({.address = peer, .port = peer.port(), .private_data = {}}, engine_.host(), explanation);
    }
    bool is_accepted = false;
    dat::without_exceptions([&] {
        std::unique_ptr<transport::Connection> connection;
        is_accepted = is_ours && !pending_.is_full() &&
                      transport::make<Connection>(connection, std::tie(engine_), *info, pending_);
        if (is_accepted) pending_.add(std::move(connection));
        return DAT_RETURN{DAT_SUCCESS};
    });
    if (!is_accepted) fi_reject(endpoint_.get(), info->handle, greeting.data(), greeting.size());
    return true;
}

void Listener::on_readable() {
    // A client takes one read to be accepted, and is listed and heard in the next. The bound keeps a
    // crowd of them from holding this thread for ever.
    constexpr int max_reads = 64;
    bool has_more = true;
    bool is_starved = false;
    for (int reads = 0; reads < max_reads && has_more; ++reads) {
        const bool has_event = read_request();
        is_starved = !has_event && (errno == EMFILE || errno == ENFILE);
        fid* queue = &events_->fid;
        has_more =
            has_event || (lists_clients_ ? end_stragglers() : fi_trywait(engine_.fabric(), &queue, 1) != FI_SUCCESS);
    }
    // Out of descriptors, the socket stays readable, so look away from it for a while.
    if (is_starved != is_paused_) watch_.change(is_starved ? 0 : uint32_t{EPOLLIN});
    if (is_starved && !is_paused_) static_cast<void>(fail_errno(EMFILE, "accept", "a service point"));
    is_paused_ = is_starved;
    if (is_starved || has_more) pause_.start(std::chrono::milliseconds{is_starved ? 100 : 0});
}

}  // namespace dapl::ofi
