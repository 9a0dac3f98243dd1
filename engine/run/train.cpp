#include <fmt/format.h>
#include <shoal/run.h>

#include <future>
#include <mutex>

#include "devices/request.h"
#include "run/single_run.h"

namespace shoal {
namespace {

constexpr int kRunsPerGpu = 8;  // at once; more would add nothing to a card's use

/// Independent runs, one for each seed. Ranks deal the seeds out, and a process its share among its devices.
class Sweep {
 public:
  Sweep(Config config, const config::Settings& settings, RunOptions options)
      : config_(std::move(config)), options_(std::move(options)) {
    const config::MachineSettings& wishes = settings.machine;
    devices::Machine machine =
        devices::survey_machine(devices::parse_request(wishes.device).kind != devices::Request::Kind::kCpu);
    machine.nccl_problem.clear();
    const Placement placement = devices::place(machine, wishes.device, wishes.threads);
    devices_ = devices::devices_of(placement);
    if (wishes.transport != config::MachineSettings::Transport::kNone) launch_ = machine.launch;
    if (launch_.size_unknown) throw ConfigError("seeds needs a launcher that says how many ranks there are");
    for (std::size_t i = launch_.rank; i < settings.seeds.size(); i += launch_.world_size)
      seeds_.push_back(settings.seeds[i]);
    lanes_ = std::min(placement.devices.empty() ? placement.threads : kRunsPerGpu * devices_.size(),
                      static_cast<int>(seeds_.size()));
    config_.set("seeds", "null").set("distributed.transport", "none").set("pin_threads", false);
    config_.set("threads", std::max(placement.threads / std::max(lanes_, 1), 1));
  }

  std::vector<Run> train() {
    claim_folder();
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
    return runs;
  }

 private:
  std::filesystem::path folder_of(int seed) const { return options_.folder / fmt::format("seed-{}", seed); }

  void claim_folder() {
    if (options_.if_taken == RunOptions::IfTaken::kRenumber) {
      if (launch_.has_peers()) throw ConfigError("with seeds under a launcher, name the folder with --out");
      options_.folder = run::RunFolder::create_numbered(options_.folder);
      options_.if_taken = RunOptions::IfTaken::kRefuse;
    }
    for (const int seed : seeds_)
      run::RunFolder(folder_of(seed), options_.if_taken).path();  // refuse before any starts
  }

  Run train_one(int index) {
    const int ordinal = devices_.for_index(index);
    Config config = config_;
    config.set("seed", seeds_[index]).set("device", ordinal < 0 ? "cpu" : fmt::format("cuda:{}", ordinal));
    RunOptions options{folder_of(seeds_[index]), options_.if_taken};
    options.on_start = [this](const Run& run, const Trainer& trainer) {
      const std::scoped_lock lock(calling_);
      if (options_.on_start) options_.on_start(run, trainer);
    };
    options.on_iteration = [this](const Run& run, const Trainer& trainer) {
      const std::scoped_lock lock(calling_);
      return !options_.on_iteration || options_.on_iteration(run, trainer);
    };
    std::unique_lock allocating(allocating_);  // so that each sees the memory that the others have taken
    run::SingleRun run(config::read_settings(config), options);
    allocating.unlock();
    return run.train();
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

  Config config_;
  RunOptions options_;
  devices::DeviceList devices_ = devices::DeviceList::cpu();
  devices::Launch launch_;
  std::vector<int> seeds_;  // this process's
  int lanes_ = 0;           // runs at once
  std::mutex calling_, allocating_;
};

}  // namespace

std::vector<Run> train(const Config& config, const RunOptions& options) {
  config::Settings settings = config::read_settings(config);
  if (options.folder.empty()) throw ConfigError("the run's folder has an empty name");
  if (!settings.seeds.empty()) return Sweep(config, settings, options).train();
  return {run::SingleRun(std::move(settings), options).train()};
}

}  // namespace shoal
