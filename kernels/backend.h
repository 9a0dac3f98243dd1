// What the engine asks of a processor. Operations are coarse, so that each back end can fuse them. They are queued in
// order; only `download` and `wait` block. None allocates, so any sequence of them can be recorded.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/acting.h"
#include "common/adam.h"
#include "common/inputs.h"
#include "common/replay.h"
#include "common/shuffle.h"
#include "common/stage_clock.h"
#include "common/successes.h"
#include "common/value_scale.h"

namespace shoal::kernels {

struct ModelView {
  float* parameters;  // as NetworkShape lays them out
  Normalizer normalizer;
};

/// The most that a network will be asked to do, which fixes its memory.
struct NetworkLoad {
  int act_rows = 0;

  int minibatch_size = 0;  // samples, or rows for a recurrent network
  int steps = 0;           // of a rollout; 0 for a network that only acts
};

class Network;

struct DdpgView {
  ModelView model;
  float* targets;  // parameters that follow the model's
  int batch_size;
};

/// The kernels that train a deterministic actor and its critics from one shard's replay buffer.
class DdpgKernels {
 public:
  virtual ~DdpgKernels() = default;

  virtual void explore(const Explore& explore) = 0;
  virtual void remember(const Remember& remember) = 0;
  /// Each writes sums over the batch: for the parameters of all critics, or of the actor, and then kLossTerms.
  virtual void compute_critic_gradient(const ReplayBatch& batch, float* gradient) = 0;
  virtual void compute_actor_gradient(const ReplayBatch& batch, float* gradient) = 0;
  /// Writes the sums of the first critic's errors and targets since the last call.
  virtual void take_critic_fit(AdvantageSums* sums) = 0;
  virtual void optimize(const AdamStep& step) = 0;
  /// Moves the targets that share of the way to the model.
  virtual void follow(float share) = 0;
};

/// The kernels that scan one policy's rollout. Each overwrites its sums.
class RolloutKernels {
 public:
  virtual ~RolloutKernels() = default;

  virtual void sum_episodes(const SumEpisodes& scan, EpisodeSums* sums) = 0;
  virtual void estimate_advantages(const EstimateAdvantages& scan, AdvantageSums* sums) = 0;
  virtual void count_successes(const CountSuccesses& scan, SuccessSums* sums) = 0;
  virtual void drop_failures(const DropFailures& drop) = 0;
  virtual void list_live(const RolloutView& rollout, int* live, int* live_count) = 0;
  virtual void shuffle(const Shuffle& shuffle) = 0;
  /// `mean` and `sums` are [rows.size].
  virtual void sum_observations(const ObservedRows& rows, const float* mean, ShiftedSums* sums) = 0;
  virtual void rescale_values(const RescaleValues& rescale) = 0;
  virtual void update_normalizer(const NormalizerUpdate& update) = 0;
};

/// Copies `rows` runs of `width` 32-bit words.
struct RowCopy {
  void* to;
  const void* from;
  std::size_t width;
  int rows = 1;
  std::size_t to_stride = 0, from_stride = 0;
};

/// to[to_index[i]] = from[from_index[i]].
struct WordCopy {
  int* to;
  const int* to_index;
  const int* from;
  const int* from_index;
  int count;
};

/// Where one 32-bit word of the simulation's state lies.
struct StateAddress {
  int tile, state_words;
  int offset, count;  // of the field's component
  int env, index;
};

class Backend {
 public:
  virtual ~Backend() = default;

  /// The CUDA ordinal, or -1 for the CPU.
  virtual int ordinal() const = 0;
  /// The cudaStream_t that it queues on, or null for the CPU.
  virtual void* stream() const = 0;

  /// Zeroed and aligned to 64 bytes. The memory may outlive the back end.
  virtual std::shared_ptr<void> allocate(std::size_t bytes) = 0;
  virtual void zero(void* memory, std::size_t bytes) = 0;
  /// `from` may be reused at once.
  virtual void upload(void* to, const void* from, std::size_t bytes) = 0;
  virtual void download(void* to, const void* from, std::size_t bytes) = 0;
  virtual void wait() = 0;
  /// Makes another stream wait for what is queued.
  virtual void hand_over(void* /*stream*/) {}
  virtual void copy(const RowCopy& copy) = 0;
  virtual void copy_words(const WordCopy& copy) = 0;
  /// Sets `*found` to 1 if a value that counts is infinite or NaN.
  virtual void find_not_finite(const ObservedRows& rows, int* found) = 0;
  /// total[i] += more[i].
  virtual void add(float* total, const float* more, int size) = 0;
  virtual void add(double* total, const double* more, int size) = 0;

