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
  static constexpr const char* kEvaluations = "eval.jsonl";
  static constexpr const char* kBestWeights = "best.safetensors";
  static constexpr const char* kCheckpoints = "checkpoints";
  static constexpr const char* kKeptWeights = "weights";

  static bool holds_run(const std::filesystem::path& folder);
  static bool holds_results(const std::filesystem::path& folder);
  /// The folder of the run that a file of weights or a checkpoint would belong to, by its place.
  static std::filesystem::path folder_around(const std::filesystem::path& file);
  /// The `seed-N` subfolders that hold runs, in order of N, and then those of each `KEY=VALUE` subfolder.
  static std::vector<std::filesystem::path> runs_of_sweep(const std::filesystem::path& folder);
};

}  // namespace shoal::engine
