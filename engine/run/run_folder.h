#pragma once

#include <shoal/run.h>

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
  static bool holds_results(const std::filesystem::path& folder);
  /// Creates the folder if need be, and locks it against other runs. Throws where a new run would lose something there
  /// unasked. Until `begin` it changes no file, and leaves no empty folder behind.
  RunFolder(const std::filesystem::path& folder, RunOptions::IfTaken if_taken);
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder();

  /// Creates the first of NAME, NAME-2, NAME-3 and so on that does not exist, even when others are doing the same.
  static std::filesystem::path create_numbered(const std::filesystem::path& name);

  const std::filesystem::path& path() const { return folder_; }
  void begin(const std::string& resolved_config);
  void log(const Metrics& metrics);
  std::filesystem::path weights_file() const { return folder_ / kWeights; }

 private:
  std::filesystem::path folder_;
  bool created_ = false;
  std::optional<FolderLock> lock_;
  std::optional<OutputFile> metrics_;
};

}  // namespace shoal::run
