#pragma once

#include <shoal/array.h>
#include <shoal/error.h>
#include <shoal/spec.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>

namespace shoal {

namespace engine {
struct PolicyWeights;
}

struct ActOptions {
  /// Take each head's likeliest choice, or each value's mean, in place of a draw.
  bool greedy = false;
  /// [agent][choices of all heads]: 1 where legal. Empty allows everything.
  std::span<const std::uint8_t> masks = {};
  /// [agent][memory size]: a recurrent policy's hidden state, updated in place. Zero it when an episode starts.
  std::span<float> memory = {};
};

struct PolicyOptions {
  /// As the config's key. Of several GPUs, the policy takes the first.
  std::string device = "cpu";
  /// As in `BatchOptions`.
  std::optional<void*> stream = {};
};

/// A trained policy. One thread at a time may use it. On the CPU it acts on the calling thread. On a GPU, every span is
/// of that GPU's memory, calls queue work and return, and no value is checked.
class Policy {
 public:
  /// `path` is a run's folder or a weights file. `name` may be left out if there is only one policy.
  static Policy load(const std::filesystem::path& path, const std::string& name = "",
                     const PolicyOptions& options = {});

  Policy(Policy&&) noexcept;
  Policy& operator=(Policy&&) noexcept;
  ~Policy();

  int observation_size() const;
  std::vector<int> observation_shape() const;
  ActionSpace action_space() const;
  /// The size of each agent's hidden state; 0 unless the policy is recurrent.
  int memory_size() const;
  /// The CUDA ordinal, or -1 for the CPU.
  int device() const;
  /// As `Batch::hand_over`.
  void hand_over(void* stream) const;
  /// A new array of `int` or `float` on the policy's device, for its actions or its hidden state.
  template <class T>
  Array<T> zeros(const std::vector<std::int64_t>& shape) const;

  /// Restarts the draws of `act`. They start from seed 0.
  void reseed(std::uint64_t seed);
  /// From [agent][observation size] values, for any number of agents, writes [agent][action size] choices or values. A
  /// policy with `agent_id` needs the rows in [env][agent] order, with all its agents present.
  void act(std::span<const float> observations, std::span<int> actions, const ActOptions& options = {});
  void act(std::span<const float> observations, std::span<float> actions, const ActOptions& options = {});
  void act(std::span<const std::uint8_t> observations, std::span<int> actions, const ActOptions& options = {});
  void act(std::span<const std::uint8_t> observations, std::span<float> actions, const ActOptions& options = {});
  /// As `act`, but writes [agent][choices of all heads]: the chance that `act` would make each choice. It draws
  /// nothing.
  void probabilities(std::span<const float> observations, std::span<float> chances, const ActOptions& options = {});
  void probabilities(std::span<const std::uint8_t> observations, std::span<float> chances,
                     const ActOptions& options = {});

 private:
  friend class Trainer;
  struct Impl;

  explicit Policy(const engine::PolicyWeights& weights, const PolicyOptions& options = {});

  std::unique_ptr<Impl> impl_;
};

}  // namespace shoal
