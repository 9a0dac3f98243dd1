#pragma once

#include "engine/algorithms/actor.h"

namespace shoal::engine {

/// A frozen network that acts for an agent set in one shard, or for some of its rows.
class StandIn {
 public:
  /// The model must outlive it.
  StandIn(const Shard& shard, int agent_set, Model& model)
      : network_(model.make_network(acting_load(shard.agent_sets()[agent_set].agent_set, shard.envs().size()))),
        hidden_state_(shard.backend(),
                      shard.agent_sets()[agent_set].rows * model.shape().nets[kernels::kActor].hidden_state_size) {}

  /// `batch` is the agent set's own.
  void act(kernels::ActBatch batch) const {
    batch.hidden_state = hidden_state_.data();
    batch.raw_actions = nullptr;
    network_->act(batch);
  }
  /// `playing` flags its rows, and `acting` those among them that decide.
  void act(kernels::ActBatch batch, const std::uint8_t* playing, const std::uint8_t* acting) const {
    batch.playing = playing;
    batch.active = acting;
    act(batch);
  }

  /// [row][size], or empty.
  const kernels::Buffer<float>& hidden_state() const { return hidden_state_; }

 private:
  std::unique_ptr<kernels::Network> network_;
  kernels::Buffer<float> hidden_state_;
};

}  // namespace shoal::engine
