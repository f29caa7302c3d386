// The InfiniBand extensions. Their arguments come in the order of the macros in dat_ib_extensions.h.
#include <cinttypes>
#include <cstdio>

#include "dapl/entry/data_calls.h"
#include "enum_names.h"

namespace dapl::entry {
namespace {

using transport::Operation;
using transport::Request;

DAT_COMPLETION_FLAGS next_flags(va_list arguments) { return static_cast<DAT_COMPLETION_FLAGS>(va_arg(arguments, int)); }

DAT_RETURN post_atomic(DAT_EP_HANDLE ep, Operation operation, va_list arguments) {
    const auto operand = va_arg(arguments, uint64_t);
    const auto swap = operation == Operation::compare_swap ? va_arg(arguments, uint64_t) : 0;
    const auto* local = va_arg(arguments, const DAT_LMR_TRIPLET*);
    const auto cookie = va_arg(arguments, DAT_DTO_COOKIE);
    const auto* remote = va_arg(arguments, const DAT_RMR_TRIPLET*);

    if (local == nullptr) return invalid_argument(3);
    if (remote == nullptr || remote->virtual_address % sizeof(uint64_t) != 0) return invalid_argument(5);
    if (local->segment_length < sizeof(uint64_t)) return error(DAT_LENGTH_ERROR);
    Request request = rdma_request(operation, *remote);
    request.operand = operand;
    request.swap = swap;
    const DAT_LMR_TRIPLET result{local->virtual_address, sizeof(uint64_t), local->lmr_context};
    return post(ep, Request{request}, {1, &result}, cookie, next_flags(arguments));
}

Status post_datagram(Endpoint& endpoint, va_list arguments) {
    const Buffers buffers{va_arg(arguments, DAT_COUNT), va_arg(arguments, const DAT_LMR_TRIPLET*)};
    const auto* destination = va_arg(arguments, const DAT_IB_ADDR_HANDLE*);
    const auto cookie = va_arg(arguments, DAT_DTO_COOKIE);
    ProtectionZone* pz = endpoint.setup().pz;
    if (!endpoint.is_datagram() || pz == nullptr) return bad_handle(DAT_HANDLE_TYPE_EP);
    if (destination == nullptr) return invalid_argument(4);

    std::unique_lock borrowing{pz->lock(), std::defer_lock};
    auto* handle = endpoint.datagram_peers().find_address_handle(destination->ah);
    if (handle == nullptr) {
        // It may be that of another EP in the PZ.
        borrowing.lock();
        handle = pz->find_address_handle(destination->ah);
    }
    if (handle == nullptr) return invalid_argument(4);
    Request request{.operation = Operation::send_datagram, .rkey = destination->qpn, .destination = handle};
    if (!endpoint.queues().accepts(request.operation)) return endpoint.queues().refuse(request.operation);
    return endpoint.queues().post<transport::Qp>(request, buffers, cookie.as_64, next_flags(arguments));
}

Status free_for_datagrams(Endpoint& endpoint, DAT_EXTENDED_OP operation, va_list arguments) {
    if (!endpoint.is_datagram()) return bad_handle(DAT_HANDLE_TYPE_EP);
    if (operation == DAT_IB_UD_CM_FREE_OP) return endpoint.datagram_peers().free_exchange(va_arg(arguments, void*));
    const auto* destination = va_arg(arguments, const DAT_IB_ADDR_HANDLE*);
    if (destination == nullptr) return invalid_argument(3);
    endpoint.datagram_peers().free_address_handle(destination->ah);
    return Status::ok();
}

/// Calls `visit(name, value)` for one counter, or for all where `chosen` is their number.
template <class Counter, class Visit>
Status visit_counters(std::span<Counter> counters, std::span<const char* const> names, int chosen, bool reset,
                      Visit visit) {
    if (static_cast<size_t>(chosen) > counters.size()) return invalid_argument(2);
    const bool is_all = static_cast<size_t>(chosen) == counters.size();
    for (size_t index = is_all ? 0 : chosen; index < (is_all ? counters.size() : chosen + 1U); ++index) {
        visit(names[index], uint64_t{counters[index]});
        if (reset) counters[index] = 0;
    }
    return Status::ok();
}

template <class Visit>
DAT_RETURN on_counters(DAT_HANDLE handle, int chosen, bool reset, Visit visit) {
    if (Handle::kind_of(handle) == DAT_HANDLE_TYPE_IA) {
        return on<Adapter>(handle, [&](Adapter& adapter) {
            return visit_counters(adapter.counters(), names_of_dat_ia_counters, chosen, reset, visit);
        });
    }
    if (Handle::kind_of(handle) == DAT_HANDLE_TYPE_EP) {
        return on<Endpoint>(handle, [&](Endpoint& endpoint) {
            const std::scoped_lock posts{endpoint.lock()};
            std::unique_lock<BiasedLock> completions;
            if (auto* events = endpoint.setup().receive_events) completions = std::unique_lock{events->lock()};
            return visit_counters(std::span<uint64_t>{endpoint.queues().counters()}, names_of_dat_ep_counters, chosen,
                                  reset, visit);
        });
    }
    return on<EventDispatcher>(handle, [&](EventDispatcher& events) {
        const std::scoped_lock lock{events.lock()};
        return visit_counters(events.counters(), names_of_dat_evd_counters, chosen, reset, visit);
    });
}

DAT_RETURN query_counters(DAT_HANDLE handle, va_list arguments) {
    const int chosen = va_arg(arguments, int);
    auto* values = va_arg(arguments, uint64_t*);
    if (values == nullptr) return invalid_argument(3);
    return on_counters(handle, chosen, va_arg(arguments, int) != 0,
                       [&](const char*, uint64_t value) { *values++ = value; });
}

DAT_RETURN print_counters(DAT_HANDLE handle, va_list arguments) {
    const int chosen = va_arg(arguments, int);
    return on_counters(handle, chosen, va_arg(arguments, int) != 0, [](const char* name, uint64_t value) {
        if (value != 0) std::fprintf(stderr, "%s%s = %" PRIu64 "\n", dat::log_prefix().data(), name, value);
    });
}

/// Our own counters always run. Those of the link and the card are not ours to report.
DAT_RETURN switch_counters(DAT_HANDLE handle, va_list arguments) {
    const int type = va_arg(arguments, int);
    return on<Adapter>(handle, [&](Adapter&) -> Status {
        if (type == DCNT_IA_LNK || type == DCNT_IA_DIAG)
            return fail(not_supported, "link and diagnostic counters are not kept: read them with rdma statistic");
        return type == DCNT_IA_CM ? Status::ok() : invalid_argument(2);
    });
}

DAT_RETURN open_query(char* name, va_list arguments) {
    auto* ia = va_arg(arguments, DAT_IA_HANDLE*);
    const auto ia_mask = va_arg(arguments, DAT_IA_ATTR_MASK);
    auto* ia_attr = va_arg(arguments, DAT_IA_ATTR*);
    const auto provider_mask = va_arg(arguments, DAT_PROVIDER_ATTR_MASK);
    auto* provider_attr = va_arg(arguments, DAT_PROVIDER_ATTR*);

    DAT_PROVIDER calls{};
    add_adapter_calls(calls);
    DAT_EVD_HANDLE no_async_evd = DAT_EVD_ASYNC_EXISTS;
    if (const DAT_RETURN result = calls.ia_open_func(name, 0, &no_async_evd, ia); result != DAT_SUCCESS) return result;
    const DAT_RETURN result = calls.ia_query_func(*ia, nullptr, ia_mask, ia_attr, provider_mask, provider_attr);
    if (result != DAT_SUCCESS) calls.ia_close_func(std::exchange(*ia, nullptr), DAT_CLOSE_ABRUPT_FLAG);
    return result;
}

}  // namespace

DAT_RETURN extension(DAT_HANDLE handle, DAT_EXTENDED_OP operation, va_list arguments) {
    switch (operation) {
        case DAT_IB_FETCH_AND_ADD_OP: return post_atomic(handle, Operation::fetch_add, arguments);
        case DAT_IB_CMP_AND_SWAP_OP: return post_atomic(handle, Operation::compare_swap, arguments);
        case DAT_IB_RDMA_WRITE_IMMED_OP: return post_immediate(handle, arguments);
        case DAT_IB_UD_SEND_OP:
            return on_data_path<Endpoint>(handle, [&](Endpoint& each) { return post_datagram(each, arguments); });
        case DAT_IB_UD_CM_FREE_OP:
        case DAT_IB_UD_AH_FREE_OP:
            return on<Endpoint>(handle, [&](Endpoint& each) { return free_for_datagrams(each, operation, arguments); });
        case dat::explain_failure_op:
            return on<Endpoint>(handle, [&](Endpoint& each) {
                each.connection().log().divert_to(va_arg(arguments, dat::Sentences*));
                return Status::ok();
            });
        case DAT_IB_QUERY_COUNTERS_OP: return query_counters(handle, arguments);
        case DAT_IB_PRINT_COUNTERS_OP: return print_counters(handle, arguments);
        case DAT_IB_START_COUNTERS_OP:
        case DAT_IB_STOP_COUNTERS_OP: return switch_counters(handle, arguments);
        case DAT_IB_OPEN_QUERY_OP: return open_query(static_cast<char*>(handle), arguments);
        case DAT_IB_CLOSE_QUERY_OP: return DAT_IA_CLOSE(handle, DAT_CLOSE_ABRUPT_FLAG);
        default: break;
    }
    if (operation >= DAT_IB_COLLECTIVE_CREATE_MEMBER_OP && operation <= DAT_IB_COLLECTIVE_BARRIER_OP) {
        return fail(not_supported, "hardware collectives (dat_ib_collective_*) are not supported").code();
    }
    return fail(error(DAT_NOT_IMPLEMENTED), "there is no extension operation %d", operation).code();
}

}  // namespace dapl::entry
