#include "dat/datctl/session.h"

#include <arpa/inet.h>
#include <endian.h>
#include <netdb.h>
#include <sched.h>

#include <array>
#include <bit>
#include <boost/algorithm/hex.hpp>
#include <cstring>
#include <utility>

#include "dat/datctl/output.h"

namespace datctl {
namespace {

constexpr std::string_view raw_prefix = "raw:";
using RawAddress = std::array<uint8_t, sizeof(sockaddr_in6)>;

}  // namespace

sockaddr_in6 widen(const sockaddr& address) {
    sockaddr_in6 wide{};
    std::memcpy(&wide, &address, address.sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof wide);
    return wide;
}

OpenAdapter open_adapter(const std::string& name) {
    DAT_EVD_HANDLE async_events = nullptr;
    DAT_IA_HANDLE ia = nullptr;
    HeldMessages messages;
    const DAT_RETURN result = dat_ia_open(name.c_str(), 8, &async_events, &ia);
    if (result == DAT_SUCCESS) return OpenAdapter{ia};
    const std::string start = "cannot open " + name + ": ";
    const std::string cause = messages.take(start);
    throw Failure{start + (cause.empty() ? describe(result) : cause) + ". See also datctl check " + name};
}

std::string format_address(const sockaddr_in6& address) {
    std::array<char, NI_MAXHOST> host{};
    const bool is_ip = address.sin6_family == AF_INET || address.sin6_flowinfo == 0;
    if (is_ip && getnameinfo(reinterpret_cast<const sockaddr*>(&address), sizeof address, host.data(), host.size(),
                             nullptr, 0, NI_NUMERICHOST) == 0) {
        return host.data();
    }
    std::string text{raw_prefix};
    boost::algorithm::hex_lower(std::bit_cast<RawAddress>(address), std::back_inserter(text));
    return text;
}

std::string Location::text() const { return format_address(address) + " qualifier " + std::to_string(qualifier); }

sockaddr_in6 parse_address(const std::string& text) {
    if (text.starts_with(raw_prefix)) {
        RawAddress raw{};
        const std::string digits = text.substr(raw_prefix.size());
        if (digits.size() != 2 * raw.size() ||
            digits.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos) {
            throw Failure{"\"" + text + "\" is not a raw address: it needs 56 hexadecimal digits"};
        }
        boost::algorithm::unhex(digits, raw.begin());
        return std::bit_cast<sockaddr_in6>(raw);
    }
    addrinfo* first = nullptr;
    if (const int problem = getaddrinfo(text.c_str(), nullptr, nullptr, &first); problem != 0) {
        throw Failure{"cannot resolve \"" + text + "\": " + gai_strerror(problem)};
    }
    const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner{first, &freeaddrinfo};
    for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
        if (each->ai_family == AF_INET) return widen(*each->ai_addr);
    }
    return widen(*first->ai_addr);
}

DAT_RMR_TRIPLET swap_for_wire(const DAT_RMR_TRIPLET& triplet) {
    return {htobe64(triplet.virtual_address), htobe32(triplet.segment_length), htobe32(triplet.rmr_context)};
}

Session::Session(const std::string& adapter) : adapter_{adapter}, ia_{open_adapter(adapter)} {
    check("dat_ia_query", dat_ia_query(ia(), nullptr, DAT_IA_FIELD_ALL, &limits_, 0, nullptr));
    check("dat_pz_create", dat_pz_create(ia(), &pz_));
    connections_ = make_evd(8, DAT_EVD_CONNECTION_FLAG);
    completions_ = make_evd(8 * window, DAT_EVD_DTO_FLAG);
}

sockaddr_in6 Session::address() const { return widen(*limits_.ia_address_ptr); }

DAT_EVD_HANDLE Session::make_evd(DAT_COUNT length, DAT_EVD_FLAGS flags) const {
    DAT_EVD_HANDLE evd = nullptr;
    check("dat_evd_create", dat_evd_create(ia(), length, nullptr, flags, &evd));
    return evd;
}

void Session::free_endpoint() {
    if (ep_ != nullptr) check("dat_ep_free", dat_ep_free(std::exchange(ep_, nullptr)));
    if (lmr_ != nullptr) check("dat_lmr_free", dat_lmr_free(std::exchange(lmr_, nullptr)));
    memory_.reset();
    DAT_EVENT stale{};
    for (DAT_EVD_HANDLE evd : {completions_, connections_}) {
        while (dat_evd_dequeue(evd, &stale) == DAT_SUCCESS) {}
    }
}

void Session::make_endpoint(uint32_t largest_message) {
    free_endpoint();
    const uint64_t limit = std::min<uint64_t>({max_area_size, limits_.max_message_size, limits_.max_rdma_size});
    if (largest_message > limit)
        throw Failure{"a message of " + counted(largest_message, "byte") + " is too long: the limit on " + adapter_ +
                      " is " + in_binary_units(limit)};
    area_size_ = std::max(largest_message, min_area_size);
    memory_.reset(static_cast<uint8_t*>(std::calloc(area_count, area_size_)));
    if (!memory_) throw Failure{"there is no memory for three areas of " + in_binary_units(area_size_)};
    check("dat_lmr_create",
          dat_lmr_create(ia(), DAT_MEM_TYPE_VIRTUAL, {memory_.get()}, exposed().segment_length, pz_,
                         DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr_, &local_key_, &remote_key_, nullptr, nullptr));

    DAT_EP_ATTR attributes{};
    attributes.max_recv_dtos = attributes.max_request_dtos = 2 * window;
    attributes.max_recv_iov = attributes.max_request_iov = 1;
    attributes.max_rdma_read_in = attributes.max_rdma_read_out =
        std::min({16, limits_.max_rdma_read_per_ep_in, limits_.max_rdma_read_per_ep_out});
    check("dat_ep_create", dat_ep_create(ia(), pz_, completions_, completions_, connections_, &attributes, &ep_));
    for (int count = 0; count < attributes.max_recv_dtos; ++count) post_receive();
}

bool Session::poll(DAT_DTO_COMPLETION_EVENT_DATA& completion) const {
    DAT_EVENT event;
    for (int attempt = 0; attempt < 2000; ++attempt) {
        if (dat_evd_dequeue(completions_, &event) != DAT_SUCCESS) continue;
        completion = event.event_data.dto_completion_event_data;
        return true;
    }
    sched_yield();  // The peer may be waiting for this core.
    return false;
}

}  // namespace datctl
