#pragma once

#include <shoal/benchmark.h>
#include <shoal/evaluate.h>
#include <shoal/metrics.h>

#include <chrono>

#include "engine/train/event_file.h"

namespace shoal::engine {

/// What a run appends to as it goes: its metrics, its evaluations, its timing and TensorBoard's events.
class RunLog {
 public:
  using Clock = std::chrono::steady_clock;

  /// Continues the logs after `start`, dropping whatever an earlier process logged beyond it.
  RunLog(const Folder& folder, const Metrics& start);

  void add(const Metrics& metrics);
  /// Of the weights after the iteration that was added last.
  void add(const Evaluation& evaluation);
  void set_stages(std::vector<StageShare> stages) { stages_ = std::move(stages); }
  void count_checkpoint(Clock::duration took) { checkpoint_seconds_ += std::chrono::duration<double>(took).count(); }
  /// A checkpoint must never be ahead of the log, so call this before saving a checkpoint.
  void flush_to_disk();
  bool is_in_place() const { return metrics_.is_in_place(); }
  /// Seconds of training, over all resumes, up to the latest line of timing.
  std::optional<double> seconds() const { return seconds_; }

 private:
  void add_timing();

  Folder folder_;
  OutputFile metrics_, timing_;
  std::optional<OutputFile> evaluations_;
  EventFile events_;
  std::vector<StageShare> stages_;
  Metrics latest_;
  // As of the last line of timing.
  Clock::time_point timed_at_ = Clock::now();
  std::int64_t timed_env_steps_;
  std::optional<double> seconds_;
  double checkpoint_seconds_ = 0;
};

/// The counts on the last whole line of a run's metrics, or zeros.
Metrics latest_counts(const std::filesystem::path& folder);

/// The metric of the environment with that name, or else the return of that policy.
double score_of(const Evaluation& evaluation, const std::string& metric);
/// The same, from the run's log. Empty unless that very iteration was evaluated.
std::optional<double> logged_score(const std::filesystem::path& folder, std::int64_t iteration,
                                   const std::string& metric);

/// How long a run took to reach that iteration. Empty where its timing has no line for it.
std::optional<double> seconds_to_reach(const std::filesystem::path& folder, std::int64_t iteration);

}  // namespace shoal::engine
