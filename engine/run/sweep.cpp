#include "run/sweep.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <future>
#include <mutex>

#include "devices/request.h"
#include "run/ownership.h"
#include "run/resumption.h"
#include "run/single_run.h"
#include "run/stop_notice.h"

namespace shoal::run {
namespace {

namespace fs = std::filesystem;
using Transport = config::MachineSettings::Transport;
using IfTaken = RunOptions::IfTaken;

constexpr int kRunsPerGpu = 8;  // at once; more would add nothing to a card's use

class Sweep {
 public:
  Sweep(config::Settings settings, Fingerprints fingerprints, RunOptions options)
      : settings_(std::move(settings)), fingerprints_(std::move(fingerprints)), options_(std::move(options)) {
    const config::MachineSettings& wishes = settings_.machine;
    devices::Machine machine =
        devices::survey_machine(devices::parse_request(wishes.device).kind != devices::Request::Kind::kCpu);
    machine.nccl_problem.clear();
    if (wishes.transport != Transport::kNone) launch_ = machine.launch;
    if (launch_.size_unknown) throw ConfigError("seeds needs a launcher that says how many ranks there are");
    if (launch_.has_peers() && options_.if_taken == IfTaken::kRenumber)
      throw ConfigError("with seeds under a launcher, name the folder with --out");
    const config::Settings as_given = settings_;
    const auto on_every_rank = [&](const auto& step) {
      if (!launch_.has_peers()) return step();
      std::exception_ptr problem;
      try {
        step();
      } catch (const std::exception&) {
        problem = std::current_exception();
      }
      distributed::meet_once(as_given, machine, options_.folder, problem);
    };
    // No rank removes anything until all know that the sweep goes ahead, and none starts until all have done so.
    on_every_rank([&] {
      share_out(devices::place(machine, wishes.device, wishes.threads));
      claim_folders();
    });
    on_every_rank([&] { clear_earlier_launch(); });
  }

  std::vector<Run> train() {
    std::vector<Run> runs(seeds_.size());
    std::vector<std::exception_ptr> errors(seeds_.size());
    std::vector<std::future<void>> lanes;
    for (int lane = 0; lane < lanes_; ++lane) {
      lanes.push_back(std::async(std::launch::async, [&, lane] {
        for (int index = lane; index < std::ssize(seeds_); index += lanes_) {
          try {
            runs[index] = train_one(index);
          } catch (...) {
            errors[index] = std::current_exception();  // the other seeds go on
          }
        }
      }));
    }
    for (std::future<void>& lane : lanes) lane.get();
    for (std::size_t index = 0; index < errors.size(); ++index) rethrow(errors[index], seeds_[index]);
    if (launch_.rank != 0) return runs;
    if (launch_.has_peers()) await_other_ranks(runs);
    note_other_runs(runs.front());
    return runs;
  }

 private:
  fs::path folder_of(int seed) const {
    return (folder_ ? folder_->path() : options_.folder) / fmt::format("seed-{}", seed);
  }

  bool is_stopped() {
    const std::scoped_lock lock(calling_);
    return stop_->poll();
  }

  config::Settings with_seed(int seed) const {
    config::Settings settings = settings_;
    settings.seed = seed;
    settings.resolved.put("seed", config::Value::plain(std::to_string(seed)));
    settings.resolved.put("seeds", config::Value::list({}));
    return settings;
  }

  /// The recorded config keeps the user's keys for the machine.
  config::Settings settings_of(int index) const {
    config::Settings settings = with_seed(seeds_[index]);
    const int ordinal = devices_.for_index(index);
    settings.machine.device = ordinal < 0 ? "cpu" : fmt::format("cuda:{}", ordinal);
    settings.machine.threads = std::max(threads_ / std::min(lanes_, static_cast<int>(seeds_.size())), 1);
    settings.machine.pin_threads = false;
    settings.machine.transport = Transport::kNone;
    return settings;
  }

  void share_out(const Placement& placement) {
    devices_ = devices::devices_of(placement);
    for (std::size_t i = launch_.rank; i < settings_.seeds.size(); i += launch_.world_size)
      seeds_.push_back(settings_.seeds[i]);
    threads_ = placement.threads;
    if (options_.if_taken != IfTaken::kRenumber) check_every_seed();
    if (!seeds_.empty()) plan_lanes(placement.devices.empty() ? threads_ : kRunsPerGpu);
  }

