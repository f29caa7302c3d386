#include "dat/datctl/cluster/links.h"

#include <cstring>

namespace datctl::cluster {
namespace {

/// A receive is replaced only after its message has been looked at, and on iWARP no message can wait for that.
constexpr int receives = 2;

}  // namespace

Links::Links(const std::string& adapter)
    : memory_(size_t{block_count} * block_size + size_t{max_peers} * message_size),
      consumer_{adapter},
      region_{consumer_.register_memory(memory_)},
      connections_{
          consumer_.make_evd(4 * max_peers, static_cast<DAT_EVD_FLAGS>(DAT_EVD_CONNECTION_FLAG | DAT_EVD_CR_FLAG))},
      completions_{consumer_.make_evd(max_peers * (receives + window), DAT_EVD_DTO_FLAG)},
      location_{consumer_.listen(0, connections_)} {}

Json Links::card() const {
    return {{"address", format_address(location_.address)},
            {"qualifier", location_.qualifier},
            {"block", reinterpret_cast<uintptr_t>(&memory_[size_t{2} * block_size])},
            {"key", region_.remote_key}};
}

void Links::post_receive(const Link& link) const {
    DAT_LMR_TRIPLET inbox = segment(link.inbox);
    check("dat_ep_post_recv", dat_ep_post_recv(link.ep, 1, &inbox, {.as_64 = 1}, DAT_COMPLETION_DEFAULT_FLAG));
}

Link& Links::add_link(const Json& peer) {
    if (links_.size() == max_peers) throw Failure{"the coordinator names too many peers"};
    const size_t inbox = size_t{block_count} * block_size + links_.size() * message_size;
    Link& link = links_[peer.at("rank")];
    link = {.is_dialled = peer.at("dials"),
            .ep = consumer_.make_ep(completions_, connections_, receives, window),
            .remote = {peer.at("card").at("block"), block_size, peer.at("card").at("key")},
            .inbox = std::span{memory_}.subspan(inbox, message_size)};
    consumer_.keep_failure_of(link.ep, link.failure);
    for (int count = 0; count < receives; ++count) post_receive(link);
    return link;
}

void Links::accept(DAT_CR_HANDLE request, uint32_t job) {
    DAT_CR_PARAM asked{};
    check("dat_cr_query", dat_cr_query(request, DAT_CR_FIELD_ALL, &asked));
    Caller caller{};
    if (asked.private_data_size >= DAT_COUNT{sizeof caller}) std::memcpy(&caller, asked.private_data, sizeof caller);
    const auto link = links_.find(static_cast<int>(ntohl(caller.rank)));
    if (ntohl(caller.job) != job || link == links_.end() ||
        dat_cr_accept(request, link->second.ep, 0, nullptr) != DAT_SUCCESS)
        dat_cr_reject(request, 0, nullptr);
}

std::map<int, std::string> Links::connect(int rank, uint32_t job, const Json& peers, double timeout) {
    std::map<int, std::string> failures;
    std::map<DAT_EP_HANDLE, int> undecided;
    const auto fail = [&](int peer, const std::string& own_words) {
        const char* told = links_.at(peer).failure.data();
        failures[peer] = *told != '\0' ? told : own_words;
    };
    for (const Json& peer : peers) {
        const Link& link = add_link(peer);
        sockaddr_in6 address = parse_address(peer.at("card").at("address"));
        Caller caller{htonl(job), htonl(rank)};
        const DAT_RETURN result =
            !link.is_dialled ? DAT_RETURN{DAT_SUCCESS}
                             : dat_ep_connect(link.ep, reinterpret_cast<sockaddr*>(&address),
                                              peer.at("card").at("qualifier"), static_cast<DAT_TIMEOUT>(timeout * 1e6),
                                              sizeof caller, &caller, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG);
        if (result == DAT_SUCCESS) undecided[link.ep] = peer.at("rank");
        if (result != DAT_SUCCESS) fail(peer.at("rank"), describe(result));
    }

    // A connect's own timeout comes first, since it knows more of the cause.
    constexpr DAT_TIMEOUT between_looks = 100'000;
    for (const auto deadline = after(timeout + 1); !undecided.empty() && Clock::now() < deadline;) {
        DAT_EVENT event{};
        DAT_COUNT remaining = 0;
        if (dat_evd_wait(connections_, between_looks, 1, &event, &remaining) != DAT_SUCCESS) continue;
        if (event.event_number == DAT_CONNECTION_REQUEST_EVENT) {
            accept(event.event_data.cr_arrival_event_data.cr_handle, job);
        } else if (const auto decided = undecided.extract(event.event_data.connect_event_data.ep_handle)) {
            if (event.event_number != DAT_CONNECTION_EVENT_ESTABLISHED)
                fail(decided.mapped(), describe(event.event_number));
        }
    }
    for (const auto& [ep, peer] : undecided) fail(peer, "the connection was not made in time");
    return failures;
}

}  // namespace datctl::cluster
