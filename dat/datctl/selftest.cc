// datctl selftest: the conformance suite and the mix, with a verdict for each feature.
#include <boost/algorithm/string/join.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "dat/common/selftest.h"
#include "dat/datctl/commands.h"
#include "dat/datctl/consumer.h"
#include "dat/datctl/output.h"
#include "dat/datctl/test_program.h"

namespace datctl {
namespace {

struct Feature {
    std::string name;
    std::string filter;
};

std::vector<Feature> all_features() {
    std::vector<Feature> features{
        {"adapters and memory", ""},
        {"connections", "Connecting.*:Endpoints.*:Connected.*:TwoNodes.*:Messages.*:*/Model.*"},
        {"send, write and read", "Transfer.*:Segments.*:BusyThread.*"},
        {"memory protection", "*/Protection.*"},
        {"events and waits", "Events.*:Notification.*:*Waking.*:Cancellation.*:ResizedDispatcher.*"},
        {"shared receive queues", "SharedReceives.*"},
        {"memory windows", "*Windows.*"},
        {"immediate data", "Extensions.*Immediate*"},
        {"atomics", "Extensions.*Atomics*"},
        {"datagrams", "Datagrams.*"},
        {"random mix", "Mix.*"},
    };
    // The first has every test that no other has.
    for (const Feature& each : std::span{features}.subspan(1))
        features[0].filter += (features[0].filter.empty() ? "-" : ":") + each.filter;
    return features;
}

std::string for_the_shell(const std::string& word) {
    const bool is_plain =
        word.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./") ==
        std::string::npos;
    return is_plain ? word : '\'' + boost::replace_all_copy(word, "'", R"('\'')") + '\'';
}

class FeatureResult {
public:
    FeatureResult(const Feature& feature, const SelftestPlan& plan)
        : plan_{plan}, name_{feature.name}, tests_{run_tests(plan.adapter, feature.filter, plan.seed)} {
        if (tests_.empty()) throw Failure{"no test matches " + feature.filter};
    }

    [[nodiscard]] bool has_failed() const { return count(dat::selftest::failed) > 0; }

    void print(FILE* stream) const {
        std::set<std::string> reasons;
        for (const TestResult& each : tests_) {
            if (each.outcome == dat::selftest::skipped) reasons.insert(each.why);
        }
        std::string detail = has_failed() ? tests_.back().name : boost::join(reasons, "; ");
        if (!has_failed() && count(dat::selftest::passed) > 0) {
            const size_t skipped = count(dat::selftest::skipped);
            detail = counted(count(dat::selftest::passed), "test") +
                     (skipped == 0 ? "" : ", and " + std::to_string(skipped) + " skipped: " + detail);
        }
        std::fprintf(stream, "%-12s %s\n", verdict(), printable(detail).c_str());
        if (!has_failed()) return;
        std::istringstream lines{tests_.back().why};
        for (std::string line; std::getline(lines, line);) std::fprintf(stream, "    %s\n", printable(line).c_str());
        std::fprintf(stream, "  To repeat it: %s\n", printable(command_to_repeat()).c_str());
    }

    [[nodiscard]] Json json() const {
        Json tests = Json::array();
        for (const TestResult& each : tests_)
            tests.push_back({{"name", each.name}, {"outcome", each.outcome}, {"cause", each.why}});
        return {{"name", name_},
                {"verdict", verdict()},
                {"repeat", has_failed() ? command_to_repeat() : ""},
                {"tests", tests}};
    }

private:
    [[nodiscard]] size_t count(const char* outcome) const {
        return std::ranges::count(tests_, outcome, &TestResult::outcome);
    }
    [[nodiscard]] const char* verdict() const {
        if (has_failed()) return "failed";
        return count(dat::selftest::passed) > 0 ? "passed" : "not offered";
    }
    [[nodiscard]] std::string command_to_repeat() const {
        // The mix names the round that has failed.
        constexpr std::string_view marker = "MIX_SEED=";
        const TestResult& failed = tests_.back();
        const size_t named = failed.why.rfind(marker);
        const uint64_t seed =
            named != std::string::npos ? std::strtoull(&failed.why[named + marker.size()], nullptr, 10) : plan_.seed;
        return "datctl selftest " + for_the_shell(plan_.adapter) + " --test " + for_the_shell(failed.name) +
               " --seed " + std::to_string(seed);
    }

    const SelftestPlan& plan_;
    std::string name_;
    std::vector<TestResult> tests_;
};

}  // namespace

int selftest(const SelftestPlan& plan, bool as_json) {
    const std::string device = Consumer{plan.adapter}.limits().adapter_name;
    FILE* progress = as_json ? stderr : stdout;
    std::fprintf(progress, "Testing %s (%s) against itself, on this host.\n", printable(plan.adapter).c_str(),
                 printable(device).c_str());
    const std::vector<Feature> features =
        plan.test.empty() ? all_features() : std::vector<Feature>{{"the chosen tests", plan.test}};
    Json results = Json::array();
    size_t failures = 0;
    for (const Feature& feature : features) {
        std::fprintf(progress, "%2zu/%zu %-22s ", results.size() + 1, features.size(), feature.name.c_str());
        const FeatureResult result{feature, plan};
        result.print(progress);
        results.push_back(result.json());
        failures += result.has_failed() ? 1 : 0;
    }
    const std::string summary =
        failures == 0 ? "Nothing has failed."
                      : counted(failures, "feature") + " failed. Run datctl check " + for_the_shell(plan.adapter) +
                            ". If that finds no cause, send us this output, with the file that datctl report writes.";
    std::fprintf(progress, "%s\n", printable(summary).c_str());
    if (as_json)
        print_json({{"ok", failures == 0},
                    {"adapter", plan.adapter},
                    {"device", device},
                    {"seed", plan.seed},
                    {"features", results}});
    return failures == 0 ? 0 : 1;
}

}  // namespace datctl
