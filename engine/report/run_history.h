// What a run's folder tells of it. Reading it loads no plug-in.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace shoal::engine {

/// A metric against env steps.
struct Curve {
  struct Point {
    double x, y;
  };

  /// Ignores a point that is not finite, or does not lie beyond the last.
  void add(double x, double y);
  /// Interpolated, for an `x` within the curve.
  double at(double x) const;
  /// The mean of the points in its last tenth.
  double final_value() const;

  std::vector<Point> points;
};

/// Several runs' curves of one metric.
struct BandPoint {
  double x, mean, low, high;
  int runs;  // that reach this far
};

/// At the points of the curve that goes furthest. No curve is empty.
std::vector<BandPoint> band_of(const std::vector<const Curve*>& curves);

struct RunHistory {
  /// Reads about `most_bytes` of each log. Only a config that cannot be read is an error.
  RunHistory(std::filesystem::path run_folder, std::int64_t most_bytes);

  /// Empty where the config lacks the key.
  std::string setting(const std::string& key) const;

  std::filesystem::path folder;
  std::vector<std::pair<std::string, std::string>> config;  // by dotted key, in the file's order
  /// By their dotted path in metrics.jsonl, or with `eval.` before it in eval.jsonl; and from timing.jsonl, `seconds`
  /// and `env_steps_per_second`. None is empty.
  std::map<std::string, Curve> curves;
  std::map<std::string, double> time_shares;  // by stage, with `checkpoints`; they add up to 1
  double iterations = 0, env_steps = 0, agent_steps = 0;
  std::vector<std::string> notes;
};

/// The runs that the folders are or hold as a sweep, each once. Refuses a folder with none.
std::vector<std::filesystem::path> find_runs(const std::vector<std::filesystem::path>& folders);

}  // namespace shoal::engine
