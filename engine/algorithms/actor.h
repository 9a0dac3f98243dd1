#pragma once

#include "engine/algorithms/model.h"
#include "engine/sim/shard.h"

namespace shoal::engine {

/// Acts for one policy's agents in one shard.
class Actor {
 public:
  /// `model` is null for a policy that acts at random. It and the shard must outlive the actor.
  Actor(const Shard& shard, int agent_set, Model* model, kernels::NetworkLoad load);

  /// The arrays of one step of a rollout, with the random streams of step `*first_step + time` of the run. `first_step`
  /// is on the device, or null for 0.
  kernels::ActBatch batch(int step, const std::uint32_t* first_step, int time) const;
  void act(const kernels::ActBatch& batch) const {
    network_ ? network_->act(batch) : shard_.simulator().act_uniformly(batch);
  }
  /// Sets `*found`, on the device, to 1 if one of the first `rows` is active and observes a value that is not finite.
  void find_bad_observations(int step, int rows, int* found) const;
  void add_to(StateDict& state_dict, const std::string& name) const;

  const Shard& shard() const { return shard_; }
  const AgentArrays& arrays() const { return shard_.agent_sets()[agent_set_]; }
  bool agents_leave() const { return shard_.environment().shape.fields.present.count > 0; }
  /// The latest rollout, where the agent set keeps its history.
  const kernels::Experience& experience() const { return experience_; }
  kernels::Network& network() const { return *network_; }
  /// [row][size], or empty.
  const kernels::Buffer<float>& hidden_state() const { return hidden_state_; }

 private:
  const Shard& shard_;
  int agent_set_;
  kernels::Buffer<float> raw_actions_, hidden_state_;
  kernels::Experience experience_;
  std::unique_ptr<kernels::Network> network_;
};

}  // namespace shoal::engine
