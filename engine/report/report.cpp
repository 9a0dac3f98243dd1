#include <fmt/format.h>
#include <shoal/report.h>
#include <shoal/version.h>

#include "engine/report/formats.h"
#include "engine/report/study.h"
#include "engine/train/ownership.h"
#include "engine/train/run_folder.h"
#include "kernels/device/cpu/cpu_queue.h"

namespace shoal::engine {
namespace {

namespace fs = std::filesystem;

/// What a report may spend, shared out among its runs and its replays.
struct Effort {
  std::int64_t log_bytes;
  std::uintmax_t weights_bytes;  // of a run to replay
  double operations;             // of playing
  std::int64_t values;           // recorded
};

constexpr Effort kBrief{2 << 20, 8 << 20, 2e9, 300'000};
constexpr Effort kThorough{64 << 20, 256 << 20, 2e10, 2'000'000};
constexpr std::size_t kMostReplays = 4;
constexpr int kMostReplayedSteps = 1500;
constexpr int kFewestReplayedSteps = 5;
constexpr std::size_t kLongestSetting = 400;  // characters shown

/// Runs that differ only in their seed and their machine.
using Variant = std::vector<RunHistory>;

/// Of one env step, roughly: the networks, and for the simulation some dozens for each value that it writes.
double operations_per_step(const Settings& settings) {
  constexpr double kOperationsPerValue = 64;
  constexpr int kFewestRows = 16;  // a network is no quicker for fewer
  double operations = kOperationsPerValue * settings.environment->shape.state_words;
  for (const PolicySettings& policy : settings.policies) {
    const double weights = policy.loaded.empty() ? 0 : static_cast<double>(policy.loaded.front()->parameters.size());
    operations += policy.sets() * std::max(policy.agents_per_set(), kFewestRows) *
                  (weights + kOperationsPerValue * policy.agent_set.observation_size);
  }
  return operations;
}

Json replay_data(const fs::path& folder, const Effort& effort, int replays, bool trust_plugin) {
  const std::string too_large = "it is too large to play for a report; use `shoal replay`";
  std::error_code missing;
  const std::uintmax_t weights_bytes = fs::file_size(folder / RunFolder::kWeights, missing);
  if (missing) throw ConfigError("the run has saved no weights yet");
  if (weights_bytes > effort.weights_bytes) throw ConfigError(too_large);

  Config config = Config::from_run(folder);
  if (trust_plugin) config.trust_plugin();
  const Settings settings = read_settings(config);
  const auto steps = static_cast<int>(
      std::min<double>(effort.operations / replays / operations_per_step(settings), kMostReplayedSteps));
  if (steps < kFewestReplayedSteps) throw ConfigError(too_large);
  kernels::cpu::CpuQueue queue(1);
  return player_data(record(settings, queue, {}, {RecordingPlan::Purpose::kWatching, steps, effort.values / replays}));
}

Json run_data(const RunHistory& run) {
  Json data{{"folder", run.folder.string()},
            {"seed", run.setting("seed")},
            {"iterations", run.iterations},
            {"envSteps", run.env_steps},
            {"agentSteps", run.agent_steps},
            {"timeShares", run.time_shares},
            {"notes", run.notes},
            {"finalReturns", Json::object()}};
  for (const auto& [path, curve] : run.curves) {
    if (path.starts_with("policies.") && path.ends_with(".return_mean"))
      data["finalReturns"][path] = curve.final_value();
    if (path != "seconds") continue;
    data["seconds"] = curve.points.back().y;
    data["envStepsPerSecond"] = curve.points.back().x / curve.points.back().y;
  }
  return data;
}

/// Each stage's name, and the env step at which it begins.
Json stages_data(const RunHistory& run) {
  Json stages = Json::array();
  std::int64_t first = 0;
  for (int number = 1;; ++number) {
    const std::string keys = fmt::format("stages.{}.", number), name = run.setting(keys + "name");
    if (std::ranges::none_of(run.config, [&](const auto& entry) { return entry.first.starts_with(keys); }))
      return stages;
    stages.push_back({{"name", name.empty() ? fmt::format("stage {}", number) : name}, {"envSteps", first}});
    first += std::clamp<std::int64_t>(parse_integer(run.setting(keys + "env_steps")).value_or(0), 0, kMaxEnvSteps);
  }
}

/// Each point is [x, y], or for several runs [x, mean, low, high, runs].
Json curves_data(const Variant& variant) {
  constexpr int kDigits = 5;
  std::map<std::string, std::vector<const Curve*>> by_path;
  for (const RunHistory& run : variant) {
    for (const auto& [path, curve] : run.curves) by_path[path].push_back(&curve);
  }
  Json data = Json::object();
  for (const auto& [path, curves] : by_path) {
    Json& points = data[path];
    for (const BandPoint& point : band_of(curves)) {
      Json::array_t values{with_digits(std::round(point.x), kDigits), with_digits(point.mean, kDigits)};
      if (variant.size() > 1)
        values.insert(values.end(), {with_digits(point.low, kDigits), with_digits(point.high, kDigits), point.runs});
      points.emplace_back(std::move(values));
    }
  }
  return data;
}

/// A row for each key, with the distinct values that each variant's runs give it.
Json config_data(const std::vector<Variant>& variants) {
  std::vector<std::string> keys;
  std::map<std::string, std::vector<std::vector<std::string>>> values;  // [key][variant]
  for (std::size_t index = 0; index < variants.size(); ++index) {
    for (const RunHistory& run : variants[index]) {
      for (const auto& [key, value] : run.config) {
        const auto [entry, is_new] = values.try_emplace(key, variants.size());
        if (is_new) keys.push_back(key);
        if (std::ranges::count(entry->second[index], value) == 0) entry->second[index].push_back(value);
      }
    }
  }
  Json rows = Json::array();
  for (const std::string& key : keys) {
    std::vector<std::vector<std::string>>& cells = values[key];
    const bool differs =
        std::ranges::any_of(cells, [&](const auto& cell) { return cell.size() != 1 || cell != cells.front(); });
    for (std::vector<std::string>& cell : cells) {
      for (std::string& value : cell)
        value = value.size() > kLongestSetting ? value.substr(0, kLongestSetting) + "..." : value;
    }
    rows.push_back({{"key", key}, {"values", cells}, {"differs", differs}});
  }
  return rows;
}

/// Each table is its rows: a name or two, and then numbers.
Json statistics_data(const Comparison& comparison) {
  const auto rows_of = [](const auto& entries) {
    Json rows = Json::array();
    for (const auto& entry : entries) {
      const ScoreSummary& summary = entry.summary;
      rows.push_back(Json::array({entry.name, summary.scores.size(), summary.mean, summary.iqm, summary.interval}));
    }
    return rows;
  };
  Json data{{"metric", comparison.metric},
            {"evaluated", comparison.evaluated},
            {"normalized", comparison.normalized},
            {"groups", rows_of(comparison.groups)},
            {"methods", rows_of(comparison.methods)},
            {"improvements", Json::array()}};
  for (const Improvement& each : comparison.improvements)
    data["improvements"].push_back(Json::array({each.method, each.over, each.probability, each.interval}));
  return data;
}

std::string page_of(const Study& study, const Effort& effort, bool trust_plugin) {
  const std::vector<Variant>& variants = study.groups();
  const auto replays = static_cast<int>(std::min(variants.size(), kMostReplays));
  Json data{
      {"version", version()}, {"config", config_data(variants)}, {"statistics", statistics_data(study.comparison())}};
  for (int index = 0; const Variant& variant : variants) {
    Json& entry = data["variants"][index];
    entry["environment"] = variant.front().setting("env.name");
    entry["stages"] = stages_data(variant.front());
    entry["curves"] = curves_data(variant);
    for (const RunHistory& run : variant) entry["runs"].push_back(run_data(run));
    if (index++ >= replays) continue;
    try {
      entry["replay"] = replay_data(variant.front().folder, effort, replays, trust_plugin);
    } catch (const std::exception& error) {  // the curves are worth having without it
      entry["whyNoReplay"] = error.what();
    }
  }
  return report_page(data);
}

}  // namespace

std::string run_report(const fs::path& folder, bool trust_plugin) {
  return page_of(Study({folder}, "", kBrief.log_bytes), kBrief, trust_plugin);
}

}  // namespace shoal::engine

shoal::Comparison shoal::compare(const std::vector<std::filesystem::path>& folders, const std::string& metric) {
  return engine::Study(folders, metric, engine::kThorough.log_bytes).comparison();
}

void shoal::write_report(const std::vector<std::filesystem::path>& folders, const std::filesystem::path& file,
                         const ReportOptions& options) {
  const std::string extension = engine::checked_extension(file, {".html", ".svg", ".csv", ".json"});
  const engine::Study study(folders, options.metric, engine::kThorough.log_bytes);
  engine::replace_file(file, extension == ".html"  ? page_of(study, engine::kThorough, options.trust_plugin)
                             : extension == ".svg" ? figure_of(study)
                             : extension == ".csv" ? table_of(study)
                                                   : marl_eval_data_of(study));
}
