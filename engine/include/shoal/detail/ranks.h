// For a front end that reads a config before it calls `train` or `benchmark`.
#pragma once

#include <shoal/run.h>

namespace shoal::detail {

/// Call it in place of either where the config could not be read, so that the other ranks need not wait for this one.
/// `config` holds whatever keys are known. `options` are those for `train`, or empty.
void tell_other_ranks(const std::exception& error, const Config& config, const RunOptions& options) noexcept;

}  // namespace shoal::detail
