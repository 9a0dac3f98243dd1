#pragma once

#include <shoal/trainer.h>

#include "distributed/job.h"
#include "learn/worker.h"

namespace shoal::learn {

/// The size of one copy of all policies' parameters.
double weights_bytes(const config::Settings& settings);

/// A training run's state in this process: a worker on each device of its job.
class Training {
 public:
  /// Saving and restoring a checkpoint take memory of their own.
  enum class Checkpoints { kNo, kYes };

  Training(config::Settings settings, std::shared_ptr<distributed::World> world, Checkpoints checkpoints);

  /// Settles `num_envs` for that many runs of a sweep on the device, or throws where they do not fit. Allocates
  /// nothing.
  static void fit(config::Settings& settings, int runs_per_device);
  /// The public face of a run that the engine drives itself.
  static Trainer as_trainer(std::shared_ptr<Training> training) { return Trainer(std::move(training)); }

  /// Once it has thrown Diverged, which it does on every rank, it goes on doing so.
  Metrics iterate(bool timed = false);
  /// Allows iterations that time their stages. Every rank must call it.
  void prepare_timing() {
    job_->on_each_device([&](int index) { workers_[index]->record(true); });
  }
  std::vector<StageShare> stage_shares() const { return workers_.front()->stage_shares(); }
  WeightsByName weights() const { return workers_.front()->download_weights(); }
  /// Of the iterations so far, with nothing else.
  Metrics counts() const;
  /// This process's shards, a device after another.
  std::vector<kernels::IndexRange> own_envs() const;
  /// By device.
  std::vector<Inventory> inventories();
  /// `fill` is called from every device's thread.
  void restore(std::int64_t iteration, const std::function<void(const Inventory::Item&)>& fill);
  /// Throws unless every device of every rank has the same weights.
  void check_replicas();

  const config::Settings& settings() const { return settings_; }
  distributed::World& world() { return *world_; }
  distributed::Job& job() { return *job_; }
  std::int64_t iteration() const { return iteration_; }
  std::string description() const;

 private:
  config::Settings settings_;
  std::shared_ptr<distributed::World> world_;
  std::optional<distributed::Job> job_;
  std::vector<std::unique_ptr<Worker>> workers_;  // by device
  std::int64_t iteration_ = 0;
  std::string divergence_;
};

}  // namespace shoal::learn
