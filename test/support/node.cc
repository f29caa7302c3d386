#include "test/support/node.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <utility>

namespace test {
namespace {

[[noreturn]] void give_up(const char* file, int line, const std::string& cause) {
    throw std::runtime_error{std::string{file} + ':' + std::to_string(line) + ": " + cause};
}

}  // namespace

std::string adapter_name() {
    const char* name = std::getenv("DAPL_TEST_ADAPTER");
    return name != nullptr ? name : "ofa-v2-shm";
}

std::string describe(DAT_RETURN result) {
    const char* type = nullptr;
    const char* subtype = nullptr;
    dat_strerror(result, &type, &subtype);
    return std::string{type} + ' ' + subtype;
}

void must(DAT_RETURN result, const char* file, int line) {
    if (result != DAT_SUCCESS) give_up(file, line, describe(result));
}

DAT_EVENT next_event(DAT_EVD_HANDLE evd, const char* file, int line) {
    DAT_EVENT event{};
    DAT_COUNT remaining = 0;
    must(dat_evd_wait(evd, patience, 1, &event, &remaining), file, line);
    return event;
}

DAT_EVENT expect_event(DAT_EVD_HANDLE evd, int number, const char* file, int line) {
    const DAT_EVENT event = next_event(evd, file, line);
    if (static_cast<int>(event.event_number) != number) {
        give_up(file, line, "event " + std::to_string(event.event_number) + " in place of " + std::to_string(number));
    }
    return event;
}

DAT_DTO_COMPLETION_EVENT_DATA next_completion(DAT_EVD_HANDLE evd, const char* file, int line) {
    return next_event(evd, file, line).event_data.dto_completion_event_data;
}

DAT_DTO_COMPLETION_EVENT_DATA expect_success(DAT_EVD_HANDLE evd, const char* file, int line) {
    const auto completion = next_completion(evd, file, line);
    if (completion.status != DAT_DTO_SUCCESS)
        give_up(file, line, "completion status " + std::to_string(completion.status));
    return completion;
}

bool stays_empty(DAT_EVD_HANDLE evd) {
    DAT_EVENT event{};
    DAT_COUNT remaining = 0;
    return DAT_GET_TYPE(dat_evd_wait(evd, a_moment, 1, &event, &remaining)) == DAT_TIMEOUT_EXPIRED;
}

DAT_IB_EXTENSION_EVENT_DATA extension_of(const DAT_EVENT& event) {
    DAT_IB_EXTENSION_EVENT_DATA extension{};
    std::memcpy(&extension, event.event_extension_data, sizeof extension);
    return extension;
}

DAT_EP_PARAM query(DAT_EP_HANDLE ep) {
    DAT_EP_PARAM param{};
    must(dat_ep_query(ep, DAT_EP_FIELD_ALL, &param));
    return param;
}

DAT_EP_STATE state_of(DAT_EP_HANDLE ep) { return query(ep).ep_state; }

std::vector<uint8_t> pattern(size_t size, unsigned seed) {
    std::vector<uint8_t> bytes(size);
    for (size_t at = 0; at < size; ++at)
        bytes[at] = static_cast<uint8_t>((at + at / 251 + size_t{seed} * 37) % 255 + 1);
    return bytes;
}

DAT_LMR_TRIPLET Buffer::local(size_t offset, std::optional<size_t> length) const {
    return {reinterpret_cast<uintptr_t>(bytes.data()) + offset,
            static_cast<DAT_SEG_LENGTH>(length.value_or(bytes.size() - offset)), local_key};
}

DAT_RMR_TRIPLET Buffer::remote(size_t offset, std::optional<size_t> length) const {
    const DAT_LMR_TRIPLET range = local(offset, length);
    return {range.virtual_address, range.segment_length, remote_key};
}

std::vector<DAT_LMR_TRIPLET> Buffer::pieces(size_t count) const {
    std::vector<DAT_LMR_TRIPLET> segments;
    for (size_t piece = 0; piece < count; ++piece) {
        const size_t start = bytes.size() * piece / count;
        segments.push_back(local(start, bytes.size() * (piece + 1) / count - start));
    }
    return segments;
}

bool Buffer::is_untouched() const {
    return std::all_of(bytes.begin(), bytes.end(), [](uint8_t byte) { return byte == 0; });
}

Node::Node(const std::string& name) {
    must(dat_ia_open(name.c_str(), 64, &async_events, &ia));
    must(dat_ia_query(ia, nullptr, DAT_IA_FIELD_ALL, &limits, DAT_PROVIDER_FIELD_ALL, &provider));
    must(dat_pz_create(ia, &pz));
    arrivals = make_evd(DAT_EVD_CR_FLAG, 512);
    connections = make_evd(DAT_EVD_CONNECTION_FLAG, 512);
    receives = make_evd(DAT_EVD_DTO_FLAG, 512);
    requests = make_evd(DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG, 512);
    ep = make_ep();
}

void Node::close() {
    if (ia != nullptr) dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG);
    ia = nullptr;
}

