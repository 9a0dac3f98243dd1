#pragma once

#include "engine/algorithms/model.h"
#include "engine/sim/shard.h"

namespace shoal::engine {

/// What a network is asked for if it only acts.
inline kernels::NetworkLoad acting_load(const AgentSet& agents, int envs) {
  return {.act_rows = envs * agents.agents, .deciding_rows = agents.takes_turns ? envs * agents.deciders : 0};
}

/// Acts for one policy's agents in one shard.
class Actor {
 public:
  /// Without a model it follows the script, or else acts at random. The model and the shard must outlive the actor.
  Actor(const Shard& shard, int agent_set, Model* model, kernels::NetworkLoad load, std::optional<Script> script = {})
      : shard_(shard), agent_set_(agent_set), script_(script), experience_(shard.experience(agent_set)) {
    if (model == nullptr) return;
    const AgentSet& agents = arrays().agent_set;
    if (agents.keeps_history && agents.actions.is_continuous()) {
      raw_actions_ = {shard.backend(), arrays().actions.size()};
      experience_.actions = reinterpret_cast<int*>(raw_actions_.data());
    }
    hidden_state_ = {shard.backend(), arrays().rows * model->shape().nets[kernels::kActor].hidden_state_size};
    network_ = model->make_network(load);
  }

  /// The arrays of one step of a rollout, with the random streams of step `*first_step + time` of the run. `first_step`
  /// is on the device, or null for 0.
  kernels::ActBatch batch(int step, const std::uint32_t* first_step, int time) const {
    kernels::ActBatch batch = arrays().act_batch(step, shard_.noise(agent_set_, first_step, time));
    if (raw_actions_.size() > 0) batch.raw_actions = raw_actions_.data() + step * arrays().rows * batch.action_size;
    batch.hidden_state = hidden_state_.data();
    batch.step = step;
    return batch;
  }

  void act(const kernels::ActBatch& batch) const {
    if (script_) return shard_.act_by_script(agent_set_, {0, batch.agents}, *script_, batch.step);
    network_ ? network_->act(batch) : shard_.simulator().act_uniformly(batch);
  }

  /// Sets `*found`, on the device, to 1 if one of the first `rows` is active and observes a value that is not finite.
  void find_bad_observations(int step, int rows, int* found) const {
    const kernels::ActBatch seen = batch(step, nullptr, step);
    kernels::find_not_finite(shard_.backend(), {rows, experience_.observation_size, seen.observations, seen.active},
                             found);
  }

  void add_to(StateDict& state_dict, const std::string& name) const {
    const AgentArrays& own = arrays();
    const kernels::IndexRange envs = shard_.envs();
    state_dict.add_per_env(name + ".ended", own.outcomes.data() + own.outcomes.size() - own.rows, envs, 1,
                           own.agent_set.agents);
    state_dict.add_per_env(name + ".actor.hidden_state", hidden_state_, envs);
  }

  /// Which part of this shard's data goes into a minibatch. It differs by shard, so that shards with less data than
  /// minibatches do not all leave the same ones empty.
  int rotated(int minibatch, int minibatches) const {
    return (minibatch + shard_.envs().begin / shard_.envs().size()) % minibatches;
  }

  int agent_set() const { return agent_set_; }
  const Shard& shard() const { return shard_; }
  const AgentArrays& arrays() const { return shard_.agent_sets()[agent_set_]; }
  /// Whether agents can leave, wait, or be played by a stand-in.
  bool has_inactive() const {
    return shard_.environment().shape.fields.present.count > 0 || arrays().agent_set.takes_turns ||
           arrays().agent_set.has_stand_ins;
  }
  /// The latest rollout, where the agent set keeps its history.
  const kernels::Experience& experience() const { return experience_; }
  kernels::Network& network() const { return *network_; }
  /// [row][size], or empty.
  const kernels::Buffer<float>& hidden_state() const { return hidden_state_; }

 private:
  const Shard& shard_;
  int agent_set_;
  std::optional<Script> script_;
  kernels::Buffer<float> raw_actions_, hidden_state_;
  kernels::Experience experience_;
  std::unique_ptr<kernels::Network> network_;
};

}  // namespace shoal::engine
