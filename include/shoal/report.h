#pragma once

#include <shoal/error.h>

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace shoal {

/// The numbers are NaN where there is no score.
struct ScoreSummary {
  std::vector<double> scores;  ///< Of the runs that have one yet, in their order.
  double mean = 0;
  double iqm = 0;                    ///< The interquartile mean.
  std::array<double, 2> interval{};  ///< Of the IQM, at 95%, by a bootstrap that is stratified over tasks.
};

/// Runs that differ only in their seed and their machine. Names are made of the keys that tell the groups apart.
struct RunGroup {
  std::string name;
  std::string task;                         ///< Stands for its `env` keys.
  std::string method;                       ///< Stands for its other keys.
  std::map<std::string, std::string> keys;  ///< All that its runs share, by dotted path.
  std::vector<std::filesystem::path> folders;
  std::vector<std::int64_t> seeds;
  ScoreSummary summary;
};

struct MethodSummary {
  std::string name;
  ScoreSummary summary;
};

/// The probability that a run of one method beats a run of another, on a task drawn from those that both have.
struct Improvement {
  std::string method;
  std::string over;
  double probability = 0;
  std::array<double, 2> interval{};
};

struct Comparison {
  std::string metric;      ///< What a score is, for people to read.
  bool evaluated = false;  ///< A score is of a run's last evaluation, and not of the last tenth of its training.
  std::vector<RunGroup> groups;
  std::vector<MethodSummary> methods;  ///< With several tasks, over all of them, for each method that has them all.
  bool normalized = false;             ///< In `methods`, each task's scores are scaled to span [0, 1].
  std::vector<Improvement> improvements;
};

/// Compares runs, which may be under way. A sweep's folder counts as its runs. `metric` is a metric of the environment,
/// or a policy's name for its return; by default it is each run's `eval.metric`, or its first learning policy.
Comparison compare(const std::vector<std::filesystem::path>& folders, const std::string& metric = "");

struct ReportOptions {
  /// As `Config::trust_plugin`. A run whose plug-in is not trusted is reported without a replay.
  bool trust_plugin = false;
  std::string metric = {};  ///< As for `compare`.
};

/// Writes a self-contained page (.html), a figure (.svg), a table (.csv) or marl-eval's data (.json) about the runs. It
/// works on the calling thread and on the CPU, and waits for no other rank.
void write_report(const std::vector<std::filesystem::path>& folders, const std::filesystem::path& file,
                  const ReportOptions& options = {});

}  // namespace shoal
