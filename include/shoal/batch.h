#pragma once

#include <shoal/array.h>
#include <shoal/config.h>

#include <optional>
#include <span>

namespace shoal {

struct BatchOptions {
  /// Whether an environment whose episode ends starts the next within the same step. If not, it stands still, with
  /// zero rewards and its end flags raised, until it is reset.
  bool auto_reset = true;
  /// A `cudaStream_t` of the batch's GPU to queue on, instead of a new stream; null is CUDA's default stream. It must
  /// outlive the batch and its arrays. The CPU ignores it.
  std::optional<void*> stream = {};
};

/// Whether and how a step ended one agent's episode.
enum class Ending : std::uint8_t {
  kNone,
  kTerminated,  ///< The agent has left, or the rules ended the episode: do not bootstrap.
  kTruncated,   ///< The time limit cut it off: bootstrap from its final observation.
};

/// `num_envs` environments on the first device that `placement` gives, stepped together. `group` indexes
/// `spec().groups`.
///
/// On a GPU, calls queue work and return; whatever hands values to the host waits first. One thread at a time may use a
/// batch and its arrays. Each step or reset overwrites the arrays, except the copies that `state` returns.
class Batch {
 public:
  /// Starts every environment's first episode.
  explicit Batch(const Config& config, BatchOptions options = {});
  Batch(Batch&&) noexcept = default;
  Batch& operator=(Batch&&) noexcept = default;

  const EnvSpec& spec() const;
  int size() const;
  /// The CUDA ordinal, or -1 for the CPU.
  int device() const;
  /// The `cudaStream_t` that it queues on. Null for the CPU.
  void* stream() const;

  /// Starts a new episode in every environment, or in those where `mask`, [env], is not 0.
  void reset();
  void reset(std::span<const std::uint8_t> mask);
  void reset(const Array<std::uint8_t>& mask);
  /// [env], to write in place and give to `reset`.
  Array<std::uint8_t> reset_mask() const;
  /// Restarts the batch as if it had been constructed with this seed.
  void reseed(std::uint64_t seed);

  /// Copies [env][agent][action size] values from the host. Refuses a choice out of range, or a value not finite.
  void set_actions(int group, std::span<const int> choices);
  void set_actions(int group, std::span<const float> values);
  /// Gives every agent a uniformly random legal action.
  void sample_actions();
  void step();
  /// Blocks until all that is queued is done.
  void wait() const;
  /// Makes `stream`, a `cudaStream_t`, wait for the batch's queued work, without blocking the host. That stream's work
  /// on the arrays must in turn be done, or ordered before `stream()`, when the batch next steps.
  void hand_over(void* stream) const;

  /// [env][agent][action size], to write in place. The step clamps each value to its range.
  Array<int> discrete_actions(int group) const;
  Array<float> continuous_actions(int group) const;

  /// [env][agent][observation shape]. After an automatic reset, the new episode's first observation. `T` is `float`,
  /// or `std::uint8_t` where the group observes bytes or bits.
  template <class T = float>
  Array<const T> observations(int group) const;
  /// The same shape: an episode's last observation, valid for the environments that ended on the latest step.
  template <class T = float>
  Array<const T> final_observations(int group) const;
  /// [env][agent].
  Array<const float> rewards(int group) const;
  /// [env][agent], where `spec().has_shaped_rewards`. They are no part of `rewards`.
  Array<const float> shaped_rewards(int group) const;
  /// [env][agent], of the latest step, even where a new episode has begun.
  Array<const Ending> endings(int group) const;
  /// [env][agent]: 0 once the agent has left its episode.
  Array<const std::uint8_t> active(int group) const;
  /// [env][agent]: 0 where the next step will ignore the agent's action, since it has left or waits for its turn.
  Array<const std::uint8_t> deciding(int group) const;
  /// [env][agent][choices of all heads]: 1 where legal. The last extent is 0 for a group without masks.
  Array<const std::uint8_t> action_masks(int group) const;
  /// [env]: whether the latest step ended the episode by the rules, or reached the time limit. Both can hold.
  Array<const std::uint8_t> terminated() const;
  Array<const std::uint8_t> truncated() const;
  /// [env]: the total of one of `spec().metrics` where the latest step ended the episode, else 0.
  Array<const float> metric(const std::string& name) const;
  /// [env][global state size].
  Array<const float> global_state() const;
  Array<const float> final_global_state() const;

  /// A new copy of one of `spec().state`, as [env][count][components] values of `float` or `int`.
  template <class T>
  Array<T> state(const std::string& name) const;
  /// Replaces the named state, and brings the observations up to date. An `Array` of this same batch never leaves the
  /// device, and so is not checked for values that are not finite.
  template <class T>
  void set_state(const std::string& name, const Array<T>& values);
  void set_state(const std::string& name, std::span<const float> values);
  void set_state(const std::string& name, std::span<const int> values);

  /// Draws one environment as it is now, as [size][size][red, green, blue]. The view only grows from call to call.
  std::vector<std::uint8_t> render(int env = 0, int size = 480);

 private:
  struct Impl;

  template <class T>
  Array<T> view(T* data, std::vector<std::int64_t> shape, const std::shared_ptr<void>& owner = {}) const;

  std::shared_ptr<Impl> impl_;
};

}  // namespace shoal
