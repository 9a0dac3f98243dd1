// A penalty towards a reference policy that slowly follows the learner, as in magnetic mirror descent (Sokota et al.,
// 2023). It damps the cycles of self-play, and vanishes once the policy has settled. Each decision pays
//   weight * (log pi(a) - log reference(a)),
// whose mean is the KL divergence from the reference.
#pragma once

#include "engine/algorithms/actor.h"
#include "kernels/fused/networks.h"

namespace shoal::engine::ppo {

struct FindLogRatios {
  kernels::ActBatch batch;     // the learner's, once it has acted
  const float* probabilities;  // the reference's
  float* log_ratios;           // [row]

  SHOAL_FN void operator()(int row) const {
    constexpr float kLeastProbability = 1e-30f;
    float log_ratio = 0;
    if (batch.active[row] != 0) {
      log_ratio = batch.log_probs[row];
      const float* own = probabilities + static_cast<std::size_t>(row) * batch.heads.total;
      for (int head = 0; head < batch.heads.count; own += batch.heads.sizes[head++])
        log_ratio -= kernels::fast_log(shoal::max(own[batch.action<int>(row, head)], kLeastProbability));
    }
    log_ratios[row] = log_ratio;
  }
};

/// The reference is the model's target network. This is one shard's part.
template <kernels::Device D>
class Magnet {
 public:
  Magnet(const Actor& actor, Model& model, float weight)
      : actor_(actor),
        device_(actor.shard().backend()),
        network_(kernels::make_network<D>(device_.backend(), {model.shape(), model.target(), model.normalizer()},
                                          acting_load(actor.arrays().agent_set, actor.shard().envs().size()))),
        hidden_state_(device_.backend(), actor.hidden_state().size()),
        probabilities_(device_.backend(), actor.arrays().rows * model.shape().heads.total),
        log_ratios_(device_.backend(), actor.arrays().rewards.size()),
        reward_per_nat_(device_.backend(), std::vector{-weight}),
        unused_actions_(device_.backend(), actor.arrays().rows * model.shape().heads.count) {}

  /// Call it once the learner has acted on the batch.
  void compare(const kernels::ActBatch& batch) const {
    kernels::ActBatch own = batch;
    own.actions = unused_actions_.data();
    own.log_probs = own.values = nullptr;
    own.hidden_state = hidden_state_.data();
    own.probabilities = probabilities_.data();
    network_->act(own);
    device_.for_each(batch.rows(),
                     FindLogRatios{batch, probabilities_.data(),
                                   log_ratios_.data() + static_cast<std::size_t>(batch.step) * batch.rows()});
  }

  /// Takes the rollout's penalties from its rewards.
  void charge() const {
    kernels::apply(device_.backend(),
                   kernels::AddWeighted{actor_.arrays().rewards.data(), log_ratios_.data(), reward_per_nat_.data(),
                                        static_cast<int>(log_ratios_.size())});
  }

  void add_to(StateDict& state_dict, const std::string& name) const {
    state_dict.add_per_env(name + ".magnet.hidden_state", hidden_state_, actor_.shard().envs());
  }

 private:
  const Actor& actor_;
  D device_;
  std::unique_ptr<kernels::Network> network_;
  kernels::Buffer<float> hidden_state_, probabilities_;
  kernels::Buffer<float> log_ratios_;  // [step][row]
  kernels::Buffer<float> reward_per_nat_;
  kernels::Buffer<int> unused_actions_;
};

}  // namespace shoal::engine::ppo
