// The consumer of the differential suite. It prints the transcript of one case, on whichever libraries it finds.
//
//   differential-consumer CASE | SEED
//   differential-consumer --list          each case, and whether it needs verbs
#include <dlfcn.h>
#include <unistd.h>

#include <iostream>

#include "test/differential/transcript.h"

using namespace test::differential;

int main(int count, char** arguments) {
    const std::string wanted = count == 2 ? arguments[1] : "--list";
    if (wanted == "--list") {
        for (const Case& each : Case::all()) std::cout << each.name << ' ' << each.scope << '\n';
        return 0;
    }
    alarm(30);
    open_transcript();
    see("library", dlsym(RTLD_DEFAULT, "dapl_list_providers") != nullptr ? std::string{"dapl-ng"} : "reference");
    try {
        const auto found = std::ranges::find(Case::all(), wanted, &Case::name);
        found != Case::all().end() ? found->body() : run_random_sequence(std::stoul(wanted));
    } catch (const std::exception& failure) {
        std::cerr << failure.what() << '\n';
        std::_Exit(1);
    }
    std::_Exit(0);  // The reference can hang at exit.
}
