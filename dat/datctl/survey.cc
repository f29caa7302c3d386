#include "dat/datctl/survey.h"

#include <dat2/dat_registry.h>
#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <boost/algorithm/string/trim.hpp>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <iomanip>
#include <span>
#include <sstream>

#include "dat/datctl/session.h"
#include "dat/registry/advice.h"

namespace datctl {
namespace {

constexpr unsigned patience_seconds = 20;

/// What a child leaves in the memory that it shares with its parent.
struct Findings {
    std::array<char, PATH_MAX> library_file;
    bool is_provider;
    bool is_our_library;
    bool is_absent;
    bool opens;
    sockaddr_in6 address;
    std::array<char, DAT_NAME_MAX_LENGTH> device;
    unsigned port_number;
};

/// Looks where the registry does: along LD_LIBRARY_PATH, beside the registry, and in the system's folders.
void* load(const std::string& name) {
    const char* chosen = secure_getenv("LD_LIBRARY_PATH");
    std::istringstream folders{std::string{chosen != nullptr ? chosen : ""} + ':' +
                               std::filesystem::path{registry_in_use().first}.parent_path().string()};
    for (std::string folder; name.find('/') == std::string::npos && std::getline(folders, folder, ':');) {
        const auto file = std::filesystem::path{folder} / name;
        if (!folder.empty() && access(file.c_str(), F_OK) == 0) return dlopen(file.c_str(), RTLD_LAZY);
    }
    return dlopen(name.c_str(), RTLD_LAZY);
}

void try_line(const dat::ConfEntry& line, Findings& findings) {
    const bool has_library = !line.library.empty() && line.library.find("libdaplomcm") == std::string::npos;
    void* library = has_library ? load(dat::library_of(line)) : nullptr;
    if (link_map* loaded = nullptr; library != nullptr && dlinfo(library, RTLD_DI_LINKMAP, &loaded) == 0) {
        std::snprintf(findings.library_file.data(), findings.library_file.size(), "%s", loaded->l_name);
        findings.is_provider = dlsym(library, DAT_PROVIDER_INIT_FUNC_STR) != nullptr;
        findings.is_our_library = dlsym(library, "dapl_open_failure") != nullptr;
    }
    DAT_EVD_HANDLE async_events = nullptr;
    DAT_IA_HANDLE ia = nullptr;
    DAT_IA_ATTR limits{};
    DAT_PROVIDER_ATTR provider{};
    const DAT_RETURN result =
        dat_ia_openv(const_cast<char*>(line.name.c_str()), 8, &async_events, &ia, line.major_version,
                     line.minor_version, line.thread_safe ? DAT_TRUE : DAT_FALSE);
    findings.is_absent = dat::is_absent(result);
    if (result != DAT_SUCCESS ||
        dat_ia_query(ia, nullptr, DAT_IA_FIELD_ALL, &limits, DAT_PROVIDER_FIELD_ALL, &provider) != DAT_SUCCESS)
        return;
    findings.address = widen(*limits.ia_address_ptr);
    findings.device = std::to_array(limits.adapter_name);
    for (const DAT_NAMED_ATTR& each : std::span(provider.provider_specific_attr, provider.num_provider_specific_attr)) {
        if (std::strcmp(each.name, "DAT_IB_PORT_NUMBER") == 0) findings.port_number = std::atoi(each.value);
    }
    findings.opens = true;
}

std::string text_of(const dat::ConfEntry& line) {
    std::ostringstream text;
    text << std::quoted(line.name) << " u" << line.major_version << '.' << line.minor_version
         << (line.thread_safe ? " threadsafe" : " nonthreadsafe") << " default " << std::quoted(line.library)
         << " dapl.2.0 " << std::quoted(line.parameters) << " \"\"\n";
    return text.str();
}

std::string cause_of_failure(std::string log, int status, const std::string& name) {
    if (WIFSIGNALED(status))
        return WTERMSIG(status) == SIGALRM ? "its open hangs"
                                           : std::string{"its open dies of: "} + strsignal(WTERMSIG(status));
    if (std::string cause = take_message(log, "cannot open " + name + ": "); !cause.empty()) return cause;
    boost::trim_right(log);
    return log.empty() ? "it does not say why" : log.substr(log.rfind('\n') + 1);
}

/// With no `conf`, the registry reads its usual file.
void probe(Adapter& adapter, const OwnedDescriptor* conf, const Machine& machine) {
    const auto unmap = [](Findings* memory) { munmap(memory, sizeof *memory); };
    const OwnedDescriptor messages{make_memory_file()};
    void* shared = mmap(nullptr, sizeof(Findings), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    std::fflush(nullptr);
    const pid_t child = shared != MAP_FAILED ? fork() : -1;
    if (child < 0)
        throw Failure{std::string{"cannot start a process to try "} + adapter.line.name + ": " + std::strerror(errno)};
    const std::unique_ptr<Findings, decltype(unmap)> findings{static_cast<Findings*>(shared)};
    if (child == 0) {
        for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(messages.number, stream);
        if (conf != nullptr) setenv("DAT_OVERRIDE", conf->path().c_str(), 1);
        setenv("DAPL_LOG", "error", 1);
        for (const char* name : {"DAT_DBG_DEST", "DAPL_FALLBACK"}) unsetenv(name);
        alarm(patience_seconds);
        try_line(adapter.line, *findings);
        std::exit(0);
    }

    int status = 0;
    waitpid(child, &status, 0);
    adapter.library_file = findings->library_file.data();
    adapter.is_provider = findings->is_provider;
    adapter.is_our_library = findings->is_our_library;
    adapter.opens = findings->opens;
    if (adapter.opens) {
        adapter.address = format_address(findings->address);
        adapter.port = machine.find_port(findings->device.data(), findings->port_number);
        return;
    }
    adapter.cause = cause_of_failure(read_file(messages.path()), status, adapter.line.name);
    adapter.is_absent = findings->is_absent;
    if (const std::string advice = dat::advice_for_absent(adapter.line); adapter.cause.ends_with(advice))
        adapter.cause.resize(adapter.cause.size() - advice.size());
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
            adapters, [&](const Adapter& each) { return each.is_provider && are_rivals(each.line, line); });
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

std::pair<std::string, bool> registry_in_use() {
    Dl_info registry{};
    dladdr(dlsym(RTLD_NEXT, "dat_ia_openv"), &registry);
    return {registry.dli_fname, dlsym(RTLD_NEXT, "dapl_list_providers") != nullptr};
}

}  // namespace datctl
