
#include <fmt/format.h>

#include "engine/api/runs.h"
#include "engine/base/scalars.h"
#include "engine/base/wording.h"
#include "engine/config/yaml.h"
#include "engine/settings/settings.h"
#include "engine/train/checkpoint_file.h"
#include "engine/train/ownership.h"

namespace shoal::engine {
namespace {

namespace fs = std::filesystem;
using Keys = std::map<std::string, std::string>;

constexpr std::size_t kMostListed = 8;

struct Candidate {
  std::string began;  // sorts by time
  int number;
  fs::path folder;
  std::vector<fs::path> runs;  // the folder itself, or its sweep's runs
};

/// The latest first.
std::vector<Candidate> list_candidates(const fs::path& name) {
  const fs::path first = RunFolder::numbered(name, 1);
  std::vector<Candidate> candidates;
  std::error_code missing;
  for (const fs::path& entry : fs::directory_iterator(fs::absolute(first).parent_path(), missing)) {
    const std::string own = entry.filename();
    const int number = own == first.filename() ? 1 : parse_count(own.substr(own.rfind('-') + 1)).value_or(1);
    const fs::path folder = RunFolder::numbered(name, number);
    if (folder.filename() != own || !fs::is_directory(folder)) continue;
    std::vector<fs::path> runs =
        inspect_folder(folder).has_run ? std::vector{folder} : RunFolder::runs_of_sweep(folder);
    if (!runs.empty()) candidates.push_back({EventFile::first_in(runs.front()), number, folder, std::move(runs)});
  }
  std::ranges::sort(candidates, std::greater(),
                    [](const Candidate& each) { return std::tie(each.began, each.number); });
  return candidates;
}

/// The run's keys, from a checkpoint if one is readable, since another rank's machine may hold only checkpoints.
Keys recorded_keys(const fs::path& run) {
  for (const auto& [iteration, files] : list_checkpoints(run)) {
    try {
      return CheckpointFile(files.front()).label().config;
    } catch (const DamagedCheckpoint&) {
      continue;
    }
  }
  return portable_keys(parse_yaml(read_file(run / RunFolder::kConfig, kMaxYamlBytes), ""));
}

/// The first key that makes the run another experiment, with its value there; or empty. A run with another budget, or
/// with another number of shards, is the same experiment.
std::string difference(const Settings& settings, const Keys& recorded) {
  if (const auto stage = recorded.find("stage"); stage != recorded.end() && !settings.stages.empty()) {
    const int number = parse_count(stage->second.substr(0, stage->second.find(','))).value_or(1);
    return difference(settings.in_stage(std::clamp(number, 1, settings.stage_count()) - 1), recorded);
  }
  const Keys given = portable_keys(settings.resolved);
  for (const auto& [key, value] : recorded) {
    const Key::Change change = change_of(settings.resolved, key);
    const bool is_incidental = change == Key::kFree || (change == Key::kNoted && !key.starts_with("policies.")) ||
                               (key == "num_envs" && settings.num_envs == 0);
    const bool is_swept = key == "seed" && std::ranges::any_of(settings.seeds, [&seed = value](int each) {
                            return std::to_string(each) == seed;
                          });
    const bool is_same = given.contains(key) && given.at(key) == value && (key != "seed" || settings.seeds.empty());
    if (!is_incidental && !is_swept && !is_same) return fmt::format("{} is {}", key, quote(value));
  }
  return "";
}

std::string difference(const std::vector<SweepVariant>& variants, const Candidate& candidate) {
  const bool is_sweep = candidate.runs.front() != candidate.folder;
  if (is_sweep == variants.front().settings.seeds.empty()) return is_sweep ? "a sweep" : "a single run";
  std::string found = "a sweep over other keys or values";
  for (const fs::path& run : candidate.runs) {
    const bool is_in_variant = is_sweep && run.parent_path() != candidate.folder;
    const auto variant =
        std::ranges::find(variants, is_in_variant ? run.parent_path().filename().string() : "", &SweepVariant::name);
    try {
      if (variant != variants.end()) found = difference(variant->settings, recorded_keys(run));
    } catch (const ConfigError& error) {
      found = error.what();
    }
    if (found.empty()) break;
  }
  return found;
}

}  // namespace

fs::path find_latest_run(const Config& config, const fs::path& name) {
  const std::vector<Candidate> candidates = list_candidates(name);
  if (candidates.empty()) return name;
  std::vector<fs::path> runs;
  for (const Candidate& candidate : candidates) std::ranges::copy(candidate.runs, std::back_inserter(runs));
  const std::vector<SweepVariant> variants = read_variants(config, runs);

  // A resume may change the budget, but the budget may also be all that tells two experiments apart.
  std::map<std::string, fs::path> by_env_steps;  // the latest that fits
  std::vector<std::string> others;
  for (const Candidate& candidate : candidates) {
    std::string why_not = difference(variants, candidate);
    if (why_not.empty()) {
      const std::string recorded = recorded_keys(candidate.runs.front())["train.env_steps"];
      const auto has_it = [&](const SweepVariant& each) { return recorded == std::to_string(each.settings.env_steps); };
      if (std::ranges::any_of(variants, has_it)) return candidate.folder;
      by_env_steps.try_emplace(recorded, candidate.folder);
      why_not = "train.env_steps is " + quote(recorded);
    }
    others.push_back(fmt::format("{} ({})", candidate.folder.string(), why_not));
  }
  if (by_env_steps.size() == 1) return by_env_steps.begin()->second;
  throw ConfigError(
      fmt::format("no run of this config to resume among {}; name one of them, or a new folder, with --out",
                  list_at_most(others, kMostListed, "more")));
}

}  // namespace shoal::engine
