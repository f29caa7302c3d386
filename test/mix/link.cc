#include "test/mix/link.h"

#include <thread>
#include <utility>

namespace test::mix {

using Kind = Request::Kind;

namespace {

bool is_suppressed(const Request& request) { return (request.flags & DAT_COMPLETION_SUPPRESS_FLAG) != 0; }

}  // namespace

Link::Link(const Node& node, const Plan& plan, size_t side, uint16_t number, std::span<const DAT_EVD_HANDLE> evds,
           SharedReceives& shared)
    : abilities_{plan.abilities},
      plan_{plan.links[number]},
      own_{plan_.ends.at(side)},
      peer_{plan_.ends.at(1 - side)},
      side_{side},
      number_{number},
      request_evd_{evds[own_.request_evd]},
      receive_evd_{evds[own_.receive_evd]},
      shared_{shared},
      memory_{node, own_.arena, side},
      must_succeed_{plan_.ending == Ending::orderly ? own_.requests.size() : 0} {
    for (size_t index = 0; index < own_.requests.size(); ++index) {
        const Request& request = own_.requests[index];
        if (request.kind != Kind::read && (index == 0 || !own_.requests[index - 1].is_relayed))
            memory_.fill(request.local, request.payload);
    }
    for (size_t index = 0; index < peer_.requests.size(); ++index) {
        const Request& request = peer_.requests[index];
        if (request.kind == Kind::read) memory_.fill(request.remote, request.payload);
        if (request.kind == Kind::send) peer_sends_.push_back(index);
    }

    DAT_EP_ATTR attributes = node.defaults();
    attributes.request_completion_flags = DAT_COMPLETION_UNSIGNALLED_FLAG;
    attributes.max_request_dtos = static_cast<DAT_COUNT>(own_.request_depth);
    attributes.max_recv_dtos = static_cast<DAT_COUNT>(own_.receive_depth);
    attributes.max_request_iov = attributes.max_recv_iov = static_cast<DAT_COUNT>(abilities_.segments);
    must(own_.uses_srq
             ? dat_ep_create_with_srq(node.ia, node.pz, receive_evd_, request_evd_, node.connections, shared.handle(),
                                      &attributes, &ep_)
             : dat_ep_create(node.ia, node.pz, receive_evd_, request_evd_, node.connections, &attributes, &ep_));
}

bool Link::post_request() {
    const std::scoped_lock lock{lock_};
    if (!takes_posts() || posted_ == own_.requests.size() || posted_ - settled_ == own_.request_depth) return false;
    if (abilities_.is_iwarp && side_ == 1 && arrived_ == 0) return false;

    const Request& request = own_.requests[posted_];
    if (abilities_.reads_wait_for_fences && request.kind == Kind::read && settled_ < fenced_) return false;
    if ((request.flags & DAT_COMPLETION_BARRIER_FENCE_FLAG) != 0) fenced_ = posted_ + 1;
    auto segments = memory_.segments(request.local);
    const auto count = static_cast<DAT_COUNT>(segments.size());
    const DAT_DTO_COOKIE cookie = Tag{Tag::Kind::request, number_, posted_++}.as_cookie();
    const auto flags = static_cast<DAT_COMPLETION_FLAGS>(request.flags);
    if (request.kind == Kind::send) {
        must(dat_ep_post_send(ep_, count, segments.data(), cookie, flags));
    } else {
        const auto [offset, length] = peer_.arena.buffers[request.remote][0];
        const DAT_RMR_TRIPLET remote{peer_memory_.virtual_address + offset, static_cast<DAT_SEG_LENGTH>(length),
                                     peer_memory_.rmr_context};
        const auto post = request.kind == Kind::write ? dat_ep_post_rdma_write : dat_ep_post_rdma_read;
        must(post(ep_, count, segments.data(), cookie, &remote, flags));
    }
    if (plan_.ender == side_ && posted_ == plan_.ends_after) end_early();
    return true;
}

bool Link::post_receive() {
    const std::scoped_lock lock{lock_};
    if (own_.uses_srq || !takes_posts() || posted_receives_ == peer_sends_.size() ||
        posted_receives_ - received_.size() == own_.receive_depth)
        return false;
    auto segments = memory_.segments(peer_.requests[peer_sends_[posted_receives_]].remote);
    const Tag tag{Tag::Kind::receive, number_, posted_receives_++};
    must(dat_ep_post_recv(ep_, static_cast<DAT_COUNT>(segments.size()), segments.data(), tag.as_cookie(), plain));
    return true;
}

void Link::end_early() {
    switch (plan_.ending) {
        case Ending::orderly: return;
        case Ending::abrupt: return must(dat_ep_disconnect(ep_, DAT_CLOSE_ABRUPT_FLAG));
        case Ending::graceful: must_succeed_ = posted_; return must(dat_ep_disconnect(ep_, DAT_CLOSE_GRACEFUL_FLAG));
        case Ending::free_ep: is_freed_ = true; return must(dat_ep_free(ep_));
        case Ending::free_lmr:
            is_freed_ = true;
            memory_.free_lmr();
            std::this_thread::sleep_for(std::chrono::milliseconds{1});  // For the work that is left to meet the free.
            return must(dat_ep_disconnect(ep_, DAT_CLOSE_ABRUPT_FLAG));
    }
}

void Link::end_in_order() {
    if (plan_.ending == Ending::orderly && plan_.ender == side_) must(dat_ep_disconnect(ep_, DAT_CLOSE_GRACEFUL_FLAG));
}

void Link::on_connection_event(DAT_EVENT_NUMBER number) {
    const std::scoped_lock lock{lock_};
    require(!std::exchange(has_connection_event_, true), "a connection ends once");
    require(number == DAT_CONNECTION_EVENT_DISCONNECTED ||
                (number == DAT_CONNECTION_EVENT_BROKEN && plan_.ending != Ending::orderly),
            "event " + std::to_string(number) + " suits the ending");
    Tag{Tag::Kind::end_of_requests, number_, 0}.post_to(request_evd_);
    Tag{Tag::Kind::end_of_receives, number_, 0}.post_to(receive_evd_);
}

void Link::on_event(const Tag& tag, const DAT_DTO_COMPLETION_EVENT_DATA& completion) {
    const std::scoped_lock lock{lock_};
    if (tag.kind == Tag::Kind::end_of_requests) {
        settle_suppressed_up_to(posted_);
        have_requests_ended_ = true;
    } else if (tag.kind == Tag::Kind::end_of_receives) {
        require(own_.uses_srq || received_.size() == posted_receives_,
                "every receive completes before the connection event");
        have_receives_ended_ = true;
    } else {
        require(completion.ep_handle == ep_, "a completion names its EP");
        if (tag.kind == Tag::Kind::request) return on_request(tag.index, completion);
        on_receive(tag, completion);
    }
}

void Link::on_request(uint32_t index, const DAT_DTO_COMPLETION_EVENT_DATA& completion) {
    require(!have_requests_ended_, "no request completes after the connection event");
    require(index >= settled_ && index < posted_, "requests complete once, and in order");
    settle_suppressed_up_to(index);
    const Request& request = own_.requests[index];
    if (completion.status == DAT_DTO_SUCCESS) {
        require(!is_suppressed(request), "the success of a suppressed request has no event");
        require(completion.transfered_length == request.payload.size(), "a request completes with its length");
    } else if (index < must_succeed_) {
        throw std::runtime_error{name_of(request, true) + " has status " + std::to_string(completion.status)};
    }
    settle_next(completion.status == DAT_DTO_SUCCESS);
}

void Link::settle_suppressed_up_to(size_t end) {
    while (settled_ < end) {
        require(is_suppressed(own_.requests[settled_]), "every request that is not suppressed has its event");
        settle_next(true);
    }
}

void Link::settle_next(bool has_succeeded) {
    if (has_succeeded) {
        require(succeeded_ == settled_, "every request after one that has failed has an event that says it failed");
        ++succeeded_;
    }
    const Request& request = own_.requests[settled_++];
    if (!request.is_relayed) memory_.take_back(request.local);
}

void Link::on_receive(const Tag& tag, const DAT_DTO_COMPLETION_EVENT_DATA& completion) {
    require(!have_receives_ended_, "no receive completes after the connection event");
    require(received_.size() < peer_sends_.size(), "no more receives complete than there are sends");
    const size_t place = peer_sends_[received_.size()];
    if (own_.uses_srq) {
        shared_.on_completion(tag.index);
        received_.push_back(tag.index);
    } else {
        require(tag.index == received_.size(), "receives complete once, and in order");
        memory_.take_back(received_.emplace_back(peer_.requests[place].remote));
    }
    if (completion.status != DAT_DTO_SUCCESS) return;
    require(++arrived_ == received_.size(), "no receive succeeds after one that has failed");
    require(completion.transfered_length == peer_.requests[place].payload.size(), "a receive has its message's length");
    // The writes before a send have landed by now.
    for (size_t index = arrived_ > 1 ? peer_sends_[arrived_ - 2] : 0; index < place; ++index) {
        if (peer_.requests[index].kind == Kind::write) memory_.take_back(peer_.requests[index].remote);
    }
}

bool Link::is_done() {
    if (plan_.ending != Ending::orderly) return has_ended();
    const std::scoped_lock lock{lock_};
    return succeeded_ == own_.requests.size() && arrived_ == peer_sends_.size();
}

bool Link::has_ended() {
    const std::scoped_lock lock{lock_};
    if (!have_requests_ended_ || !have_receives_ended_) return false;
    memory_.take_all_back();
    return true;
}

std::string Link::describe() {
    using std::to_string;
    const std::scoped_lock lock{lock_};
    std::string outstanding;
    for (size_t index = settled_; index < std::min<size_t>(posted_, settled_ + 4); ++index)
        outstanding += "\n    waiting for " + name_of(own_.requests[index], true);
    return "link " + to_string(number_) + " (ending " + to_string(static_cast<int>(plan_.ending)) + " by side " +
           to_string(plan_.ender) + " after " + to_string(plan_.ends_after) + "): of " +
           to_string(own_.requests.size()) + " requests, " + to_string(posted_) + " posted and " + to_string(settled_) +
           " complete; of " + to_string(peer_sends_.size()) + " receives, " + to_string(posted_receives_) +
           " posted and " + to_string(received_.size()) + " complete" + (has_connection_event_ ? "; ended" : "") +
           outstanding;
}

std::string Link::name_of(const Request& request, bool is_own) const {
    constexpr std::array kinds{"send", "write", "read"};
    return std::string{is_own ? "our " : "the peer's "} + kinds.at(static_cast<size_t>(request.kind)) + " (request " +
           std::to_string(&request - (is_own ? own_ : peer_).requests.data()) + " of link " + std::to_string(number_) +
           ", " + std::to_string(request.payload.size()) + " bytes, flags " + std::to_string(request.flags) + ')';
}

Link::Tally Link::free_ep() {
    if (plan_.ending != Ending::free_ep || !is_freed_) must(dat_ep_free(ep_));
    return {posted_, succeeded_};
}

void Link::check_memory(const Tally& peer) {
    for (size_t index = 0; index < own_.requests.size(); ++index) {
        const Request& request = own_.requests[index];
        const std::string name = "the buffer of " + name_of(request, true);
        if (index > 0 && own_.requests[index - 1].is_relayed) continue;
        if (request.kind != Kind::read || index < succeeded_) {
            memory_.expect(request.local, request.payload, name);
        } else {
            memory_.expect_nothing_private(request.local, name);
        }
    }
    check_peer_requests(peer);
    memory_.free_lmr();
    memory_.expect_blank();
}

void Link::check_peer_requests(const Tally& peer) const {
    // On iWARP, a send or a write succeeds once TCP has it.
    const size_t known = abilities_.is_iwarp && plan_.ending != Ending::orderly ? 0 : peer.succeeded;
    const size_t done = std::max(known, arrived_ > 0 ? peer_sends_[arrived_ - 1] + 1 : 0);
    size_t sends = 0;
    for (size_t index = 0; index < peer_.requests.size(); ++index) {
        const Request& request = peer_.requests[index];
        const std::string name = "the target of " + name_of(request, false);
        const Memory* memory = &memory_;
        size_t buffer = request.remote;
        if (request.kind == Kind::send) {
            const size_t ordinal = sends++;
            if (index < done && ordinal >= arrived_)
                throw std::runtime_error{name_of(request, false) + " has had no error, and has not arrived"};
            if (own_.uses_srq) {
                if (ordinal >= received_.size()) continue;
                memory = &shared_.memory();
                buffer = received_[ordinal];
            }
        }
        if (index < done || request.kind == Kind::read) {
            memory->expect(buffer, request.payload, name);
        } else if (index < peer.posted) {
            memory->expect_nothing_private(buffer, name);
        } else {
            memory->expect(buffer, {}, name);
        }
    }
}

}  // namespace test::mix
