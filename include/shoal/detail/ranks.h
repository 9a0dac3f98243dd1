// For a front end that reads a config before it calls `train` or `benchmark`.
#pragma once

#include <shoal/run.h>

namespace shoal::detail {

/// Call it instead of those two if the config could not be read, so that the other ranks do not wait for this rank.
/// `config` holds whatever keys are known. `options` are those for `train`, or empty.
void tell_other_ranks(const std::exception& error, const Config& config, const RunOptions& options) noexcept;

}  // namespace shoal::detail
