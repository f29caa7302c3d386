// datctl: looks at DAT adapters, and at the processes that use them.
#include <CLI/CLI.hpp>
#include <cstdio>

#include "dat/datctl/commands.h"
#include "dat/datctl/output.h"
#include "dat/datctl/session.h"

namespace {

constexpr int failed = 1;
constexpr int misused = 2;

class Program {
public:
    Program() {
        program_.set_version_flag("--version", PACKAGE_STRING);
        program_.footer("Exit status: 0 if all is well, 1 if not, 2 for bad usage.");
        program_.require_subcommand(1);

        add_report("list", "Show each adapter of dat.conf, and whether it opens", "",
                   [this] { return datctl::list(as_json_); });
        add_adapter(add_report("info", "Show an adapter's attributes and limits", " ofa-v2-shm",
                               [this] { return datctl::info(sides_.adapter, as_json_); }),
                    sides_.adapter);
        add_report("check", "Say what is wrong with this machine's set-up, and how to fix it", " ofa-v2-ib0", [this] {
            return datctl::check_machine(sides_.adapter, as_json_);
        }).add_option("ADAPTER", sides_.adapter, "Judge only this one");
        add_conf();
        add_ping();
        add_perf();
        add_selftest();
        add_cluster();
        add_report("ps", "List this host's processes that have an adapter open, each as fine, waiting or wrong", "",
                   [this] { return datctl::ps(as_json_); })
            .footer(
                "Exit status: 1 if a process looks wrong, or if all that a job has on this host are waiting. Otherwise "
                "0.\nExample: datctl ps");
        add_show();
        add("report", "Write a text file on this host's set-up, to attach to a bug report", "", [this] {
            return datctl::report(file_);
        }).add_option("FILE", file_, "Its name, or - for standard output");
    }

