#include "dat/datctl/survey.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <iomanip>
#include <sstream>

#include "dat/datctl/consumer.h"
#include "dat/datctl/files.h"
#include "dat/registry/advice.h"

namespace datctl {
namespace {

constexpr unsigned patience_seconds = 20;

/// What a child leaves in the memory that it shares with its parent.
struct Trial {
    dat::OpenReport report;
    bool works;
    sockaddr_in6 address;
    std::array<char, DAT_NAME_MAX_LENGTH> device;
    unsigned port_number;
};

void try_line(const dat::ConfEntry& line, Trial& trial) {
    try {
        DAT_PROVIDER_INFO info = adapter_named(line.name);
        info.dapl_version_major = line.major_version;
        info.dapl_version_minor = line.minor_version;
        info.is_thread_safe = line.thread_safe ? DAT_TRUE : DAT_FALSE;
        const Consumer consumer{info, trial.report};
        trial.address = consumer.address();
        trial.device = std::to_array(consumer.limits().adapter_name);
        for (const DAT_NAMED_ATTR& each : consumer.named_attributes()) {
            if (std::strcmp(each.name, "DAT_IB_PORT_NUMBER") == 0) trial.port_number = std::atoi(each.value);
        }
        consumer.make_ep(consumer.make_evd(2, DAT_EVD_DTO_FLAG), consumer.make_evd(2, DAT_EVD_CONNECTION_FLAG), 1, 1);
        trial.works = true;
        std::exit(0);  // The old stack can hang in a close.
    } catch (const Failure& failure) {
        dat::Sentences& cause = trial.report.cause;
        if (cause[0] == '\0') std::snprintf(cause.data(), cause.size(), "it cannot make an EP: %s", failure.what());
    }
}

std::string text_of(const dat::ConfEntry& line) {
    std::ostringstream text;
    text << std::quoted(line.name) << " u" << line.major_version << '.' << line.minor_version
         << (line.thread_safe ? " threadsafe" : " nonthreadsafe") << " default " << std::quoted(line.library)
         << " dapl.2.0 " << std::quoted(line.parameters) << " \"\"\n";
    return text.str();
}

std::string cause_of_failure(const dat::OpenReport& report, int status) {
    if (!WIFSIGNALED(status)) return report.cause[0] != '\0' ? report.cause.data() : "its library ends the process";
    return WTERMSIG(status) == SIGALRM ? "its open hangs"
                                       : std::string{"its open dies of: "} + strsignal(WTERMSIG(status));
}

/// With no `conf`, the registry reads its usual file.
void probe(Adapter& adapter, const OwnedDescriptor* conf, const Machine& machine) {
    const auto unmap = [](Trial* memory) { munmap(memory, sizeof *memory); };
    void* shared = mmap(nullptr, sizeof(Trial), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    std::fflush(nullptr);
    const pid_t child = shared != MAP_FAILED ? fork() : -1;
    if (child < 0)
        throw Failure{std::string{"cannot start a process to try "} + adapter.line.name + ": " + std::strerror(errno)};
    const std::unique_ptr<Trial, decltype(unmap)> trial{static_cast<Trial*>(shared)};
    if (child == 0) {
        for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(make_memory_file(), stream);
        if (conf != nullptr) setenv("DAT_OVERRIDE", conf->path().c_str(), 1);
        alarm(patience_seconds);
        try_line(adapter.line, *trial);
        std::exit(0);
    }

    int status = 0;
    waitpid(child, &status, 0);
    const dat::OpenReport& report = trial->report;
    adapter.library = report.library;
    adapter.library_file = report.library_file.data();
    adapter.is_absent = report.is_absent;
    adapter.advice = report.advice.data();
    adapter.opens = trial->works;
    adapter.address = trial->address.sin6_family != AF_UNSPEC ? format_address(trial->address) : "";
    adapter.cause = trial->works ? "" : cause_of_failure(report, status);
    adapter.port = machine.find_port(trial->device.data(), trial->port_number);
}

void locate(Adapter& adapter, const Machine& machine) {
    std::istringstream words{adapter.line.parameters};
    words >> adapter.first_word;
    if (unsigned number = 0; words >> number) adapter.port_number = number;

    const auto note_renaming = [&](const std::string& name, const dat::KernelNames& kernel_names) {
        if (kernel_names.contains(name) && kernel_names.at(name) == adapter.first_word) adapter.renamed_to = name;
    };
    const std::string library = std::filesystem::path{dat::library_of(adapter.line)}.filename();
    const bool is_cma = library.starts_with("libdaplofa");
    if (library.starts_with("libdaploscm") || library.starts_with("libdaploucm")) {
        adapter.names = Adapter::Names::port;
        if (adapter.port == nullptr) adapter.port = machine.find_port(adapter.first_word, adapter.port_number);
        if (adapter.port != nullptr) note_renaming(adapter.port->device, machine.kernel_names_of_devices);
    } else if (is_cma || library.starts_with("libdaplofi") || library.starts_with("libdaplshm")) {
        adapter.names = is_cma ? Adapter::Names::rdma_interface : Adapter::Names::interface;
        adapter.interface = machine.find_interface(adapter.first_word);
        if (adapter.interface == nullptr && adapter.opens) adapter.interface = machine.find_interface(adapter.address);
        if (adapter.interface == nullptr) return;
        note_renaming(adapter.interface->name, machine.kernel_names_of_interfaces);
        if (is_cma && adapter.port == nullptr) adapter.port = machine.port_under(adapter.interface->name);
    }
}

}  // namespace

std::string Adapter::link() const {
    if (port != nullptr) return port->link;
    if (names != Names::interface) return "";
    if (std::string fabric = dat::fabric_of(line); !fabric.empty()) return fabric;
    return line.library.find("libdaplshm") != std::string::npos ? "memory" : "TCP";
}

bool are_rivals(const dat::ConfEntry& one, const dat::ConfEntry& other) {
    return one.name == other.name && one.major_version == other.major_version &&
           one.minor_version == other.minor_version && one.thread_safe == other.thread_safe;
}

std::vector<Adapter> survey(const std::vector<dat::ConfEntry>& lines, const Machine& machine) {
    std::vector<Adapter> adapters;
    for (const dat::ConfEntry& line : lines) {
        if (!line.is_default) continue;
        Adapter adapter;
        adapter.line = line;
        const OwnedDescriptor conf{make_memory_file(text_of(line))};
        probe(adapter, &conf, machine);
        locate(adapter, machine);

        // The registry passes over a line only if it cannot load its provider.
        const auto first = std::ranges::find_if(
            adapters, [&](const Adapter& each) { return each.has_provider() && are_rivals(each.line, line); });
        if (adapter.opens && first != adapters.end()) {
            adapter.opens = false;
            adapter.hidden_by = first->line.line;
            adapter.cause = "line " + std::to_string(adapter.hidden_by) + " has the same name, and comes first";
        }
        adapters.push_back(std::move(adapter));
    }
    return adapters;
}

std::vector<Adapter> survey(const std::string& name, const dat::ConfFile& file, const Machine& machine) {
    const auto named = [&](std::vector<dat::ConfEntry> lines) {
        std::erase_if(lines, [&](const dat::ConfEntry& each) { return each.name != name; });
        return lines;
    };
    const std::vector<dat::ConfEntry> own = named(file.conf.entries);
    std::vector<Adapter> adapters =
        survey(own.empty() ? named(dat::parse_conf(dat::unlisted_conf).entries) : own, machine);
    if (!adapters.empty()) return adapters;

    Adapter& adapter = adapters.emplace_back();
    adapter.line.name = name;
    adapter.line.major_version = DAT_VERSION_MAJOR;
    probe(adapter, nullptr, machine);
    return adapters;
}

}  // namespace datctl
