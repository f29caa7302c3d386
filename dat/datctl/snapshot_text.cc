#include "dat/datctl/snapshot_text.h"

#include <algorithm>
#include <iostream>
#include <set>

#include "dat/datctl/output.h"

namespace datctl {
namespace {

/// A longer list is summed up.
constexpr size_t max_rows = 16;
/// So many of a summed-up list, and of the findings of one kind, are still shown.
constexpr size_t max_examples = 2;

using Row = std::vector<std::string>;

std::string outstanding(const Record& ep, const std::string& noun) {
    const uint64_t count = ep.number(noun + "s_outstanding");
    return count == 0 ? "" : std::to_string(count) + ", " + ep.digits("oldest_" + noun + "_seconds") + " s old";
}

Row row_of_ep(const Record& ep) {
    return {ep.text("state"),      ep.digits("sends"),         ep.digits("writes"),        ep.digits("reads"),
            ep.digits("receives"), outstanding(ep, "request"), outstanding(ep, "receive"), ep.text("peer")};
}

Row row_of_evd(const Record& evd) {
    std::string waiter = evd.flag("cno_waiter") ? "a thread on CNO " + evd.digits("cno") : "";
    if (evd.flag("waiter")) waiter = "a thread, for " + counted(evd.number("threshold"), "event");
    const bool is_used = evd.number("dequeues") + evd.number("waits") > 0;
    return {evd.text("takes"), evd.digits("events") + " of " + evd.digits("length"),
            is_used ? evd.digits("last_call_seconds") + " s ago" : "never", waiter};
}

std::string sum_up_eps(const LiveAdapter& adapter) {
    std::map<std::string, size_t> states;
    for (const Record& ep : adapter.objects.at("eps")) ++states[ep.text("state")];
    std::string text;
    for (const auto& [state, count] : states) text += std::to_string(count) + ' ' + state + ", ";
    return text + "with " + counted(adapter.sum("eps", "requests_outstanding"), "request") + " and " +
           counted(adapter.sum("eps", "receives_outstanding"), "receive") + " outstanding";
}

std::string sum_up_evds(const LiveAdapter& adapter) {
    const auto waiters =
        std::ranges::count_if(adapter.objects.at("evds"), [](const Record& each) { return each.flag("waiter"); });
    return counted(adapter.sum("evds", "events"), "event") + ", and " + counted(waiters, "waiter");
}

std::string sum_up_pzs(const LiveAdapter& adapter) {
    return in_binary_units(adapter.sum("pzs", "registered_bytes")) + " in " +
           counted(adapter.sum("pzs", "lmrs"), "LMR");
}

/// A kind is a table, or else a sentence for each object.
struct Listing {
    const char* kind;
    const char* label;
    Row heading;
    Row (*row)(const Record&);
    std::string (*sum_up)(const LiveAdapter&) = nullptr;
};

std::vector<Listing> listings() {
    return {
        {"ias",
         "IA",
         {},
         [](const Record& ia) -> Row {
             return {(ia.flag("closed") ? "is closed, and holds " : "holds ") +
                     (ia.text("holds").empty() ? "nothing" : ia.text("holds"))};
         }},
        {"eps",
         "EP",
         {"STATE", "SENDS", "WRITES", "READS", "RECEIVED", "REQUESTS OUT", "RECEIVES OUT", "PEER"},
         row_of_ep,
         sum_up_eps},
        {"evds", "EVD", {"TAKES", "EVENTS", "LAST CALL", "WAITER"}, row_of_evd, sum_up_evds},
        {"srqs",
         "SRQ",
         {},
         [](const Record& srq) -> Row {
             return {"has " + srq.digits("receives_outstanding") + " of " + srq.digits("depth") +
                     " receives posted, for " + counted(srq.number("eps"), "EP") +
                     (srq.flag("failed") ? ", and has failed" : "")};
         }},
        {"service_points",
         "service point",
         {},
         [](const Record& point) -> Row {
             return {'(' + point.text("type") +
                     (point.flag("listening") ? ") listens on" : ") has had its request on") + " qualifier " +
                     point.digits("qualifier")};
         }},
        {"crs",
         "CR",
         {},
         [](const Record& cr) -> Row {
             return {"from " + cr.text("peer") + " has been unanswered for " + cr.digits("seconds") + " s"};
         }},
        {"pzs",
         "PZ",
         {},
         [](const Record& pz) -> Row {
             return {"has " + in_binary_units(pz.number("registered_bytes")) + " registered, and is held by " +
                     (pz.text("held_by").empty() ? "nothing" : pz.text("held_by"))};
         },
         sum_up_pzs},
    };
}

void print_listing(const Listing& listing, const std::vector<const Record*>& records) {
    const std::string label = std::string{"  "} + listing.label;
    std::vector<Row> rows{listing.heading};
    rows[0].insert(rows[0].begin(), label);
    for (const Record* record : records) {
        Row row = listing.row(*record);
        row.back() = row.back().empty() ? "-" : printable(row.back());
        if (listing.heading.empty()) {
            std::cout << label << ' ' << record->digits("id") << ' ' << row.back() << '\n';
        } else {
            row.insert(row.begin(), "  " + record->digits("id"));
            rows.push_back(std::move(row));
        }
    }
    if (rows.size() > 1) print_table(rows);
}

void print_findings(const Snapshot& snapshot, const std::vector<Finding>& findings, const std::string& label,
                    bool is_whole) {
    for (auto first = findings.begin(); first != findings.end();) {
        const auto last =
            std::find_if(first, findings.end(), [&](const Finding& each) { return each.kind != first->kind; });
        const auto shown = is_whole ? last : first + std::min<ptrdiff_t>(last - first, max_examples);
        for (; first != shown; ++first) {
            std::string subject = first->object;
            if (first->adapter != nullptr && (subject.empty() || snapshot.adapters.size() > 1))
                subject += (subject.empty() ? "" : " on ") + first->adapter->text("name");
            std::cout << label << ": " << printable(subject + (subject.empty() ? "" : ": ") + first->cause) << '\n';
            const bool is_fix_repeated = first + 1 != shown && first[1].fix == first->fix;
            if (!first->fix.empty() && !is_fix_repeated) std::cout << "  next: " << printable(first->fix) << '\n';
        }
        if (first != last) std::cout << "  and " << last - first << " more like that\n";
        first = last;
    }
}

}  // namespace

void print_process(const Snapshot& snapshot) {
    std::cout << "process " << snapshot.pid << " of " << printable(snapshot.user) << " on " << printable(host_name())
              << printable((snapshot.rank.empty() ? "" : ", rank " + snapshot.rank) +
                           (snapshot.job.empty() ? "" : ", job " + snapshot.job))
              << ": " << printable(shortened(snapshot.command)) << '\n';
}

void print_objects(const LiveAdapter& adapter, const std::vector<Finding>& findings, bool is_whole) {
    std::cout << printable("adapter " + adapter.text("name") + " (" + adapter.text("device") + ", " +
                           adapter.text("address"))
              << ")\n";
    std::set<const Record*> suspects;
    for (const Finding& each : findings) suspects.insert(each.record);
    for (const Listing& listing : listings()) {
        const std::vector<Record>& records = adapter.objects.at(listing.kind);
        const bool is_summed_up = !is_whole && records.size() > max_rows;
        if (is_summed_up) {
            std::cout << "  " << counted(records.size(), listing.label)
                      << (listing.sum_up != nullptr ? ": " + printable(listing.sum_up(adapter)) : "")
                      << " (--all lists them)\n";
        }
        std::vector<const Record*> shown;
        for (const Record& each : records) {
            if (!is_summed_up || (suspects.contains(&each) && shown.size() < max_examples)) shown.push_back(&each);
        }
        print_listing(listing, shown);
    }
}

void print_judgement(const Snapshot& snapshot, const Judgement& judgement, bool is_whole) {
    print_findings(snapshot, judgement.notes, "note", is_whole);
    if (judgement.waiting_seconds != 0) {
        std::cout << coloured("waiting", Colour::yellow) << ": it has looked for completions since "
                  << judgement.waiting_since() << " (" << judgement.waiting_seconds << " s), and nothing has moved\n"
                  << "  next: look at its peers. If every rank of the job is waiting, and they have no other way to "
                     "each other, it is deadlocked\n";
    }
    print_findings(snapshot, judgement.findings, coloured("looks wrong", Colour::red), is_whole);
    if (judgement.is_fine()) std::cout << coloured("Nothing looks wrong here.", Colour::green) << '\n';
}

}  // namespace datctl
