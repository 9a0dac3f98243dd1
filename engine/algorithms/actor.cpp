#include "engine/algorithms/actor.h"

namespace shoal::engine {

Actor::Actor(const Shard& shard, int agent_set, Model* model, kernels::NetworkLoad load)
    : shard_(shard), agent_set_(agent_set), experience_(shard.experience(agent_set)) {
  if (model == nullptr) return;
  const AgentSet& agents = arrays().agent_set;
  if (agents.keeps_history && agents.actions.is_continuous()) {
    raw_actions_ = {shard.backend(), arrays().actions.size()};
    experience_.actions = reinterpret_cast<int*>(raw_actions_.data());
  }
  hidden_state_ = {shard.backend(), arrays().rows * model->shape().nets[kernels::kActor].hidden_state_size};
  network_ = model->make_network(load);
}

kernels::ActBatch Actor::batch(int step, const std::uint32_t* first_step, int time) const {
  kernels::ActBatch batch = arrays().act_batch(step, shard_.noise(agent_set_, first_step, time));
  if (raw_actions_.size() > 0) batch.raw_actions = raw_actions_.data() + step * arrays().rows * batch.action_size;
  batch.hidden_state = hidden_state_.data();
  batch.step = step;
  return batch;
}

void Actor::find_bad_observations(int step, int rows, int* found) const {
  const kernels::ActBatch seen = batch(step, nullptr, step);
  kernels::find_not_finite(shard_.backend(), {rows, experience_.observation_size, seen.observations, seen.active},
                           found);
}

void Actor::add_to(StateDict& state_dict, const std::string& name) const {
  const AgentArrays& own = arrays();
  const kernels::IndexRange envs = shard_.envs();
  state_dict.add_per_env(name + ".ended", own.outcomes.data() + own.outcomes.size() - own.rows, envs, 1,
                         own.agent_set.agents);
  state_dict.add_per_env(name + ".actor.hidden_state", hidden_state_, envs);
}

}  // namespace shoal::engine
