#include "engine/train/resumption.h"

#include <fmt/format.h>

#include "engine/base/scalars.h"
#include "engine/base/wording.h"
#include "engine/config/yaml.h"
#include "engine/settings/settings.h"
#include "engine/train/run_log.h"

namespace shoal::engine {
namespace {

using kernels::IndexRange;
using Keys = std::map<std::string, std::string>;

constexpr std::size_t kMostNamed = 4;  // keys in one refusal

/// Returns notes on the allowed changes, and throws for the others. Keys that the checkpoint lacks are skipped.
std::vector<std::string> compare(const Keys& saved, const Value& resolved, const std::filesystem::path& file) {
  const Keys given = portable_keys(resolved);
  std::vector<std::string> notes;
  std::vector<std::string> changed;
  std::vector<std::string> missing;
  for (const auto& [key, before] : saved) {
    if (!given.contains(key)) missing.push_back(fmt::format("{} is there and not here", quote(key)));
    if (!given.contains(key) || given.at(key) == before) continue;
    const std::string& now = given.at(key);
    const Key::Change change = change_of(resolved, key);
    const bool has_moved = before.starts_with('/') && now.starts_with('/');
    if (change == Key::kFree) continue;
    if (change == Key::kUnused) {
      notes.push_back(fmt::format("{} has no effect, since the checkpoint holds the weights", key));
    } else if (change == Key::kNoted || has_moved) {
      notes.push_back(fmt::format("{} changes from {} to {}", key, quote(before), quote(now)));
    } else {
      const bool is_cause = key == "env.name" || key.ends_with(".algorithm");
      changed.insert(is_cause ? changed.begin() : changed.end(),
                     fmt::format("{} is {} there and {} here", key, quote(before), quote(now)));
    }
  }
  if (changed.empty() && missing.empty()) return notes;
  if (changed.empty()) changed = missing;
  throw ConfigError(
      fmt::format("the config does not fit the {} {}: {}; resume with the run's {}, or start a new run "
                  "from its weights with policies.NAME.load",
                  file.filename() == RunFolder::kConfig ? "run of" : "checkpoint", file.string(),
                  list_at_most(changed, kMostNamed, "more differ"), RunFolder::kConfig));
}

std::vector<IndexRange> without(std::vector<IndexRange> ranges, const std::vector<IndexRange>& holes) {
  for (const IndexRange hole : holes) {
    std::vector<IndexRange> left;
    for (const IndexRange range : ranges) {
      for (const IndexRange part : {IndexRange{range.begin, std::min(range.end, hole.begin)},
                                    IndexRange{std::max(range.begin, hole.end), range.end}}) {
        if (part.size() > 0) left.push_back(part);
      }
    }
    ranges = std::move(left);
  }
  return ranges;
}

bool overlap(const std::vector<IndexRange>& these, const std::vector<IndexRange>& those) {
  const auto meet = [](IndexRange a, IndexRange b) { return a.begin < b.end && b.begin < a.end; };
  return std::ranges::find_first_of(these, those, meet) != these.end();
}

}  // namespace

CheckpointFile* Resumption::open(const std::filesystem::path& path, std::int64_t iteration,
                                 const std::function<bool(const CheckpointLabel&)>& is_wanted) {
  const auto [entry, is_new] = opened_.try_emplace(path);
  std::unique_ptr<CheckpointFile>& file = entry->second;
  try {
    if (is_new) file = std::make_unique<CheckpointFile>(path);
    if (!file || !is_wanted(file->label())) return nullptr;
    file->verify();
    if (file->label().iteration == iteration) return file.get();
    throw DamagedCheckpoint(fmt::format("{} holds iteration {}", path.string(), file->label().iteration));
  } catch (const DamagedCheckpoint& error) {
    notes_.emplace_back(error.what());
    if (damage_.empty()) damage_ = error.what();
    file.reset();
    return nullptr;
  }
}

bool Resumption::adapt(Settings& settings, const Fingerprints& fingerprints) {
  for (const auto& [iteration, paths] : saved_) {
    for (const std::filesystem::path& path : paths) {
      const CheckpointFile* file = open(path, iteration, [](const CheckpointLabel&) { return true; });
      if (file == nullptr) continue;
      Keys saved = file->label().config;
      const auto count = static_cast<int>(parse_integer(saved["num_envs"]).value_or(0));
      if (settings.num_envs == 0 && count > 0 && count <= kMaxEnvs) settings.set_num_envs(count);
      settings_ = settings;
      const Value config = config_after(iteration);
      if (!settings.stages.empty()) saved.try_emplace("stage", portable_keys(config_after(1)).at("stage"));
      std::ranges::copy(compare(saved, config, path), std::back_inserter(notes_));
      for (const auto& [key, value] : saved) {  // the recorded config goes on saying how the run did start
        if (change_of(config, key) == Key::kUnused && settings.stages.empty())
          settings.resolved.put_at(key, value == "~" ? Value{} : Value::quoted(value));
      }
      if (file->label().is_fp32_on_cpu && saved["precision"] == "bf16") settings.machine.cpu_bf16 = false;  // as it ran
      if (settings.shards > count && saved["shards"] == config.find("shards")->text)
        settings.shards = count;  // as it ran
      const std::string changed = describe_changes(file->label().fingerprints, fingerprints);
      if (changed.empty()) return true;
      if (!settings.accept_changed_env) {
        throw ConfigError(
            fmt::format("{} since the checkpoint {}; put it back as it was, or set "
                        "train.accept_changed_env=true to go on with the change",
                        changed, path.string()));
      }
      notes_.push_back(changed + " since the checkpoint");
      return true;
    }
  }
  // A run without a checkpoint starts again, which only its own config repeats.
  if (latest_counts(run_).iteration > 0 && RunFolder::holds_run(run_)) {
    Keys saved = portable_keys(parse_yaml(read_file(run_ / RunFolder::kConfig, kMaxYamlBytes), ""));
    if (settings.num_envs == 0) saved.erase("num_envs");
    compare(saved, settings.resolved, run_ / RunFolder::kConfig);
  }
  return false;
}

Value Resumption::config_after(std::int64_t iterations) const {
  return settings_.in_stage(settings_.stage_after(iterations - 1)).resolved;
}

Resumption::Sources Resumption::find_sources(std::int64_t iteration, const std::vector<IndexRange>& envs) {
  Sources sources;
  std::vector<IndexRange> missing = envs;
  for (const std::filesystem::path& path : saved_.at(iteration)) {
    auto* file = open(path, iteration, [&](const CheckpointLabel& label) { return overlap(missing, label.envs); });
    if (file == nullptr) continue;
    compare(file->label().config, config_after(iteration), path);  // the file may be from another run
    sources.push_back(file);
    missing = without(missing, file->label().envs);
    if (missing.empty()) return sources;
  }
  return {};
}

std::int64_t Resumption::agree_on_iteration(Training& training) {
  for (std::int64_t latest = std::numeric_limits<std::int64_t>::max();;) {
    const auto usable = std::find_if(saved_.lower_bound(latest), saved_.end(), [&](const auto& each) {
      return !find_sources(each.first, training.own_envs()).empty();
    });
    const auto [least, most] =
        std::ranges::minmax(training.ranks().gather({usable != saved_.end() ? static_cast<double>(usable->first) : 0}));
    latest = static_cast<std::int64_t>(least);
    if (least == most) return latest;
  }
}

void Resumption::restore(Training& training) {
  const std::int64_t iteration = agree_on_iteration(training);
  if (iteration == 0) {
    // The weights are written only after a whole checkpoint, or after a run has blown up.
    const bool has_weights = std::filesystem::exists(run_ / RunFolder::kWeights);
    if (!training.ranks().any_rank(has_weights || !damage_.empty())) return;
    throw std::runtime_error(
        fmt::format("{} holds a run, but no intact checkpoint{}; start a new run from its weights with "
                    "policies.NAME.load, or afresh with --overwrite",
                    run_.string(), damage_.empty() ? "" : " (" + damage_ + ")"));
  }
  if (const std::int64_t latest = saved_.begin()->first; latest > iteration) {
    notes_.push_back(fmt::format("the checkpoint of iteration {} is damaged or incomplete; falling back to that of {}",
                                 latest, iteration));
  }
  const Settings stage = training.settings().in_stage(training.settings().stage_after(iteration - 1));
  for (const PolicySettings& policy : stage.policies) {
    if (const std::int64_t steps = policy.learns() ? policy.learner->steps_before_learning_again() : 0; steps > 0)
      notes_.push_back(
          fmt::format("{} learns nothing for {} env steps, while it refills its replay buffer", policy.name, steps));
  }
  const Sources sources = find_sources(iteration, training.own_envs());
  for (CheckpointFile* source : sources) source->upgrade(training.settings().environment->spec.time_limit);
  training.restore(iteration, [&](const StateDict::Item& item) {
    if (!item.envs) return item.write(sources.front()->shared(item));
    std::string bytes(item.type.bytes() * item.envs->size(), '\0');
    for (const CheckpointFile* source : sources) source->copy_envs(item, bytes);
    item.write(bytes);
  });
}

}  // namespace shoal::engine
