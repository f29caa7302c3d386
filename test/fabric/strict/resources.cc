// The fabric, its EQ, the domain, MRs and the address vector.
#include <unistd.h>

#include <algorithm>

#include "test/fabric/strict/objects.h"

namespace test::fabric {
namespace {

int close_mr(fid* handle) {
    Mr& mr = object_of<Mr>(handle);
    const Entered entered{*mr.domain};
    demand(mr.operations == 0 || mr.ep != nullptr, "an MR outlives the operations that use it");
    if (mr.ep != nullptr) {
        for (auto* operations : {&mr.ep->sends, &mr.ep->receives})
            std::erase_if(*operations, [&](const Ep::Operation& each) { return each.mr == &mr; });
    }
    mr.domain->mrs.erase(&mr);
    delete &mr;
    return 0;
}

int bind_mr(fid* handle, fid* other, uint64_t /*flags*/) {
    Mr& mr = object_of<Mr>(handle);
    demand(!mr.is_enabled && other->fclass == FI_CLASS_EP && object_of<Ep>(other).is_enabled,
           "an MR is bound only with FI_MR_ENDPOINT, and to an endpoint that is enabled");
    if (fails("fi_mr_bind")) return -FI_ENOMEM;
    mr.ep = &object_of<Ep>(other);
    return 0;
}

int control_mr(fid* handle, int command, void* /*argument*/) {
    Mr& mr = object_of<Mr>(handle);
    demand(command == FI_ENABLE && mr.ep != nullptr, "an MR is bound before it is enabled");
    if (fails("fi_mr_enable")) return -FI_ENOMEM;
    mr.is_enabled = true;
    return 0;
}

int register_memory(fid* handle, const void* start, size_t size, uint64_t access, uint64_t /*offset*/, uint64_t key,
                    uint64_t /*flags*/, fid_mr** result, void* /*context*/) {
    auto& domain = object_of<Domain>(handle);
    const Entered entered{domain};
    demand((access & (FI_REMOTE_READ | FI_REMOTE_WRITE)) == 0, "no peer is given access");
    if (fails("fi_mr_reg")) return -FI_ENOMEM;
    const int mode = domain.fabric->profile->mr_mode;
    if ((mode & FI_MR_PROV_KEY) == 0 && std::ranges::any_of(domain.mrs, [&](Mr* each) { return each->key == key; }))
        return -FI_ENOKEY;
    auto* mr = new Mr{};
    mr->fid.ops = table_of<fi_ops>([](fi_ops& calls) {
        calls.close = close_mr;
        calls.bind = bind_mr;
        calls.control = control_mr;
    });
    mr->mem_desc = mr;
    mr->key = key;
    mr->domain = &domain;
    mr->start = static_cast<const char*>(start);
    mr->size = size;
    mr->access = access;
    mr->is_enabled = (mode & FI_MR_ENDPOINT) == 0;
    domain.mrs.insert(mr);
    *result = mr;
    return 0;
}

int insert_address(fid_av* handle, const void* bytes, size_t count, fi_addr_t* result, uint64_t /*flags*/,
                   void* /*context*/) {
    auto& av = static_cast<Av&>(*handle);
    const Entered entered{*av.domain};
    const auto* start = static_cast<const char*>(bytes);
    const Address address{start, start + av.domain->fabric->profile->address_size};
    demand(count == 1 && std::ranges::none_of(av.entries, [&](auto& each) { return each.second.address == address; }),
           "no address is inserted twice");
    const bool is_refused = av.entries.size() == max_peers || fails("fi_av_insert");
    const int made = is_refused ? -1 : socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    *result = made >= 0 ? av.next++ : FI_ADDR_NOTAVAIL;
    if (made < 0) return 0;
    av.entries[*result] = {address, made};
    return 1;
}

int remove_address(fid_av* handle, fi_addr_t* address, size_t count, uint64_t /*flags*/) {
    auto& av = static_cast<Av&>(*handle);
    const Entered entered{*av.domain};
    demand(count == 1 && av.entries.contains(*address), "only an address that is there is removed");
    std::erase_if(av.ep->sends, [&](const Ep::Operation& each) {
        demand(each.peer != *address || each.context == nullptr, "an address outlives the sends to it");
        return each.peer == *address;
    });
    close(av.entries[*address].socket);
    av.entries.erase(*address);
    return 0;
}

int close_av(fid* handle) {
    Av& av = object_of<Av>(handle);
    demand(av.ep == nullptr, "an address vector outlives its endpoint");
    for (const auto& [address, entry] : av.entries) close(entry.socket);
    --av.domain->children;
    delete &av;
    return 0;
}

int open_av(fid_domain* domain, fi_av_attr* /*attr*/, fid_av** result, void* /*context*/) {
    if (fails("fi_av_open")) return -FI_ENOMEM;
    auto* av = new Av{};
    av->fid.fclass = FI_CLASS_AV;
    av->fid.ops = table_of<fi_ops>([](fi_ops& calls) { calls.close = close_av; });
    av->ops = table_of<fi_ops_av>([](fi_ops_av& calls) {
        calls.insert = insert_address;
        calls.remove = remove_address;
    });
    av->domain = static_cast<Domain*>(domain);
    ++av->domain->children;
    *result = av;
    return 0;
}

int close_domain(fid* handle) {
    auto& domain = object_of<Domain>(handle);
    demand(domain.children == 0 && domain.mrs.empty(), "a domain outlives all that is made from it");
    --domain.fabric->children;
    delete &domain;
    return 0;
}

int open_domain(fid_fabric* fabric, fi_info* /*info*/, fid_domain** result, void* /*context*/) {
    if (fails("fi_domain")) return -FI_ENOMEM;
    auto* domain = new Domain{};
    domain->fid.ops = table_of<fi_ops>([](fi_ops& calls) { calls.close = close_domain; });
    domain->ops = table_of<fi_ops_domain>([](fi_ops_domain& calls) {
        calls.av_open = open_av;
        calls.cq_open = open_cq;
        calls.endpoint = open_endpoint;
    });
    domain->mr = table_of<fi_ops_mr>([](fi_ops_mr& calls) { calls.reg = register_memory; });
    domain->fabric = static_cast<Fabric*>(fabric);
    ++domain->fabric->children;
    *result = domain;
    return 0;
}

int close_eq(fid* handle) {
    Eq& eq = object_of<Eq>(handle);
    demand(eq.users == 0, "an EQ outlives its endpoint");
    --eq.fabric->children;
    delete &eq;
    return 0;
}

int open_eq(fid_fabric* handle, fi_eq_attr* /*attr*/, fid_eq** result, void* /*context*/) {
    auto& fabric = static_cast<Fabric&>(*handle);
    if (fabric.profile->eq == Profile::has_no_eq) return -FI_ENOSYS;
    if (fails("fi_eq_open")) return -FI_ENOMEM;
    auto* eq = new Eq{};
    eq->fid.fclass = FI_CLASS_EQ;
    eq->fid.ops = table_of<fi_ops>([](fi_ops& calls) { calls.close = close_eq; });
    eq->ops = table_of<fi_ops_eq>([](fi_ops_eq& calls) {
        calls.read = [](fid_eq*, uint32_t*, void*, size_t, uint64_t) -> ssize_t { return -FI_EAGAIN; };
    });
    eq->fabric = &fabric;
    ++fabric.children;
    *result = eq;
    return 0;
}

int close_fabric(fid* handle) {
    demand(object_of<Fabric>(handle).children == 0, "a fabric outlives all that is made from it");
    delete &object_of<Fabric>(handle);
    return 0;
}

}  // namespace
}  // namespace test::fabric

int fi_fabric(fi_fabric_attr* attr, fid_fabric** result, void* /*context*/) {
    using namespace test::fabric;
    if (fails("fi_fabric")) return -FI_ENOMEM;
    auto* fabric = new Fabric{};
    fabric->fid.ops = table_of<fi_ops>([](fi_ops& calls) { calls.close = close_fabric; });
    fabric->ops = table_of<fi_ops_fabric>([](fi_ops_fabric& calls) {
        calls.domain = open_domain;
        calls.eq_open = open_eq;
    });
    fabric->profile = profile_named(attr->prov_name);
    *result = fabric;
    return 0;
}
