#include "dat/datctl/findings.h"

#include <algorithm>
#include <optional>
#include <set>

#include "dat/datctl/output.h"

namespace datctl {
namespace {

/// A shorter wait is taken to be part of a job's normal course.
constexpr uint64_t long_wait_seconds = 3;
/// LMRs look leaked once their number has risen in so many different seconds, and by so many, and never fallen.
constexpr uint64_t min_rises = 3;
constexpr uint64_t min_growth = 64;

using Found = std::optional<Finding>;

bool is_long(const Record& record, std::string_view key) { return record.number(key) >= long_wait_seconds; }
std::string seconds(const Record& record, std::string_view key) { return record.digits(key) + " s"; }

bool is_connected(const Record& ep) {
    return ep.text("state") == "CONNECTED" || ep.text("state") == "DISCONNECT_PENDING";
}

std::string look_at_peer(const Record& ep) {
    if (ep.number("peer_process") == 0) return "run datctl ps and datctl show on the peer's host";
    return "run datctl show " + ep.digits("peer_process") +
           (ep.text("peer_host").empty() ? "" : " on " + ep.text("peer_host"));
}

Found judge_connection(const Record& ep) {
    const std::string peer = ep.text("peer");
    const std::string time = seconds(ep, "seconds");
    const bool is_passive = ep.flag("passive");
    if (!ep.text("failure").empty()) {
        return Finding{
            "connection-failed", "its connection with " + peer + " failed " + time + " ago: " + ep.text("failure"),
            "the program may have ignored that event, as MPI stacks do: mend the cause, and start the job again"};
    }
    if (ep.text("hold_up").empty() || !is_long(ep, "seconds")) return std::nullopt;
    return Finding{is_passive ? "accept-unconfirmed" : "connect-unanswered",
                   (is_passive ? "its accept of " : "its connect to ") + peer + " has had no answer for " + time +
                       ": " + ep.text("hold_up"),
                   look_at_peer(ep)};
}

Found judge_requests(const Record& ep) {
    const std::string peer = ep.text("peer");
    if (ep.flag("peer_lacks_receive")) {
        // Requests go in order, and those that the peer has carried out have been retired.
        if (!is_long(ep, "oldest_request_seconds")) return std::nullopt;
        return Finding{
            "send-waits-for-receive",
            "a send has waited " + seconds(ep, "oldest_request_seconds") + " for " + peer + " to post a receive",
            look_at_peer(ep)};
    }
    if (ep.text("awaited").empty() || !is_long(ep, "awaited_seconds")) return std::nullopt;
    const std::string time = seconds(ep, "awaited_seconds");
    if (ep.flag("awaited_needs_receive") && !ep.flag("rnr_known")) {
        return Finding{"send-waits-for-receive",
                       "a send has waited " + time + " for " + peer + " to post a receive, unless that peer is cut off",
                       look_at_peer(ep)};
    }
    return Finding{"request-unanswered",
                   "its oldest " + ep.text("awaited") + " has had no answer from " + peer + " for " + time +
                       ": that process is stopped, or its host is down or cut off",
                   look_at_peer(ep)};
}

Found judge_receives(const Record& ep) {
    if (!ep.flag("lacks_receive") || !is_long(ep, "last_receive_post_seconds")) return std::nullopt;
    const std::string lack = ep.number("srq") != 0
                                 ? "SRQ " + ep.digits("srq") + " has no receive"
                                 : "no receive has been posted for " + seconds(ep, "last_receive_post_seconds");
    return Finding{"no-receive-posted", "a message from " + ep.text("peer") + " is waiting, and " + lack,
                   "this program must post a receive"};
}

Found judge_evd(const Record& evd) {
    if (evd.number("events") == 0 || !is_long(evd, "last_call_seconds")) return std::nullopt;
    const std::string events = counted(evd.number("events"), "event");
    const std::string time = seconds(evd, "last_call_seconds");
    if (evd.flag("waiter") && evd.number("events") < evd.number("threshold")) {
        return Finding{
            "below-threshold",
            "a thread has waited " + time + " for " + evd.digits("threshold") + " events, and it holds " + events,
            "the threshold of dat_evd_wait may be more than the completions that were asked for"};
    }
    if (evd.flag("waiter") || evd.flag("cno_waiter")) {
        return Finding{"waiter-not-woken",
                       "a thread has slept for " + time + " beside " + events + " of the kind that wakes nobody",
                       "if this program worked with DAPL 2.1, unset DAPL_LEGACY_EVENTS"};
    }
    return Finding{"evd-not-drained", "it holds " + events + ", and nobody has polled it or waited on it for " + time,
                   "the program is busy elsewhere, or is waiting on another EVD"};
}

Found judge_request(const Record& cr) {
    if (!is_long(cr, "seconds")) return std::nullopt;
    return Finding{
        "request-not-accepted",
        "the request from " + cr.text("peer") + " has waited " + seconds(cr, "seconds") + " for an accept or a reject",
        "this program must read its CR EVD, and answer"};
}

Found judge_pz(const Record& pz) {
    if (pz.number("growth_rises") < min_rises || pz.number("lmrs") < pz.number("lmrs_before_growth") + min_growth)
        return std::nullopt;
    return Finding{"lmrs-only-grow",
                   "its LMRs have only grown for " + seconds(pz, "growth_seconds") + ", from " +
                       pz.digits("lmrs_before_growth") + " to " + pz.digits("lmrs") + ", and hold " +
                       in_binary_units(pz.number("registered_bytes")),
                   "look for a dat_lmr_create without its dat_lmr_free, or limit the MPI stack's registration cache"};
}

void examine(const LiveAdapter& adapter, std::vector<Finding>& findings) {
    const auto add = [&](Found found, const char* label, const Record& record) {
        if (!found) return;
        found->adapter = &adapter;
        found->record = &record;
        found->object = label + (' ' + record.digits("id"));
        findings.push_back(std::move(*found));
    };
    if (adapter.flag("device_lost"))
        findings.push_back(
            {"device-lost", "its device has failed or been removed", "see rdma link, and the kernel's log", &adapter});

    // The work of an EP may be complete, and its completion out of sight behind a full EVD.
    std::set<uint64_t> full_evds;
    for (const Record& evd : adapter.objects.at("evds")) {
        if (evd.number("events") >= evd.number("length")) full_evds.insert(evd.number("id"));
    }
    for (const Record& ep : adapter.objects.at("eps")) {
        add(judge_connection(ep), "EP", ep);
        if (is_connected(ep) && !full_evds.contains(ep.number("request_evd"))) add(judge_requests(ep), "EP", ep);
        if (is_connected(ep)) add(judge_receives(ep), "EP", ep);
    }
    for (const Record& cr : adapter.objects.at("crs")) add(judge_request(cr), "CR", cr);
    for (const Record& evd : adapter.objects.at("evds")) add(judge_evd(evd), "EVD", evd);
    for (const Record& pz : adapter.objects.at("pzs")) add(judge_pz(pz), "PZ", pz);
}

/// How a process uses its EVDs, over all of its adapters. Times are in seconds.
struct Conduct {
    explicit Conduct(const Snapshot& snapshot) {
        for (const LiveAdapter& adapter : snapshot.adapters) {
            for (const Record& ep : adapter.objects.at("eps")) {
                has_peer = has_peer || is_connected(ep);
                if (ep.number("request_depth") > 0)
                    still_for = std::min(still_for, ep.number("last_request_post_seconds"));
            }
            for (const Record& evd : adapter.objects.at("evds")) add(evd, snapshot.is_running);
        }
    }