  /// Refuses whatever any of the runs would, and settles `num_envs: auto` for all as it was.
  void check_every_seed() {
    if (inspect_folder(options_.folder).has_run) {
      throw ConfigError(fmt::format("{} holds a single run; leave out seeds, or choose another folder with --out",
                                    options_.folder.string()));
    }
    for (const int seed : settings_.seeds) {
      RunFolder::expect_usable(folder_of(seed), options_.if_taken);
      config::Settings trial = with_seed(seed);
      const bool has_checkpoint =
          options_.if_taken == IfTaken::kResume && Resumption(folder_of(seed)).adapt(trial, fingerprints_);
      expect_sources(trial, folder_of(seed), has_checkpoint);
      if (trial.num_envs > 0) settings_.set_num_envs(trial.num_envs);
      settings_.shards = trial.shards;
    }
  }

  /// Settles one `num_envs` for all, with as many runs on a device at once as fit.
  void plan_lanes(int most_per_device) {
    const auto count = static_cast<int>(seeds_.size());
    for (int per_device = std::min(most_per_device, kernels::divide_up(count, devices_.size()));; --per_device) {
      lanes_ = per_device * devices_.size();
      try {
        int num_envs = config::kMaxEnvs;
        for (int index = 0; index < std::min(devices_.size(), count); ++index) {
          config::Settings trial = settings_of(index);
          learn::Training::fit(trial, per_device);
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
    for (const int seed : seeds_) RunFolder(folder_of(seed), options_.if_taken).number();  // another run may hold it
  }

  void clear_earlier_launch() {
    stop_.emplace(options_.stop, launch_.has_peers() ? folder_ : std::nullopt).withdraw();
    if (options_.if_taken != IfTaken::kOverwrite) return;
    // An old run must not pass for a seed that a stopped sweep has yet to start.
    for (const int seed : seeds_) RunFolder(folder_of(seed), options_.if_taken).clear();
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
    if (is_stopped()) return as_logged(seeds_[index]);
    RunOptions options{.folder = folder_of(seeds_[index]), .if_taken = options_.if_taken};
    options.on_start = [this](const Run& run, const Trainer& trainer) {
      const std::scoped_lock lock(calling_);
      if (options_.on_start) options_.on_start(in_launch(run), trainer);
    };
    options.on_iteration = [this](const Run& run, const Trainer& trainer) {
      const std::scoped_lock lock(calling_);
      const bool goes_on = !options_.on_iteration || options_.on_iteration(in_launch(run), trainer);
      return !stop_->poll() && goes_on;
    };
    return in_launch(SingleRun(settings_of(index), fingerprints_, options).train());
  }

  /// Follows their metrics until they are done, for as long as any makes progress.
  void await_other_ranks(std::vector<Run>& runs) {
    const bool was_cut_short = !std::ranges::all_of(runs, &Run::finished);  // and so may they have been
    const std::size_t own = runs.size();
    for (const int seed : settings_.seeds) {
      if (std::ranges::count(seeds_, seed) == 0) runs.push_back(as_logged(seed));
    }
    for (distributed::Deadline deadline(settings_.machine.timeout);;
         std::this_thread::sleep_for(std::chrono::milliseconds(100))) {
      const Run* unfinished = nullptr;
      for (Run& run : std::span(runs).subspan(own)) {
        const std::int64_t before = run.metrics.iteration;
        run = as_logged(static_cast<int>(run.seed));
        if (run.metrics.iteration != before) deadline = distributed::Deadline(settings_.machine.timeout);
        if (!run.finished) unfinished = &run;
      }
      if (unfinished == nullptr || was_cut_short || is_stopped()) return;
      if (deadline.has_passed())
        throw std::runtime_error(deadline.message(fmt::format("seed {} made no progress", unfinished->seed)));
    }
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

  config::Settings settings_;
  Fingerprints fingerprints_;
  RunOptions options_;
  std::optional<Folder> folder_;  // once it is claimed
  devices::DeviceList devices_ = devices::DeviceList::cpu();
  devices::Launch launch_;
  std::vector<int> seeds_;  // this process's
  int threads_ = 1;
  int lanes_ = 0;  // runs at once
  std::mutex calling_;
  std::optional<StopNotice> stop_;
};

}  // namespace

std::vector<Run> train_seeds(const config::Settings& settings, const Fingerprints& fingerprints,
                             const RunOptions& options) {
  return Sweep(settings, fingerprints, options).train();
}

}  // namespace shoal::run