    int run(int count, char** arguments) {
        try {
            program_.parse(count, arguments);
        } catch (const CLI::ParseError& problem) {
            return program_.exit(problem) == 0 ? 0 : misused;
        }
        std::erase(sides_.to, "");  // A script may give an empty one for this host.
        int status = failed;
        try {
            status = command_();
        } catch (const std::exception& failure) {
            if (as_json_) datctl::print_json_error(failure.what());
            throw;
        }
        if (!std::cout.flush() || std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
            throw datctl::Failure{"cannot write to standard output"};
        return status;
    }

private:
    CLI::App& add(const std::string& name, const char* purpose, const char* example,
                  const std::function<int()>& command) {
        return *program_.add_subcommand(name, purpose)
                    ->footer("Example: datctl " + name + example)
                    ->callback([=, this] { command_ = command; });
    }

    CLI::App& add_report(const std::string& name, const char* purpose, const char* example,
                         const std::function<int()>& command) {
        CLI::App& added = add(name, purpose, example, command);
        added.add_flag("--json", as_json_, "Print JSON");
        return added;
    }

    static void add_adapter(CLI::App& command, std::string& adapter) {
        command.add_option("ADAPTER", adapter, "A name from dat.conf")->required();
    }

    /// Returns the option that names the server.
    CLI::Option& add_sides(CLI::App& command) {
        add_adapter(command, sides_.adapter);
        auto* serve = command.add_flag("--serve", sides_.serve, "Be the server only, until SIGTERM or SIGINT");
        command.add_flag("--once", sides_.once, "Stop serving after one client")->needs(serve);
        command.add_option("--qualifier", sides_.qualifier, "The server's connection qualifier; 0 lets it choose")
            ->capture_default_str();
        command
            .add_option("--timeout", sides_.timeout,
                        "Seconds to wait for the server to listen and accept, and then for each answer")
            ->excludes(serve)
            ->check(CLI::Range(0.001, 3600.0))
            ->capture_default_str();
        return *command.add_option("--to", sides_.to, "Be the client only, of the server at this host or address")
                    ->excludes(serve)
                    ->allow_extra_args(false);
    }

    void add_ping() {
        CLI::App& ping = add_report(
            "ping", "Check the data of send, RDMA write and RDMA read, and time them",
            " ofa-v2-tcp --to node01,node02 --timeout 5",
            [this] { return sides_.serve ? datctl::serve(sides_, "ping") : datctl::ping(sides_, as_json_); });
        add_sides(ping).delimiter(',')->description(
            "Be the client only, of the server at each of these hosts or addresses");
    }

    void add_conf() {
        CLI::App& conf = add("conf", "Print a dat.conf for the devices that this machine has", " --write",
                             [this] { return datctl::conf(writes_ ? std::optional{file_} : std::nullopt); });
        auto* write = conf.add_flag("--write", writes_, "Replace the file that programs read, and keep a backup");
        conf.add_option("FILE", file_, "Replace this one instead")->needs(write);
    }

    void add_perf() {
        CLI::App& perf =
            add_report("perf", "Measure latency, bandwidth and message rate by size",
                       " ofa-v2-shm --sizes 8,4K,16M --svg plot.svg", [this] {
                           std::sort(plan_.sizes.begin(), plan_.sizes.end());
                           return sides_.serve ? datctl::serve(sides_, "perf") : datctl::perf(sides_, plan_, as_json_);
                       });
        add_sides(perf).expected(1);
        perf.add_option("--operations", plan_.operations, "Those to measure")
            ->delimiter(',')
            ->check(CLI::IsMember(datctl::PerfPlan{}.operations))
            ->allow_extra_args(false);
        perf.add_option("--sizes", plan_.sizes, "In bytes, or like 4K and 16M, up to 256M")
            ->delimiter(',')
            ->transform([](std::string size) {
                // AsSizeValue would take the last digits of a hexadecimal number for a unit.
                if (size.starts_with("0x") || size.starts_with("0X")) return size;
                if (const std::string problem = CLI::AsSizeValue{false}(size); !problem.empty())
                    throw CLI::ValidationError{problem};
                return size;
            })
            ->check(CLI::Range(1U, datctl::Session::max_area_size))
            ->capture_default_str()
            ->allow_extra_args(false);
        perf.add_option("--seconds", plan_.seconds, "For each figure")
            ->check(CLI::Range(0.001, 3.0))
            ->capture_default_str();
        perf.add_option("--csv", plan_.csv, "Save the results in this file");
        perf.add_option("--svg", plan_.svg, "Plot them in this file");
    }

    void add_selftest() {
        CLI::App& selftest =
            add_report("selftest", "Run the conformance suite and a random mix on an adapter of this host",
                       " ofa-v2-ib0", [this] { return datctl::selftest(selftest_, as_json_); });
        add_adapter(selftest, selftest_.adapter);
        selftest.add_option("--test", selftest_.test, "Run only the tests of this name, which may have *");
        selftest.add_option("--seed", selftest_.seed, "The mix's first seed")->capture_default_str();
    }

    void add_cluster() {
        CLI::App& cluster = add_report(
            "cluster", "Test the pairs of a job's ranks, and name a bad host or link. Start it once for each rank",
            " ofa-v2-ib0 --rendezvous node01 --svg pairs.svg",
            [this] { return datctl::test_cluster(cluster_, as_json_); });
        add_adapter(cluster, cluster_.adapter);
        cluster
            .add_option("--rendezvous", cluster_.rendezvous,
                        "HOST or HOST:PORT, where HOST runs one of the ranks. That one prints the result")
            ->required();
        cluster.add_option("--size", cluster_.size, "The number of ranks, if the launcher does not say")
            ->check(CLI::Range(2, datctl::ClusterPlan::max_size));
        cluster
            .add_option("--rank", cluster_.rank,
                        "This one's number. With none from here or the launcher, it is given one")
            ->check(CLI::NonNegativeNumber);
        const auto add_seconds = [&](const char* name, double& seconds, const char* purpose, double least,
                                     double most) {
            cluster.add_option(name, seconds, purpose)->check(CLI::Range(least, most))->capture_default_str();
        };
        add_seconds("--wait", cluster_.wait, "Seconds to wait for a rank that is late", 0.1, 86400);
        add_seconds("--timeout", cluster_.timeout, "Seconds for the connections, and then for the test of each pair",
                    0.1, 3600);
        add_seconds("--duration", cluster_.duration, "Repeat the rounds for so many seconds, as a burn-in", 0, 1e7);
        cluster.add_option("--svg", cluster_.svg, "Draw a heat map of the pairs in this file");
    }

    void add_show() {
        CLI::App& show = add_report("show", "Look into a live process, and say what it waits for or what looks wrong",
                                    " 4121", [this] { return datctl::show(show_, as_json_); });
        show.add_option("PID", show_.pid, "One that datctl ps lists")->required()->check(CLI::Range(1, INT32_MAX));
        show.add_flag("--all", show_.is_whole, "List every object, however many there are");
        auto* watch = show.add_flag("--watch", show_.watches, "Print rates, again and again");
        show.add_option("--interval", show_.interval, "In seconds")
            ->needs(watch)
            ->check(CLI::Range(0.1, 86400.0))
            ->capture_default_str();
        show.add_option("--count", show_.count, "Stop after so many")->needs(watch)->check(CLI::PositiveNumber);
    }

    CLI::App program_{"Looks at DAT adapters, and at the processes that use them.", "datctl"};
    std::function<int()> command_;
    datctl::Sides sides_;
    datctl::PerfPlan plan_;
    datctl::ShowPlan show_;
    datctl::SelftestPlan selftest_;
    datctl::ClusterPlan cluster_;
    std::string file_;
    bool writes_{};
    bool as_json_{};
};

}  // namespace

int main(int count, char** arguments) {
    try {
        return Program{}.run(count, arguments);
    } catch (const std::exception& failure) {
        datctl::print_error(failure.what());
        return failed;
    }
}
