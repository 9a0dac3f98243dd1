#pragma once

#include <shoal/trainer.h>

#include "engine/cluster/memory_plan.h"
#include "engine/train/evaluator.h"
#include "engine/train/worker.h"

namespace shoal::engine {

/// The size of one copy of all policies' parameters.
double weights_bytes(const Settings& settings);

/// A training run's state in this process: a worker on each device of its job.
class Training {
 public:
  /// Saving and restoring a checkpoint take memory of their own.
  enum class Checkpoints { kNo, kYes };

  Training(Settings settings, std::shared_ptr<World> world, Checkpoints checkpoints);

  /// Settles `num_envs` for a sweep's runs that share a device, or throws if they do not fit. Allocates nothing.
  static void fit(Settings& settings, int runs_per_device);
  /// Wraps a run that the engine drives itself as a public Trainer, for callbacks.
  static Trainer as_trainer(std::shared_ptr<Training> training) { return Trainer(std::move(training)); }

  /// Throws Diverged on every rank at once, and then on every later call.
  Metrics iterate(bool timed = false);
  /// Plays `eval.episodes` on the first device, and changes nothing in the training. Only rank 0 may call it.
  Evaluation evaluate();
  /// Runs that share their launches would have to agree on which iterations to time.
  bool is_fp32_on_cpu() { return !job_.first_backend().is_gpu() && !job_.first_backend().queue.may_round(); }
  bool can_time_stages() const { return settings_.machine.cuda.group == nullptr; }
  /// Allows iterations that time their stages. Every rank must call it.
  void prepare_timing();
  std::vector<StageShare> stage_shares() const { return workers_.front()->stage_shares(); }
  WeightsByName weights() const { return workers_.front()->download_weights(); }
  /// What a file of those weights says of them.
  std::map<std::string, std::string> remarks() const;
  /// Metrics with only the counts of iterations and steps so far.
  Metrics counts() const;
  /// This process's shards, in the order of the devices.
  std::vector<kernels::IndexRange> own_envs() const;
  /// One for each device.
  std::vector<StateDict> state_dicts();
  /// `fill` is called from every device's thread. Every rank must call it.
  void restore(std::int64_t iteration, const std::function<void(const StateDict::Item&)>& fill);
  /// Throws unless every device of every rank has the same weights.
  void check_replicas();

  const Settings& settings() const { return settings_; }
  /// Of the stage of the latest iteration, or of the first.
  const Settings& stage_settings() const { return stage_settings_; }
  World& world() { return *world_; }
  const Job& job() const { return job_; }
  Collectives& ranks() { return job_.collectives(); }
  std::int64_t iteration() const { return iteration_; }
  std::string description() const;

 private:
  /// Replaces the workers by those of a later stage, which go on from their weights. Every rank must call it.
  void enter(int stage);
  std::int64_t iteration_in_stage() const { return iteration_ - settings_.start_of(stage_); }

  Settings settings_;
  int stage_ = -1;
  Settings stage_settings_, eval_settings_;
  bool is_timing_ = false;
  std::shared_ptr<World> world_;
  Job job_;
  std::vector<std::unique_ptr<Worker>> workers_;  // by device
  std::unique_ptr<Evaluator> evaluator_;
  std::int64_t iteration_ = 0;
  std::string divergence_;
};

}  // namespace shoal::engine
