#pragma once

#include "config/settings.h"
#include "learn/model.h"
#include "sim/shard.h"

namespace shoal::learn {

/// One policy's part in one shard: it acts for a team, and keeps what the rollout leaves behind.
class Experience {
 public:
  /// `model` is null for a policy that acts at random.
  Experience(const sim::Shard& shard, int team, const config::PolicySettings& policy, const Model* model);

  void begin_rollout() const { first_memory_.copy_from(shard_.backend(), memory_); }
  /// `first_step`, on the device, counts the steps of earlier rollouts.
  kernels::ActBatch act(int step, const std::uint32_t* first_step) const;
  /// Sets `*found`, on the device, to 1 if an active agent observes a value that is not finite before that step.
  void find_bad_observations(int step, int* found) const;
  void list(Inventory& inventory, const std::string& name) const;

  bool agents_leave() const { return shard_.environment().shape.fields.present.count > 0; }
  /// What minibatches are made of: samples, or for a recurrent policy rows.
  int shuffled_units() const { return memory_.size() > 0 ? rollout_.rows : rollout_.sample_count(); }

  const sim::Shard& shard() const { return shard_; }
  const sim::TeamArrays& arrays() const { return shard_.teams()[team_]; }
  const kernels::RolloutView& rollout() const { return rollout_; }
  kernels::Network& network() const { return *network_; }
  kernels::RolloutKernels& scans() const { return *scans_; }

 private:
  const sim::Shard& shard_;
  int team_, gru_size_;
  kernels::Buffer<kernels::RunningEpisode> running_;
  kernels::Buffer<float> log_probs_, draws_, values_, memory_, first_memory_;

  kernels::RolloutView rollout_{};
  std::unique_ptr<kernels::Network> network_;
  std::unique_ptr<kernels::RolloutKernels> scans_;
};

}  // namespace shoal::learn
