// The endpoint and its CQ. A buffer is read as late as is allowed, completions come out of order, and every few posts
// are refused for want of room.
#include <sys/random.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "test/fabric/strict/objects.h"

namespace test::fabric {
namespace {

const Profile& profile_of(const Ep& ep) { return *ep.domain->fabric->profile; }

/// It must lie in an MR, even for a provider that does not ask for that: libfabric is to see no other memory.
Mr& mr_of(Ep& ep, const void* buffer, size_t size, uint64_t access) {
    const auto* start = static_cast<const char*>(buffer);
    const auto found = std::ranges::find_if(ep.domain->mrs, [&](const Mr* each) {
        return start >= each->start && start + size <= each->start + each->size;
    });
    demand(found != ep.domain->mrs.end() && (*found)->is_enabled && ((*found)->access & access) != 0,
           "a buffer is registered, and its MR enabled");
    return **found;
}

/// Returns 0 if the queue takes it.
ssize_t admit(Ep& ep, const std::list<Ep::Operation>& queue, const char* call) {
    demand(ep.is_enabled, "an endpoint is enabled before a post");
    if (fails(call)) return -FI_ENOMEM;
    constexpr uint64_t refusal_period = 13;
    return queue.size() == queue_size || ++ep.posts % refusal_period == 0 ? -FI_EAGAIN : 0;
}

ssize_t post(Ep& ep, std::list<Ep::Operation>& queue, Ep::Operation operation, void* descriptor, uint64_t access) {
    operation.mr = &mr_of(ep, operation.start, operation.size, access);
    demand(
        descriptor == operation.mr->mem_desc || (descriptor == nullptr && (profile_of(ep).mr_mode & FI_MR_LOCAL) == 0),
        "a post has the descriptor of its buffer");
    demand(operation.size <= max_message_size, "a message is no longer than max_msg_size");
    if (const ssize_t result = admit(ep, queue, access == FI_SEND ? "fi_send" : "fi_recv")) return result;
    demand(operation.context != nullptr && ep.contexts.insert(operation.context).second,
           "each operation has a context of its own");
    if (profile_of(ep).mode == FI_CONTEXT2) std::memset(operation.context, 0xA5, sizeof(fi_context2));
    ++operation.mr->operations;
    queue.push_back(std::move(operation));
    return 0;
}

ssize_t post_receive(fid_ep* handle, void* start, size_t size, void* descriptor, fi_addr_t source, void* context) {
    auto& ep = static_cast<Ep&>(*handle);
    const Entered entered{*ep.domain};
    demand(source == FI_ADDR_UNSPEC, "a receive names no source without FI_DIRECTED_RECV");
    return post(ep, ep.receives, {.start = static_cast<char*>(start), .size = size, .context = context, .injected{}},
                descriptor, FI_RECV);
}

ssize_t post_send(fid_ep* handle, const void* start, size_t size, void* descriptor, fi_addr_t peer, void* context) {
    auto& ep = static_cast<Ep&>(*handle);
    const Entered entered{*ep.domain};
    demand(ep.av->entries.contains(peer), "a send goes to an address that has been inserted");
    auto* bytes = static_cast<char*>(const_cast<void*>(start));
    return post(ep, ep.sends, {.start = bytes, .size = size, .context = context, .peer = peer, .injected{}}, descriptor,
                FI_SEND);
}

ssize_t inject(fid_ep* handle, const void* start, size_t size, fi_addr_t peer) {
    auto& ep = static_cast<Ep&>(*handle);
    const Entered entered{*ep.domain};
    demand(ep.av->entries.contains(peer) && size <= profile_of(ep).inject_size,
           "an inject has an address that has been inserted, and at most inject_size bytes");
    mr_of(ep, start, size, FI_SEND);
    if (const ssize_t result = admit(ep, ep.sends, "fi_inject")) return result;
    const auto* bytes = static_cast<const char*>(start);
    Ep::Operation& operation =
        ep.sends.emplace_back(Ep::Operation{.size = size, .peer = peer, .injected{bytes, bytes + size}});
    operation.start = operation.injected.data();
    return 0;
}

void complete(Ep& ep, const Ep::Operation& operation, size_t size, int error) {
    if (operation.mr != nullptr) --operation.mr->operations;
    if (operation.context == nullptr && error == 0) return;
    fi_cq_err_entry entry{};
    entry.op_context = operation.context;
    entry.len = size;
    entry.err = error;
    ep.cq->entries.push_front(entry);
}

void move_sends(Ep& ep) {
    std::set<fi_addr_t> full;
    std::erase_if(ep.sends, [&](const Ep::Operation& each) {
        if (full.contains(each.peer)) return false;
        if (each.context != nullptr && fails("the completion of a send")) {
            complete(ep, each, 0, FI_EIO);
            return true;
        }
        const Av::Entry& peer = ep.av->entries.at(each.peer);
        const sockaddr_un name = socket_name(peer.address);
        const bool has_gone =
            sendto(peer.socket, each.start, each.size, 0, reinterpret_cast<const sockaddr*>(&name), sizeof name) >= 0;
        if (!has_gone && errno != ECONNREFUSED) {
            full.insert(each.peer);
            return false;
        }
        complete(ep, each, 0, has_gone ? 0 : FI_EHOSTUNREACH);
        return true;
    });
}

void move_receives(Ep& ep) {
    for (; !ep.receives.empty(); ep.receives.pop_front()) {
        const Ep::Operation& next = ep.receives.front();
        const ssize_t size = recv(ep.socket, next.start, next.size, MSG_TRUNC);
        if (size < 0) return;
        demand(static_cast<size_t>(size) <= next.size, "a receive is long enough");
        complete(ep, next, size, --ep.receives_until_loss == 0 ? FI_EIO : 0);
    }
}

ssize_t read_cq(fid_cq* handle, void* buffer, size_t count) {
    auto& cq = static_cast<Cq&>(*handle);
    const Entered entered{*cq.domain};
    if (cq.entries.empty()) {
        move_sends(*cq.ep);
        move_receives(*cq.ep);
    }
    if (cq.entries.empty()) return -FI_EAGAIN;  // So the sweep does not count the polls that find nothing.
    if (fails("fi_cq_read")) return -FI_EOVERRUN;
    size_t filled = 0;
    for (; filled < count && !cq.entries.empty() && cq.entries.front().err == 0; cq.entries.pop_front()) {
        const fi_cq_err_entry& next = cq.entries.front();
        static_cast<fi_cq_msg_entry*>(buffer)[filled++] = {.op_context = next.op_context, .flags = 0, .len = next.len};
        cq.ep->contexts.erase(next.op_context);
    }
    return filled > 0 ? static_cast<ssize_t>(filled) : -FI_EAVAIL;
}

ssize_t read_error(fid_cq* handle, fi_cq_err_entry* entry, uint64_t /*flags*/) {
    auto& cq = static_cast<Cq&>(*handle);
    const Entered entered{*cq.domain};
    demand(entry->err_data_size == 0, "err_data_size is set");
    if (cq.entries.empty() || cq.entries.front().err == 0) return -FI_EAGAIN;
    *entry = cq.entries.front();
    cq.entries.pop_front();
    cq.ep->contexts.erase(entry->op_context);
    return 1;
}

int close_cq(fid* handle) {
    Cq& cq = object_of<Cq>(handle);
    demand(cq.ep == nullptr, "a CQ outlives its endpoint");
    --cq.domain->children;
    delete &cq;
    return 0;
}

int bind_endpoint(fid* handle, fid* other, uint64_t flags) {
    Ep& ep = object_of<Ep>(handle);
    demand(!ep.is_enabled, "nothing is bound to an endpoint that is enabled");
    if (fails("fi_ep_bind")) return -FI_ENOMEM;
    if (other->fclass == FI_CLASS_EQ) {
        ep.eq = &object_of<Eq>(other);
        ++ep.eq->users;
    } else if (other->fclass == FI_CLASS_AV) {
        ep.av = &object_of<Av>(other);
        ep.av->ep = &ep;
    } else {
        demand(flags == (FI_TRANSMIT | FI_RECV), "one CQ has all completions");
        ep.cq = &object_of<Cq>(other);
        ep.cq->ep = &ep;
    }
    return 0;
}

int control_endpoint(fid* handle, int command, void* /*argument*/) {
    Ep& ep = object_of<Ep>(handle);
    demand(command == FI_ENABLE && ep.av != nullptr && ep.cq != nullptr, "an endpoint has an address vector and a CQ");
    demand(ep.eq != nullptr || profile_of(ep).eq != Profile::needs_eq, "an endpoint has an EQ for its errors");
    ep.address.resize(profile_of(ep).address_size);
    if (fails("fi_enable") || getrandom(ep.address.data(), ep.address.size(), 0) < 0) return -FI_ENOMEM;
    if (const char* chosen = std::getenv("TEST_FABRIC_ADDRESS")) std::ranges::fill(ep.address, std::atoi(chosen));
    ep.address.front() = '\0';  // It is not a string.
    const sockaddr_un name = socket_name(ep.address);
    ep.socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (ep.socket < 0 || bind(ep.socket, reinterpret_cast<const sockaddr*>(&name), sizeof name) != 0) return -errno;
    ep.is_enabled = true;
    return 0;
}

int get_name(fid* handle, void* address, size_t* size) {
    const Ep& ep = object_of<Ep>(handle);
    demand(ep.is_enabled, "an endpoint is enabled before its name is asked for");
    if (fails("fi_getname") || std::exchange(*size, ep.address.size()) < ep.address.size()) return -FI_ETOOSMALL;
    std::ranges::copy(ep.address, static_cast<char*>(address));
    return 0;
}

int close_endpoint(fid* handle) {
    Ep& ep = object_of<Ep>(handle);
    const Entered entered{*ep.domain};
    for (Mr* each : ep.domain->mrs) {
        demand(each->ep != &ep, "an endpoint outlives the MRs that are bound to it");
        each->operations = 0;
    }
    if (ep.eq != nullptr) --ep.eq->users;
    if (ep.av != nullptr) ep.av->ep = nullptr;
    if (ep.cq != nullptr) ep.cq->ep = nullptr;
    if (ep.socket >= 0) close(ep.socket);
    --ep.domain->children;
    delete &ep;
    return 0;
}

}  // namespace

sockaddr_un socket_name(const Address& address) {
    sockaddr_un name{.sun_family = AF_UNIX, .sun_path = "\0strict fabric"};
    std::ranges::copy(address, name.sun_path + 16);
    return name;
}

int open_cq(fid_domain* domain, fi_cq_attr* attr, fid_cq** result, void* /*context*/) {
    demand(attr->format == FI_CQ_FORMAT_MSG, "a CQ has the format FI_CQ_FORMAT_MSG");
    if (attr->wait_obj != FI_WAIT_NONE) return -FI_ENOSYS;
    if (fails("fi_cq_open")) return -FI_ENOMEM;
    auto* cq = new Cq{};
    cq->fid.fclass = FI_CLASS_CQ;
    cq->fid.ops = table_of<fi_ops>([](fi_ops& calls) { calls.close = close_cq; });
    cq->ops = table_of<fi_ops_cq>([](fi_ops_cq& calls) {
        calls.read = read_cq;
        calls.readerr = read_error;
    });
    cq->domain = static_cast<Domain*>(domain);
    ++cq->domain->children;
    *result = cq;
    return 0;
}

int open_endpoint(fid_domain* domain, fi_info* /*info*/, fid_ep** result, void* /*context*/) {
    take_signals();
    if (fails("fi_endpoint")) return -FI_ENOMEM;
    auto* ep = new Ep{};
    ep->fid.fclass = FI_CLASS_EP;
    ep->fid.ops = table_of<fi_ops>([](fi_ops& calls) {
        calls.close = close_endpoint;
        calls.bind = bind_endpoint;
        calls.control = control_endpoint;
    });
    ep->cm = table_of<fi_ops_cm>([](fi_ops_cm& calls) { calls.getname = get_name; });
    ep->msg = table_of<fi_ops_msg>([](fi_ops_msg& calls) {
        calls.recv = post_receive;
        calls.send = post_send;
        calls.inject = inject;
    });
    ep->domain = static_cast<Domain*>(domain);
    ++ep->domain->children;
    if (const char* loses = std::getenv("TEST_FABRIC_LOSES")) ep->receives_until_loss = std::atol(loses);
    *result = ep;
    return 0;
}

}  // namespace test::fabric
