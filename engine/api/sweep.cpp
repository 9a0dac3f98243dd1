#include "engine/settings/sweep.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <deque>
#include <future>
#include <mutex>
#include <set>

#include "engine/api/runs.h"
#include "engine/base/json.h"
#include "engine/base/wording.h"
#include "engine/train/ownership.h"
#include "engine/train/resumption.h"
#include "kernels/device/cuda/launch_group.h"

namespace shoal::engine {
namespace {

namespace fs = std::filesystem;
using Transport = MachineSettings::Transport;
using IfTaken = RunOptions::IfTaken;
using Json = nlohmann::json;

// How many runs a GPU trains at once. With `num_envs: auto` each of them would fill it alone.
constexpr int kRunsPerGpu = 128, kAutomaticRunsPerGpu = 8;
constexpr int kFilesPerRun = 8;  // that it may have open

/// What a rank tells rank 0 of one of its runs.
Json summarize(const Run& run) {
  return {{"seed", run.seed},
          {"iteration", run.metrics.iteration},
          {"env_steps", run.metrics.env_steps},
          {"agent_steps", run.metrics.agent_steps},
          {"finished", run.finished},
          {"seconds", run.seconds ? Json(*run.seconds) : Json()}};
}

Run from_summary(const Json& summary) {
  Run run;
  run.seed = summary.at("seed");
  run.metrics = {summary.at("iteration"), summary.at("env_steps"), summary.at("agent_steps"), {}, {}};
  run.finished = summary.at("finished");
  if (!summary.at("seconds").is_null()) run.seconds = summary.at("seconds").get<double>();
  return run;
}

/// The weights files of those runs that are of the variant, if they have any.
std::vector<fs::path> weights_of(const std::vector<fs::path>& runs, const std::string& variant) {
  std::vector<fs::path> files;
  for (const fs::path& run : runs) {
    std::error_code unreadable;
    if ((variant.empty() || run.parent_path().filename() == variant) &&
        fs::exists(run / RunFolder::kWeights, unreadable))
      files.push_back(run / RunFolder::kWeights);
  }
  return files;
}

/// Puts `label` before the message of any error of `work`.
void blaming(const std::string& label, const std::function<void()>& work) {
  const std::string prefix = label.empty() ? "" : label + ": ";
  try {
    work();
  } catch (const ConfigError& mistake) {
    throw ConfigError(prefix + mistake.what());
  } catch (const std::runtime_error& failure) {
    throw std::runtime_error(prefix + failure.what());
  }
}

SweepVariant read_variant(const Variant& variant, const std::vector<fs::path>& resumed) {
  const std::vector<fs::path> weights = weights_of(resumed, variant.name);
  SweepVariant own{variant.name, read_settings(variant.config, weights, variant.name)};
  const auto pairs = [](const StageSettings& stage) {
    return std::ranges::any_of(stage.policies, &PolicySettings::is_paired);
  };
  if (!pairs(own.settings) && std::ranges::none_of(own.settings.stages, pairs, &TrainingStage::settings)) return own;
  for (const int seed : own.settings.seeds)
    own.paired[seed] = read_settings(Config(variant.config).set("seed", seed), weights, variant.name);
  return own;
}

/// One run of a sweep.
struct Member {
  std::string label() const {
    return fmt::format("{}{}seed {}", variant->name, variant->name.empty() ? "" : ", ", seed);
  }

  Settings settings() const {
    Settings settings = variant->settings;
    if (const auto own = variant->paired.find(seed); own != variant->paired.end()) {
      settings.policies = own->second.policies;
      for (std::size_t stage = 0; stage < settings.stages.size(); ++stage)
        settings.stages[stage].settings.policies = own->second.stages[stage].settings.policies;
    }
    settings.seed = seed;
    settings.resolved.put("seed", Value::plain(std::to_string(seed)));
    settings.resolved.put("seeds", Value::list({}));
    return settings;
  }

  SweepVariant* variant;
  int seed;
};

class Sweep {
 public:
  Sweep(std::vector<SweepVariant> variants, RunOptions options, World& world)
      : variants_(std::move(variants)),
        options_(std::move(options)),
        launch_(world.launch()),
        heartbeat_(world.heartbeat()) {
    for (SweepVariant& variant : variants_) {
      for (const int seed : variant.settings.seeds) all_.push_back({&variant, seed});
    }
    const MachineSettings& requested = variants_.front().settings.machine;
    Machine machine = survey_machine(requested.device);
    machine.needs_nccl = false;
    if (launch_.has_peers()) {
      if (options_.if_taken == IfTaken::kRenumber)
        throw ConfigError("with seeds under a launcher, name the folder with --out");
      machine.launch = launch_;
      expect_same_config(summary_of_all(), machine, world);
    }
    share_out(place(machine, requested.device, requested.threads));
    claim_folders();
    clear_earlier_runs();
    heartbeat_.shrink(static_cast<int>(all_.size()));  // the other ranks have nothing to do
    heartbeat_.relay_stop(options_.stop);
  }

