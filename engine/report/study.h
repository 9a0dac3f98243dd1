#pragma once

#include <shoal/report.h>

#include "engine/report/run_history.h"

namespace shoal::engine {

/// Runs, grouped by what differs between them, and how the groups compare.
class Study {
 public:
  /// Reads about `log_bytes` of metrics in all. `metric` is as for `compare`.
  Study(const std::vector<std::filesystem::path>& folders, std::string metric, std::int64_t log_bytes);

  const Comparison& comparison() const { return comparison_; }
  /// In the order of `comparison().groups`.
  const std::vector<std::vector<RunHistory>>& groups() const { return groups_; }
  /// The run's score against env steps, or null where it has none yet.
  const Curve* curve_of(const RunHistory& run) const;
  /// Where a log has the run's score.
  std::string path_of(const RunHistory& run) const;

 private:
  void group(const std::vector<std::filesystem::path>& runs, std::int64_t log_bytes);
  void name_groups();
  void score_groups();
  void compare_methods();

  std::string metric_;
  std::vector<std::vector<RunHistory>> groups_;
  Comparison comparison_;
};

/// A row for each group, and for each method over all tasks.
std::string table_of(const Study& study);
/// An SVG with a panel of learning curves for each task.
std::string figure_of(const Study& study);
/// The JSON that the package marl-eval reads.
std::string marl_eval_data_of(const Study& study);

}  // namespace shoal::engine
