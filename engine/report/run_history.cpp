#include "engine/report/run_history.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "engine/base/scalars.h"
#include "engine/config/yaml.h"
#include "engine/report/log_reader.h"
#include "engine/train/run_folder.h"

namespace shoal::engine {
namespace {

namespace fs = std::filesystem;

constexpr int kPoints = 500;  // of a curve
constexpr std::size_t kMostCurves = 512;
constexpr std::size_t kMostRuns = 1024;

std::string inline_yaml(const Value& value) {
  if (value.kind == Value::Kind::kNull) return "null";
  if (value.is_scalar()) return value.text;
  const bool is_map = value.kind == Value::Kind::kMap;
  std::vector<std::string> items;
  for (const Value& item : value.items) items.push_back((is_map ? item.key + ": " : "") + inline_yaml(item));
  return fmt::format(fmt::runtime(is_map ? "{{{}}}" : "[{}]"), fmt::join(items, ", "));
}

void flatten(const Value& map, const std::string& prefix, RunHistory& run) {
  for (const Value& item : map.items) {
    if (item.kind == Value::Kind::kMap && prefix != "env." &&
        !item.key.starts_with("env.")) {  // where a map is a range
      flatten(item, prefix + item.key + ".", run);
    } else if (prefix.empty() && item.key == "stages" && item.kind == Value::Kind::kList) {
      for (int number = 1; const Value& stage : item.items) flatten(stage, fmt::format("stages.{}.", number++), run);
    } else {
      run.config.emplace_back(prefix + item.key, inline_yaml(item));
    }
  }
}

/// False for an entry of a long vector beyond those that a chart can show.
bool is_charted(const std::string& path) {
  constexpr int kMostEntries = 32;
  return parse_count(path.substr(path.rfind('.') + 1)).value_or(0) < kMostEntries;
}

/// A mean over episodes counts once for each.
double weight_of(const std::string& path, const LogLine& line) {
  if (!path.ends_with(".return_mean") && !path.ends_with(".episode_length")) return 1;
  return std::max(line.find(path.substr(0, path.rfind('.')) + ".episodes").value_or(1), 1.0);
}

/// Adds one point to each curve: the mean of the lines that have a value for it.
void add_metrics(const std::vector<LogLine>& lines, RunHistory& run) {
  struct Sums {
    double x = 0, y = 0, weight = 0;
  };
  std::map<std::string_view, Sums> sums;
  for (const LogLine& line : lines) {
    const std::optional<double> env_steps = line.find("env_steps");
    if (!env_steps) continue;
    run.env_steps = *env_steps;
    run.iterations = line.find("iteration").value_or(0);
    run.agent_steps = line.find("agent_steps").value_or(0);
    for (const auto& [path, value] : line.numbers) {
      if (!path.starts_with("policies.") && !(path.starts_with("environment.") && is_charted(path))) continue;
      const double weight = weight_of(path, line);
      Sums& sum = sums[path];
      sum = {sum.x + weight * *env_steps, sum.y + weight * value, sum.weight + weight};
    }
  }
  for (const auto& [path, sum] : sums) {
    const std::string key(path);
    if (run.curves.size() < kMostCurves || run.curves.contains(key))
      run.curves[key].add(sum.x / sum.weight, sum.y / sum.weight);
  }
}

/// Adds a point for the last of the lines, so that every point is one evaluation and the final one is among them.
void add_evaluation(const std::vector<LogLine>& lines, RunHistory& run) {
  const std::optional<double> env_steps = lines.back().find("env_steps");
  for (const auto& [path, value] : lines.back().numbers) {
    const bool is_score = (path.starts_with("environment.") && is_charted(path)) ||
                          (path.starts_with("policies.") && path.ends_with(".return_mean"));
    const std::string key = "eval." + path;
    if (env_steps && is_score && (run.curves.size() < 2 * kMostCurves || run.curves.contains(key)))
      run.curves[key].add(*env_steps, value);
  }
}

class TimingReader {
 public:
  explicit TimingReader(RunHistory& run) : run_(run) {}

  void add(const std::vector<LogLine>& lines) {
    const Curve::Point before = latest_;
    for (const LogLine& line : lines) take(line);
    if (latest_.x <= before.x || latest_.y <= before.y) return;
    run_.curves["seconds"].add(latest_.x, latest_.y);
    run_.curves["env_steps_per_second"].add(latest_.x, (latest_.x - before.x) / (latest_.y - before.y));
  }

  /// The stages share out the time that checkpoints leave.
  void finish() {
    double total = 0;
    for (const auto& [stage, share] : stages_) total += share;
    const double saving = latest_.y > 0 ? std::clamp(checkpoint_seconds_ / latest_.y, 0.0, 1.0) : 0;
    if (total > 0) stages_["other"] += std::max(1 - total, 0.0);
    if (total == 0 && saving > 0) stages_["training"] = 1;
    for (const auto& [stage, share] : stages_) run_.time_shares[stage] = share / std::max(total, 1.0) * (1 - saving);
    run_.time_shares["checkpoints"] = saving;
    std::erase_if(run_.time_shares, [](const auto& entry) { return !(entry.second > 1e-9); });
  }

