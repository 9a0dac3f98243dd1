#include "run/resumption.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>

#include "config/portable_keys.h"
#include "config/wording.h"
#include "run/run_folder.h"

namespace shoal::run {
namespace {

using kernels::IndexRange;
using Keys = std::map<std::string, std::string>;

constexpr std::size_t kMostNamed = 4;  // keys in one refusal

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

/// A note on the change, which is empty where it needs none; or nothing where the checkpoint rules it out.
std::optional<std::string> remark_on(const std::string& key, const std::string& before, const std::string& now) {
  if (is_among(key, {"shards", "seeds", "train.iterations", "train.checkpoint_every", "train.keep_checkpoints",
                     "train.check", "train.accept_changed_env"}))
    return "";
  const std::string_view name = std::string_view(key).substr(key.rfind('.') + 1);
  const bool is_policy = key.starts_with("policies.");
  if (is_policy && is_among(name, {"load", "load_policy"}))
    return fmt::format("{} has no effect, since the checkpoint holds the weights", key);
  const bool is_scheduled = is_policy && is_among(name, {"learning_rate", "critic_learning_rate", "entropy_weight",
                                                         "value_weight", "clip", "noise_std"});
  const bool has_moved = before.starts_with('/') && now.starts_with('/');
  if (is_scheduled || has_moved || is_among(key, {"precision", "train.env_steps"}))
    return fmt::format("{} changes from {} to {}", key, config::quote(before), config::quote(now));
  return {};
}

/// Returns the notes. A key that the checkpoint lacks follows from another that differs, or came with a later release.
std::vector<std::string> compare(const Keys& saved, const Keys& given, const std::filesystem::path& file) {
  std::vector<std::string> notes;
  std::vector<std::string> changed;
  std::vector<std::string> missing;
  for (const auto& [key, before] : saved) {
    const auto now = given.find(key);
    if (now == given.end()) {
      missing.push_back(fmt::format("{} is there and not here", config::quote(key)));
    } else if (now->second == before) {
      continue;
    } else if (const std::optional<std::string> remark = remark_on(key, before, now->second)) {
      if (!remark->empty()) notes.push_back(*remark);
    } else {
      const bool is_cause = key == "env.name" || key.ends_with(".algorithm");
      changed.insert(is_cause ? changed.begin() : changed.end(),
                     fmt::format("{} is {} there and {} here", key, config::quote(before), config::quote(now->second)));
    }
  }
  if (changed.empty() && missing.empty()) return notes;
  if (changed.empty()) changed = missing;
  if (changed.size() > kMostNamed) {
    changed[kMostNamed - 1] = fmt::format("{} more differ", changed.size() - kMostNamed + 1);
    changed.resize(kMostNamed);
  }
  throw ConfigError(
      fmt::format("the config does not fit the checkpoint {}: {}; resume with the run's {}, or start a new run "
                  "from its weights with policies.NAME.load",
                  file.string(), fmt::join(changed, ", "), RunFolder::kConfig));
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
  return std::ranges::find_first_of(these, those, [](IndexRange a, IndexRange b) {
           return a.begin < b.end && b.begin < a.end;
         }) != these.end();
}

}  // namespace

const CheckpointFile* Resumption::open(const std::filesystem::path& path, std::int64_t iteration,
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

bool Resumption::adapt(config::Settings& settings, const Fingerprints& fingerprints) {
  for (const auto& [iteration, paths] : saved_) {
    for (const std::filesystem::path& path : paths) {
      const CheckpointFile* file = open(path, iteration, [](const CheckpointLabel&) { return true; });
      if (file == nullptr) continue;
      Keys saved = file->label().config;
      const std::string envs = saved["num_envs"];
      int count = 0;
      std::from_chars(envs.data(), envs.data() + envs.size(), count);
      if (settings.num_envs == 0 && count > 0 && count <= config::kMaxEnvs) settings.set_num_envs(count);
      config_ = config::portable_keys(settings.resolved);
      std::ranges::copy(compare(saved, config_, path), std::back_inserter(notes_));
      if (settings.shards > count && saved["shards"] == config_["shards"]) settings.shards = count;  // as it ran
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
  return false;
}

Resumption::Sources Resumption::find_sources(std::int64_t iteration, const std::vector<IndexRange>& envs) {
  Sources sources;
  std::vector<IndexRange> missing = envs;
  for (const std::filesystem::path& path : saved_.at(iteration)) {
    const auto* file =
        open(path, iteration, [&](const CheckpointLabel& label) { return overlap(missing, label.envs); });
    if (file == nullptr) continue;
    compare(file->label().config, config_, path);  // it may have strayed from another run
    sources.push_back(file);
    missing = without(missing, file->label().envs);
    if (missing.empty()) return sources;
  }
  return {};
}

std::int64_t Resumption::agree_on_iteration(learn::Training& training) {
  for (std::int64_t latest = std::numeric_limits<std::int64_t>::max();;) {
    const auto usable = std::find_if(saved_.lower_bound(latest), saved_.end(), [&](const auto& each) {
      return !find_sources(each.first, training.own_envs()).empty();
    });
    const auto [least, most] =
        std::ranges::minmax(training.job().gather({usable != saved_.end() ? static_cast<double>(usable->first) : 0}));
    latest = static_cast<std::int64_t>(least);
    if (least == most) return latest;
  }
}

void Resumption::restore(learn::Training& training) {
  const std::int64_t iteration = agree_on_iteration(training);
  if (iteration == 0) {
    // The weights are written only after a whole checkpoint, or after a run has blown up.
    const bool has_weights = std::filesystem::exists(run_ / RunFolder::kWeights);
    if (!training.job().any_rank(has_weights || !damage_.empty())) return;
    throw std::runtime_error(
        fmt::format("{} holds a run, but no intact checkpoint{}; start a new run from its weights with "
                    "policies.NAME.load, or afresh with --overwrite",
                    run_.string(), damage_.empty() ? "" : " (" + damage_ + ")"));
  }
  if (const std::int64_t latest = saved_.begin()->first; latest > iteration) {
    notes_.push_back(fmt::format("the checkpoint of iteration {} is damaged or incomplete; falling back to that of {}",
                                 latest, iteration));
  }
  const Sources sources = find_sources(iteration, training.own_envs());
  training.restore(iteration, [&](const learn::Inventory::Item& item) {
    if (!item.envs) return item.write(sources.front()->shared(item));
    std::string bytes(item.type.bytes() * item.envs->size(), '\0');
    for (const CheckpointFile* source : sources) source->copy_envs(item, bytes);
    item.write(bytes);
  });
}

}  // namespace shoal::run
