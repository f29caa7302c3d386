#include "dat/datctl/consumer.h"

#include <dlfcn.h>

#include <algorithm>

namespace datctl {
namespace {

/// Null in the old stack's registry.
auto* our_open() { return reinterpret_cast<decltype(dapl_open_and_report)*>(dlsym(RTLD_NEXT, "dapl_open_and_report")); }

}  // namespace

DAT_PROVIDER_INFO adapter_named(const std::string& name) {
    if (name.size() >= DAT_NAME_MAX_LENGTH) throw Failure{"an adapter's name has at most 255 bytes"};
    DAT_PROVIDER_INFO info{{}, DAT_VERSION_MAJOR, DAT_VERSION_MINOR, DAT_FALSE};
    name.copy(info.ia_name, name.size());
    return info;
}

std::pair<std::string, bool> registry_in_use() {
    Dl_info registry{};
    dladdr(dlsym(RTLD_NEXT, "dat_ia_openv"), &registry);
    return {registry.dli_fname, our_open() != nullptr};
}

Consumer::Consumer(const std::string& adapter) : name_{adapter} {
    if (dat::OpenReport report; !open(adapter_named(adapter), report))
        throw Failure{"cannot open " + adapter + ": " + report.cause.data() + report.advice.data() +
                      ". See also datctl check " + adapter};
}

Consumer::Consumer(const DAT_PROVIDER_INFO& adapter, dat::OpenReport& report) : name_{adapter.ia_name} {
    if (!open(adapter, report)) throw Failure{report.cause.data()};
}

bool Consumer::open(const DAT_PROVIDER_INFO& adapter, dat::OpenReport& report) {
    DAT_EVD_HANDLE async_events = nullptr;
    DAT_IA_HANDLE opened = nullptr;
    const DAT_RETURN result = our_open() != nullptr
                                  ? our_open()(&adapter, &async_events, &opened, &report)
                                  : dat_ia_openv(name_.data(), 8, &async_events, &opened, adapter.dapl_version_major,
                                                 adapter.dapl_version_minor, adapter.is_thread_safe);
    if (result != DAT_SUCCESS) {
        if (report.cause[0] == '\0') describe(result).copy(report.cause.data(), report.cause.size() - 1);
        return false;
    }
    ia_.reset(opened);
    is_ours_ = report.library == dat::OpenReport::Library::ours;
    check("dat_ia_query", dat_ia_query(ia(), nullptr, DAT_IA_FIELD_ALL, &limits_, DAT_PROVIDER_FIELD_ALL, &provider_));
    check("dat_pz_create", dat_pz_create(ia(), &pz_));
    return true;
}

DAT_EVD_HANDLE Consumer::make_evd(DAT_COUNT length, DAT_EVD_FLAGS flags) const {
    DAT_EVD_HANDLE evd = nullptr;
    check("dat_evd_create", dat_evd_create(ia(), length, nullptr, flags, &evd));
    return evd;
}

DAT_EP_HANDLE Consumer::make_ep(DAT_EVD_HANDLE completions, DAT_EVD_HANDLE connections, DAT_COUNT receives,
                                DAT_COUNT requests) const {
    DAT_EP_ATTR attributes{};
    attributes.max_recv_dtos = receives;
    attributes.max_request_dtos = requests;
    attributes.max_recv_iov = attributes.max_request_iov = 1;
    attributes.max_rdma_read_in = attributes.max_rdma_read_out =
        std::min({16, limits_.max_rdma_read_per_ep_in, limits_.max_rdma_read_per_ep_out});
    DAT_EP_HANDLE ep = nullptr;
    check("dat_ep_create", dat_ep_create(ia(), pz_, completions, completions, connections, &attributes, &ep));
    return ep;
}

Consumer::Region Consumer::register_memory(std::span<uint8_t> memory) const {
    Region region;
    check("dat_lmr_create",
          dat_lmr_create(ia(), DAT_MEM_TYPE_VIRTUAL, {memory.data()}, memory.size(), pz_, DAT_MEM_PRIV_ALL_FLAG,
                         DAT_VA_TYPE_VA, &region.lmr, &region.local_key, &region.remote_key, nullptr, nullptr));
    return region;
}

Location Consumer::listen(DAT_CONN_QUAL qualifier, DAT_EVD_HANDLE arrivals) const {
    Location location{address(), qualifier};
    DAT_PSP_HANDLE psp = nullptr;
    const DAT_RETURN result =
        qualifier != 0 ? dat_psp_create(ia(), qualifier, arrivals, DAT_PSP_CONSUMER_FLAG, &psp)
                       : dat_psp_create_any(ia(), &location.qualifier, arrivals, DAT_PSP_CONSUMER_FLAG, &psp);
    if (result == DAT_SUCCESS) return location;
    throw Failure{"cannot listen at " + location.text() + " on " + name_ + ": " + describe(result) +
                  (qualifier != 0 ? ". With --qualifier 0 it finds a free one" : "")};
}

void Consumer::keep_failure_of(DAT_EP_HANDLE ep, dat::Sentences& line) const {
    if (is_ours_) check("dat_extension_op", dat_extension_op(ep, dat::explain_failure_op, &line));
}

}  // namespace datctl
