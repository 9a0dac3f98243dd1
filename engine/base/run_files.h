#pragma once

#include <filesystem>
#include <vector>

namespace shoal::engine {

/// The files of a run's folder, which docs/training.md describes.
struct RunFiles {
  static constexpr const char* kConfig = "config.yaml";
  static constexpr const char* kMetrics = "metrics.jsonl";
  static constexpr const char* kWeights = "policy.safetensors";
  static constexpr const char* kTiming = "timing.jsonl";
  static constexpr const char* kReport = "report.html";

  static bool holds_run(const std::filesystem::path& folder);
  static bool holds_results(const std::filesystem::path& folder);
  /// The `seed-N` subfolders that hold runs, in order of N.
  static std::vector<std::filesystem::path> runs_of_sweep(const std::filesystem::path& folder);
};

}  // namespace shoal::engine
