
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <future>
#include <mutex>

#include "engine/api/runs.h"
#include "engine/base/json.h"
#include "engine/train/ownership.h"
#include "engine/train/resumption.h"

namespace shoal::engine {
namespace {

namespace fs = std::filesystem;
using Transport = MachineSettings::Transport;
using IfTaken = RunOptions::IfTaken;
using Json = nlohmann::json;

constexpr int kRunsPerGpu = 8;  // at once; more would add nothing to a card's use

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

class Sweep {
 public:
  Sweep(Settings settings, Fingerprints fingerprints, RunOptions options, World& world)
      : settings_(std::move(settings)),
        fingerprints_(std::move(fingerprints)),
        options_(std::move(options)),
        launch_(world.launch()),
        heartbeat_(world.heartbeat()) {
    const MachineSettings& requested = settings_.machine;
    Machine machine = survey_machine(requested.device);
    machine.needs_nccl = false;
    if (launch_.has_peers()) {
      if (options_.if_taken == IfTaken::kRenumber)
        throw ConfigError("with seeds under a launcher, name the folder with --out");
      machine.launch = launch_;
      expect_same_config(settings_, machine, world);
    }
    share_out(place(machine, requested.device, requested.threads));
    claim_folders();
    clear_earlier_runs();
    heartbeat_.shrink(static_cast<int>(settings_.seeds.size()));  // the other ranks have nothing to do
    heartbeat_.relay_stop(options_.stop);
  }

  std::vector<Run> train() {
    if (seeds_.empty()) return {};
    std::vector<Run> runs(seeds_.size());
    std::vector<std::exception_ptr> errors(seeds_.size());
    std::vector<std::future<void>> workers;
    for (int worker = 0; worker < concurrent_runs_; ++worker) {
      workers.push_back(std::async(std::launch::async, [&, worker] {
        for (int index = worker; index < std::ssize(seeds_); index += concurrent_runs_) {
          try {
            runs[index] = train_one(index);
          } catch (...) {
            errors[index] = std::current_exception();  // the other seeds go on
          }
        }
      }));
    }
    for (std::future<void>& worker : workers) worker.get();
    // Before any error is thrown, since a launcher ends all ranks once one has failed.
    const std::vector<Run> others = await_other_ranks(runs);
    for (std::size_t index = 0; index < errors.size(); ++index) rethrow(errors[index], seeds_[index]);
    heartbeat_.exchange("");  // throws if a run has failed on another rank
    if (launch_.rank != 0) return runs;
    runs.insert(runs.end(), others.begin(), others.end());
    note_other_runs(runs.front());
    return runs;
  }

 private:
  fs::path folder_of(int seed) const {
    return (folder_ ? folder_->path() : options_.folder) / fmt::format("seed-{}", seed);
  }

  /// A job that has lost a rank saves its runs before it ends. Call it under `calling_`.
  bool must_stop() { return heartbeat_.is_stopping() || heartbeat_.failure(); }

  Settings with_seed(int seed) const {
    Settings settings = settings_;
    settings.seed = seed;
    settings.resolved.put("seed", Value::plain(std::to_string(seed)));
    settings.resolved.put("seeds", Value::list({}));
    return settings;
  }

  /// The recorded config keeps the user's keys for the machine.
  Settings settings_of(int index) const {
    Settings settings = with_seed(seeds_[index]);
    const int ordinal = devices_.for_index(index);
    settings.machine.device = ordinal < 0 ? "cpu" : fmt::format("cuda:{}", ordinal);
    settings.machine.threads = std::max(threads_ / std::min(concurrent_runs_, static_cast<int>(seeds_.size())), 1);
    settings.machine.pin_threads = false;
    settings.machine.transport = Transport::kNone;
    return settings;
  }

  void share_out(const Placement& placement) {
    devices_ = devices_of(placement);
    for (std::size_t i = launch_.rank; i < settings_.seeds.size(); i += launch_.world_size)
      seeds_.push_back(settings_.seeds[i]);
    threads_ = placement.threads;
    if (options_.if_taken != IfTaken::kRenumber) check_every_seed();
    if (!seeds_.empty()) plan_concurrency(placement.devices.empty() ? threads_ : kRunsPerGpu);
  }

  /// Throws any error that a run would at its start. On a resume, takes `num_envs: auto` from the checkpoints.
  void check_every_seed() {
    if (inspect_folder(options_.folder).has_run) {
      throw ConfigError(fmt::format("{} holds a single run; leave out seeds, or choose another folder with --out",
                                    options_.folder.string()));
    }
    for (const int seed : settings_.seeds) {
      RunFolder::expect_usable(folder_of(seed), options_.if_taken);
      Settings trial = with_seed(seed);
      const bool has_checkpoint =
          options_.if_taken == IfTaken::kResume && Resumption(folder_of(seed)).adapt(trial, fingerprints_);
      expect_sources(trial, folder_of(seed), has_checkpoint);
      if (trial.num_envs > 0) settings_.set_num_envs(trial.num_envs);
      settings_.shards = trial.shards;
    }
  }

