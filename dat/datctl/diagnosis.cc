#include "dat/datctl/diagnosis.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "dat/common/settings.h"
#include "dat/common/sysfs.h"
#include "dat/datctl/consumer.h"
#include "providers/shm/settings.h"

namespace datctl {
namespace {

using Names = Adapter::Names;
using std::to_string;

/// An MPI rank registers tens of MiB before it does anything.
constexpr rlim_t min_locked_memory = 256 << 20;

/// The usual limit, which serves a job of nearly as many ranks.
constexpr rlim_t min_descriptors = 1024;

constexpr const char* rewrite = "delete those lines, or have the file made for this machine: datctl conf --write";

std::optional<Problem> library_problem(const Adapter& adapter) {
    const std::string& library = adapter.line.library;
    if (library.empty() && !adapter.opens)
        return Problem{"unknown-adapter", adapter.cause, "datctl list shows the names"};
    switch (adapter.library) {
        case Adapter::Library::unsupported: return Problem{"absent-device", adapter.cause, rewrite, true};
        case Adapter::Library::missing:
            return Problem{"missing-library", library + ": " + adapter.cause,
                           dat::successor_of(library) != library
                               ? "name " + dat::successor_of(library) + " in its place"
                               : "install it, put its folder in LD_LIBRARY_PATH, or correct its name in the file"};
        case Adapter::Library::foreign:
            if (adapter.names == Names::nothing) return std::nullopt;
            return Problem{
                "old-library", adapter.library_file + " is from the old stack",
                "remove the old package, or put dapl-ng's folder first in LD_LIBRARY_PATH; a line should name its "
                "library without a folder"};
        default: return std::nullopt;
    }
}

std::optional<Problem> interface_problem(const Adapter& adapter) {
    if (adapter.interface == nullptr) {
        // Only the library knows which interface a subnet, a pattern or "default" stands for.
        const bool is_name = !dat::is_pattern(adapter.first_word) && adapter.first_word.find('/') == std::string::npos;
        if (!is_name && !adapter.is_absent) return std::nullopt;
        return Problem{"absent-device", is_name ? "this machine has no interface " + adapter.first_word : adapter.cause,
                       rewrite, true};
    }
    const std::string& name = adapter.interface->name;
    if (adapter.names == Names::rdma_interface && adapter.port == nullptr && adapter.interface->is_up)
        return Problem{"absent-device", "no RDMA device lies under " + name, rewrite, true};
    if (!adapter.interface->is_up)
        return Problem{"interface-down", "interface " + name + " is down", "ip link set " + name + " up"};
    if (!adapter.interface->address.empty()) return std::nullopt;
    return Problem{"no-address", "interface " + name + " has no IP address",
                   "give it one: ip address add ADDRESS/LENGTH dev " + name};
}

std::optional<Problem> port_problem(const Adapter& adapter, const Machine& machine) {
    if (adapter.port == nullptr && dat::is_pattern(adapter.first_word))
        return adapter.is_absent ? std::optional{Problem{"absent-device", adapter.cause, rewrite, true}} : std::nullopt;
    if (adapter.port == nullptr) {
        const bool has_device = machine.find_port(adapter.first_word, 1) != nullptr;
        return Problem{"absent-device",
                       has_device ? adapter.first_word + " has no port " + to_string(adapter.port_number)
                                  : "this machine has no RDMA device " + adapter.first_word,
                       rewrite, true};
    }
    const Port& port = *adapter.port;
    if (!port.has_rc_qps()) return Problem{"absent-device", port.device + " has no RC queue pairs", rewrite, true};
    if (!port.is_active()) {
        const char* fix = port.state == "INIT"
                              ? "start a subnet manager, such as opensm"
                              : "check the cable and the switch, and that its interface is up (rdma link)";
        return Problem{"port-down", "port " + to_string(port.number) + " of " + port.device + " is " + port.state, fix};
    }
    if (port.device_file.empty())
        return Problem{"no-access", port.device + " has no device file", "modprobe ib_uverbs"};
    for (const std::string& file :
         {port.device_file, adapter.names == Names::rdma_interface ? "/dev/infiniband/rdma_cm" : port.device_file}) {
        if (access(file.c_str(), R_OK | W_OK) == 0) continue;
        const bool is_absent = errno == ENOENT;
        return Problem{"no-access", file + " cannot be opened: " + std::strerror(errno),
                       is_absent ? "modprobe -a ib_uverbs rdma_ucm; in a container, pass /dev/infiniband through"
                                 : "as root, chmod 666 " + file + ", and install rdma-core for its udev rules"};
    }
    return std::nullopt;
}

Problem why_it_fails(const Adapter& adapter, const Machine& machine) {
    if (!adapter.address.empty()) return Problem{"no-endpoint", adapter.cause, "for more, run: datctl ping ADAPTER"};
    std::optional<Problem> problem;
    if (adapter.names == Names::rdma_interface || adapter.names == Names::interface)
        problem = interface_problem(adapter);
    if (!problem && (adapter.names == Names::port || adapter.port != nullptr)) problem = port_problem(adapter, machine);
    return problem.value_or(
        Problem{"does-not-open", adapter.cause, "for more, run: DAPL_LOG=debug datctl info ADAPTER"});
}

Problem hidden_line_problem(const Adapter& adapter, const std::vector<Adapter>& adapters) {
    const auto first =
        std::ranges::find(adapters, adapter.hidden_by, [](const Adapter& each) { return each.line.line; });
    return {"hidden-line", "line " + to_string(adapter.line.line) + " is never used: " + adapter.cause,
            "delete one of the two lines, or give it another name", first->opens};
}

std::optional<Problem> locked_memory_problem(const std::vector<Adapter>& adapters) {
    rlimit limit{};
    const bool pins_memory =
        std::any_of(adapters.begin(), adapters.end(), [](const Adapter& each) { return each.port != nullptr; });
    if (!pins_memory || getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur >= min_locked_memory)
        return std::nullopt;
    return Problem{"locked-memory",
                   "the locked-memory limit is " + to_string(limit.rlim_cur / 1024) +
                       " KiB, and all registered memory counts against it",
                   "add \"* - memlock unlimited\" to /etc/security/limits.conf and log in again; for a service, set "
                   "LimitMEMLOCK=infinity"};
}

std::optional<Problem> descriptor_problem() {
    rlimit limit{};
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= min_descriptors) return std::nullopt;
    return Problem{
        "few-descriptors",
        "ulimit -n is " + to_string(limit.rlim_cur) + ", and on scm, shm and tcp each connection takes a descriptor",
        "raise it above the number of ranks in your largest job, also for the daemon that starts the job", true};
}

std::optional<Problem> ipv6_problem(const Adapter& adapter) {
    if (!adapter.opens || is_raw(adapter.address) || adapter.address.find(':') == std::string::npos)
        return std::nullopt;
    return Problem{
        "only-ipv6",
        "the adapter's address is " + adapter.address + ", and MVAPICH2 and other programs can use only IPv4",
        "give its interface an IPv4 address, or name an interface that has one", true};
}

std::optional<Problem> yama_problem(const std::vector<Adapter>& adapters) {
    const bool has_shm = std::ranges::any_of(adapters, [](const Adapter& each) {
        return each.opens && each.line.library.find("libdaplshm") != std::string::npos;
    });
    const std::string scope = dat::first_line("/proc/sys/kernel/yama/ptrace_scope");
    if (!has_shm || scope.empty() || scope == "0" || dapl::shm::setting("DAPL_SHM_SINGLE_COPY", 1) == 0 ||
        (scope == "1" && dapl::shm::setting("DAPL_SHM_PTRACER", 0) != 0))
        return std::nullopt;
    return Problem{"no-single-copy",
                   "Yama's ptrace_scope is " + scope + ", so shm copies large transfers twice, and they are slower",
                   std::string{scope == "1" ? "set DAPL_SHM_PTRACER=1, or " : ""} +
                       "as root, set kernel.yama.ptrace_scope to 0 (see sysctl.d(5))",
                   true};
}

void add(std::vector<Problem>& problems, const Problem& problem, const std::string& adapter) {
    auto same = std::find_if(problems.begin(), problems.end(),
                             [&](const Problem& each) { return each.cause == problem.cause; });
    (same != problems.end() ? *same : problems.emplace_back(problem)).adapters.push_back(adapter);
}

std::optional<Problem> fallback_problem(const dat::ConfFile& file, const Machine& machine) {
    const std::vector<std::string> names = dat::fallback_names();
    if (names.empty()) return std::nullopt;
    std::vector<Adapter> lines;
    for (const std::string& name : names) {
        lines = survey(name, file, machine);
        if (any_opens(lines) || !lines[0].is_absent) break;
    }
    const std::string setting = "DAPL_FALLBACK=" + lines[0].line.name;
    if (!any_opens(lines))
        return Problem{"bad-setting", setting + " does not open: " + lines[0].cause,
                       "mend that adapter, or end the list with ofa-v2-tcp, or on one host with ofa-v2-shm"};
    return Problem{"fallback", setting + " opens in place of any adapter that is absent",
                   "unset it where a card should be", true};
}

bool is_about_file(const Problem& problem) { return problem.kind == "bad-file" || problem.kind == "bad-line"; }

std::vector<Problem> find_problems(const dat::ConfFile& file, const Machine& machine,
                                   const std::vector<Adapter>& adapters) {
    std::vector<Problem> problems = diagnose_settings();
    if (auto problem = fallback_problem(file, machine)) problems.push_back(std::move(*problem));
    if (const auto [registry, is_ours] = registry_in_use(); !is_ours)
        problems.push_back({"old-library", registry + " is from the old stack",
                            "remove the old package, or put dapl-ng's folder first in LD_LIBRARY_PATH"});
    for (const auto& [line, cause] : file.conf.problems) {
        problems.push_back(
            line == 0 ? Problem{"bad-file", file.name() + (": " + cause),
                                "correct DAT_OVERRIDE or the file's mode, or make a new one: datctl conf --write"}
                      : Problem{"bad-line", file.name() + (':' + to_string(line)) + ": " + cause,
                                "correct that line (see man 5 dat.conf), or put # before it"});
    }
    for (const Adapter& adapter : adapters) {
        if (const auto problem = library_problem(adapter)) add(problems, *problem, adapter.line.name);
        if (const auto problem = ipv6_problem(adapter)) add(problems, *problem, adapter.line.name);
        if (adapter.hidden_by != 0) {
            add(problems, hidden_line_problem(adapter, adapters), adapter.line.name);
        } else if (!adapter.opens && !adapter.library_file.empty()) {
            add(problems, why_it_fails(adapter, machine), adapter.line.name);
        }
    }
    if (auto problem = locked_memory_problem(adapters)) problems.push_back(std::move(*problem));
    if (auto problem = descriptor_problem()) problems.push_back(std::move(*problem));
    if (auto problem = yama_problem(adapters)) problems.push_back(std::move(*problem));
    return problems;
}

}  // namespace

std::vector<Problem> diagnose_one(const dat::ConfFile& file, const Machine& machine,
                                  const std::vector<Adapter>& lines) {
    std::vector<Problem> problems = find_problems(file, machine, lines);
    for (Problem& each : problems) {
        if (is_about_file(each)) each.is_harmless = any_opens(lines);
        if (each.kind != "absent-device" || any_opens(lines)) continue;
        each.is_harmless = false;
        each.fix = "load the card's driver, or name another adapter (datctl conf shows them)" + lines[0].advice;
    }
    return problems;
}

std::vector<Problem> diagnose(const dat::ConfFile& file, const Machine& machine, const std::vector<Adapter>& adapters) {
    std::vector<Problem> problems = find_problems(file, machine, adapters);
    if (!any_opens(adapters)) {
        std::string cause = std::string{"no adapter in "} + file.name() + " opens";
        for (const Port& port : machine.ports)
            cause += (&port == machine.ports.data() ? "; this machine has " : ", ") + port.device + " port " +
                     to_string(port.number);
        problems.push_back(
            {"nothing-opens", cause, "see what would with datctl conf, and install that with datctl conf --write"});
    }
    return problems;
}

}  // namespace datctl
