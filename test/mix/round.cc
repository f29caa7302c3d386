#include "test/mix/round.h"

#include <algorithm>
#include <iostream>
#include <utility>

namespace test::mix {
namespace {

using namespace std::chrono_literals;

/// No wait gives up by itself, so a wake-up that is lost shows as a hang.
constexpr auto hang_time = 45s;

bool is_empty(DAT_RETURN result) {
    if (DAT_GET_TYPE(result) == DAT_QUEUE_EMPTY || DAT_GET_TYPE(result) == DAT_TIMEOUT_EXPIRED) return true;
    must(result);
    return false;
}

/// Now and then a thread leaves its work to others for a while.
void dawdle(Random& random) {
    if (random.one_in(512)) std::this_thread::sleep_for(std::chrono::microseconds{random.size_up_to(4000)});
}

/// It may time out, and leave the one event behind.
bool wait_for_two(DAT_EVD_HANDLE evd, DAT_EVENT& event) {
    DAT_COUNT remaining = 0;
    return !is_empty(dat_evd_wait(evd, 200, 2, &event, &remaining));
}

}  // namespace

template <class Body>
void Round::or_fail(Body body) {
    try {
        body();
    } catch (const std::exception& failure) {
        std::string text = "The mix failed on side " + std::to_string(side_) + ": " + failure.what() + '\n';
        for (Link& link : links_) text += link.describe() + '\n';
        std::cerr << text + "To begin with this round, set MIX_SEED=" + std::to_string(plan_.seed) + '\n';
        _exit(1);
    }
}

template <class Body>
void Round::start(Body body) {
    threads_.emplace_back([=, this, random = Random{plan_.seed * 64 + side_ * 32 + threads_.size()}]() mutable {
        or_fail([&] { body(random); });
    });
}

void Round::play() {
    or_fail([&] {
        set_up();
        start_threads();
        await_links(&Link::is_done);
        std::ignore = channel_.swap(true);
        for (Link& link : links_) link.end_in_order();
        await_links(&Link::has_ended);
        tear_down();
    });
}

void Round::set_up() {
    must(dat_cno_create(node_.ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &cno_));
    for (const Style style : plan_.sides.at(side_).evds)
        evds_.push_back(
            node_.make_evd(DAT_EVD_DTO_FLAG | DAT_EVD_SOFTWARE_FLAG, 8000, style == Style::cno ? cno_ : nullptr));
    shared_.emplace(node_, plan_, side_);
    while (plan_.abilities.is_iwarp && shared_->post()) {}

    while (links_.size() < plan_.links.size()) {
        Link& link = links_.emplace_back(node_, plan_, side_, links_.size(), evds_, *shared_);
        while (plan_.abilities.is_iwarp && link.post_receive()) {}
        link.set_peer_memory(channel_.swap(link.memory()));
        if (side_ == 0) {
            start_connect(link.ep(), peer_);
        } else {
            must(dat_cr_accept(node_.next_request(), link.ep(), 0, nullptr));
        }
        expect_event(node_.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
    }
}

void Round::start_threads() {
    const SidePlan& own = plan_.sides.at(side_);
    std::vector<DAT_EVD_HANDLE> polled;
    for (size_t index = 0; index < evds_.size(); ++index) {
        if (own.evds[index] == Style::poll) polled.push_back(evds_[index]);
        if (own.evds[index] == Style::wait) start([this, index](Random& random) { wait(evds_[index], random); });
    }
    start([this, polled](Random& random) { poll(polled, random); });
    start([this, count = std::ranges::count(own.evds, Style::cno)](Random& random) { wait_on_cno(count, random); });
    for (size_t count = 0; count < own.posters; ++count) start([this](Random& random) { post(random); });
}

void Round::await_links(bool (Link::*is_so)()) {
    auto deadline = std::chrono::steady_clock::now() + hang_time;
    for (uint64_t events = events_; !std::ranges::all_of(links_, is_so);) {
        DAT_EVENT event{};
        DAT_COUNT remaining = 0;
        if (!is_empty(dat_evd_wait(node_.connections, 500, 1, &event, &remaining)))
            link_of(event.event_data.connect_event_data.ep_handle).on_connection_event(event.event_number);
        const auto now = std::chrono::steady_clock::now();
        if (std::exchange(events, events_) != events_) deadline = now + hang_time;
        require(now < deadline, "events go on coming");
    }
}

void Round::tear_down() {
    is_over_ = true;
    for (DAT_EVD_HANDLE evd : evds_) Tag{Tag::Kind::stop, 0, 0}.post_to(evd);
    threads_.clear();
    for (Link& link : links_) link.check_memory(channel_.swap(link.free_ep()));
    shared_->finish();

    DAT_EVENT event{};
    require(is_empty(dat_evd_dequeue(node_.connections, &event)), "a connection ends once");
    for (DAT_EVD_HANDLE evd : evds_) {
        require(is_empty(dat_evd_dequeue(evd, &event)), "nothing completes after the connection event");
        must(dat_evd_free(evd));
    }
    must(dat_cno_free(cno_));
    while (!is_empty(dat_evd_dequeue(node_.async_events, &event)))
        require(event.event_number == DAT_ASYNC_ERROR_EP_BROKEN, "no async error is about more than an EP");
}

void Round::post(Random& random) {
    while (!is_over_) {
        Link& link = links_[random.between(0, links_.size() - 1)];
        bool has_posted = true;
        for (size_t count = 1 + random.size_up_to(512); count > 0 && has_posted; --count) {
            has_posted = link.post_request();
            if (!random.one_in(4) && link.post_receive()) has_posted = true;
            if (!random.one_in(4) && shared_->post()) has_posted = true;
        }
        if (!has_posted) std::this_thread::sleep_for(20us);
        dawdle(random);
    }
}

void Round::poll(const std::vector<DAT_EVD_HANDLE>& evds, Random& random) {
    for (size_t left = evds.size(); left > 0;) {
        DAT_EVENT event{};
        if (!is_empty(dat_evd_dequeue(evds[random.between(0, evds.size() - 1)], &event))) {
            left -= dispatch(event);
            dawdle(random);
        } else if (random.one_in(32)) {
            std::this_thread::yield();
        }
    }
}

void Round::wait(DAT_EVD_HANDLE evd, Random& random) {
    for (size_t left = 1; left > 0; dawdle(random)) {
        DAT_EVENT event{};
        DAT_COUNT remaining = 0;
        if (!random.one_in(16) || !wait_for_two(evd, event))
            must(dat_evd_wait(evd, DAT_TIMEOUT_INFINITE, 1, &event, &remaining));
        left -= dispatch(event);
    }
}

void Round::wait_on_cno(size_t evd_count, Random& random) {
    for (size_t left = evd_count; left > 0; dawdle(random)) {
        DAT_EVD_HANDLE evd = nullptr;
        must(dat_cno_wait(cno_, DAT_TIMEOUT_INFINITE, &evd));
        DAT_EVENT event{};
        while (!is_empty(dat_evd_dequeue(evd, &event))) {
            left -= dispatch(event);
            if (random.one_in(4)) break;
        }
        if (random.one_in(16) && wait_for_two(evd, event)) left -= dispatch(event);
    }
}

size_t Round::dispatch(const DAT_EVENT& event) {
    require(event.event_number == DAT_DTO_COMPLETION_EVENT || event.event_number == DAT_SOFTWARE_EVENT,
            "an event is of a kind that was asked for");
    ++events_;
    const Tag tag = Tag::of(event);
    if (tag.kind == Tag::Kind::stop) return 1;
    const DAT_DTO_COMPLETION_EVENT_DATA& completion = event.event_data.dto_completion_event_data;
    Link& link = tag.kind == Tag::Kind::shared_receive ? link_of(completion.ep_handle) : links_.at(tag.link);
    link.on_event(tag, completion);
    return 0;
}

Link& Round::link_of(DAT_EP_HANDLE ep) {
    const auto found = std::ranges::find(links_, ep, &Link::ep);
    require(found != links_.end(), "an event names an EP of this round");
    return *found;
}

}  // namespace test::mix
