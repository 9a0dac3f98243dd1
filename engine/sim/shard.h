#pragma once

#include <shoal/error.h>

#include <map>

#include "sim/environment.h"
#include "sim/team_arrays.h"

namespace shoal::sim {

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
    int steps = 1;  // that the arrays hold
    bool auto_reset = true;
    bool for_training = false;  // leaves out the outputs that no learner reads
    bool keeps_states = false;  // of a rollout, for central critics
  };

  /// Starts the first episodes. The back end must outlive the shard.
  Shard(kernels::Backend& backend, std::shared_ptr<const Environment> env, const std::vector<Team>& teams,
        const Options& options);

  /// Becomes a new shard of the same size.
  void restart(std::uint64_t seed, int first_env);
  /// `mask` is [env] on the device, or null for all.
  void reset(const std::uint8_t* mask = nullptr);
  /// Writes the observations before step 0 afresh, and forgets the final ones of a rollout.
  void observe();
  void step(int step = 0);
  /// Completes the states of a rollout, where they are the joined observations. Every team must keep its history.
  void join_observations() const;

  /// The draws are those of step `*first_step + step` since the start; `first_step` is on the device, or null for 0.
  kernels::ActionNoise noise(int team, const std::uint32_t* first_step, std::uint32_t step) const;
  /// Gives a team uniformly random actions for step 0, with the draws of step `time`.
  void act_uniformly(int team, std::uint32_t time);

  /// All the state as the back end lays it out, for `read_state`.
  std::vector<int> download_state() const { return state_.download(backend_); }
  /// One of `spec.state`, as [env][count][components] words.
  std::vector<int> read_state(const std::vector<int>& downloaded, int index) const;
  void write_state(int index, std::span<const int> words);
  /// The same two, on the device.
  kernels::Buffer<int> copy_state(int index);
  void set_state(int index, const int* words);

  kernels::Backend& backend() const { return backend_; }
  const Environment& environment() const { return *env_; }
  kernels::IndexRange envs() const { return options_.envs; }
  const std::vector<TeamArrays>& teams() const { return teams_; }
  const kernels::Buffer<std::uint8_t>& terminated() const { return terminated_; }
  const kernels::Buffer<std::uint8_t>& truncated() const { return truncated_; }
  const kernels::Buffer<float>& metrics() const { return metrics_; }
  const kernels::Buffer<float>& global_state() const { return global_state_; }

 private:
  void run(detail::Operation operation, int step, const std::uint8_t* reset_mask = nullptr);
  /// Calls `visit(position in [env][count][components], position in the state)` for each word of that many
  /// environments. A tile's spare places repeat the last.
  void for_each_word(int index, int envs, const auto& visit) const;

  /// Where each word of a field lies, the tiles' spare places last.
  struct Places {
    kernels::Buffer<int> dense, in_state;
  };
  const Places& places_of(int index);

  kernels::Backend& backend_;
  std::shared_ptr<const Environment> env_;
  Options options_;
  int tile_;
  kernels::Buffer<int> state_;
  kernels::Buffer<int> constants_;
  kernels::Buffer<std::uint8_t> terminated_, truncated_;  // [step][env]
  kernels::Buffer<float> metrics_;                        // [metric][step][env]
  kernels::Buffer<float> global_state_;  // [moment][env][global_state_size], or [frame][env][central_state_size]
  std::vector<TeamArrays> teams_;
  std::map<int, Places> places_;  // by field, made on first use
};

}  // namespace shoal::sim
