// Runs the consumer on the reference and on dapl-ng, over the test device, and compares what it saw. The same
// transcripts of the reference judge shm and ofi. OTHER_LIBRARIES is the reference's folder, and SOURCE the project's.
#include <sys/wait.h>

#include <algorithm>
#include <cstring>
#include <future>
#include <map>
#include <regex>
#include <set>

#include "test/differential/known_differences.h"
#include "test/support/fixtures.h"
#include "test/support/temporary_conf.h"

namespace test::differential {
namespace {

struct Provider {
    const char* name;
    const char* library;
    const char* parameters;
    bool is_verbs;
};

constexpr Provider scm{"scm", "libdaploscm.so.2", "ib0 1", true};
constexpr std::array providers{
    Provider{"cma", "libdaplofa.so.2", "127.0.0.1 0", true}, scm,
    Provider{"ucm", "libdaploucm.so.2", "ib0 1", true},      Provider{"shm", "libdaplshm.so.2", "lo 0", false},
    Provider{"ofi", "libdaplofi.so.2", "lo 0 tcp", false},
};

const std::filesystem::path programs = std::filesystem::read_symlink("/proc/self/exe").parent_path();
const std::string our_libraries = programs / "../.libs";

/// The values under each label, in the order seen. A label that only one library gets to is then no cause for
/// all the later ones to differ.
using Transcript = std::map<std::string, std::vector<std::string>>;

std::string conf_for(const Provider& provider) {
    const auto line = [&](const char* name) { return conf_line(name, provider.library, provider.parameters); };
    const auto changed = [](const std::string& text, const char* from, const char* to) {
        return std::regex_replace(text, std::regex{from}, to);
    };
    return line("one") + line("two") + changed(line("old"), "u2.0", "u1.2") +
           changed(line("nondefault"), " default", " nondefault") + conf_line("no-library", "libabsent.so.2") +
           changed(line("windows"), "\n", "\r\n");
}

std::string readable(const std::string& value) {
    if (!value.starts_with("result ")) return value;
    const auto result = static_cast<DAT_RETURN>(std::stoul(value.substr(7)));
    if (result == DAT_SUCCESS) return "success";
    const std::string text = std::regex_replace(describe(result), std::regex{"DAT_| $"}, "");
    return (result & DAT_CLASS_ERROR) != 0 ? text : text + " without class";
}

/// Returns its lines, and how it ended.
std::pair<std::vector<std::string>, int> run_consumer(const std::string& libraries, const std::string& argument,
                                                      const std::string& settings = {}) {
    const std::string command = settings + " LD_LIBRARY_PATH='" + libraries + ':' + our_libraries + "' exec '" +
                                (programs / "differential-consumer").string() + "' " + argument + " 2>/dev/null";
    FILE* pipe = popen(command.c_str(), "re");
    std::vector<std::string> lines;
    for (std::array<char, 1024> line{}; std::fgets(line.data(), line.size(), pipe) != nullptr;)
        lines.emplace_back(line.data(), std::strcspn(line.data(), "\n"));
    return {lines, pclose(pipe)};
}

Transcript transcript_of(const std::string& libraries, const TemporaryConf& conf, const std::string& name) {
    const auto [lines, status] = run_consumer(libraries, name, "DAT_OVERRIDE='" + conf.path() + '\'');
    Transcript transcript;
    for (const std::string& line : lines) {
        const size_t tab = line.find('\t');
        transcript[line.substr(0, tab)].push_back(readable(line.substr(tab + 1)));
    }
    const std::string library = libraries == our_libraries ? "dapl-ng" : "reference";
    require(transcript["library"] == std::vector{library}, "the consumer loads " + library);
    transcript.erase("library");
    const char* bad_end = WIFEXITED(status) ? "gives up" : WTERMSIG(status) == SIGALRM ? "hangs" : "crashes";
    transcript["end"] = {status == 0 ? "finishes" : bad_end};
    return transcript;
}

std::mutex found_lock;
std::set<const KnownDifference*> found_differences;

bool is_known(const std::string& label, const std::string& reference, const std::string& ours) {
    const auto matches = [](const std::string& text, const char* pattern) {
        return std::regex_match(text, std::regex{pattern});
    };
    for (const KnownDifference& known : known_differences) {
        if (!matches(label, known.label) || !matches(reference, known.reference) || !matches(ours, known.ours))
            continue;
        const std::scoped_lock lock{found_lock};
        found_differences.insert(&known);
        return true;
    }
    return false;
}

/// One line for each. Whatever makes one consumer skip a label is itself a difference, so such labels are left out.
std::string new_differences(const std::string& prefix, const Transcript& reference, const Transcript& ours) {
    std::ostringstream report;
    for (const auto& [label, theirs] : reference) {
        const auto own = ours.find(label);
        for (size_t index = 0; own != ours.end() && index < std::min(theirs.size(), own->second.size()); ++index) {
            const std::string& value = own->second[index];
            if (theirs[index] == value || is_known(prefix + label, theirs[index], value)) continue;
            report << prefix << label << " [" << index << "]\treference: " << theirs[index] << "\tours: " << value
                   << '\n';
        }
    }
    return report.str();
}

/// Most cases spend their time in waiting, so several run at once.
void expect_same(const Provider& provider, const std::vector<std::string>& names) {
    const TemporaryConf our_conf{conf_for(provider)};
    const TemporaryConf reference_conf{conf_for(provider.is_verbs ? provider : scm)};
    const auto compare = [&](const std::string& name) {
        const std::string prefix = std::string{provider.name} + '/' + name + '/';
        const Transcript ours = transcript_of(our_libraries, our_conf, name);
        EXPECT_EQ(ours.at("end").front(), "finishes") << prefix;
        // The reference has races of its own, so it gets three tries to show what we show at our first.
        std::string report;
        for (int tries = 0; tries < 3 && (tries == 0 || !report.empty()); ++tries)
            report = new_differences(prefix, transcript_of(std::getenv("OTHER_LIBRARIES"), reference_conf, name), ours);
        EXPECT_TRUE(report.empty()) << "New differences:\n" << report;
    };
    std::atomic<size_t> next{};
    std::array<std::future<void>, 4> workers;
    for (auto& worker : workers) {
        worker = std::async(std::launch::async, [&] {
            for (size_t index = next++; index < names.size(); index = next++) compare(names[index]);
        });
    }
    for (auto& worker : workers) worker.get();
}

bool has_reference() {
    const char* folder = std::getenv("OTHER_LIBRARIES");
    return folder != nullptr && std::filesystem::exists(std::filesystem::path{folder} / scm.library);
}

struct Differential : testing::TestWithParam<Provider> {
    void SetUp() override {
        if (!has_reference()) GTEST_SKIP() << "OTHER_LIBRARIES names no folder with the reference";
        if (!std::filesystem::exists(our_libraries + '/' + GetParam().library)) GTEST_SKIP() << "it is not built";
    }
};

size_t providers_compared = 0;

/// CASES is a regular expression that limits them.
TEST_P(Differential, DirectedCasesDifferOnlyAsKnown) {
    const char* wanted = std::getenv("CASES");
    const auto cases = run_consumer(our_libraries, "--list").first;
    std::vector<std::string> names;
    for (const std::string& line : cases) {
        const std::string name = line.substr(0, line.find(' '));
        if (wanted != nullptr && !std::regex_search(name, std::regex{wanted})) continue;
        if (GetParam().is_verbs || line.ends_with(" 0")) names.push_back(name);
    }
    ASSERT_FALSE(names.empty());
    expect_same(GetParam(), names);
    if (wanted == nullptr) ++providers_compared;
}

/// SEEDS is how many each provider gets. No two providers get the same.
TEST_P(Differential, RandomSequencesDoNotDiffer) {
    const char* wanted = std::getenv("SEEDS");
    const size_t place = std::ranges::find(providers, GetParam().library, &Provider::library) - providers.begin();
    std::vector<std::string> seeds(wanted != nullptr ? std::stoul(wanted) : 50);
    for (size_t index = 0; index < seeds.size(); ++index)
        seeds[index] = std::to_string(index * providers.size() + place);
    // The reference's dat_ep_modify destroys the QP of a cma EP.
    std::optional<Setting> without_modify;
    if (GetParam().name == std::string_view{"cma"}) without_modify.emplace("WITHOUT_MODIFY", "1");
    expect_same(GetParam(), seeds);
}

void PrintTo(const Provider& provider, std::ostream* out) { *out << provider.name; }

INSTANTIATE_TEST_SUITE_P(Each, Differential, testing::ValuesIn(providers),
                         [](const auto& each) { return each.param.name; });

/// The first cells of the table under that heading.
std::set<std::string> documented_rows(const std::string& heading) {
    std::ifstream page{std::filesystem::path{std::getenv("SOURCE")} / "doc/compatibility.md"};
    std::set<std::string> rows;
    bool is_inside = false;
    for (std::string line; std::getline(page, line);) {
        if (line.starts_with('#')) is_inside = line == heading;
        if (is_inside && line.starts_with("| ") && !line.starts_with("| subject |"))
            rows.insert(line.substr(2, line.find(" |") - 2));
    }
    return rows;
}

struct Documents : testing::TestWithParam<int> {};

/// It has a parameter only so that it runs after the tests above.
TEST_P(Documents, ListExactlyTheDifferencesThatWereFound) {
    if (providers_compared != providers.size()) GTEST_SKIP() << "not every case has run on every provider";
    std::set<std::string> rows;
    for (const KnownDifference& known : known_differences) {
        EXPECT_TRUE(found_differences.contains(&known)) << "This no longer differs: " << known.label;
        rows.insert(known.row);
    }
    EXPECT_EQ(documented_rows("## Differences from the reference"), rows);
}

INSTANTIATE_TEST_SUITE_P(Last, Documents, testing::Values(0));

}  // namespace
}  // namespace test::differential
