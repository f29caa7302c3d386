#include "providers/ofi/fabric/objects.h"

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <cstring>

namespace dapl::ofi {
namespace {

/// Whether a value of FI_PROVIDER hides the provider. It lists those to keep, or after a ^ those to leave out. A layer
/// such as ofi_rxm is kept unless it is left out.
bool hides(std::string_view filter, const std::string& provider) {
    const bool leaves_out = filter.starts_with('^');
    std::vector<std::string> listed;
    std::vector<std::string> layers;
    boost::split(listed, filter.substr(leaves_out ? 1 : 0), boost::is_any_of(",;"));
    boost::split(layers, provider, boost::is_any_of(";"));
    const auto is_listed = [&](const std::string& layer) {
        return std::ranges::any_of(listed, [&](auto& each) { return strcasecmp(each.c_str(), layer.c_str()) == 0; });
    };
    return leaves_out ? std::ranges::any_of(layers, is_listed) : !is_listed(layers.front());
}

Status explain_absence(const FabricChoice& choice) {
    constexpr DAT_RETURN absent = error(DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE);
    const char* provider = choice.provider.c_str();
    if (const char* filter = getenv("FI_PROVIDER"); filter != nullptr && *filter != '\0' && hides(filter, provider))
        return fail(absent, "FI_PROVIDER=%s hides libfabric's provider \"%s\" (unset it, or add that)", filter,
                    provider);
    return fail(absent, "libfabric has no provider \"%s\"%s%s on this host (see fi_info -t FI_EP_RDM)", provider,
                choice.domain.empty() ? "" : " with the domain ", choice.domain.c_str());
}

/// Returns null where there is no memory.
Owned<fi_info> make_hints(const FabricChoice& choice) {
    Owned<fi_info> hints{library().dupinfo(nullptr)};
    if (!hints) return nullptr;
    hints->caps = FI_MSG;
    hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_ASYNC_IOV | FI_RX_CQ_DATA;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
    fi_domain_attr& domain = *hints->domain_attr;
    domain.threading = FI_THREAD_DOMAIN;
    domain.data_progress = FI_PROGRESS_MANUAL;
    domain.resource_mgmt = FI_RM_ENABLED;
    // Our buffers are always registered, and no peer addresses them.
    domain.mr_mode = FI_MR_LOCAL | FI_MR_RAW | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_MMU_NOTIFY |
                     FI_MR_RMA_EVENT | FI_MR_ENDPOINT;
    const auto copy = [](char*& target, const std::string& name) {
        return name.empty() || (target = strdup(name.c_str())) != nullptr;
    };
    if (!copy(hints->fabric_attr->prov_name, choice.provider) || !copy(domain.name, choice.domain)) return nullptr;
    return hints;
}

Status find_provider(const FabricChoice& choice, Owned<fi_info>& info) {
    const Owned<fi_info> hints = make_hints(choice);
    if (!hints) return check("fi_dupinfo", -FI_ENOMEM);
    const auto find = [&](const char* source) {
        return open_into(info, [&](fi_info** found) {
            return library().getinfo(FI_VERSION(1, 9), source, nullptr, source != nullptr ? FI_SOURCE : 0, hints.get(),
                                     found);
        });
    };
    int result = find(nullptr);
    if (result == -FI_ENODATA) return explain_absence(choice);
    DAPL_TRY(check("fi_getinfo", result));
    // Not every provider heeds that hint.
    if (!choice.domain.empty() && choice.domain != info->domain_attr->name) return explain_absence(choice);
    if (info->addr_format != FI_SOCKADDR && info->addr_format != FI_SOCKADDR_IN &&
        info->addr_format != FI_SOCKADDR_IN6 && info->addr_format != FI_SOCKADDR_IB)
        return Status::ok();

    hints->addr_format = choice.address.family() == AF_INET6 ? FI_SOCKADDR_IN6 : FI_SOCKADDR_IN;
    result = find(choice.address.name().data());
    if (result != -FI_ENODATA) return check("fi_getinfo", result);
    return fail(error(DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE),
                "libfabric's provider \"%s\" has no device with the address %s (name its interface in dat.conf)",
                choice.provider.c_str(), choice.address.name().data());
}

}  // namespace

Status Objects::open(const FabricChoice& choice) {
    DAPL_TRY(find_provider(choice, info));
    DAPL_TRY(check("fi_fabric",
                   open_into(fabric, [&](auto made) { return library().fabric(info->fabric_attr, made, nullptr); })));
    DAPL_TRY(check("fi_domain",
                   open_into(domain, [&](auto made) { return fi_domain(fabric.get(), info.get(), made, nullptr); })));

    // EFA ends the process on an error that it has no EQ for.
    fi_eq_attr eq_attr{};
    eq_attr.wait_obj = FI_WAIT_NONE;
    const int result = open_into(eq, [&](auto made) { return fi_eq_open(fabric.get(), &eq_attr, made, nullptr); });
    if (result != -FI_ENOSYS) DAPL_TRY(check("fi_eq_open", result));

    const auto open_cq = [&](fi_wait_obj wait) {
        fi_cq_attr attr{};
        attr.format = FI_CQ_FORMAT_MSG;
        attr.wait_obj = wait;
        return open_into(cq, [&](auto made) { return fi_cq_open(domain.get(), &attr, made, nullptr); });
    };
    if (open_cq(FI_WAIT_FD) != 0 || fi_control(&cq->fid, FI_GETWAIT, &wait_descriptor) != 0) {
        wait_descriptor = -1;
        DAPL_TRY(check("fi_cq_open", open_cq(FI_WAIT_NONE)));
    }

    fi_av_attr av_attr{};
    av_attr.type = FI_AV_TABLE;
    DAPL_TRY(check("fi_av_open",
                   open_into(av, [&](auto made) { return fi_av_open(domain.get(), &av_attr, made, nullptr); })));

    DAPL_TRY(check("fi_endpoint",
                   open_into(ep, [&](auto made) { return fi_endpoint(domain.get(), info.get(), made, nullptr); })));
    if (eq) DAPL_TRY(check("fi_ep_bind", fi_ep_bind(ep.get(), &eq->fid, 0)));
    DAPL_TRY(check("fi_ep_bind", fi_ep_bind(ep.get(), &av->fid, 0)));
    DAPL_TRY(check("fi_ep_bind", fi_ep_bind(ep.get(), &cq->fid, FI_TRANSMIT | FI_RECV)));
    return check("fi_enable", fi_enable(ep.get()));
}

}  // namespace dapl::ofi
