// Functors that a layered network runs around its layers, each on one row of a chunk.
#pragma once

#include "kernels/nn/network.h"

namespace shoal::kernels {

struct ChooseActions {
  ActBatch batch;
  int first, first_output;
  bool deterministic;

  SHOAL_FN void operator()(int row, Outputs<float> outputs) const {
    if (batch.active[first + row] != 0) choose(batch, first + row, outputs.from(first_output), deterministic);
  }
};

template <class Source>
struct StoreValues {
  Source source;
  float* values;

  SHOAL_FN void operator()(int row, Outputs<float> outputs) const { values[source(row)] = outputs[0]; }
};

/// Replaces one net's outputs by the loss's gradient.
template <class Loss, class Source>
struct DifferentiateLoss {
  Rollout rollout;
  Loss loss;
  Source source;
  int width;
  bool acts, values;

  SHOAL_FN void operator()(int row, Outputs<float> outputs, LossSums<float>& sums) const {
    const int index = source(row);
    if (index < 0 || rollout.active[index] == 0) {
      for (int k = 0; k < width; ++k) outputs[k] = 0;
      return;
    }
    const auto own = loss.resolved();
    const OneSample<typename Loss::Record> sample{rollout, index, rollout.records.at<typename Loss::Record>(index)};
    if (values) outputs[0] = own.critic(outputs[0], sample, sums);
    if (!acts) return;
    outputs = outputs.from(values ? 1 : 0);
    apply_mask(outputs, rollout.heads, rollout.mask(index));
    own.actor(outputs, sample, sums);
  }
};

/// samples[step][r] is the sample index of row `source(r)` at that step, or -1.
template <class Source>
struct ListSamples {
  Source source;
  int count, rows_per_frame;
  int* samples;

  SHOAL_FN void operator()(int index) const {
    const int row = source(index % count);
    samples[index] = row >= 0 ? index / count * rows_per_frame + row : -1;
  }
};

/// For each row, finds its truncation within `steps`, as an index into the chunk's [step][row], or -1.
struct ListTruncations {
  const std::uint8_t* outcomes;  // [step][rows_per_frame], from the chunk's first row
  IndexRange steps;
  int count, rows_per_frame;
  int* found;

  SHOAL_FN void operator()(int row) const {
    found[row] = -1;
    for (int step = steps.begin; step < steps.end; ++step) {
      if (outcomes[step * rows_per_frame + row] == detail::kTruncated) found[row] = step * count + row;
    }
  }
};

/// Copies a part of a hidden state: to[row] = from[source(row)], or zeros for no source or an ended episode.
template <class Source>
struct CopyState {
  float* to;
  std::ptrdiff_t to_stride;
  const float* from;
  std::ptrdiff_t from_stride;
  Source source;
  const std::uint8_t* ended = nullptr;

  template <class F>
  SHOAL_FN void operator()(int row, int column, F /*lanes*/) const {
    const int index = source(row);
    const bool kept = index >= 0 && (ended == nullptr || ended[index] == 0);
    store(to + row * to_stride + column, kept ? load<F>(from + index * from_stride + column) : F{});
  }
};

}  // namespace shoal::kernels
