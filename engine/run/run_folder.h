#pragma once

#include <shoal/metrics.h>

#include <optional>

#include "run/files.h"

namespace shoal::run {

/// The files of a run under way. docs/training.md describes them.
class RunFolder {
 public:
  static constexpr const char* kConfig = "config.yaml";
  static constexpr const char* kMetrics = "metrics.jsonl";
  static constexpr const char* kWeights = "policy.safetensors";

  static bool holds_run(const std::filesystem::path& folder);
  /// Throws unless a new run would lose nothing there, or `overwrite` allows it. Changes nothing.
  static void expect_free(const std::filesystem::path& folder, bool overwrite);

  RunFolder(std::filesystem::path folder, const std::string& resolved_config);

  void log(const Metrics& metrics);
  std::filesystem::path weights_file() const { return folder_ / kWeights; }

 private:
  std::filesystem::path folder_;
  std::optional<OutputFile> metrics_;
};

}  // namespace shoal::run
