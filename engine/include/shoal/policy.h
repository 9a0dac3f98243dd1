#pragma once

#include <shoal/error.h>
#include <shoal/spec.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

namespace shoal {

namespace learn {
struct Weights;
}

struct ActOptions {
  /// Take each head's likeliest choice, or each value's mean, in place of a draw.
  bool greedy = false;
  /// [agent][choices of all heads]: 1 where legal. Empty allows everything.
  std::span<const std::uint8_t> masks = {};
  /// [agent][memory size], for a recurrent policy, which updates it. Zero an agent's when its episode starts.
  std::span<float> memory = {};
};

/// A trained policy that acts on the CPU, on the calling thread. One thread at a time may use it.
class Policy {
 public:
  /// `path` is a run's folder or a weights file. `name` may be left out where that holds one policy.
  static Policy load(const std::filesystem::path& path, const std::string& name = "");

  Policy(Policy&&) noexcept;
  Policy& operator=(Policy&&) noexcept;
  ~Policy();

  int observation_size() const;
  ActionSpace action_space() const;
  /// Values that each agent carries from step to step; 0 unless the policy is recurrent.
  int memory_size() const;

  /// Restarts the draws of `act`. They start from seed 0.
  void reseed(std::uint64_t seed);
  /// From [agent][observation size] values, for any number of agents, writes [agent][action size] choices or values. A
  /// policy with `agent_id` takes all its agents of one environment after another.
  void act(std::span<const float> observations, std::span<int> actions, const ActOptions& options = {});
  void act(std::span<const float> observations, std::span<float> actions, const ActOptions& options = {});

 private:
  friend class Trainer;
  struct Impl;

  explicit Policy(const learn::Weights& weights);

  std::unique_ptr<Impl> impl_;
};

}  // namespace shoal
