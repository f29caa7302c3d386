// Sums up a storm of like messages: those that differ only in their numbers and addresses. Any thread may call it,
// and it allocates nothing. Each library counts its own messages.
#pragma once

namespace dat {

using WriteSummary = void (*)(const char* summary);

/// Returns whether the message is only counted. If not, the caller writes it.
bool joins_storm(const char* message, WriteSummary write);

enum class Storms { due, all };
/// Writes how many messages have been left out since the last summary.
void sum_up(Storms which, WriteSummary write);

}  // namespace dat
