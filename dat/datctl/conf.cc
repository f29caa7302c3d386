#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "dat/datctl/commands.h"
#include "dat/datctl/files.h"
#include "dat/datctl/output.h"
#include "dat/datctl/session.h"
#include "dat/datctl/survey.h"

namespace datctl {
namespace {

std::string line_of(const std::string& name, const std::string& library, const std::string& parameters) {
    // Azure's agent finds the ofa-v2-ib0 line only if single spaces part its fields.
    return name + " u2.0 nonthreadsafe default " + library + " dapl.2.0 \"" + parameters + "\" \"\"\n";
}

std::string candidates(const Machine& machine) {
    std::string text;
    for (const Port& port : machine.ports) {
        const std::string name = "ofa-v2-" + port.device + '-' + std::to_string(port.number);
        const std::string parameters = port.device + ' ' + std::to_string(port.number);
        if (port.link != "iWARP") text += line_of(name, "libdaploscm.so.2", parameters);
        for (const std::string& interface : port.interfaces)
            text += line_of("ofa-v2-" + interface, "libdaplofa.so.2", interface + " 0");
        if (port.link != "iWARP") text += line_of(name + 'u', "libdaploucm.so.2", parameters);
    }
    const auto is_usable = [](const Interface& each) {
        return each.is_up && !each.is_loopback && !each.address.empty();
    };
    const auto interface = std::find_if(machine.interfaces.begin(), machine.interfaces.end(), is_usable);
    if (interface != machine.interfaces.end())
        text += line_of("ofa-v2-tcp", "libdaplofi.so.2", interface->name + " 0 tcp");
    return text + line_of("ofa-v2-shm", "libdaplshm.so.2", "lo 0");
}

/// Each candidate is opened. Those that fail stay as comments, with the cause.
std::string make_conf() {
    const Machine machine = Machine::inspect();
    std::string text =
        "# Made by datctl conf, with the best fabric first. See man 5 dat.conf.\n# Open MPI looks only at the first "
        "eight adapters.\n";
    bool has_any = false;
    for (const Adapter& each : survey(dat::parse_conf(candidates(machine)).entries, machine)) {
        has_any = has_any || each.opens;
        if (!each.opens) text += "# This one does not open: " + printable(each.cause) + "\n# ";
        text += line_of(each.line.name, each.line.library, each.line.parameters);
    }
    if (!has_any) throw Failure{"no adapter opens on this machine:\n" + text};
    return text;
}

}  // namespace

int conf(const std::optional<std::string>& destination) {
    if (!destination) {
        std::cout << make_conf();
        return 0;
    }
    std::string file = destination->empty() ? dat::conf_path() : *destination;
    if (file.empty()) file = DAT_SYSCONFDIR "/dat.conf";
    check_writable(file);
    const std::string text = make_conf();

    if (std::filesystem::is_regular_file(file)) {
        std::ifstream old{file};
        if (std::string{std::istreambuf_iterator<char>{old}, {}} == text) {
            std::cout << file << " is as it would be made.\n";
            return 0;
        }
        std::cout << "Kept the old file as " + back_up(file) + ".\n";
    }
    replace_file(file, text);
    std::cout << "Wrote " << file << ".\n";
    return 0;
}

}  // namespace datctl