    void add(const Record& evd, bool is_running) {
        still_for = std::min(still_for, evd.number("last_event_seconds"));
        last_call = std::min(last_call, evd.number("last_call_seconds"));
        // MPI stacks keep threads asleep on their other EVDs. One that sleeps here may be a helper too.
        if (evd.text("takes").find("DTO") == std::string::npos) return;
        attending_for = std::max(attending_for, evd.number("polling_seconds"));
        if (!is_running && (evd.flag("waiter") || evd.flag("cno_waiter")))
            attending_for = std::max(attending_for, evd.number("last_call_seconds"));
    }

    bool has_peer{};
    uint64_t still_for = UINT64_MAX;  ///< Since it last posted a request or took an event.
    uint64_t last_call = UINT64_MAX;
    uint64_t attending_for{};  ///< It has been polling or waiting for completions.
};

/// Events may lie in an EVD for as long as the program likes. One that computes answers its peers afterwards.
bool is_only_a_note(const Finding& finding, bool is_computing) {
    return finding.kind == "evd-not-drained" ||
           (is_computing && (finding.kind == "request-not-accepted" || finding.kind == "no-receive-posted"));
}

}  // namespace

const char* Judgement::verdict() const {
    if (!findings.empty()) return "wrong";
    return waiting_seconds != 0 ? "waiting" : "fine";
}

std::string Judgement::waiting_since() const {
    return waiting_seconds != 0 ? in_utc(std::time(nullptr) - static_cast<std::time_t>(waiting_seconds)) : "";
}

Judgement judge(const Snapshot& snapshot) {
    std::vector<Finding> all;
    if (!snapshot.silence.empty()) all.push_back({"no-answer", "an adapter is not shown: " + snapshot.silence, ""});
    for (const LiveAdapter& adapter : snapshot.adapters) examine(adapter, all);
    std::map<std::string, size_t> places;
    for (const Finding& each : all) places.emplace(each.kind, places.size());
    std::ranges::stable_sort(all, {}, [&](const Finding& each) { return places[each.kind]; });

    Judgement judgement;
    const Conduct conduct{snapshot};
    const bool is_computing = snapshot.is_running && conduct.last_call > 0;
    for (Finding& each : all)
        (is_only_a_note(each, is_computing) ? judgement.notes : judgement.findings).push_back(std::move(each));
    const uint64_t waiting_for = std::min(conduct.attending_for, conduct.still_for);
    if (conduct.has_peer && waiting_for >= long_wait_seconds) judgement.waiting_seconds = waiting_for;
    return judgement;
}

}  // namespace datctl
