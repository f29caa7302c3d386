// datctl ps and datctl show.
#include <boost/algorithm/string/join.hpp>
#include <future>
#include <iostream>
#include <nlohmann/json.hpp>
#include <thread>

#include "dat/datctl/commands.h"
#include "dat/datctl/failure.h"
#include "dat/datctl/output.h"
#include "dat/datctl/rates.h"
#include "dat/datctl/snapshot_text.h"

namespace datctl {
namespace {

Json json_of(const Record& record) {
    Json fields = Json::object();
    for (const auto& [key, value] : record.fields)
        std::visit([&, &key = key](const auto& each) { fields[key] = each; }, value);
    return fields;
}

Json json_of(const std::vector<Finding>& findings) {
    Json list = Json::array();
    for (const Finding& each : findings) {
        list.push_back({{"kind", each.kind},
                        {"adapter", each.adapter != nullptr ? each.adapter->text("name") : ""},
                        {"object", each.object},
                        {"cause", each.cause},
                        {"fix", each.fix}});
    }
    return list;
}

Json json_of(const Snapshot& snapshot, const Judgement& judgement) {
    return {{"pid", snapshot.pid},
            {"user", snapshot.user},
            {"command", snapshot.command},
            {"rank", snapshot.rank},
            {"job", snapshot.job},
            {"verdict", snapshot.is_private ? "unknown" : judgement.verdict()},
            {"waiting_seconds", judgement.waiting_seconds},
            {"waiting_since", judgement.waiting_since()}};
}

std::string state_of(const Snapshot& snapshot, const Judgement& judgement) {
    if (snapshot.adapters.empty()) return printable(snapshot.silence);
    if (!judgement.findings.empty()) return coloured("looks wrong", Colour::red) + ": " + judgement.findings[0].kind;
    if (judgement.is_fine()) return coloured("fine", Colour::green);
    return coloured("waiting", Colour::yellow) + " since " + judgement.waiting_since() + " (" +
           std::to_string(judgement.waiting_seconds) + " s)";
}

/// With `before`, it has rates too.
void print_as_json(const Snapshot& now, const Snapshot* before, const Judgement& judgement) {
    Json adapters = Json::array();
    for (const LiveAdapter& adapter : now.adapters) {
        Json& fields = adapters.emplace_back(json_of(adapter));
        for (const auto& [kind, records] : adapter.objects) {
            Json list = Json::array();
            for (const Record& each : records) list.push_back(json_of(each));
            fields[kind] = std::move(list);
        }
        if (before == nullptr) continue;
        const Rates rates{adapter, now, *before};
        fields["per_second"] = rates.total;
        for (size_t index = 0; index < rates.eps.size(); ++index) fields["eps"][index]["per_second"] = rates.eps[index];
    }
    Json whole = json_of(now, judgement);
    whole["findings"] = json_of(judgement.findings);
    whole["notes"] = json_of(judgement.notes);
    whole["adapters"] = std::move(adapters);
    print_json(std::move(whole), before != nullptr);
}

/// Returns the exit status.
int print(const Snapshot& now, const Snapshot* before, const ShowPlan& plan, bool as_json) {
    const Judgement judgement = judge(now);
    if (as_json) {
        print_as_json(now, before, judgement);
    } else {
        print_process(now);
        for (const LiveAdapter& adapter : now.adapters) {
            if (before != nullptr) {
                Rates{adapter, now, *before}.print(plan.is_whole);
            } else {
                print_objects(adapter, judgement.findings, plan.is_whole);
            }
        }
        print_judgement(now, judgement, plan.is_whole);
    }
    return judgement.is_fine() ? 0 : 1;
}

void require_answer(const Snapshot& snapshot) {
    if (snapshot.adapters.empty())
        throw Failure{"cannot look into process " + std::to_string(snapshot.pid) + ": " + snapshot.silence};
}

}  // namespace

int show(const ShowPlan& plan, bool as_json) {
    Snapshot before = take_snapshot(plan.pid);
    require_answer(before);
    if (!plan.watches) return print(before, nullptr, plan, as_json);

    int status = 0;
    for (uint64_t count = 0; (plan.count == 0 || count < plan.count) && std::cout.flush(); ++count) {
        std::this_thread::sleep_until(before.time + std::chrono::duration<double>{plan.interval});
        Snapshot now = take_snapshot(plan.pid);
        if (!now.has_adapter) break;  // The job has ended.
        require_answer(now);
        if (count > 0 && !as_json) std::cout << '\n';
        status = print(now, &before, plan, as_json);
        before = std::move(now);
    }
    return status;
}

int ps(bool as_json) {
    // All are asked at once, so that the silent ones cost one wait.
    std::vector<std::future<Snapshot>> answers;
    for (const pid_t pid : processes_with_adapters())
        answers.push_back(std::async(std::launch::async, take_snapshot, pid));

    std::vector<std::vector<std::string>> rows{
        {"PID", "USER", "JOB", "RANK", "ADAPTERS", "EPS", "REGISTERED", "COMMAND", "STATE"}};
    Json processes = Json::array();
    bool is_any_wrong = false;
    std::map<std::string, bool> has_fine_rank;  // By job. The processes of a user that have none count as one.
    for (auto& answer : answers) {
        const Snapshot snapshot = answer.get();
        if (!snapshot.has_adapter) continue;
        std::vector<std::string> names;
        uint64_t eps = 0;
        uint64_t bytes = 0;
        for (const LiveAdapter& each : snapshot.adapters) {
            if (std::ranges::count(names, each.text("name")) == 0) names.push_back(each.text("name"));
            eps += each.objects.at("eps").size();
            bytes += each.sum("pzs", "registered_bytes");
        }
        const Judgement judgement = judge(snapshot);
        is_any_wrong = is_any_wrong || (!snapshot.is_private && !judgement.findings.empty());
        if (!names.empty()) has_fine_rank[snapshot.user + ' ' + snapshot.job] |= judgement.is_fine();
        rows.push_back({std::to_string(snapshot.pid), snapshot.user, snapshot.job, snapshot.rank,
                        boost::join(names, ","), names.empty() ? "" : std::to_string(eps),
                        names.empty() ? "" : in_binary_units(bytes), shortened(snapshot.command),
                        state_of(snapshot, judgement)});
        processes.emplace_back(json_of(snapshot, judgement))
            .update({{"adapters", names},
                     {"eps", eps},
                     {"registered_bytes", bytes},
                     {"error", snapshot.silence},
                     {"findings", names.empty() ? 0 : judgement.findings.size()}});
    }
    const bool is_well =
        !is_any_wrong && std::ranges::all_of(has_fine_rank, [](const auto& job) { return job.second; });
    if (as_json) {
        print_json({{"ok", is_well}, {"processes", processes}});
    } else {
        print_table(rows);
    }
    return is_well ? 0 : 1;
}

}  // namespace datctl
