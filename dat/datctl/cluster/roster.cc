#include "dat/datctl/cluster/roster.h"

#include <poll.h>

namespace datctl::cluster {
namespace {

/// Whether it has all that the coordinator reads, so that a stranger's message cannot end the test.
bool is_hello(const Json& message) {
    const auto field = [&](const char* name) { return message.contains(name) ? message[name] : Json{}; };
    const bool has_card = field("card").is_object() && field("card")["address"].is_string();
    return field("hello").is_number_integer() && field("size").is_number_integer() &&
           field("rank").is_number_integer() && field("pid").is_number_integer() && field("host").is_string() &&
           (message.contains("failure") ? field("failure").is_string() : has_card);
}

}  // namespace

Roster::Roster(const ClusterPlan& plan, std::unique_ptr<OwnedDescriptor> listener, std::vector<Rank>& ranks)
    : plan_{plan}, listener_{std::move(listener)}, ranks_{ranks}, members_(plan.size.value()) {
    Rank missing;
    missing.cause = "it has not come to the rendezvous in " + rounded(plan.wait) +
                    " s (has it been started, and can its host reach this one?)";
    ranks_.assign(members_.size(), missing);
}

void Roster::gather() {
    for (const auto deadline = after(plan_.wait); arrivals_ < std::ssize(members_) && Clock::now() < deadline;)
        listen(deadline);
    has_begun_ = true;
    std::ranges::stable_sort(unnumbered_, {}, [](const Member& each) { return each.hello["host"]; });
    for (int rank = 0; Member & each : unnumbered_) {
        while (ranks_[rank].state != Rank::State::missing) ++rank;
        seat(rank, std::move(each));
    }
    unnumbered_.clear();
}

std::string Roster::cause_for_refusal(const Json& hello) const {
    const int rank = hello["rank"];
    if (hello["hello"] != protocol_version) return "its datctl is of another release";
    if (hello["size"] != members_.size())
        return "it is one of " + hello["size"].dump() + " ranks, and this test has " + std::to_string(members_.size()) +
               " (does another job use that port?)";
    if (has_begun_) return "the test has begun without it (see --wait)";
    if (arrivals_ == std::ssize(members_) || rank < -1 || rank >= std::ssize(members_))
        return "the test has no room for it";
    if (rank >= 0 && ranks_[rank].state != Rank::State::missing)
        return "rank " + std::to_string(rank) + " has come already, from " + ranks_[rank].host;
    return "";
}

void Roster::admit(Member newcomer) {
    if (!is_hello(newcomer.hello)) return;
    if (const std::string cause = cause_for_refusal(newcomer.hello); !cause.empty())
        return newcomer.line->send({{"do", "refuse"}, {"cause", cause}});
    const std::string number = plan_.rank ? "rank " + std::to_string(*plan_.rank) : "the rank";
    newcomer.line->send({{"do", "wait"}, {"coordinator", number + " on " + host_name()}});
    ++arrivals_;
    const int rank = newcomer.hello["rank"];
    if (rank < 0) return unnumbered_.push_back(std::move(newcomer));
    seat(rank, std::move(newcomer));
}

void Roster::seat(int rank, Member member) {
    const Json& hello = member.hello;
    const bool has_failed = hello.contains("failure");
    ranks_[rank] = {.state = has_failed ? Rank::State::failed : Rank::State::present,
                    .cause = hello.value("failure", ""),
                    .host = hello["host"],
                    .address = has_failed ? "" : hello["card"]["address"],
                    .pid = hello["pid"]};
    members_[rank] = std::move(member);
}

void Roster::lose(int rank, Rank::State state, const std::string& cause) {
    owing_.erase(rank);
    if (!ranks_[rank].is_present()) return;
    ranks_[rank].state = state;
    ranks_[rank].cause = cause;
}

void Roster::hear_from(int rank) {
    std::unique_ptr<Line>& line = members_[rank].line;
    while (std::optional<Json> message = line->receive()) {
        if (message->contains("failure")) lose(rank, Rank::State::failed, message->value("failure", ""));
        if (owing_.erase(rank) > 0) answers_[rank] = std::move(*message);
    }
    if (!line->has_ended()) return;
    lose(rank, Rank::State::died, "process " + std::to_string(ranks_[rank].pid) + " has ended during the test");
    line.reset();
}

void Roster::listen(Clock::time_point deadline) {
    if (Clock::now() >= next_heartbeat_) {
        next_heartbeat_ = after(1);
        for (const std::vector<Member>* group : {&members_, &unnumbered_}) {
            for (const Member& each : *group) {
                if (each.line) each.line->send({{"do", "wait"}});
            }
        }
    }
    std::vector<pollfd> lines;
    lines.reserve(members_.size() + newcomers_.size() + 1);
    for (const Member& each : members_) lines.push_back({each.line ? each.line->descriptor() : -1, POLLIN, 0});
    for (const auto& line : newcomers_) lines.push_back({line->descriptor(), POLLIN, 0});
    lines.push_back({listener_->number, POLLIN, 0});
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(std::min(deadline, next_heartbeat_) - Clock::now());
    poll(lines.data(), lines.size(), std::max<int>(wait.count(), 0));

    for (int rank = 0; rank < std::ssize(members_); ++rank) {
        if (lines[rank].revents != 0) hear_from(rank);
    }
    for (std::unique_ptr<Line>& line : newcomers_) {
        if (std::optional<Json> hello = line->receive()) admit({std::move(line), std::move(*hello)});
    }
    std::erase_if(newcomers_, [](const auto& line) { return !line || line->has_ended(); });
    if (const int socket = accept4(listener_->number, nullptr, nullptr, SOCK_CLOEXEC); socket >= 0)
        newcomers_.push_back(std::make_unique<Line>(socket));
}

void Roster::order(int rank, const Json& order) {
    if (!ranks_[rank].is_present()) return;
    members_[rank].line->send(order);
    owing_.insert(rank);
}

std::map<int, Json> Roster::collect_answers() {
    const double patience = plan_.timeout + grace;
    for (const auto deadline = after(patience); !owing_.empty() && Clock::now() < deadline;) listen(deadline);
    while (!owing_.empty()) {
        const int rank = *owing_.begin();
        lose(rank, Rank::State::silent,
             "process " + std::to_string(ranks_[rank].pid) + " has not answered in " + rounded(patience) +
                 " s (is it stopped, or is its host down or cut off?)");
    }
    return std::exchange(answers_, {});
}

void Roster::dismiss(bool is_well) {
    for (const Member& each : members_) {
        if (each.line) each.line->send({{"do", "end"}, {"ok", is_well}});
    }
}

}  // namespace datctl::cluster
