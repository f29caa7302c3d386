// The registry, IAs, PZs and LMRs, and the handles of every kind.
#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "test/device/device.h"
#include "test/differential/transcript.h"

namespace test::differential {
namespace {

constexpr uint64_t all_ones = ~uint64_t{};

struct Open {
    explicit Open(const char* line = client_line, DAT_COUNT async_length = 8) {
        is_open = see_result("dat_ia_open", dat_ia_open(line, async_length, &async_events, &ia));
    }

    DAT_EVD_HANDLE async_events{};
    DAT_IA_HANDLE ia{};
    bool is_open;
};

CASE(listing) {
    std::array<DAT_PROVIDER_INFO, 16> infos{};
    std::array<DAT_PROVIDER_INFO*, 16> list{};
    for (size_t index = 0; index < list.size(); ++index) list[index] = &infos[index];
    for (const DAT_COUNT room : {0, 1, 16}) {
        step("room for " + std::to_string(room));
        DAT_COUNT count = -1;
        CALL(dat_registry_list_providers(room, &count, list.data()));
        SEE(count);
    }
    for (const DAT_PROVIDER_INFO& info : std::span{infos}.first(4)) {
        SEE(std::string{info.ia_name});
        SEE(info.dapl_version_major * 10 + info.dapl_version_minor);
        SEE(info.is_thread_safe);
    }
}

CASE(opening_other_lines) {
    for (const char* line : {"absent", "old", "nondefault", "no-library", "windows"}) {
        step(line);
        Open{line};
    }
    step("");
    Open open;
    CALL(dat_ia_openv(const_cast<char*>(client_line), 8, &open.async_events, &open.ia, 3, 0, DAT_FALSE));
    CALL(dat_ia_openv(const_cast<char*>(client_line), 8, &open.async_events, &open.ia, 2, 0, DAT_TRUE));
}

CASE(error_names) {
    const auto see_names = [](DAT_RETURN result) {
        const char* type = "";
        const char* subtype = "";
        step(std::to_string(result));
        if (!CALL(dat_strerror(result, &type, &subtype))) return;
        SEE(std::string{type});
        SEE(std::string{subtype});
    };
    for (DAT_RETURN type = 0; type <= DAT_CONN_QUAL_UNAVAILABLE; type += 0x10000) see_names(DAT_CLASS_ERROR | type);
    for (DAT_RETURN subtype = 0; subtype <= DAT_THREAD_SAFETY_NOT_FOUND; ++subtype) see_names(DAT_ABORT | subtype);
    see_names(DAT_CLASS_ERROR | DAT_NOT_IMPLEMENTED);
}

CASE(where_messages_go) {
    Sides& sides = connected_sides();
    const auto size_of = [](FILE* file) {
        struct stat status {};
        fstat(fileno(file), &status);
        return status.st_size;
    };
    FILE* output = tmpfile();
    FILE* errors = tmpfile();
    dup2(fileno(output), STDOUT_FILENO);
    dup2(fileno(errors), STDERR_FILENO);
    Buffer& source = sides.client.buffer(8);
    must(read(sides.client.ep, source.local(), {8, 8, 0x1234}));
    next_event(sides.client.requests);
    std::fflush(stdout);
    SEE(size_of(output) > 0);
    SEE(size_of(errors) > 0);
}

VERBS_CASE(unloading) {
    const Open open;
    Dl_info provider{};
    DAT_IA_HANDLE object = nullptr;
    must(dats_get_ia_handle(open.ia, &object));
    dladdr(reinterpret_cast<void*>((*static_cast<DAT_PROVIDER**>(object))->ia_open_func), &provider);
    const std::string path = provider.dli_fname;
    CALL(dat_ia_close(open.ia, DAT_CLOSE_GRACEFUL_FLAG));
    SEE(dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD) != nullptr);
}

CASE(async_evd) {
    const Open first;
    name(first.ia, "first IA");
    name(first.async_events, "first async EVD");
    see_evd(first.async_events);
    CALL(dat_evd_free(first.async_events));
    for (const char* line : {client_line, server_line}) {
        step(std::string{"shared with an open of "} + line);
        DAT_EVD_HANDLE shared = first.async_events;
        DAT_IA_HANDLE second = nullptr;
        if (!CALL(dat_ia_open(line, -7, &shared, &second))) continue;
        SEE(shared);
        CALL(dat_ia_query(second, &shared, 0, nullptr, 0, nullptr));
        SEE(shared);
    }
}

CASE(async_evd_without_length) { Open{client_line, 0}; }

CASE(closing) {
    const std::array<std::pair<const char*, void (*)(DAT_IA_HANDLE, DAT_HANDLE*)>, 4> children{{
        {"nothing", [](DAT_IA_HANDLE, DAT_HANDLE*) {}},
        {"a PZ", [](DAT_IA_HANDLE ia, DAT_HANDLE* made) { must(dat_pz_create(ia, made)); }},
        {"an EVD", [](DAT_IA_HANDLE ia, DAT_HANDLE* made) { must(dat_evd_create(ia, 4, {}, DAT_EVD_CR_FLAG, made)); }},
        {"a CNO", [](DAT_IA_HANDLE ia, DAT_HANDLE* made) { must(dat_cno_create(ia, {}, made)); }},
    }};
    const Open keeps_the_provider_loaded;
    for (const auto& [child, make] : children) {
        step(std::string{"with "} + child);
        const Open open;
        DAT_HANDLE made = nullptr;
        make(open.ia, &made);
        CALL(dat_ia_close(open.ia, bits<DAT_CLOSE_FLAGS>(7)));
        if (!CALL(dat_ia_close(open.ia, DAT_CLOSE_GRACEFUL_FLAG))) CALL(dat_ia_close(open.ia, DAT_CLOSE_ABRUPT_FLAG));
        CALL(dat_ia_query(open.ia, nullptr, 0, nullptr, 0, nullptr));
    }
}

CASE(adapter_query_masks) {
    const Open open;
    DAT_IA_ATTR limits{};
    DAT_PROVIDER_ATTR provider{};
    CALL(dat_ia_query(open.ia, nullptr, 0, nullptr, 0, nullptr));
    CALL(dat_ia_query(open.ia, nullptr, DAT_IA_FIELD_IA_ADDRESS_PTR, &limits, all_ones, &provider));
    SEE(limits.max_eps > 0);
    SEE(provider.dapl_version_major);
    CALL(dat_ia_query(open.ia, nullptr, all_ones, &limits, 0, nullptr));
    CALL(dat_ia_query(open.ia, nullptr, DAT_IA_FIELD_ALL, nullptr, 0, nullptr));
    CALL(dat_ia_query(open.ia, nullptr, 0, nullptr, DAT_PROVIDER_FIELD_ALL, nullptr));
    CALL(dat_ia_query(open.ia, nullptr, 0, nullptr, ~DAT_PROVIDER_FIELD_ALL, nullptr));
}

VERBS_CASE(adapter_attributes) {
    const DAT_IA_ATTR& limits = one_side().limits;
    SEE(std::string{limits.adapter_name});
    SEE(std::string{limits.vendor_name});
    SEE(limits.hardware_version_major);
    SEE(limits.ia_address_ptr->sa_family);
    SEE(limits.max_eps);
    SEE(limits.max_dto_per_ep);
    SEE(limits.max_rdma_read_per_ep_in);
    SEE(limits.max_rdma_read_per_ep_out);
    SEE(limits.max_evds);
    SEE(limits.max_evd_qlen);
    SEE(limits.max_iov_segments_per_dto);
    SEE(limits.max_lmrs);
    SEE(limits.max_lmr_block_size);
    SEE(static_cast<int64_t>(limits.max_lmr_virtual_address));
    SEE(limits.max_pzs);
    SEE(limits.max_message_size);
    SEE(limits.max_rdma_size);
    SEE(limits.max_rmrs);
    SEE(static_cast<int64_t>(limits.max_rmr_target_address));
    SEE(limits.max_srqs);
    SEE(limits.max_ep_per_srq);
    SEE(limits.max_recv_per_srq);
    SEE(limits.max_iov_segments_per_rdma_read);
    SEE(limits.max_iov_segments_per_rdma_write);
    SEE(limits.max_rdma_read_in);
    SEE(limits.max_rdma_read_out);
    SEE(limits.max_rdma_read_per_ep_in_guaranteed);
    SEE(limits.max_rdma_read_per_ep_out_guaranteed);
    SEE(limits.zb_supported);
    SEE(limits.extension_supported);
    SEE(limits.extension_version);
    SEE(limits.num_transport_attr);
    SEE(limits.num_vendor_attr);
}

VERBS_CASE(provider_attributes) {
    const Side& side = one_side();
    const DAT_PROVIDER_ATTR& provider = side.provider;
    SEE(std::string{provider.provider_name});
    SEE(provider.provider_version_major);
    SEE(provider.provider_version_minor);
    SEE(provider.dapl_version_major);
    SEE(provider.dapl_version_minor);
    SEE(provider.lmr_mem_types_supported);
    SEE(provider.iov_ownership_on_return);
    SEE(provider.dat_qos_supported);
    SEE(provider.completion_flags_supported);
    SEE(provider.is_thread_safe);
    SEE(provider.max_private_data_size);
    SEE(provider.supports_multipath);
    SEE(provider.ep_creator);
    SEE(provider.pz_support);
    SEE(provider.optimal_buffer_alignment);
    SEE(provider.srq_supported);
    std::string merging;
    for (const auto& row : provider.evd_stream_merging_supported) {
        for (const DAT_BOOLEAN each : row) merging += std::to_string(each);
    }
    SEE(merging);
    for (const char* attribute :
         {"DAT_EXTENSION_INTERFACE", "DAT_IB_FETCH_AND_ADD", "DAT_IB_CMP_AND_SWAP", "DAT_IB_IMMED_DATA", "DAT_IB_UD",
          "DAT_COUNTERS", "DAT_IB_TRANSPORT_MTU", "DAT_IB_TRANSPORT_TYPE", "DAT_IB_PORT_NUMBER", "DAT_IB_PORT_STATUS",
          "DAT_IB_DEVICE_NAME", "DAT_IB_CONNECTIVITY_MODE", "DAT_IB_PROVIDER_NAME", "DAT_IB_RDMA_READ",
          "DAT_IB_NODE_GUID"}) {
        see(attribute, side.named(attribute));
    }
}

CASE(query_extension) {
    DAT_IA_HANDLE ia = nullptr;
    DAT_IA_ATTR limits{};
    DAT_PROVIDER_ATTR provider{};
    if (!CALL(dat_ib_open_query(client_line, &ia, DAT_IA_FIELD_ALL, &limits, DAT_PROVIDER_FIELD_ALL, &provider)))
        return;
    SEE(limits.max_eps > 0);
    SEE(provider.dapl_version_major);
}

VERBS_CASE(harmless_port_events) {
    const Side& side = one_side();
    for (const ibv_event_type type : {IBV_EVENT_LID_CHANGE, IBV_EVENT_PKEY_CHANGE, IBV_EVENT_SM_CHANGE}) {
        step("event " + std::to_string(type));
        device::raise(type);
        ANY_EVENT(side.async_events);
    }
}

CASE(handles) {
    Side& side = one_side();
    side.serve();
    DAT_CNO_HANDLE cno = nullptr;
    must(dat_cno_create(side.ia, {}, &cno));
    for (DAT_HANDLE handle : {side.ia, side.pz, side.receives, side.ep, side.psp, cno, side.buffer(8).lmr}) {
        DAT_HANDLE_TYPE type{};
        DAT_CONTEXT context{.as_64 = 1};
        CALL(dat_get_handle_type(handle, &type));
        SEE(type);
        CALL(dat_get_consumer_context(handle, &context));
        SEE(static_cast<int64_t>(context.as_64));
        CALL(dat_set_consumer_context(handle, cookie(0x1122334455667788)));
        CALL(dat_get_consumer_context(handle, &context));
        SEE(static_cast<int64_t>(context.as_64));
    }
}

CASE(wrong_handles) {
    const Side& side = one_side();
    for (DAT_HANDLE handle : {DAT_HANDLE{}, side.pz}) {
        step(handle != nullptr ? "a PZ" : "null");
        DAT_EVENT event{};
        DAT_COUNT count = 0;
        DAT_HANDLE made = nullptr;
        CALL(dat_evd_dequeue(handle, &event));
        CALL(dat_evd_wait(handle, 0, 1, &event, &count));
        CALL(dat_evd_free(handle));
        CALL(dat_cno_wait(handle, 0, &made));
        CALL(dat_cno_free(handle));
        CALL(dat_ep_free(handle));
        CALL(dat_ep_reset(handle));
        CALL(dat_ep_disconnect(handle, DAT_CLOSE_ABRUPT_FLAG));
        CALL(dat_ep_post_send(handle, 0, nullptr, {}, plain));
        CALL(dat_ep_post_recv(handle, 0, nullptr, {}, plain));
        CALL(dat_lmr_free(handle));
        CALL(dat_psp_free(handle));
        CALL(dat_rsp_free(handle));
        CALL(dat_cr_accept(handle, side.ep, 0, nullptr));
        CALL(dat_cr_reject(handle, 0, nullptr));
    }
    step("");
    CALL(dat_pz_free(nullptr));
    CALL(dat_pz_free(side.ep));
    CALL(dat_ia_close(nullptr, DAT_CLOSE_ABRUPT_FLAG));
}

CASE(zones) {
    Side& side = one_side();
    DAT_PZ_HANDLE pz = nullptr;
    DAT_PZ_PARAM param{};
    CALL(dat_pz_create(side.ia, nullptr));
    CALL(dat_pz_create(side.ia, &pz));
    CALL(dat_pz_query(pz, bits<DAT_PZ_PARAM_MASK>(all_ones), &param));
    SEE(param.ia_handle);
    CALL(dat_pz_query(pz, DAT_PZ_FIELD_ALL, nullptr));
    const Buffer& buffer = side.buffer(pattern(8), all_rights, pz);
    CALL(dat_pz_free(pz));
    CALL(dat_lmr_free(buffer.lmr));
    CALL(dat_pz_free(pz));
    CALL(dat_pz_free(side.pz));
}

CASE(regions) {
    const Side& side = one_side();
    std::vector<uint8_t> memory(10'000);
    const auto create = [&](const char* what, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION region, uint32_t rights,
                            uint32_t va_type = DAT_VA_TYPE_VA) {
        step(what);
        DAT_LMR_HANDLE lmr = nullptr;
        DAT_VLEN length = 0;
        DAT_VADDR address = 0;
        if (!CALL(dat_lmr_create(side.ia, type, region, 9000, side.pz, bits<DAT_MEM_PRIV_FLAGS>(rights),
                                 bits<DAT_VA_TYPE>(va_type), &lmr, nullptr, nullptr, &length, &address)))
            return lmr;
        SEE(static_cast<int64_t>(length));
        SEE(address == reinterpret_cast<uintptr_t>(&memory[3]));
        see_lmr(lmr, &memory[3], bits<DAT_LMR_PARAM_MASK>(all_ones));
        return lmr;
    };
    DAT_LMR_HANDLE first = create("all rights", DAT_MEM_TYPE_VIRTUAL, {&memory[3]}, all_rights);
    create("no rights", DAT_MEM_TYPE_VIRTUAL, {&memory[3]}, 0);
    create("unknown rights", DAT_MEM_TYPE_VIRTUAL, {&memory[3]}, UINT32_MAX);
    create("remote write alone", DAT_MEM_TYPE_VIRTUAL, {&memory[3]}, DAT_MEM_PRIV_REMOTE_WRITE_FLAG);
    create("unknown address type", DAT_MEM_TYPE_VIRTUAL, {&memory[3]}, all_rights, 77);
    create("unknown memory type", bits<DAT_MEM_TYPE>(77), {&memory[3]}, all_rights);
    create("over an LMR", DAT_MEM_TYPE_LMR, {.for_lmr_handle = first}, all_rights);
    step("");
    CALL(dat_lmr_query(first, DAT_LMR_FIELD_ALL, nullptr));
    CALL(dat_lmr_sync_rdma_read(side.ia, nullptr, 5));
    CALL(dat_lmr_sync_rdma_write(side.ia, nullptr, 5));
    CALL(dat_lmr_create(side.ia, DAT_MEM_TYPE_VIRTUAL, {memory.data()}, 8, nullptr, DAT_MEM_PRIV_ALL_FLAG,
                        DAT_VA_TYPE_VA, &first, nullptr, nullptr, nullptr, nullptr));
}

CASE(calls_that_the_reference_lacks) {
    Side& side = one_side();
    DAT_HANDLE made = nullptr;
    DAT_COUNT count = 0;
    CALL(dat_ep_recv_query(side.ep, &count, &count));
    CALL(dat_ep_set_watermark(side.ep, DAT_WATERMARK_INFINITE, DAT_WATERMARK_INFINITE));
    CALL(dat_rmr_create(side.pz, &made));
}

}  // namespace
}  // namespace test::differential
