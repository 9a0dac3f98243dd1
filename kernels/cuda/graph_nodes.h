// How many nodes each operation of a network adds to a CUDA graph, at most. The memory plan needs this before anything
// can be captured. It follows layers.cuh and layered/, and a test compares it with the graphs themselves.
#pragma once

#include <algorithm>

#include "backend.h"

namespace shoal::kernels::cuda {

/// The device memory of a node in an instantiated graph. CUDA does not say; this is the estimate of NVIDIA's CUDASTF.
inline constexpr double kGraphNodeBytes = 10 << 10;

class GraphNodes {
 public:
  /// A sum takes a second kernel where it spans several blocks, and so does the optimizer of a large network.
  static constexpr double kPerReduction = 2;

  GraphNodes(const NetworkShape& shape, NetworkLoad load, bool is_fused)
      : load_(load),
        is_fused_(is_fused),
        is_recurrent_(shape.gru_size > 0),
        widest_(shape.widest),
        nets_(shape.nets()),
        forward_(2 * static_cast<double>(shape.hidden.size()) + 2),
        backward_(4 * static_cast<double>(shape.hidden.size()) + 2) {}

  double act() const {
    if (is_fused_) return 1;
    return chunks(load_.act_rows) * (forward_ + 1 + (is_recurrent_ ? 2 + gru_forward(1) : 0));
  }

  double estimate_values(const RolloutView& rollout) const {
    if (is_fused_) return 1;
    if (!is_recurrent_) return chunks(rollout.observation_count()) * (forward_ + 1);
    const int final_frames = rollout.frames.count() - load_.steps - 1;
    return sequence_chunks(rollout.rows) *
           (5 + forward_ + gru_forward(load_.steps + 1) + final_frames * (3 + forward_ + gru_forward(1)));
  }

  double compute_gradient() const {
    if (is_fused_) return kPerReduction;
    const double dense = forward_ + 1 + backward_;
    if (!is_recurrent_) return kPerGradient + chunks(load_.minibatch_size) * nets_ * dense;
    const double gru_backward = 2.0 * load_.steps + 4;
    return kPerGradient +
           sequence_chunks(load_.minibatch_size) * nets_ * (2 + dense + gru_forward(load_.steps) + gru_backward);
  }

  /// Of DDPG.
  double critic_gradient(int batch_size) const {
    return kPerGradient + chunks(batch_size) * (5 + forward_ + (nets_ - 1) * (2 * forward_ + backward_));
  }
  double actor_gradient(int batch_size) const {
    return kPerGradient + chunks(batch_size) * (2 + 3 * forward_ + backward_);
  }

  /// Layers work on so many rows at a time.
  double chunks(int rows) const { return divide_up(rows, std::max(kChunkValues / widest_, 1)); }

 private:
  static constexpr int kChunkValues = 1 << 24;
  static constexpr double kPerGradient = 3;  // clearing its sums, and adding up the losses

  static double gru_forward(int steps) { return 1 + 2.0 * steps; }

  double sequence_chunks(int rows) const {
    const int chunk = std::clamp(4 * kChunkValues / widest_ / (load_.steps + 1), 1, std::max(load_.minibatch_size, 1));
    return divide_up(rows, chunk);
  }

  NetworkLoad load_;
  bool is_fused_, is_recurrent_;
  int widest_, nets_;
  double forward_, backward_;  // through the dense layers of one net, for one chunk
};

}  // namespace shoal::kernels::cuda
