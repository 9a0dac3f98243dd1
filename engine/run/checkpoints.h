#pragma once

#include "learn/training.h"

namespace shoal::run {

/// The checkpoints in a run's folder: for each iteration that was saved, a file from every rank.
class Checkpoints {
 public:
  using Files = std::vector<std::filesystem::path>;

  static constexpr const char* kFolder = "checkpoints";

  explicit Checkpoints(const std::filesystem::path& run) : folder_(run / kFolder) {}

  /// By iteration, the latest first. Whether they are intact and complete is another matter.
  std::map<std::int64_t, Files, std::greater<>> list() const;

  /// Writes this rank's file.
  void write(learn::Training& training) const;
  /// Call it only once every rank has written its part of the latest.
  void keep_latest(int count) const;
  /// Also clears away what a killed process had half written.
  void discard_after(std::int64_t iteration) const;

 private:
  Files all_files() const;

  std::filesystem::path folder_;
};

}  // namespace shoal::run
