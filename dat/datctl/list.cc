#include <nlohmann/json.hpp>

#include "dat/datctl/commands.h"
#include "dat/datctl/output.h"
#include "dat/datctl/survey.h"

namespace datctl {

int list(bool as_json) {
    const Machine machine = Machine::inspect();
    const dat::ConfFile file = dat::read_conf(dat::conf_path());
    std::vector<std::vector<std::string>> rows{{"ADAPTER", "LIBRARY", "DEVICE", "LINK", "ADDRESS", "OPENS"}};
    Json adapters = Json::array();
    const std::vector<Adapter> lines = survey(file.conf.entries, machine);
    for (const Adapter& each : lines) {
        const std::string renaming =
            each.renamed_to.empty() ? "" : " (" + each.first_word + " is " + each.renamed_to + ')';
        rows.push_back(
            {each.line.name, each.line.library, each.device() + renaming, each.link(), each.address,
             each.opens ? coloured("yes", Colour::green) : coloured("no", Colour::red) + ": " + printable(each.cause)});
        adapters.push_back({{"name", each.line.name},
                            {"line", each.line.line},
                            {"library", each.line.library},
                            {"device", each.device()},
                            {"link", each.link()},
                            {"address", each.address},
                            {"opens", each.opens},
                            {"cause", each.cause},
                            {"hidden_by", each.hidden_by},
                            {"renamed_to", each.renamed_to}});
    }
    if (as_json) {
        print_json({{"file", file.name()}, {"adapters", adapters}});
    } else {
        print_table(rows);
    }
    std::fflush(stdout);
    if (!file.conf.problems.empty())
        std::fprintf(stderr, "datctl: part of %s was left out: run datctl check\n", file.name());
    if (!any_opens(lines))
        print_error("no line opens. ofa-v2-shm and ofa-v2-tcp need no card, and open without a line");
    return any_opens(lines) ? 0 : 1;
}

}  // namespace datctl
