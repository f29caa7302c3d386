// datctl conf: makes a dat.conf for the devices that this machine has.
#include <algorithm>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <filesystem>
#include <iostream>

#include "dat/common/default_interface.h"
#include "dat/datctl/commands.h"
#include "dat/datctl/failure.h"
#include "dat/datctl/files.h"
#include "dat/datctl/output.h"
#include "dat/datctl/survey.h"
#include "dat/registry/advice.h"
#include "dat/registry/conf_text.h"
#include "providers/ofi/settings.h"

namespace datctl {
namespace {

std::string line_of(const std::string& name, const std::string& library, const std::string& parameters) {
    return dat::conf_line(name, library, parameters) + '\n';
}

std::string candidates(const Machine& machine) {
    std::string text;
    for (const Port& port : machine.ports) {
        if (!port.has_rc_qps()) continue;
        const std::string name = "ofa-v2-" + port.device + '-' + std::to_string(port.number);
        const std::string parameters = port.device + ' ' + std::to_string(port.number);
        if (port.link != "iWARP") text += line_of(name, "libdaploscm.so.2", parameters);
        for (const std::string& interface : port.interfaces)
            text += line_of("ofa-v2-" + interface, "libdaplofa.so.2", interface + " 0");
        if (port.link != "iWARP") text += line_of(name + 'u', "libdaploucm.so.2", parameters);
    }
    const char* chosen = dat::text_setting(dapl::ofi::SettingName{"DAPL_OFI_INTERFACE"});
    if (const std::string interface = chosen != nullptr ? chosen : dat::default_interface(); !interface.empty()) {
        const std::string first_words = interface + " 0 ";
        for (const std::string& fabric : dat::list_fabrics())
            text += line_of("ofa-v2-" + fabric, "libdaplofi.so.2", first_words + fabric);
        text += line_of("ofa-v2-tcp", "libdaplofi.so.2", first_words + "tcp");
    }
    return text + line_of("ofa-v2-shm", "libdaplshm.so.2", "lo 0");
}

struct Line {
    dat::ConfEntry entry;  ///< It has no name where the text is a comment.
    std::string text;
};

/// Each candidate is opened. Those that fail stay as comments, with the cause.
std::vector<Line> make_lines(const Machine& machine) {
    std::vector<Line> lines;
    for (const Adapter& each : survey(dat::parse_conf(candidates(machine)).entries, machine)) {
        const std::string text = line_of(each.line.name, each.line.library, each.line.parameters);
        lines.push_back(each.opens ? Line{each.line, text}
                                   : Line{{}, "# This one does not open: " + printable(each.cause) + "\n# " + text});
    }
    return lines;
}

/// Merges in those lines of the old file that open, and returns an account of that. One that has the name of a new line
/// replaces it. Any other stays behind the line that it followed, since programs try them in order.
std::string keep_own_lines(std::vector<Line>& lines, const std::string& old_bytes, const Machine& machine) {
    std::vector<std::string> texts;
    boost::split(texts, dat::plain_text(old_bytes), boost::is_any_of("\n"));
    const dat::Conf old = dat::parse_conf(old_bytes);
    size_t left_out = old.entries.size() + old.problems.size();
    std::string account;
    auto next = lines.begin();
    for (const Adapter& each : survey(old.entries, machine)) {
        if (!each.opens) continue;
        --left_out;
        auto place = std::ranges::find_if(lines, [&](const Line& line) { return are_rivals(line.entry, each.line); });
        if (place == lines.end()) place = lines.emplace(next);
        next = place + 1;
        if (place->entry.library == each.line.library && place->entry.parameters == each.line.parameters) continue;
        *place = {each.line, texts.at(each.line.line - 1) + '\n'};
        account += "Kept your line: " + printable(texts.at(each.line.line - 1)) + '\n';
    }
    return left_out == 0 ? account : account + "Left out " + counted(left_out, "line") + " that did not open.\n";
}

std::string text_of(const std::vector<Line>& lines) {
    std::string text =
        "# Made by datctl conf, with the best fabric first. See man 5 dat.conf.\n# Open MPI looks only at the first "
        "eight adapters.\n";
    for (const Line& each : lines) text += each.text;
    if (std::ranges::all_of(lines, [](const Line& each) { return each.entry.name.empty(); }))
        throw Failure{"no adapter opens on this machine:\n" + text};
    return text;
}

}  // namespace

int conf(const std::optional<std::string>& destination) {
    const Machine machine = Machine::inspect();
    if (!destination) {
        std::cout << text_of(make_lines(machine));
        return 0;
    }
    std::string file = destination->empty() ? dat::conf_path() : *destination;
    if (file.empty()) file = DAT_SYSCONFDIR "/dat.conf";
    check_writable(file);

    const bool exists = std::filesystem::is_regular_file(file);
    const std::string old_bytes = exists ? read_file(file) : "";
    std::vector<Line> lines = make_lines(machine);
    const std::string account = keep_own_lines(lines, old_bytes, machine);
    const std::string text = text_of(lines);
    if (text == old_bytes) {
        std::cout << file << " is as it would be made.\n";
        return 0;
    }
    if (exists) std::cout << "Kept the old file as " + back_up(file) + ".\n";
    replace_file(file, text);
    std::cout << account << "Wrote " << file << ".\n";
    return 0;
}

}  // namespace datctl
