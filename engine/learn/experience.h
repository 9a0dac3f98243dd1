#pragma once

#include "config/policy_settings.h"
#include "learn/model.h"
#include "sim/shard.h"

namespace shoal::learn {

/// One policy's part in one shard: it acts for a team, and keeps what the rollout leaves behind.
class Experience {
 public:
  /// `model` is null for a policy that acts at random.
  Experience(const sim::Shard& shard, int team, const config::PolicySettings& policy, const Model* model);

  /// `first_step`, on the device, counts the steps of earlier rollouts.
  void act(int step, const std::uint32_t* first_step) const;

  const sim::Shard& shard() const { return shard_; }
  const kernels::RolloutView& rollout() const { return rollout_; }
  kernels::Network& network() const { return *network_; }
  kernels::RolloutKernels& scans() const { return *scans_; }

 private:
  const sim::Shard& shard_;
  int team_;
  kernels::Buffer<kernels::RunningEpisode> running_;
  kernels::Buffer<float> log_probs_, values_;
  kernels::Buffer<kernels::Sample> samples_;
  kernels::RolloutView rollout_{};
  std::unique_ptr<kernels::Network> network_;
  std::unique_ptr<kernels::RolloutKernels> scans_;
};

}  // namespace shoal::learn
