#include "engine/algorithms/replay_buffer.h"

#include <limits>

namespace shoal::engine {

ReplayBuffer::ReplayBuffer(kernels::Backend backend, const kernels::Experience& rollout, int steps) : ring_(rollout) {
  ring_.frames = kernels::Frames::of_ring(steps, rollout.frames.time_limit);
  const std::size_t samples = static_cast<std::size_t>(steps) * rollout.rows;
  const std::size_t frames = static_cast<std::size_t>(ring_.frames.count()) * rollout.rows;
  if (frames > std::numeric_limits<int>::max())
    throw ShardTooLarge("a shard cannot index so large a replay buffer; raise shards");
  ring_.observations = (observations_ = {backend, frames * rollout.observation_size}).data();
  ring_.states = nullptr;
  ring_.active = (active_ = {backend, frames}).data();
  ring_.masks = (masks_ = {backend, rollout.masks != nullptr ? frames * rollout.heads.total : 0}).data();
  ring_.actions = (actions_ = {backend, samples * rollout.action_size}).data();
  ring_.rewards = (rewards_ = {backend, samples}).data();
  ring_.outcomes = (outcomes_ = {backend, samples}).data();
}

void ReplayBuffer::add_to(StateDict& state_dict, const std::string& name, kernels::IndexRange envs,
                          std::int64_t steps) const {
  const kernels::Frames& frames = ring_.frames;
  const auto add = [&](const std::string& part, auto* values, std::int64_t count, std::int64_t size) {
    state_dict.add_per_env(name + ".replay." + part, values, envs, count, size * ring_.agents);
  };
  const auto add_frames = [&](const std::string& prefix, std::size_t first, std::int64_t count) {
    const std::size_t row = first * ring_.rows;
    add(prefix + "observations", ring_.observations + row * ring_.observation_size, count, ring_.observation_size);
    add(prefix + "active", ring_.active + row, count, 1);
    if (ring_.masks != nullptr) add(prefix + "masks", ring_.masks + row * ring_.heads.total, count, ring_.heads.total);
  };
  const std::int64_t filled = std::min<std::int64_t>(steps, frames.steps);
  add_frames("", 0, filled + 1);
  add_frames("final_", frames.steps + 1,
             std::min<std::int64_t>(kernels::divide_up(steps, frames.time_limit), frames.finals));
  ring_.heads.count > 0 ? add("actions", ring_.actions, filled, ring_.action_size)
                        : add("actions", reinterpret_cast<float*>(ring_.actions), filled, ring_.action_size);
  add("rewards", ring_.rewards, filled, 1);
  add("outcomes", ring_.outcomes, filled, 1);
}

}  // namespace shoal::engine
