#include "learn/experience.h"

namespace shoal::learn {

Experience::Experience(const sim::Shard& shard, int team, const config::PolicySettings& policy, const Model* model)
    : shard_(shard), team_(team), gru_size_(policy.architecture.gru_size) {
  kernels::Backend& backend = shard.backend();
  const sim::TeamArrays& arrays = shard.teams()[team];
  const Architecture& network = policy.architecture;
  const bool on_policy = policy.learns_from_rollouts();
  const std::size_t samples = on_policy ? arrays.rewards.size() : 0;
  running_ = {backend, arrays.rows};
  log_probs_ = {backend, samples};
  draws_ = {backend, samples * network.continuous_size};
  values_ = {backend, on_policy ? arrays.active.size() : 0};

  if (model != nullptr) memory_ = {backend, arrays.rows * network.gru_size * (on_policy ? model->shape().nets() : 1)};
  first_memory_ = {backend, on_policy ? memory_.size() : 0};
  rollout_ = {.frames = arrays.frames,
              .rows = static_cast<int>(arrays.rows),
              .agents = arrays.team.agents,
              .observation_size = arrays.team.observation_size,
              .observations = arrays.observations.data(),
              .active = arrays.active.data(),
              .masks = arrays.masks.data(),
              .actions = draws_.size() > 0 ? reinterpret_cast<const int*>(draws_.data()) : arrays.actions.data(),
              .rewards = arrays.rewards.data(),
              .outcomes = arrays.outcomes.data(),
              .terminated = shard.terminated().data(),
              .truncated = shard.truncated().data(),
              .log_probs = log_probs_.data(),
              .running = running_.data(),
              .values = values_.data(),
              .records = {},
              .action_size = arrays.team.actions.size,
              .states = shard.global_state().data(),
              .memory = memory_.data(),
              .first_memory = first_memory_.data()};
  scans_ = backend.make_rollout_kernels(backend, rollout_.rows, policy.learns() ? arrays.frames.steps : 0,
                                        policy.learns() ? std::max(network.observation_size, network.state_size) : 0);
  if (model == nullptr) return;
  network_ = model->make_network(
      {.act_rows = rollout_.rows,

       .minibatch_size = on_policy ? kernels::divide_up(shuffled_units(), policy.ppo.minibatches) : 0,
       .steps = on_policy ? arrays.frames.steps : 0});
  if (network_) rollout_.records = network_->records();
}

kernels::ActBatch Experience::act(int step, const std::uint32_t* first_step) const {
  kernels::ActBatch batch = shard_.teams()[team_].act_batch(step, shard_.noise(team_, first_step, step));
  const std::size_t first = static_cast<std::size_t>(step) * rollout_.rows;
  if (log_probs_.size() > 0) {
    batch.log_probs = log_probs_.data() + first;
    batch.values = values_.data() + first;
    batch.step = step;
  }
  if (draws_.size() > 0) batch.draws = draws_.data() + first * batch.action_size;
  batch.memory = memory_.data();
  network_ ? network_->act(batch) : shard_.backend().act_uniformly(batch);
  return batch;
}

void Experience::find_bad_observations(int step, int* found) const {
  const sim::TeamArrays& arrays = shard_.teams()[team_];
  const std::size_t first = arrays.frame(step) * arrays.rows;
  shard_.backend().find_not_finite({rollout_.rows, rollout_.observation_size,
                                    rollout_.observations + first * rollout_.observation_size, rollout_.active + first},
                                   found);
}

void Experience::list(Inventory& inventory, const std::string& name) const {
  const sim::TeamArrays& arrays = shard_.teams()[team_];
  const std::int64_t agents = arrays.team.agents;
  const kernels::IndexRange envs = shard_.envs();
  inventory.add_per_env(name + ".episodes", reinterpret_cast<double*>(running_.data()), envs, 1, 2 * agents);
  inventory.add_per_env(name + ".ended", arrays.outcomes.data() + arrays.outcomes.size() - arrays.rows, envs, 1,
                        agents);
  if (memory_.size() == 0) return;
  const std::int64_t size = agents * gru_size_;
  inventory.add_per_env(name + ".memory", memory_.data(), envs, std::ssize(memory_) / size / envs.size(), size);
}

}  // namespace shoal::learn
