#pragma once

#include <atomic>

namespace shoal::cli {

/// Set by a signal that asks a run to save and stop.
const std::atomic<bool>& stop_requested();

/// Call it once there is something to lose. Until then a signal ends the process at once, as a second Ctrl-C does.
void catch_stop_signals();

/// Turns a closed pipe and a limit on file size into errors that can be handled.
void ignore_output_signals();

}  // namespace shoal::cli