  /// Settles one `num_envs` for all, with as many runs on a device at once as fit.
  void plan_concurrency(int most_per_device) {
    const auto count = static_cast<int>(seeds_.size());
    for (int per_device = std::min(most_per_device, kernels::divide_up(count, devices_.size()));; --per_device) {
      concurrent_runs_ = per_device * devices_.size();
      try {
        int num_envs = kMaxEnvs;
        for (int index = 0; index < std::min(devices_.size(), count); ++index) {
          Settings trial = settings_of(index);
          Training::fit(trial, per_device);
          num_envs = std::min(num_envs, trial.num_envs);
        }
        return settings_.set_num_envs(num_envs);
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
    for (const int seed : seeds_) RunFolder(folder_of(seed), options_.if_taken).number();  // throws if it is locked
  }

  bool has_results(int seed) const {
    return latest_counts(folder_of(seed)).iteration > 0 || fs::exists(folder_of(seed) / RunFolder::kWeights);
  }

  /// Starts a run on each device and drops it again, so that a device that fails does so before anything is removed.
  void rehearse() const {
    for (int index = 0; index < std::min<int>(devices_.size(), std::ssize(seeds_)); ++index) {
      const Settings settings = settings_of(index);
      const Training trial(settings, std::make_shared<World>(settings.machine, folder_->path()),
                           Training::Checkpoints::kNo);
    }
  }

  /// An old run must not pass for a seed that a stopped sweep has yet to start. Every rank must call it.
  void clear_earlier_runs() {
    const std::vector<int> replaced = options_.if_taken == IfTaken::kOverwrite ? seeds_ : std::vector<int>();
    if (std::ranges::any_of(replaced, [&](int seed) { return has_results(seed); })) rehearse();
    heartbeat_.exchange("");  // no rank removes anything until all know that the sweep goes ahead
    for (const int seed : replaced) RunFolder(folder_of(seed), options_.if_taken).clear();
    heartbeat_.exchange("");
  }

  void note_other_runs(Run& run) const {
    std::vector<std::string> others;
    for (const fs::path& folder : RunFolder::runs_of_sweep(folder_->path())) {
      if (std::ranges::none_of(settings_.seeds, [&](int seed) { return folder_of(seed) == folder; }))
        others.push_back(folder.filename());
    }
    if (others.empty()) return;
    run.notes.push_back(
        fmt::format("{} also holds {}, from earlier", folder_->path().string(), fmt::join(others, ", ")));
  }

  Run in_launch(Run run) const {
    run.rank = launch_.rank;
    run.world_size = launch_.world_size;
    return run;
  }

  /// A run that this process does not train.
  Run as_logged(int seed) const {
    Run run{folder_of(seed), static_cast<std::uint64_t>(seed), 0, 1, 1, latest_counts(folder_of(seed))};
    const auto saved = list_checkpoints(run.folder);
    run.finished = !saved.empty() && saved.begin()->first >= settings_.iterations();
    run.seconds = seconds_to_reach(run.folder, run.metrics.iteration);
    return in_launch(run);
  }

  Run train_one(int index) {
    if (const std::scoped_lock lock(calling_); must_stop()) return as_logged(seeds_[index]);
    RunOptions options{.folder = folder_of(seeds_[index]), .if_taken = options_.if_taken};
    options.on_start = [this](const Run& run, const Trainer& trainer) {
      const std::scoped_lock lock(calling_);
      if (options_.on_start) options_.on_start(in_launch(run), trainer);
    };
    options.on_iteration = [this](const Run& run, const Trainer& trainer) {
      const std::scoped_lock lock(calling_);
      const bool goes_on = !options_.on_iteration || options_.on_iteration(in_launch(run), trainer);
      return !must_stop() && goes_on;
    };
    const Settings settings = settings_of(index);
    const auto alone = std::make_shared<World>(settings.machine, options.folder);
    SingleRun run(settings, fingerprints_, options, alone);
    // A seed's folder is locked only from its turn on, since a sweep may have more seeds than a process may open files.
    if (options_.if_taken == IfTaken::kOverwrite && has_results(seeds_[index]))
      throw ConfigError(options.folder.string() +
                        " has been used by another command since this one began, and is left as it is");
    return in_launch(run.train());
  }

  /// Returns the other ranks' runs, in the order of `seeds`.
  std::vector<Run> await_other_ranks(const std::vector<Run>& runs) {
    Json own = Json::array();
    for (const Run& run : runs) own.push_back(summarize(run));
    std::vector<Json> by_rank;
    for (const std::string& text : heartbeat_.exchange(own.dump())) by_rank.push_back(parse_json(text));

    std::vector<Run> others;
    for (int i = 0; i < std::ssize(settings_.seeds); ++i) {
      const int rank = i % launch_.world_size;
      if (rank == launch_.rank) continue;
      Run& run = others.emplace_back(in_launch(from_summary(by_rank.at(rank).at(i / launch_.world_size))));
      run.folder = folder_of(settings_.seeds[i]);
    }
    return others;
  }

  static void rethrow(const std::exception_ptr& error, int seed) {
    try {
      if (error) std::rethrow_exception(error);
    } catch (const ConfigError& mistake) {
      throw ConfigError(fmt::format("seed {}: {}", seed, mistake.what()));
    } catch (const std::runtime_error& failure) {
      throw std::runtime_error(fmt::format("seed {}: {}", seed, failure.what()));
    }
  }

  Settings settings_;
  Fingerprints fingerprints_;
  RunOptions options_;
  Launch launch_;
  Heartbeat& heartbeat_;
  std::optional<Folder> folder_;  // once it is claimed
  DeviceList devices_ = DeviceList::cpu();
  std::vector<int> seeds_;  // this process's
  int threads_ = 1;
  int concurrent_runs_ = 0;
  std::mutex calling_;
};

}  // namespace

std::vector<Run> train_seeds(const Settings& settings, const Fingerprints& fingerprints, const RunOptions& options,
                             World& world) {
  return Sweep(settings, fingerprints, options, world).train();
}

}  // namespace shoal::engine
