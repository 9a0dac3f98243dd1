#include <shoal/fields.h>

#include "engine/train/checkpoint_file.h"
#include "kernels/sim/experience.h"

namespace shoal::engine {
namespace {

using Tensor = Safetensors::Tensor;

/// In version 1 a sum had only its two middle digits, so the other digits are 0.
void widen_sum(Safetensors& checkpoint, const std::string& name, const Tensor& whole) {
  const auto add = [&](const char* suffix, int digits) {
    checkpoint.put(name + suffix, TensorType::of<int>({whole.shape[0], whole.shape[1], digits}),
                   std::string(whole.bytes.size() * digits, '\0'));
  };
  add(".below", Sum::kWholePlace - 1);
  add(".above", Sum::kWords - Sum::kWholePlace - 1);
}

/// In version 1 an episode in progress was a float for its return and an integer for its steps.
void widen_episodes(Safetensors& checkpoint, const std::string& name, const Tensor& episodes) {
  struct Episode {
    float reward;
    int steps;
  };
  std::vector<double> wide;
  for (const Episode episode : values_of<Episode>(episodes.bytes))
    wide.insert(wide.end(), {episode.reward, static_cast<double>(episode.steps)});
  checkpoint.put(name, TensorType::of<double>(episodes.shape), bytes_of(wide));
}

/// In version 1 the actor's and the critic's hidden states were one tensor, [env][net][size].
void split_hidden_states(Safetensors& checkpoint, const std::string& policy, const Tensor& both) {
  const std::size_t size = both.shape[2] * sizeof(float);
  for (int net = 0; net < both.shape[1] && net < 2; ++net) {
    std::string bytes;
    for (std::int64_t env = 0; env < both.shape[0]; ++env)
      bytes += both.bytes.substr((env * both.shape[1] + net) * size, size);
    checkpoint.put(policy + (net == 0 ? ".actor" : ".critic") + ".hidden_state",
                   TensorType::of<float>({both.shape[0], 1, both.shape[2]}), bytes);
  }
}

/// In version 1 a replay buffer kept each step's observation and next observation, both as [env][step % filled][agent].
void share_frames(Safetensors& checkpoint, const std::string& replay, const Tensor& outcomes, std::int64_t steps,
                  int time_limit) {
  const std::int64_t envs = outcomes.shape[0];
  const auto filled = static_cast<int>(outcomes.shape[1]);
  const std::int64_t agents = outcomes.shape[2];
  if (filled > steps || filled == 0 || agents == 0 || !checkpoint.tensors().contains(replay + "observations")) return;
  const std::int64_t width = checkpoint.tensors().at(replay + "observations").shape.back() / agents * agents;
  const auto observations = checkpoint.find(replay + "observations", TensorType::of<float>({envs, filled, width}));
  const auto next = checkpoint.find(replay + "next_observations", TensorType::of<float>({envs, filled, width}));
  const auto active = checkpoint.find(replay + "active", TensorType::of<std::uint8_t>(outcomes.shape));

  const kernels::Frames ring = kernels::Frames::of_ring(filled, time_limit);
  const std::int64_t frames = filled + 1;
  const std::int64_t finals = std::min<std::int64_t>(kernels::divide_up(steps, time_limit), ring.finals);
  const std::size_t size = width / agents * sizeof(float);
  std::string new_observations(envs * frames * agents * size, '\0');
  std::string new_active(envs * frames * agents, '\0');
  std::string final_observations(envs * finals * agents * size, '\0');
  std::string final_active(envs * finals * agents, '\0');
  // The frame after the last step stays empty, since the next rollout brings it again.
  for (std::int64_t row = 0; row < envs * agents; ++row) {
    const auto at = [&](std::int64_t count, int frame) {
      return (row / agents * count + frame) * agents + row % agents;
    };
    for (std::int64_t step = steps - filled; step < steps; ++step) {
      const std::size_t from = at(filled, ring.ring_step(step));
      const std::size_t to = at(frames, ring.ring_frame(step));
      observations.copy(&new_observations[to * size], size, from * size);
      new_active[to] = active[from];
      if (outcomes.bytes[from] != detail::kTruncated) continue;
      const std::size_t last = at(finals, ring.ring_final_frame(step) - filled - 1);
      next.copy(&final_observations[last * size], size, from * size);
      final_active[last] = 1;
    }
  }
  checkpoint.put(replay + "observations", TensorType::of<float>({envs, frames, width}), std::move(new_observations));
  checkpoint.put(replay + "active", TensorType::of<std::uint8_t>({envs, frames, agents}), std::move(new_active));
  checkpoint.put(replay + "final_observations", TensorType::of<float>({envs, finals, width}),
                 std::move(final_observations));
  checkpoint.put(replay + "final_active", TensorType::of<std::uint8_t>({envs, finals, agents}),
                 std::move(final_active));
}

}  // namespace

void upgrade_from_version_1(Safetensors& checkpoint, std::int64_t steps, int time_limit) {
  for (const auto& [name, tensor] : std::map(checkpoint.tensors())) {
    if (tensor.shape.size() != 3) continue;
    const std::string stem = name.substr(0, name.rfind('.'));
    if (name.starts_with("env.") && name.ends_with(".whole")) widen_sum(checkpoint, stem, tensor);
    if (!name.starts_with("policies.")) continue;
    if (name.ends_with(".episodes")) widen_episodes(checkpoint, name, tensor);
    if (name.ends_with(".memory")) split_hidden_states(checkpoint, stem, tensor);
    if (name.ends_with(".replay.outcomes")) share_frames(checkpoint, stem + ".", tensor, steps, time_limit);
  }
}

void upgrade_config_from_version_1(std::map<std::string, std::string>& config) {
  for (const auto& [key, value] : std::map(config)) {
    if (key.starts_with("policies.") && key.ends_with(".hidden"))
      config[key.substr(0, key.rfind('.')) + ".critic_network"] = "~";
  }
}

}  // namespace shoal::engine