 private:
  void take(const LogLine& line) {
    constexpr std::string_view kStages = "stages.";
    const std::optional<double> env_steps = line.find("env_steps"), seconds = line.find("seconds");
    if (env_steps && seconds) latest_ = {*env_steps, *seconds};
    checkpoint_seconds_ = line.find("checkpoint_seconds").value_or(checkpoint_seconds_);
    std::map<std::string, double> stages;
    for (const auto& [path, share] : line.numbers) {
      if (path.starts_with(kStages) && share > 0) stages[path.substr(kStages.size())] = share;
    }
    if (!stages.empty()) stages_ = std::move(stages);
  }

  RunHistory& run_;
  Curve::Point latest_{0, 0};  // env steps and seconds
  double checkpoint_seconds_ = 0;
  std::map<std::string, double> stages_;
};

}  // namespace

void Curve::add(double x, double y) {
  if (std::isfinite(x) && std::isfinite(y) && (points.empty() || x > points.back().x)) points.push_back({x, y});
}

double Curve::at(double x) const {
  const auto after = std::ranges::lower_bound(points, x, {}, &Point::x);
  if (after->x == x) return after->y;
  const Point& before = after[-1];
  return std::lerp(before.y, after->y, (x - before.x) / (after->x - before.x));
}

double Curve::final_value() const {
  const auto first = std::min(std::ranges::upper_bound(points, 0.9 * points.back().x, {}, &Point::x), points.end() - 1);
  double sum = 0;
  std::for_each(first, points.end(), [&](const Point& point) { sum += point.y; });
  return sum / static_cast<double>(points.end() - first);
}

std::vector<BandPoint> band_of(const std::vector<const Curve*>& curves) {
  const Curve& longest = *std::ranges::max(curves, {}, [](const Curve* curve) { return curve->points.back().x; });
  // Thinning moves a curve's ends a little, which should not drop it from the first or the last point.
  const double slack = std::abs(longest.points.back().x) / 200;
  std::vector<BandPoint> band;
  for (const auto [x, y] : longest.points) {
    BandPoint& point = band.emplace_back(BandPoint{x, 0, y, y, 0});
    for (const Curve* curve : curves) {
      const double nearest = std::clamp(x, curve->points.front().x, curve->points.back().x);
      if (std::abs(nearest - x) > slack) continue;
      const double value = curve->at(nearest);
      point.mean += (value - point.mean) / ++point.runs;
      point.low = std::min(point.low, value);
      point.high = std::max(point.high, value);
    }
  }
  return band;
}

RunHistory::RunHistory(fs::path run_folder, std::int64_t most_bytes) : folder(std::move(run_folder)) {
  const fs::path config_file = folder / RunFolder::kConfig;
  flatten(parse_yaml(read_file(config_file, kMaxYamlBytes), config_file.string()), "", *this);

  const LogCoverage metrics = read_log(folder / RunFolder::kMetrics, kPoints, most_bytes,
                                       [&](const auto& lines) { add_metrics(lines, *this); });
  if (env_steps == 0) notes.emplace_back("No iteration has been logged yet.");
  if (metrics.is_sampled)
    notes.push_back(fmt::format("The curves come from an even sample of {} MB of the metrics.", most_bytes >> 20));
  if (metrics.damaged_lines > 0)
    notes.push_back(fmt::format("Damaged lines of metrics left out: {}.", metrics.damaged_lines));

  read_log(folder / RunFolder::kEvaluations, kPoints, most_bytes,
           [&](const auto& lines) { add_evaluation(lines, *this); });

  TimingReader timing(*this);
  read_log(folder / RunFolder::kTiming, kPoints, most_bytes / 4, [&](const auto& lines) { timing.add(lines); });
  timing.finish();
  std::erase_if(curves, [](const auto& entry) { return entry.second.points.empty(); });
}

std::string RunHistory::setting(const std::string& key) const {
  const auto entry = std::ranges::find_if(config, [&](const auto& each) { return each.first == key; });
  return entry != config.end() ? entry->second : "";
}

std::vector<fs::path> find_runs(const std::vector<fs::path>& folders) {
  if (folders.empty()) throw ConfigError("a report needs a run; name a folder that `shoal train` wrote");
  std::vector<fs::path> runs;
  std::set<fs::path> seen;
  for (const fs::path& folder : folders) {
    std::vector<fs::path> found =
        RunFolder::holds_results(folder) ? std::vector<fs::path>() : RunFolder::runs_of_sweep(folder);
    if (found.empty() && !RunFolder::holds_run(folder)) {
      throw ConfigError(fmt::format("{} holds no run; name a folder that `shoal train` wrote", folder.string()));
    }
    if (found.empty()) found.push_back(folder);
    std::ranges::copy_if(found, std::back_inserter(runs),
                         [&](const fs::path& run) { return seen.insert(fs::canonical(run)).second; });
  }
  if (runs.size() > kMostRuns) {
    throw ConfigError(
        fmt::format("a report compares up to {} runs, not {}; name fewer folders", kMostRuns, runs.size()));
  }
  return runs;
}

}  // namespace shoal::engine
