#include <nlohmann/json.hpp>

#include "dat/datctl/commands.h"
#include "dat/datctl/consumer.h"
#include "dat/datctl/output.h"

namespace datctl {
namespace {

Json limits_of(const DAT_IA_ATTR& adapter, const DAT_PROVIDER_ATTR& provider) {
    Json limits;
#define ADD(field) limits[#field] = adapter.field
    ADD(max_eps);
    ADD(max_dto_per_ep);
    ADD(max_iov_segments_per_dto);
    ADD(max_iov_segments_per_rdma_read);
    ADD(max_iov_segments_per_rdma_write);
    ADD(max_message_size);
    ADD(max_rdma_size);
    ADD(max_rdma_read_per_ep_in);
    ADD(max_rdma_read_per_ep_out);
    ADD(max_evds);
    ADD(max_evd_qlen);
    ADD(max_pzs);
    ADD(max_lmrs);
    ADD(max_lmr_block_size);
    ADD(max_rmrs);
    ADD(max_srqs);
    ADD(max_ep_per_srq);
    ADD(max_recv_per_srq);
#undef ADD
    limits["max_private_data_size"] = provider.max_private_data_size;
    limits["optimal_buffer_alignment"] = provider.optimal_buffer_alignment;
    return limits;
}

std::string version(DAT_UINT32 major, DAT_UINT32 minor) { return std::to_string(major) + '.' + std::to_string(minor); }

}  // namespace

int info(const std::string& name, bool as_json) {
    const Consumer consumer{name};
    const DAT_IA_ATTR& adapter = consumer.limits();
    const DAT_PROVIDER_ATTR& provider = consumer.provider();
    Json named = Json::object();
    for (const DAT_NAMED_ATTR& each : consumer.named_attributes())
        named[each.name] = each.value != nullptr ? each.value : "";
    const Json report{{"adapter",
                       {{"name", name},
                        {"device", adapter.adapter_name},
                        {"vendor", adapter.vendor_name},
                        {"address", format_address(widen(*adapter.ia_address_ptr))},
                        {"firmware", version(adapter.firmware_version_major, adapter.firmware_version_minor)},
                        {"api", version(provider.dapl_version_major, provider.dapl_version_minor)},
                        {"thread_safe", provider.is_thread_safe != DAT_FALSE}}},
                      {"limits", limits_of(adapter, provider)},
                      {"attributes", named}};
    if (as_json) {
        print_json(report);
        return 0;
    }
    for (const auto& [heading, fields] : report.items()) {
        std::vector<std::vector<std::string>> rows;
        for (const auto& [field, value] : fields.items())
            rows.push_back({"  " + field, printable(value.is_string() ? value.get<std::string>() : value.dump())});
        std::printf("%s\n", heading.c_str());
        print_table(rows);
    }
    return 0;
}

}  // namespace datctl
