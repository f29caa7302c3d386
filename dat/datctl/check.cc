#include <boost/algorithm/string/join.hpp>
#include <iostream>
#include <nlohmann/json.hpp>

#include "dat/datctl/commands.h"
#include "dat/datctl/diagnosis.h"
#include "dat/datctl/output.h"

namespace datctl {
namespace {

std::string joined(const std::vector<std::string>& names) { return printable(boost::join(names, ", ")); }

void print(const std::vector<Problem>& problems, const std::vector<std::string>& working) {
    // A stock file has dozens of harmless lines, and they share their fix.
    for (size_t index = 0; index < problems.size(); ++index) {
        const Problem& each = problems[index];
        std::cout << (each.is_harmless ? coloured("note", Colour::yellow) : coloured("problem", Colour::red)) << ": "
                  << printable(each.cause);
        std::cout << (each.adapters.empty() ? "\n" : " (" + joined(each.adapters) + ")\n");
        if (index + 1 == problems.size() || problems[index + 1].fix != each.fix)
            std::cout << "  fix: " << printable(each.fix) << '\n';
    }
    if (!working.empty()) std::cout << coloured("opens", Colour::green) << ": " << joined(working) << '\n';
}

/// Which dat.conf is read, and which others exist.
struct Files {
    std::string of_version1;
    std::vector<std::string> passed_over;
};

Files find_files(const dat::ConfFile& file) {
    const std::string of_version1 = dat::conf_path(1);
    Files files{of_version1 == file.path ? file.name() : of_version1, dat::existing_conf_paths(2)};
    std::erase_if(files.passed_over, [&](const std::string& each) { return each == file.path || each == of_version1; });
    return files;
}

void print(const dat::ConfFile& file, const Files& files) {
    std::cout << "reads: " << printable(file.name());
    if (files.of_version1 != file.name()) std::cout << ", and for DAT 1.2 " << printable(files.of_version1);
    std::cout << '\n';
    if (!files.passed_over.empty()) std::cout << "passes over: " << joined(files.passed_over) << '\n';
}

}  // namespace

int check_machine(const std::string& adapter, bool as_json) {
    const Machine machine = Machine::inspect();
    const dat::ConfFile file = dat::read_conf(dat::conf_path());
    const std::vector<Adapter> adapters =
        adapter.empty() ? survey(file.conf.entries, machine) : survey(adapter, file, machine);
    std::vector<Problem> problems = (adapter.empty() ? diagnose : diagnose_one)(file, machine, adapters);
    std::stable_partition(problems.begin(), problems.end(), [](const Problem& each) { return each.is_harmless; });

    std::vector<std::string> working;
    for (const Adapter& each : adapters) {
        if (each.opens) working.push_back(each.line.name);
    }
    const bool is_sound = problems.empty() || problems.back().is_harmless;
    const Files files = find_files(file);
    if (as_json) {
        Json list = Json::array();
        for (const Problem& each : problems)
            list.push_back({{"kind", each.kind},
                            {"harmless", each.is_harmless},
                            {"cause", each.cause},
                            {"fix", each.fix},
                            {"adapters", each.adapters}});
        print_json({{"ok", is_sound},
                    {"adapter", adapter},
                    {"file", file.name()},
                    {"file_of_dat_1_2", files.of_version1},
                    {"passed_over", files.passed_over},
                    {"problems", list},
                    {"opens", working}});
    } else {
        print(file, files);
        print(problems, working);
    }
    return is_sound ? 0 : 1;
}

}  // namespace datctl
