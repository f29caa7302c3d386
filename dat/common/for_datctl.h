// What datctl asks of the registry and the core, beyond DAT 2.0, so that it need not read their logs. It is not
// installed. The old stack has neither call.
#pragma once

#include <dat2/udat.h>

#include <array>
#include <climits>

namespace dat {

using Sentences = std::array<char, 1024>;

/// What has come of an open. It is plain data, so that a child process can hand it on.
struct OpenReport {
    bool is_absent{};  ///< DAPL_FALLBACK would serve in its place.
    /// What the line's library has turned out to be.
    enum class Library { not_tried, missing, unsupported, no_provider, foreign, ours } library{};
    std::array<char, PATH_MAX> library_file{};
    Sentences cause{};
    Sentences advice{};  ///< It goes behind the cause, and begins with the full stop of that.
};

/// For dat_extension_op, with an EP and a `Sentences*`. The line that says why the EP's connection has failed then goes
/// there in place of the log, before the event comes.
inline constexpr DAT_EXTENDED_OP explain_failure_op = 0xFF;

}  // namespace dat

/// dat_ia_openv, for exactly that adapter: it takes no fallback, and logs no failure.
extern "C" DAT_RETURN dapl_open_and_report(const DAT_PROVIDER_INFO* wanted, DAT_EVD_HANDLE* async_evd,
                                           DAT_IA_HANDLE* ia, dat::OpenReport* report);
