#pragma once

#include "kernels/nn/acting.h"
#include "kernels/nn/inputs.h"
#include "kernels/nn/loss.h"

namespace shoal::kernels {

/// Everything that this refers to must outlive the networks that read it.
struct ModelView {
  const NetworkShape& shape;
  Parameters& parameters;
  Normalizer normalizer;
};

/// Upper bounds on a network's work, which fix the size of its buffers.
struct NetworkLoad {
  int act_rows = 0;
  int minibatch_size = 0;      // samples, or sequences for a recurrent network
  int steps = 0;               // of a rollout to value and learn from; 0 for a network that only acts
  int sequence_steps = steps;  // a recurrent network learns from each row's rollout in sequences of this length
  int deciding_rows = 0;       // where agents take turns, the most that decide on one step
  int final_frames = 0;        // of the rollout

  bool has_turns() const { return deciding_rows > 0; }
  /// The most that are active in a rollout's steps, and in all its frames. See `Experience::deciding`.
  int active_samples() const { return has_turns() ? act_rows + (steps - 1) * deciding_rows : steps * act_rows; }
  int active_observations() const { return active_samples() + (1 + final_frames) * act_rows; }
  /// Sequence k * act_rows + row starts at that row's step k * sequence_steps.
  int sequences() const { return act_rows * divide_up(steps, sequence_steps); }
};

/// The kernels of a policy's actor, and of a stochastic policy's critic. fused/networks.h picks an implementation.
class Network {
 public:
  virtual ~Network() = default;

  /// Which implementation this is, for people to read.
  virtual std::string description() const = 0;
  virtual void act(const ActBatch& batch) = 0;
  /// Sets the value of every active observation. Call it once `act` has been through the rollout's steps: some networks
  /// compute those steps' values and records while they act.
  virtual void estimate_values(const Rollout& rollout) = 0;

  /// Whether an observation that is not finite shows in the rollout's gradient. A leading activation may hide it.
  bool exposes_bad_observations() const {
    const int net = on_gpu_ ? kActor : shape_.value_net();  // the CPU skips the actor for some samples
    if (load_.steps == 0 || (net != kActor && shape_.critic_ids > 0)) return false;
    const std::vector<LayerShape>& layers = shape_.nets[net].layers;
    return layers.empty() || !activation_named(layers.front().spec.kind);
  }
  const NetworkLoad& load() const { return load_; }
  Records records() const { return {records_.data(), record_size_}; }

 protected:
  Network(Backend backend, ModelView model, NetworkLoad load, int record_size = 1)
      : model_(model),
        shape_(model.shape),
        load_(load),
        records_(backend, static_cast<std::size_t>(load.steps) * load.act_rows * record_size),
        record_size_(record_size),
        on_gpu_(backend.is_gpu()) {}

  ModelView model_;
  const NetworkShape& shape_;
  NetworkLoad load_;

 private:
  Buffer<Records::Unit> records_;
  int record_size_;
  bool on_gpu_;
};

/// Writes [parameters + kLossTerms] sums over a minibatch.
template <class Loss>
using GradientFunction = std::function<void(const Rollout&, const Minibatch&, const Loss&, float* gradient)>;

}  // namespace shoal::kernels
