// datctl report: one text file for a bug report.
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <sys/utsname.h>

#include <boost/algorithm/string/join.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <functional>
#include <iostream>
#include <sstream>

#include "dat/common/sysfs.h"
#include "dat/datctl/commands.h"
#include "dat/datctl/consumer.h"
#include "dat/datctl/diagnosis.h"
#include "dat/datctl/files.h"
#include "dat/datctl/output.h"
#include "dat/registry/conf_text.h"

namespace datctl {
namespace {

constexpr const char* what_it_holds =
    "It holds this host's name, its versions, cards, ports, interfaces, IP addresses and limits, its dat.conf, the "
    "settings\n"
    "of dapl-ng, and what datctl list and datctl check say. It holds no other environment variable.\n";

/// The name of its file has the version of rdma-core.
std::string file_of_library(const char* name) {
    void* library = dlopen(name, RTLD_LAZY);
    link_map* loaded = nullptr;
    if (library == nullptr || dlinfo(library, RTLD_DI_LINKMAP, &loaded) != 0) return "absent";
    return std::filesystem::canonical(loaded->l_name);
}

void print_versions() {
    utsname kernel{};
    uname(&kernel);
    std::string system;
    std::istringstream release{read_file("/etc/os-release")};
    for (std::string line; std::getline(release, line);) {
        if (line.starts_with("PRETTY_NAME=")) system = line.substr(line.find('=') + 1);
    }
    print_table({{"datctl", PACKAGE_STRING},
                 {"registry", registry_in_use().first},
                 {"system", system},
                 {"kernel", std::string{kernel.release} + ' ' + kernel.machine},
                 {"glibc", gnu_get_libc_version()},
                 {"libibverbs", file_of_library("libibverbs.so.1")},
                 {"librdmacm", file_of_library("librdmacm.so.1")}});
}

void print_ports(const Machine& machine) {
    std::vector<std::vector<std::string>> rows{
        {"DEVICE", "PORT", "DRIVER", "MODEL", "BOARD", "FIRMWARE", "LINK", "STATE", "GB/S", "INTERFACES"}};
    for (const Port& port : machine.ports) {
        const std::string folder = dat::sysfs_class("infiniband/" + port.device);
        rows.push_back({port.device, std::to_string(port.number), dat::link_target(folder + "/device/driver"),
                        dat::first_line(folder + "/hca_type"), dat::first_line(folder + "/board_id"),
                        dat::first_line(folder + "/fw_ver"), port.link, port.state,
                        (std::ostringstream{} << port.gigabits).str(), boost::join(port.interfaces, ",")});
    }
    if (machine.ports.empty()) return print_table({{"This host has none."}});
    print_table(rows);
}

void print_interfaces(const Machine& machine) {
    std::vector<std::vector<std::string>> rows{{"INTERFACE", "STATE", "MTU", "ADDRESS"}};
    for (const Interface& each : machine.interfaces)
        rows.push_back({each.name, each.is_up ? "up" : "down",
                        dat::first_line(dat::sysfs_class("net/" + each.name + "/mtu")), each.address});
    print_table(rows);
}

void print_conf() {
    const dat::ConfFile file = dat::read_conf(dat::conf_path());
    std::cout << file.name() << ":\n";
    if (file.path.empty()) std::cout << dat::built_in_conf;
    // Check says why a file cannot be used. It may be any file at all.
    if (!file.path.empty() && !file.conf.entries.empty()) std::cout << dat::plain_text(read_file(file.path)) << '\n';
}

void print_settings() {
    for (const dat::KnownSetting& each : all_settings()) {
        if (const char* value = std::getenv(each.name)) std::cout << each.name << '=' << printable(value) << '\n';
    }
}

/// What `print` writes to std::cout, as plain text. One part that fails takes nothing from the others.
std::string section(const char* heading, const std::function<void()>& print) {
    std::stringstream printed;
    std::streambuf* const usual = std::cout.rdbuf(printed.rdbuf());
    try {
        print();
    } catch (const std::exception& failure) {
        std::cout << "This part failed: " << failure.what() << '\n';
    }
    std::cout.rdbuf(usual);
    std::string text = std::string{"\n== "} + heading + '\n';
    for (std::string line; std::getline(printed, line);)
        text += printable(boost::replace_all_copy(line, "\t", " ")) + '\n';
    return text;
}

}  // namespace

int report(std::string file) {
    if (file.empty()) file = "datctl-report-" + boost::replace_all_copy(printable(host_name()), "/", "_") + ".txt";
    if (file != "-") check_writable(file);
    setenv("NO_COLOR", "1", 1);
    const Machine machine = Machine::inspect();
    std::string text = "A report on dapl-ng from " + printable(host_name()) + ", at " + in_utc(std::time(nullptr)) +
                       ".\n" + what_it_holds;
    text += section("versions", print_versions);
    text += section("cards", [&] { print_ports(machine); });
    text += section("interfaces", [&] { print_interfaces(machine); });
    text += section("limits", [] { std::cout << read_file("/proc/self/limits"); });
    text += section("dat.conf", print_conf);
    text += section("settings", print_settings);
    text += section("datctl list", [] { list(false); });
    text += section("datctl check", [] { check_machine("", false); });
    if (file != "-") replace_file(file, text);
    std::cout << (file == "-" ? text : "Wrote " + printable(file) + ".\n" + what_it_holds);
    return 0;
}

}  // namespace datctl
