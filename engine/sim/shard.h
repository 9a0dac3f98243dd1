#pragma once

#include <shoal/error.h>

#include <map>

#include "engine/sim/agent_arrays.h"
#include "engine/sim/environment.h"
#include "kernels/sim/simulator.h"

namespace shoal::engine {

class ShardTooLarge : public ConfigError {
 public:
  using ConfigError::ConfigError;
};

/// A range of the environments on one device: their state, and their agents' arrays.
class Shard {
 public:
  struct Options {
    kernels::IndexRange envs;  // global indices
    std::uint64_t seed = 0;
    int steps = 1;  // how many steps the arrays hold
    bool auto_reset = true;
    bool for_training = false;      // leaves out the outputs that no learner reads
    bool keeps_states = false;      // keeps a rollout's global states, for central critics
    std::optional<int> level = {};  // of the parameters' schedules, for the first episodes; by default the last
  };

  /// Starts the first episodes. The queue must outlive the shard. Sets that are parts of others come last.
  Shard(kernels::Backend backend, std::shared_ptr<const Environment> env, const std::vector<AgentSet>& agent_sets,
        const Options& options);

  /// Resets the shard as if newly constructed with this seed and first environment, at the same size.
  void restart(std::uint64_t seed, int first_env);
  /// `mask` is [env] on the device, or null for all.
  void reset(const std::uint8_t* mask = nullptr) { run(detail::Operation::kReset, 0, mask); }
  /// Recomputes the observations for step 0, and marks the previous rollout's final observations inactive.
  void observe();
  void step(int step = 0) { run(detail::Operation::kStep, step); }
  /// Sets the level of the parameters' schedules, for the episodes that start from now on.
  void set_level(int level) const {
    if (level_.size() > 0) level_.upload(backend_, level);
  }
  /// Makes each `experience` whole, after a rollout's last step.
  void finish_rollout() const;

  /// Keys the random streams of step `*first_step + step` of the run. `first_step` is on the device, or null for 0.
  kernels::ActionNoise noise(int agent_set, const std::uint32_t* first_step, std::uint32_t step) const;
  /// Gives an agent set uniformly random actions for step 0, with the draws of step `time`.
  void act_uniformly(int agent_set, std::uint32_t time);
  /// Has one of the environment's scripts choose that step's actions for some agents of a set.
  void act_by_script(int agent_set, kernels::IndexRange slots, Script script, int step = 0) const;

  /// An agent set's arrays, with continuous actions still in the environment's units.
  kernels::Experience experience(int agent_set) const;

  /// All the state as the back end lays it out, for `read_state`.
  std::vector<int> download_state() const { return state_.download(backend_); }
  /// One of `spec.state`, as [env][count][components] words.
  std::vector<int> read_state(const std::vector<int>& downloaded, int index) const;
  void write_state(int index, std::span<const int> words);
  /// As `read_state` and `write_state`, with the words in device memory.
  kernels::Buffer<int> copy_state(int index);
  void set_state(int index, const int* words);

  kernels::Backend backend() const { return backend_; }
  const kernels::Simulator& simulator() const { return *simulator_; }
  const Environment& environment() const { return *env_; }
  kernels::IndexRange envs() const { return options_.envs; }
  const std::vector<AgentArrays>& agent_sets() const { return agent_sets_; }
  const kernels::Buffer<std::uint8_t>& terminated() const { return terminated_; }
  const kernels::Buffer<std::uint8_t>& truncated() const { return truncated_; }
  const kernels::Buffer<float>& metrics() const { return metrics_; }
  const kernels::Buffer<float>& global_state() const { return global_state_; }

 private:
  detail::SimArgs arguments(detail::Operation operation, int step) const;
  void run(detail::Operation operation, int step, const std::uint8_t* reset_mask = nullptr);
  std::span<const AgentArrays> wholes() const { return std::span(agent_sets_).first(whole_sets_); }
  /// Calls `visit(part, whole, slot)` for each single agent's arrays, in shared launches.
  void for_parts(const std::function<void(const AgentArrays&, const AgentArrays&, int)>& visit) const;
  void collect_actions(int step) const;
  /// Copies some frames to the single agents' arrays, and with a `step` also its rewards and outcomes.
  void hand_out(int first_frame, int frames, std::optional<int> step) const;
  /// `wanted` is [env], or null for all.
  void pack_bits(const AgentArrays& arrays, detail::Moment moment, int frame, const std::uint8_t* wanted) const;
  /// Without a global state, fills a rollout's states by concatenating observations. Every agent set must keep history.
  void join_observations() const;
  /// Calls `visit(position in [env][count][components], position in the state)` for each word of a field in `envs`
  /// environments. The padding environments of the last tile repeat the last real environment's position.
  void for_each_word(int index, int envs, const auto& visit) const;

  /// Each word's index in the dense layout and in the state. The words of padding environments come last.
  struct WordIndices {
    kernels::Buffer<int> dense, in_state;
  };
  const WordIndices& word_indices_of(int index);

  kernels::Backend backend_;
  std::shared_ptr<const Environment> env_;
  Options options_;
  std::unique_ptr<kernels::Simulator> simulator_;
  kernels::Buffer<int> state_;
  kernels::Buffer<int> constants_;
  kernels::Buffer<int> level_;                            // empty without variants
  kernels::Buffer<std::uint8_t> terminated_, truncated_;  // [step][env]
  kernels::Buffer<float> metrics_;                        // [name of a metric][step][env]
  kernels::Buffer<float> global_state_;  // [moment][env][global_state_size], or [frame][env][central_state_size]
  std::vector<AgentArrays> agent_sets_;
  std::size_t whole_sets_;
  std::map<int, WordIndices> word_indices_;  // by field, made on first use
};

}  // namespace shoal::engine
