#include "dat/registry/advice.h"

#include <unistd.h>

#include <algorithm>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <tuple>

#include "dat/common/rdma_ports.h"

namespace dat {
namespace {

/// A message has room for this many.
constexpr size_t max_named_ports = 4;

bool names_library(const ConfEntry& line, const char* stem) { return library_of(line).find(stem) != std::string::npos; }

/// Those that a verbs adapter could open now come first, and among them those that any connection manager can.
std::vector<RdmaPort> ports_by_use() {
    std::vector<RdmaPort> ports = list_rdma_ports();
    std::ranges::stable_sort(ports, std::ranges::greater{}, [](const RdmaPort& port) {
        return std::tuple{port.has_rc_qps(), port.is_active(), port.link != "iWARP"};
    });
    return ports;
}

std::string describe(const std::vector<RdmaPort>& ports) {
    std::string text;
    for (size_t index = 0; index < std::min(ports.size(), max_named_ports); ++index) {
        const RdmaPort& port = ports[index];
        text += (index == 0 ? ". This host has " : ", ") + port.device + " port " + std::to_string(port.number);
        text += port.has_rc_qps() ? " (" + port.link + ", " + port.state + ')' : " (no RC queue pairs)";
    }
    if (ports.size() > max_named_ports) text += " and " + std::to_string(ports.size() - max_named_ports) + " more";
    return text;
}

/// It keeps the connection manager of the old line where it can, since peers must have the same.
std::string line_for(const RdmaPort& port, const ConfEntry& old) {
    if (port.link == "iWARP" || (names_library(old, "libdaplofa") && !port.interfaces.empty()))
        return conf_line(old.name, "libdaplofa.so.2",
                         (port.interfaces.empty() ? "INTERFACE" : port.interfaces[0]) + " 0");
    return conf_line(old.name, names_library(old, "libdaploucm") ? "libdaploucm.so.2" : "libdaploscm.so.2",
                     port.device + ' ' + std::to_string(port.number));
}

/// sysfs shows a card even in a container that has not been given it.
std::string advice_for_device_file(const RdmaPort& port) {
    if (access(port.device_file.c_str(), F_OK) == 0) return "";
    return ". " + port.device +
           " has no file in /dev/infiniband: modprobe ib_uverbs, or in a container pass that folder through";
}

std::string offer_card(const std::vector<RdmaPort>& ports, const ConfEntry& old) {
    return describe(ports) + ". To use " + ports[0].device +
           ", put this line first in dat.conf: " + line_for(ports[0], old);
}

}  // namespace

std::string fabric_of(const ConfEntry& line) {
    std::vector<std::string> words;
    boost::split(words, line.parameters, boost::is_space());
    std::erase(words, "");
    return names_library(line, "libdaplofi") && words.size() > 2 && words[2] != "tcp" ? words[2] : "";
}

bool needs_no_card(const ConfEntry& line) {
    return names_library(line, "libdaplshm") || (names_library(line, "libdaplofi") && fabric_of(line).empty());
}

std::string conf_line(const std::string& name, const std::string& library, const std::string& parameters) {
    // Azure's agent finds the ofa-v2-ib0 line only if single spaces part its fields.
    return name + " u2.0 nonthreadsafe default " + library + " dapl.2.0 \"" + parameters + "\" \"\"";
}

std::string advice_for_absent(const ConfEntry& line) {
    if (const std::string successor = successor_of(line.library); successor != library_of(line))
        return ". That library is for u1.2 lines: on this one, name " + successor + " in its place";
    if (line.name == "ofa-v2-tcp") return ". To run on one host without it, set DAPL_FALLBACK=ofa-v2-shm";
    if (line.name == "ofa-v2-shm") return ". To run without it, set DAPL_FALLBACK=ofa-v2-tcp";
    const std::vector<RdmaPort> ports = ports_by_use();
    if (!ports.empty() && ports[0].has_rc_qps()) return advice_for_device_file(ports[0]) + offer_card(ports, line);
    if (const std::vector<std::string> fabrics = list_fabrics(); !fabrics.empty() && fabric_of(line) != fabrics[0]) {
        return describe(ports) + ". To use its fabric, put this line first in dat.conf: " +
               conf_line(line.name, "libdaplofi.so.2", "default 0 " + fabrics[0]);
    }
    return describe(ports) +
           ". To run without a card, set DAPL_FALLBACK=ofa-v2-tcp, or on one host DAPL_FALLBACK=ofa-v2-shm";
}

std::string advice_for_unused_card() {
    const std::vector<RdmaPort> ports = ports_by_use();
    if (ports.empty() || !ports[0].has_rc_qps() || !ports[0].is_active()) return {};
    ConfEntry line;
    line.name = "ofa-v2-" + ports[0].device;
    return offer_card(ports, line);
}

}  // namespace dat
