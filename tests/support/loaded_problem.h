#pragma once

#include "support/problem.h"

namespace shoal::test {

class OnDeviceWithProblems : public OnDevice {
 protected:
  /// A problem on the device.
  struct Loaded {
    Loaded(const Problem& problem, int minibatch_size, int sequence_steps = 0)
        : model(backend, problem.weights.architecture),
          rollout(problem.load(arrays)),
          network(model.make_network({problem.rows, minibatch_size, problem.frames.steps,
                                      sequence_steps > 0 ? sequence_steps : problem.frames.steps})) {
      model.upload(problem.weights);
    }

    kernels::ActBatch act_batch(int step) {
      const kernels::NetworkShape& shape = model.shape();
      const std::size_t rows = rollout.rows;
      return {.envs = rollout.rows / rollout.agents,
              .agents = rollout.agents,
              .action_size = shape.action_size(),
              .heads = shape.heads,
              .bounds = arrays.put(kernels::bounds_of(shape.action_space())),
              .greedy = false,
              .noise = {},
              .observations = rollout.observations.from(step * rows, shape.observation_size),
              .active = rollout.active + step * rows,
              .masks = rollout.masks != nullptr ? rollout.masks + step * rows * shape.heads.total : nullptr,
              .actions = arrays.put(std::vector<int>(rows * shape.action_size())),
              .log_probs = arrays.put(std::vector<float>(rows)),
              .raw_actions = arrays.put(std::vector<float>(shape.continuous_size > 0 ? rows * shape.action_size() : 0)),
              .hidden_state = rollout.hidden_state[kernels::kActor],
              .ended = step > 0 ? rollout.outcomes + (step - 1) * rows : nullptr,
              .values = rollout.values + step * rows,
              .step = step};
    }

    /// Does what precedes an update, with the problem's samples in place of estimated advantages.
    void record() {
      for (int step = 0; step < rollout.frames.steps; ++step) network->act(act_batch(step));
      network->estimate_values(rollout);
      constexpr std::size_t kWords = sizeof(engine::ppo::Record) / sizeof(int);
      const kernels::Records records = network->records();
      queue->copy(
          {records.first, rollout.records.first, kWords, rollout.sample_count(), kWords * records.size, kWords});
      rollout.records = records;
    }

    /// [row][action_size] choices or draws.
    reference::Vector taken(const kernels::ActBatch& batch) const {
      const std::size_t count = static_cast<std::size_t>(batch.rows()) * batch.action_size;
      const auto* words = static_cast<int*>(batch.raw_actions != nullptr ? batch.raw_actions : batch.actions);
      reference::Vector values;
      for (const int word : arrays.get(words, count)) {
        const bool is_choice = std::ssize(values) % batch.action_size < batch.heads.count;
        values.push_back(is_choice ? word : double{detail::bit_cast<float>(word)});
      }
      return values;
    }

    double tolerance() const { return network->description().ends_with("fp32") ? 1e-5 : 2e-2; }

    std::unique_ptr<kernels::Queue> queue = open_queue();
    kernels::Backend backend = *queue;
    DeviceArrays arrays{backend};
    engine::Model model;
    kernels::Rollout rollout;
    std::unique_ptr<kernels::Network> network;
  };
};

}  // namespace shoal::test