  std::vector<Run> train() {
    if (own_.empty()) return {};
    std::vector<Run> runs(own_.size());
    std::vector<std::exception_ptr> errors(own_.size());
    std::vector<std::atomic<int>> taken(devices_.size());  // by device, how many of its runs
    const int per_device = concurrent_runs_ / devices_.size();
    std::deque<kernels::cuda::LaunchGroup> groups;  // by device
    while (std::ssize(groups) < devices_.size()) groups.emplace_back(per_device);
    std::vector<std::future<void>> workers;
    // A worker leaves its group when it ends, or if it never starts.
    std::vector<std::shared_ptr<kernels::cuda::LaunchGroup>> places(concurrent_runs_);
    for (int worker = 0; worker < concurrent_runs_ && per_device > 1 && devices_.for_index(0) >= 0; ++worker)
      places[worker].reset(&groups[worker % devices_.size()], std::mem_fn(&kernels::cuda::LaunchGroup::leave));
    for (int worker = 0; worker < concurrent_runs_; ++worker) {
      workers.push_back(std::async(std::launch::async,
                                   [&, device = worker % devices_.size(), place = std::move(places[worker])]() mutable {
                                     const auto held = std::move(place);
                                     const auto next = [&] { return device + taken[device]++ * devices_.size(); };
                                     for (int index = next(); index < std::ssize(own_); index = next()) {
                                       try {
                                         runs[index] = train_one(index, held.get());
                                       } catch (...) {
                                         errors[index] = std::current_exception();  // the other runs go on
                                       }
                                     }
                                   }));
    }
    for (std::future<void>& worker : workers) worker.get();
    // Before any error is thrown, since a launcher ends all ranks once one has failed.
    const std::vector<Run> others = await_other_ranks(runs);
    rethrow_first(errors);
    heartbeat_.exchange("");  // throws if a run has failed on another rank
    if (launch_.rank != 0) return runs;
    runs.insert(runs.end(), others.begin(), others.end());
    note_other_runs(runs.front());
    return runs;
  }

 private:
  fs::path folder_of(const Member& member) const {
    return (folder_ ? folder_->path() : options_.folder) / member.variant->name / fmt::format("seed-{}", member.seed);
  }

  /// Settings that are equal on two ranks only if the whole sweep is.
  Settings summary_of_all() const {
    Settings settings = variants_.front().settings;
    std::vector<std::string> keys;
    for (const SweepVariant& variant : std::span(variants_).subspan(1)) {
      for (const auto& [key, value] : portable_keys(variant.settings.resolved)) keys.push_back(key + value);
    }
    settings.resolved.put("sweep", to_value(keys));
    return settings;
  }

  /// A job that has lost a rank saves its runs before it ends. Call it under `calling_`.
  bool must_stop() { return heartbeat_.is_stopping() || heartbeat_.failure(); }

  /// The recorded config keeps the user's keys for the machine.
  Settings settings_of(int index) const {
    Settings settings = own_[index].settings();
    const int ordinal = devices_.for_index(index);
    settings.machine.device = ordinal < 0 ? "cpu" : fmt::format("cuda:{}", ordinal);
    settings.machine.threads = std::max(threads_ / std::min(concurrent_runs_, static_cast<int>(own_.size())), 1);
    settings.machine.pin_threads = false;
    settings.machine.transport = Transport::kNone;
    return settings;
  }

  void share_out(const Placement& placement) {
    devices_ = devices_of(placement);
    for (std::size_t i = launch_.rank; i < all_.size(); i += launch_.world_size) own_.push_back(all_[i]);
    threads_ = placement.threads;
    if (options_.if_taken != IfTaken::kRenumber) check_every_run();
    if (!own_.empty()) plan_concurrency(placement.devices.empty() ? threads_ : most_runs_per_gpu());
  }

  int most_runs_per_gpu() const {
    const auto is_automatic = [](const SweepVariant& variant) { return variant.settings.num_envs == 0; };
    return std::clamp(open_files_left() / kFilesPerRun / devices_.size(), 1,
                      std::ranges::any_of(variants_, is_automatic) ? kAutomaticRunsPerGpu : kRunsPerGpu);
  }

