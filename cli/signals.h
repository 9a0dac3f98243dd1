#pragma once

#include <atomic>
#include <csignal>

namespace shoal::cli {

/// Set by a signal that asks a run to save and stop.
const std::atomic<bool>& stop_requested();

/// Call it once there is progress to save. Until then a signal ends the process at once, as a second Ctrl-C does.
void catch_stop_signals();

/// Turns the signal of a closed pipe, or of a limit on file size, into an error that can be handled.
void ignore_signal(int number);

}  // namespace shoal::cli