  /// Returns a function that queues what `work` does, the same way each time. `work` must not upload or download.
  virtual std::function<void()> record(std::function<void()> work) = 0;
  virtual void switch_stage(StageClock* clock, Stage stage) = 0;
  /// Name, for a profiler, what this thread queues between them.
  virtual void push_label(const char* /*name*/) {}
  virtual void pop_label() {}

  /// How many environments lie together in the state, which has room for a whole number of such tiles.
  virtual int state_tile(const detail::EnvKernels& kernels, const detail::SimShape& shape, int envs) const = 0;
  virtual std::size_t state_index(const StateAddress& address) const = 0;
  virtual void simulate(const detail::EnvKernels& kernels, const void* env, const detail::SimArgs& args) = 0;
  virtual void act_uniformly(const ActBatch& batch) = 0;

  /// `memory` allocates their buffers: the back end itself, or a stand-in that counts them.
  virtual std::unique_ptr<Network> make_network(Backend& memory, const NetworkShape& shape, ModelView model,
                                                NetworkLoad load) = 0;
  virtual std::unique_ptr<DdpgKernels> make_ddpg_kernels(Backend& memory, const NetworkShape& shape,
                                                         const DdpgView& view) = 0;
  /// `widest` is the most values in a row that `sum_observations` is given.
  virtual std::unique_ptr<RolloutKernels> make_rollout_kernels(Backend& memory, int rows, int steps, int widest) = 0;
};

/// A typed allocation of a back end. Copies share it.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  Buffer(Backend& backend, std::size_t size)
      : memory_(size > 0 ? backend.allocate(size * sizeof(T)) : nullptr), size_(size) {}
  Buffer(Backend& backend, const std::vector<T>& values) : Buffer(backend, values.size()) { upload(backend, values); }

  T* data() const { return static_cast<T*>(memory_.get()); }
  std::size_t size() const { return size_; }

  void zero(Backend& backend) const {
    if (size_ > 0) backend.zero(data(), size_ * sizeof(T));
  }
  void copy_from(Backend& backend, const Buffer& other) const {
    static_assert(sizeof(T) % 4 == 0);
    if (size_ > 0) backend.copy({data(), other.data(), size_ * sizeof(T) / 4});
  }
  void upload(Backend& backend, std::span<const T> values) const {
    if (!values.empty()) backend.upload(data(), values.data(), values.size_bytes());
  }
  std::vector<T> download(Backend& backend) const {
    std::vector<T> values(size_);
    if (size_ > 0) backend.download(values.data(), data(), size_ * sizeof(T));
    return values;
  }

 private:
  std::shared_ptr<void> memory_;
  std::size_t size_ = 0;
};

/// The kernels of one policy's actor, and of the critic of a stochastic one.
class Network {
 public:
  virtual ~Network() = default;

  /// Which implementation this is, for people to read.
  virtual std::string description() const = 0;
  /// Whether a pass through all layers is one GPU kernel.
  virtual bool is_fused() const { return false; }
  /// Call after writing the parameters by any means but `optimize`.
  virtual void parameters_changed() = 0;
  virtual void act(const ActBatch& batch) = 0;
  /// Sets the value of every active observation. Call it once `act` has been through the rollout's steps: some networks
  /// value and record those as they act.
  virtual void estimate_values(const RolloutView& rollout) = 0;
  /// Writes [parameters + kLossTerms] sums over the minibatch.
  virtual void compute_gradient(const RolloutView& rollout, const Minibatch& minibatch, float* gradient) = 0;
  virtual void optimize(const AdamStep& step) = 0;

  /// For a rollout's view.
  Records records() const { return {records_.data(), record_size_}; }

 protected:
  Network(Backend& memory, NetworkLoad load, int record_size = 1)
      : records_(memory, static_cast<std::size_t>(load.steps) * load.act_rows * record_size),
        record_size_(record_size) {}

 private:
  Buffer<Sample> records_;
  int record_size_;
};

}  // namespace shoal::kernels