  /// Throws any error that a run would at its start. On a resume, takes `num_envs: auto` from the checkpoints.
  void check_every_run() {
    if (inspect_folder(options_.folder).has_run) {
      throw ConfigError(fmt::format("{} holds a single run; leave out {}, or choose another folder with --out",
                                    options_.folder.string(), variants_.front().name.empty() ? "seeds" : "sweep"));
    }
    for (const Member& member : all_) {
      RunFolder::expect_usable(folder_of(member), options_.if_taken);
      Settings trial = member.settings();
      const bool has_checkpoint = options_.if_taken == IfTaken::kResume &&
                                  Resumption(folder_of(member)).adapt(trial, member.variant->fingerprints);
      expect_sources(trial, folder_of(member), has_checkpoint);
      if (trial.num_envs > 0) member.variant->settings.set_num_envs(trial.num_envs);
      member.variant->settings.shards = trial.shards;
    }
  }

  /// The places in `own_` of a run of each variant on each device that has one.
  std::vector<int> representatives() const {
    std::vector<int> places;
    for (int index = 0; index < std::ssize(own_); ++index) {
      if (index < devices_.size() || own_[index - devices_.size()].variant != own_[index].variant)
        places.push_back(index);
    }
    return places;
  }

  /// Settles one `num_envs` for each variant, with as many runs on a device at once as fit.
  void plan_concurrency(int most_per_device) {
    const auto count = static_cast<int>(own_.size());
    for (int per_device = std::min(most_per_device, kernels::divide_up(count, devices_.size()));;
         per_device -= kernels::divide_up(per_device, 8)) {
      concurrent_runs_ = per_device * devices_.size();
      try {
        std::map<SweepVariant*, int> num_envs;
        for (const int index : representatives()) {
          Settings trial = settings_of(index);
          blaming(own_[index].variant->name, [&] { Training::fit(trial, per_device); });
          int& least = num_envs.try_emplace(own_[index].variant, kMaxEnvs).first->second;
          least = std::min(least, trial.num_envs);
        }
        for (const auto& [variant, envs] : num_envs) variant->settings.set_num_envs(envs);
        return;
      } catch (const ConfigError&) {
        if (per_device == 1) throw;
      }
    }
  }

  void claim_folders() {
    if (options_.if_taken == IfTaken::kRenumber) {
      options_.folder = RunFolder::numbered(options_.folder, RunFolder::create_numbered(options_.folder));
      options_.if_taken = IfTaken::kRefuse;
    }
    create_folder(options_.folder);
    folder_.emplace(options_.folder);
    for (const Member& member : own_)
      RunFolder(folder_of(member), options_.if_taken).number();  // throws if it is locked
  }

  bool has_results(const Member& member) const {
    return latest_counts(folder_of(member)).iteration > 0 || fs::exists(folder_of(member) / RunFolder::kWeights);
  }

  /// Starts some runs and drops them again, so that a device that fails does so before anything is removed.
  void rehearse() const {
    for (const int index : representatives()) {
      const Settings settings = settings_of(index);
      const Training trial(settings, std::make_shared<World>(settings.machine, folder_->path()),
                           Training::Checkpoints::kNo);
    }
  }

  /// An old run must not pass for a seed that a stopped sweep has yet to start. Every rank must call it.
  void clear_earlier_runs() {
    const std::vector<Member> replaced = options_.if_taken == IfTaken::kOverwrite ? own_ : std::vector<Member>();
    if (std::ranges::any_of(replaced, [&](const Member& member) { return has_results(member); })) rehearse();
    heartbeat_.exchange("");  // no rank removes anything until all know that the sweep goes ahead
    for (const Member& member : replaced) RunFolder(folder_of(member), options_.if_taken).clear();
    heartbeat_.exchange("");
  }

  void note_other_runs(Run& run) const {
    std::set<fs::path> ours;
    for (const Member& member : all_) ours.insert(folder_of(member));
    std::vector<std::string> others;
    for (const fs::path& folder : RunFolder::runs_of_sweep(folder_->path())) {
      if (!ours.contains(folder)) others.push_back(folder.lexically_relative(folder_->path()));
    }
    if (others.empty()) return;
    run.notes.push_back(
        fmt::format("{} also holds {}, from earlier", folder_->path().string(), fmt::join(others, ", ")));
  }

  Run in_launch(Run run, const Member& member) const {
    run.variant = member.variant->name;
    run.rank = launch_.rank;
    run.world_size = launch_.world_size;
    return run;
  }

