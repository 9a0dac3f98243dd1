// Functors that a layered network runs around its layers, each on one row of a chunk.
#pragma once

#include "kernels/nn/network.h"

namespace shoal::kernels {

template <class Source>
struct ChooseActions {
  ActBatch batch;
  Source source;
  int first_output;
  ActionRule rule;

  SHOAL_FN void operator()(int row, Outputs<float> outputs) const {
    const int own = source(row);
    if (own >= 0 && batch.active[own] != 0) choose(batch, own, outputs.from(first_output), rule);
  }
};

/// Lists the rows whose flags are set, so that a network with a fixed number of rows need not run on the others.
template <Device D>
class FlaggedRows {
 public:
  FlaggedRows(const D& device, int flags)
      : select_(device.selector(flags)), rows_(device.backend(), flags), count_(device.backend(), 1) {}

  Minibatch list(const std::uint8_t* flags) const {
    select_(flags, rows_.data(), count_.data());
    return {rows_.data(), count_.data(), 0, 1};
  }

 private:
  Selector select_;
  Buffer<int> rows_, count_;
};

template <class Source>
struct StoreValues {
  Source source;
  float* values;

  SHOAL_FN void operator()(int row, Outputs<float> outputs) const {
    if (const int own = source(row); own >= 0) values[own] = outputs[0];
  }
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

/// The sequences of one pass.
struct SequenceLists {
  int* samples;             // [step][row], with -1 for none
  std::uint8_t* continues;  // [step][row]: whether the next step is of the same episode; 0 in the last step
  int* sequences;           // [row]: whose stored hidden state the row starts from, or -1 for zeros
};

/// Fills the lists with the source's sequences, as NetworkLoad numbers them.
template <class Source>
struct ListSequences {
  Source source;
  int rows, steps, frames, rows_per_frame;
  const std::uint8_t* outcomes;
  SequenceLists lists;

  SHOAL_FN void operator()(int index) const {
    const int step = index / rows;
    const int sequence = source(index % rows);
    const int frame = sequence / rows_per_frame * steps + step;
    const int sample = sequence >= 0 && frame < frames ? frame * rows_per_frame + sequence % rows_per_frame : -1;
    lists.samples[index] = sample;
    lists.continues[index] = sample >= 0 && step + 1 < steps && frame + 1 < frames && outcomes[sample] == 0 ? 1 : 0;
    if (step == 0) lists.sequences[index] = sequence;
  }
};

/// For each final frame and row, finds its truncation as an index into the chunk's [step][row], or -1.
struct ListTruncations {
  const std::uint8_t* outcomes;  // [step][rows_per_frame], from the chunk's first row
  Frames frames;
  int rows, rows_per_frame;
  int* found;

  SHOAL_FN void operator()(int index) const {
    const int row = index % rows, begin = index / rows * frames.time_limit;
    found[index] = -1;
    for (int step = begin; step < begin + shoal::min(frames.time_limit, frames.steps - begin); ++step) {
      if (outcomes[step * rows_per_frame + row] == detail::kTruncated) found[index] = step * rows + row;
    }
  }
};

/// For each final frame and row, lists its observation.
struct ListFinalFrames {
  int first, rows, rows_per_frame;
  int* listed;

  SHOAL_FN void operator()(int index) const { listed[index] = first + index / rows * rows_per_frame + index % rows; }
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