DAT_EVD_HANDLE Node::make_evd(int flags, DAT_COUNT length, DAT_CNO_HANDLE cno) const {
    DAT_EVD_HANDLE evd = nullptr;
    must(dat_evd_create(ia, length, cno, static_cast<DAT_EVD_FLAGS>(flags), &evd));
    return evd;
}

DAT_EP_HANDLE Node::make_ep(const DAT_EP_ATTR* with, DAT_SRQ_HANDLE srq) const {
    DAT_EP_HANDLE made = nullptr;
    must(srq != nullptr ? dat_ep_create_with_srq(ia, pz, receives, requests, connections, srq, with, &made)
                        : dat_ep_create(ia, pz, receives, requests, connections, with, &made));
    return made;
}

DAT_EP_ATTR Node::datagram_attributes() const {
    DAT_EP_ATTR attributes = defaults();
    attributes.service_type = static_cast<DAT_SERVICE_TYPE>(DAT_IB_SERVICE_TYPE_UD);
    attributes.max_message_size = 256;
    return attributes;
}

Buffer& Node::buffer(std::vector<uint8_t> bytes, int rights, DAT_PZ_HANDLE zone) {
    Buffer& made = buffers.emplace_back();
    made.bytes = std::move(bytes);
    must(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, {made.bytes.data()}, made.bytes.size(), zone != nullptr ? zone : pz,
                        static_cast<DAT_MEM_PRIV_FLAGS>(rights), DAT_VA_TYPE_VA, &made.lmr, &made.local_key,
                        &made.remote_key, nullptr, nullptr));
    return made;
}

std::string Node::named(const std::string& name) const {
    for (const auto& each :
         std::span{provider.provider_specific_attr, static_cast<size_t>(provider.num_provider_specific_attr)}) {
        if (each.name == name) return each.value;
    }
    return {};
}

DAT_CONN_QUAL Node::listen() {
    if (psp == nullptr) must(dat_psp_create_any(ia, &qualifier, arrivals, DAT_PSP_CONSUMER_FLAG, &psp));
    return qualifier;
}

DAT_CONN_QUAL Node::free_qualifier() {
    listen();
    must(dat_psp_free(std::exchange(psp, nullptr)));
    return qualifier;
}

void Node::start_connect(DAT_EP_HANDLE from, Node& server, std::span<const uint8_t> private_data,
                         DAT_TIMEOUT timeout) const {
    must(dat_ep_connect(from != nullptr ? from : ep, server.limits.ia_address_ptr,
                        server.qualifier != 0 ? server.qualifier : server.listen(), timeout,
                        static_cast<DAT_COUNT>(private_data.size()), const_cast<uint8_t*>(private_data.data()),
                        DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
}

DAT_CR_HANDLE Node::next_request() const { return next_event(arrivals).event_data.cr_arrival_event_data.cr_handle; }

void connect(Node& client, DAT_EP_HANDLE client_ep, Node& server, DAT_EP_HANDLE server_ep) {
    client.start_connect(client_ep, server);
    must(dat_cr_accept(server.next_request(), server_ep, 0, nullptr));
    expect_event(client.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    expect_event(server.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
}

std::pair<DAT_EVENT, DAT_EVENT> resolve(Node& client, DAT_EP_HANDLE client_ep, Node& server, DAT_EP_HANDLE server_ep) {
    auto question = pattern(5, 1);
    auto answer = pattern(7, 2);
    client.start_connect(client_ep, server, question);
    const DAT_EVENT arrival = expect_event(server.arrivals, DAT_IB_UD_CONNECTION_REQUEST_EVENT);
    must(dat_cr_accept(arrival.event_data.cr_arrival_event_data.cr_handle, server_ep, 7, answer.data()));
    return {expect_event(client.connections, DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED),
            expect_event(server.connections, DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED)};
}

DAT_RETURN send(DAT_EP_HANDLE ep, DAT_LMR_TRIPLET segment, uint64_t value, int flags) {
    return dat_ep_post_send(ep, 1, &segment, cookie(value), static_cast<DAT_COMPLETION_FLAGS>(flags));
}

DAT_RETURN receive(DAT_EP_HANDLE ep, DAT_LMR_TRIPLET segment, uint64_t value, int flags) {
    return dat_ep_post_recv(ep, 1, &segment, cookie(value), static_cast<DAT_COMPLETION_FLAGS>(flags));
}

DAT_RETURN write(DAT_EP_HANDLE ep, DAT_LMR_TRIPLET segment, DAT_RMR_TRIPLET remote, uint64_t value, int flags) {
    return dat_ep_post_rdma_write(ep, 1, &segment, cookie(value), &remote, static_cast<DAT_COMPLETION_FLAGS>(flags));
}

DAT_RETURN read(DAT_EP_HANDLE ep, DAT_LMR_TRIPLET segment, DAT_RMR_TRIPLET remote, uint64_t value, int flags) {
    return dat_ep_post_rdma_read(ep, 1, &segment, cookie(value), &remote, static_cast<DAT_COMPLETION_FLAGS>(flags));
}

}  // namespace test