  /// A run that this process does not train.
  Run as_logged(const Member& member) const {
    Run run{folder_of(member), static_cast<std::uint64_t>(member.seed), 0, 1, 1, latest_counts(folder_of(member))};
    const Settings& settings = member.variant->settings;
    const auto saved = list_checkpoints(run.folder);
    const std::int64_t latest = saved.empty() ? 0 : saved.begin()->first;
    run.finished = latest > 0 && (latest >= settings.iterations() || has_reached_target(settings, run.folder, latest));
    run.seconds = seconds_to_reach(run.folder, run.metrics.iteration);
    return in_launch(run, member);
  }

  Run train_one(int index, kernels::cuda::LaunchGroup* group) {
    const Member& member = own_[index];
    if (const std::scoped_lock lock(calling_); must_stop()) return as_logged(member);
    RunOptions options{.folder = folder_of(member), .if_taken = options_.if_taken};
    options.on_start = [&](const Run& run, const Trainer& trainer) {
      const std::scoped_lock lock(calling_);
      if (options_.on_start) options_.on_start(in_launch(run, member), trainer);
    };
    options.on_iteration = [&](const Run& run, const Trainer& trainer) {
      const std::scoped_lock lock(calling_);
      const bool goes_on = !options_.on_iteration || options_.on_iteration(in_launch(run, member), trainer);
      return !must_stop() && goes_on;
    };
    Settings settings = settings_of(index);
    settings.machine.cuda.group = group;
    const auto alone = std::make_shared<World>(settings.machine, options.folder);
    SingleRun run(settings, member.variant->fingerprints, options, alone);
    // A run's folder is locked only from its turn on, since a sweep may have more runs than a process may open files.
    if (options_.if_taken == IfTaken::kOverwrite && has_results(member))
      throw ConfigError(options.folder.string() +
                        " has been used by another command since this one began, and is left as it is");
    return in_launch(run.train(), member);
  }

  /// Returns the other ranks' runs, in the sweep's order.
  std::vector<Run> await_other_ranks(const std::vector<Run>& runs) {
    Json own = Json::array();
    for (const Run& run : runs) own.push_back(summarize(run));
    std::vector<Json> by_rank;
    for (const std::string& text : heartbeat_.exchange(own.dump())) by_rank.push_back(parse_json(text));

    std::vector<Run> others;
    for (int i = 0; i < std::ssize(all_); ++i) {
      const int rank = i % launch_.world_size;
      if (rank == launch_.rank) continue;
      Run& run = others.emplace_back(in_launch(from_summary(by_rank.at(rank).at(i / launch_.world_size)), all_[i]));
      run.folder = folder_of(all_[i]);
    }
    return others;
  }

  /// The message names the other runs that failed too.
  void rethrow_first(const std::vector<std::exception_ptr>& errors) const {
    constexpr std::size_t kMostNamed = 8;
    const auto first = std::ranges::find_if(errors, [](const std::exception_ptr& error) { return error != nullptr; });
    if (first == errors.end()) return;
    std::vector<std::string> also;
    for (auto error = first + 1; error != errors.end(); ++error) {
      if (*error) also.push_back(own_[error - errors.begin()].label());
    }
    const std::string others =
        also.empty() ? "" : fmt::format(" (also failed: {})", list_at_most(also, kMostNamed, "more"));
    blaming(own_[first - errors.begin()].label() + others, [&] { std::rethrow_exception(*first); });
  }

  std::vector<SweepVariant> variants_;
  RunOptions options_;
  Launch launch_;
  Heartbeat& heartbeat_;
  std::optional<Folder> folder_;  // once it is claimed
  DeviceList devices_ = DeviceList::cpu();
  std::vector<Member> all_;
  std::vector<Member> own_;  // this process's
  int threads_ = 1;
  int concurrent_runs_ = 0;
  std::mutex calling_;
};

}  // namespace

std::vector<SweepVariant> read_variants(const Config& config, const std::vector<fs::path>& resumed) {
  std::vector<SweepVariant> all;
  for (const Variant& variant : variants_of(config)) {
    blaming(variant.name, [&] { all.push_back(read_variant(variant, resumed)); });
    Settings& settings = all.back().settings;
    if (settings.seeds.empty() && settings.seed > std::numeric_limits<int>::max())
      throw ConfigError("in a sweep, seed must be less than 2^31");
    if (settings.seeds.empty()) settings.seeds = {static_cast<int>(settings.seed)};
  }
  if (all.empty()) all.push_back(read_variant({"", config}, resumed));
  return all;
}

std::vector<Run> train_sweep(std::vector<SweepVariant> variants, const RunOptions& options, World& world) {
  return Sweep(std::move(variants), options, world).train();
}

}  // namespace shoal::engine
