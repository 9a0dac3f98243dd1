#pragma once

#include <shoal/config.h>

namespace shoal {

/// Writes a policy's greedy actor as the ONNX model of docs/exporting.md. `Config::from_run` gives a run's config.
/// `policy` may be left out if only one has weights.
void export_onnx(const Config& config, const std::filesystem::path& file, const std::string& policy = "");

}  // namespace shoal
