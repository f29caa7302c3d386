#include "test/mix/plan.h"

#include <dat2/udat.h>

#include <algorithm>
#include <bit>

namespace test::mix {
namespace {

/// Every payload is a stretch of these.
const std::vector<uint8_t>& noise() {
    static const std::vector<uint8_t> bytes = [] {
        std::vector<uint8_t> made(Plan::max_size + (1 << 16));
        std::minstd_rand engine{1};
        for (uint8_t& byte : made) byte = engine() % blanks[0];
        return made;
    }();
    return bytes;
}

class Planner {
public:
    explicit Planner(Plan& plan) : plan_{plan}, abilities_{plan.abilities}, random_{plan.seed} {}

    void plan() {
        for (SidePlan& side : plan_.sides) {
            side.evds.resize(random_.between(1, 4));
            for (Style& style : side.evds) style = static_cast<Style>(random_.between(0, 2));
            side.posters = random_.between(1, 3);
        }
        plan_.links.resize(random_.between(1, 4));
        for (LinkPlan& link : plan_.links) plan_link(link);
        for (SidePlan& side : plan_.sides) side.srq_depth = receive_depth_for(side.srq_arena.buffers.size());
    }

private:
    void plan_link(LinkPlan& link) {
        link.ending = static_cast<Ending>(random_.between(0, abilities_.frees_busy_lmrs ? 4 : 3));
        for (size_t side = 0; side < 2; ++side) {
            EndPlan& end = link.ends[side];
            end.request_depth = 2 + random_.size_up_to(128);
            end.request_evd = random_.between(0, plan_.sides[side].evds.size() - 1);
            end.receive_evd = random_.between(0, plan_.sides[side].evds.size() - 1);
            end.uses_srq = abilities_.has_srq && random_.one_in(3);
        }
        for (size_t side = 0; side < 2; ++side) {
            plan_requests(link, side);
            link.ends[1 - side].receive_depth = receive_depth_for(link.ends[side].requests.size());
        }
        link.ender = random_.between(0, 1);
        link.ends_after = random_.between(1, link.ends[link.ender].requests.size());
    }

    size_t receive_depth_for(size_t messages) { return 1 + (abilities_.is_iwarp ? messages : random_.size_up_to(128)); }

    void plan_requests(LinkPlan& link, size_t side) {
        EndPlan& own = link.ends[side];
        // Some rounds have long runs by one thread, which earn it the bias of a lock.
        const size_t count = 1 + random_.size_up_to(1024);
        const size_t most_bytes = random_.one_in(6) ? Plan::max_size : random_.size_up_to(256 << 10);
        const size_t suppressed_percent = random_.between(0, 4) * 25;
        size_t bytes = 0;
        size_t suppressed_run = 0;
        while (own.requests.size() < count && bytes < Plan::max_size) {
            Request request = plan_request(link, side, most_bytes);
            const bool is_awaited =
                abilities_.reads_wait_for_fences && (request.flags & DAT_COMPLETION_BARRIER_FENCE_FLAG) != 0;
            const bool is_suppressed = random_.between(0, 99) < suppressed_percent && !is_awaited;
            suppressed_run = is_suppressed && suppressed_run + 1 < own.request_depth ? suppressed_run + 1 : 0;
            if (suppressed_run > 0) request.flags |= DAT_COMPLETION_SUPPRESS_FLAG;
            const bool takes_shared = request.kind == Request::Kind::send && link.ends[1 - side].uses_srq;
            bytes += takes_shared ? srq_buffer_size_ : request.payload.size();
            own.requests.push_back(request);
        }
        if (link.ending == Ending::orderly) own.requests.back().flags &= ~DAT_COMPLETION_SUPPRESS_FLAG;
    }

    Request plan_request(LinkPlan& link, size_t side, size_t most_bytes) {
        using enum Request::Kind;
        EndPlan& own = link.ends[side];
        EndPlan& peer = link.ends[1 - side];
        Request request{};
        request.kind = abilities_.is_iwarp && own.requests.empty() ? send : Request::Kind(random_.between(0, 2));
        if (request.kind == read && side == 1 && abilities_.reads_one_way) request.kind = write;
        const bool takes_fence = request.kind != read || !abilities_.reads_wait_for_fences;
        if (random_.one_in(8) && takes_fence) request.flags |= DAT_COMPLETION_BARRIER_FENCE_FLAG;
        if (random_.one_in(8)) request.flags |= DAT_COMPLETION_UNSIGNALLED_FLAG;
        if (request.kind == send && random_.one_in(8)) request.flags |= DAT_COMPLETION_SOLICITED_WAIT_FLAG;
        const bool takes_shared = request.kind == send && peer.uses_srq;
        if (takes_shared) most_bytes = std::min(most_bytes, srq_buffer_size_);

        Request* earlier = own.requests.empty() ? nullptr : &own.requests.back();
        if (earlier != nullptr && earlier->kind == read && request.kind != read &&
            earlier->payload.size() <= most_bytes && random_.one_in(2)) {
            earlier->is_relayed = true;
            request.flags |= DAT_COMPLETION_BARRIER_FENCE_FLAG;
            request.payload = earlier->payload;
            request.local = earlier->local;
        } else {
            const size_t size = random_.size_up_to(most_bytes);
            request.payload = Payload{noise()}.subspan(random_.between(0, noise().size() - size), size);
            request.local =
                add_buffer(own.arena, size, request.kind == read ? abilities_.read_segments : abilities_.segments);
        }

        const size_t size = request.payload.size();
        if (takes_shared) {
            add_buffer(plan_.sides[1 - side].srq_arena, srq_buffer_size_, Plan::max_srq_segments);
        } else if (request.kind == send) {
            request.remote = add_buffer(peer.arena, size + random_.size_up_to(256), abilities_.segments);
        } else {
            request.remote = add_buffer(peer.arena, size, 1);
        }
        return request;
    }

    /// Its segments lie in reverse order, and some may be empty.
    size_t add_buffer(Arena& arena, size_t size, size_t most_segments) {
        std::vector<size_t> cuts{0, size};
        for (size_t more = random_.one_in(2) ? 0 : random_.between(0, most_segments - 1); more > 0; --more)
            cuts.push_back(random_.between(0, size));
        std::ranges::sort(cuts);
        std::vector<Extent>& buffer = arena.buffers.emplace_back(cuts.size() - 1);
        for (size_t index = buffer.size(); index-- > 0;) {
            buffer[index] = {arena.size, cuts[index + 1] - cuts[index]};
            arena.size += buffer[index].length + random_.between(1, 64);
        }
        return arena.buffers.size() - 1;
    }

    Plan& plan_;
    const Abilities& abilities_;
    Random random_;
    size_t srq_buffer_size_ = random_.size_up_to(256 << 10);
};

}  // namespace

size_t Random::size_up_to(size_t most) {
    const size_t power = size_t{1} << between(0, std::bit_width(most));
    return std::min(one_in(4) ? power - 1 + between(0, 2) : between(0, power), most);
}

Plan::Plan(uint64_t seed, const Abilities& abilities) : seed{seed}, abilities{abilities} { Planner{*this}.plan(); }

}  // namespace test::mix
