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

Json json_of(const Snapshot& snapshot) {
    return {{"pid", snapshot.pid}, {"user", snapshot.user}, {"command", snapshot.command}};
}

/// With `before`, it has rates too.
void print_as_json(const Snapshot& now, const Snapshot* before, const std::vector<Finding>& findings) {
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
    Json whole = json_of(now);
    whole["findings"] = json_of(findings);
    whole["adapters"] = std::move(adapters);
    print_json(std::move(whole), before != nullptr);
}

/// Returns the exit status.
int print(const Snapshot& now, const Snapshot* before, const ShowPlan& plan, bool as_json) {
    const std::vector<Finding> findings = find_what_looks_wrong(now);
    if (as_json) {
        print_as_json(now, before, findings);
    } else {
        print_process(now);
        for (const LiveAdapter& adapter : now.adapters)
            before != nullptr ? Rates{adapter, now, *before}.print(plan.is_whole)
                              : print_objects(adapter, findings, plan.is_whole);
        print_findings(now, findings, plan.is_whole);
    }
    return findings.empty() ? 0 : 1;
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

    std::vector<std::vector<std::string>> rows{{"PID", "USER", "ADAPTERS", "EPS", "REGISTERED", "COMMAND", "STATE"}};
    Json processes = Json::array();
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
        const std::vector<Finding> findings = find_what_looks_wrong(snapshot);
        std::string state = findings.empty() ? coloured("fine", Colour::green)
                                             : coloured("looks wrong", Colour::red) + ": " + findings[0].kind;
        if (names.empty()) state = printable(snapshot.silence);
        rows.push_back({std::to_string(snapshot.pid), snapshot.user, boost::join(names, ","),
                        names.empty() ? "" : std::to_string(eps), names.empty() ? "" : in_binary_units(bytes),
                        shortened(snapshot.command), state});
        processes.emplace_back(json_of(snapshot))
            .update({{"adapters", names},
                     {"eps", eps},
                     {"registered_bytes", bytes},
                     {"error", snapshot.silence},
                     {"findings", names.empty() ? 0 : findings.size()}});
    }
    as_json ? print_json({{"processes", processes}}) : print_table(rows);
    return 0;
}

}  // namespace datctl
