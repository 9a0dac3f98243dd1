// dump_training CONFIG ITERATIONS FOLDER: the weights around each iteration, and each learner's rollouts.
#include <iostream>

#include "engine/base/files.h"
#include "engine/base/safetensors.h"
#include "engine/cluster/job.h"
#include "engine/train/worker.h"

namespace {

using namespace shoal;

std::string serialize(const engine::Actor& actor, int state_size) {
  const kernels::Experience& rollout = actor.experience();
  const engine::AgentArrays& arrays = actor.arrays();
  engine::SafetensorsWriter file;
  const auto put = [&]<class T>(const std::string& name, const T* data, const engine::Safetensors::Shape& shape) {
    std::vector<T> values(shape[0] * shape[1] * shape[2]);
    if (values.empty()) return;
    actor.shard().backend().queue.download(values.data(), data, values.size() * sizeof(T));
    file.put(name, shape, std::vector<double>(values.begin(), values.end()));
  };
  const int steps = rollout.frames.steps;
  const int frames = rollout.frames.count();
  const std::vector<float> observed = arrays.download_observations(actor.shard().backend());
  file.put("observations", {frames, rollout.rows, rollout.observation_size},
           std::vector<double>(observed.begin(), observed.end()));
  if (rollout.states.are_floats())
    put("states", rollout.states.floats(), {frames, rollout.rows / rollout.agents, state_size});
  put("masks", rollout.masks, {frames, rollout.rows, arrays.agent_set.mask_size()});
  put("active", rollout.active, {frames, rollout.rows, 1});
  if (rollout.deciding != nullptr) put("deciding", rollout.deciding, {frames, rollout.rows, 1});
  put("rewards", rollout.rewards, {steps, rollout.rows, 1});
  put("outcomes", rollout.outcomes, {steps, rollout.rows, 1});
  if (arrays.agent_set.actions.is_continuous()) {
    put("actions", reinterpret_cast<const float*>(rollout.actions), {steps, rollout.rows, rollout.action_size});
  } else {
    put("actions", rollout.actions, {steps, rollout.rows, rollout.action_size});
  }
  return file.serialize();
}

}  // namespace

int main(int count, char** words) try {
  if (count != 4) throw std::invalid_argument("give a config, a number of iterations and a folder");
  engine::Settings settings = engine::read_settings(Config::parse(words[1]));
  const engine::Job job(settings, {engine::Job::Scope::kOneShard});
  engine::Worker worker(settings, job.first_backend(), {{0, settings.num_envs}}, nullptr);
  worker.start(engine::starting_weights(settings));
  worker.record();
  for (int iteration = 0;; ++iteration) {
    const std::string prefix = std::string(words[3]) + "/" + std::to_string(iteration);
    engine::replace_file(prefix + ".weights", engine::serialize_weights(worker.download_weights()));
    if (iteration == std::stoi(words[2])) return 0;
    worker.iterate(iteration);
    for (std::size_t index = 0; index < settings.policies.size(); ++index) {
      const engine::PolicySettings& policy = settings.policies[index];
      if (!policy.learns()) continue;
      engine::replace_file(prefix + "." + policy.name + ".rollout",
                           serialize(worker.actor(index, 0), policy.architecture.state_size));
    }
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
