// What follows a stochastic policy's last layer, for one row of a chunk.
#pragma once

#include "layered/device.h"

namespace shoal::kernels::layered {

struct ChooseActions {
  ChooseActions(const NetworkShape& shape, const ActBatch& batch, int first, OutputRows outputs)
      : batch(batch),
        outputs(outputs),
        first(first),
        first_output(shape.first_action_output()),
        deterministic(shape.deterministic()) {}

  SHOAL_FN void operator()(int row) const {
    if (batch.active[first + row] != 0)
      batch.choose(first + row, outputs.finish(row).from(first_output), deterministic);
  }

  ActBatch batch;
  OutputRows outputs;
  int first, first_output;
  bool deterministic;
};

template <class Source>
struct StoreValues {
  OutputRows outputs;
  Source source;
  float* values;

  SHOAL_FN void operator()(int row) const { values[source(row)] = outputs.finish(row)[0]; }
};

/// Writes the loss's derivatives by one net's outputs.
template <class Value, class Source>
struct DifferentiateLoss {
  DifferentiateLoss(const NetworkShape& shape, Net net, const RolloutView& rollout, const Minibatch& minibatch,
                    Source source, OutputRows outputs, Value* deltas)
      : rollout(rollout),
        minibatch(minibatch),
        heads(shape.heads),
        source(source),
        outputs(outputs),
        deltas(deltas),
        acts(net == kActor),
        values(net == shape.value_net()) {}

  SHOAL_FN void operator()(int row, LossSums<float>& sums) const {
    const int index = source(row);
    const bool live = index >= 0 && rollout.active[index] != 0;
    const Outputs<float> output = outputs.finish(row);
    if (live) {
      const PpoLoss loss(minibatch);
      const Sample sample = rollout.samples[index];
      if (acts) loss.actor(output.from(values ? 1 : 0), heads, rollout, index, sample, sums);
      if (values) output[0] = loss.critic(output[0], sample.value_target, 1.f, sums);
    }
    store_row(deltas, row, outputs.layer.width(), [&](int k) { return live ? output[k] : 0.f; });
  }

  RolloutView rollout;
  Minibatch minibatch;
  Heads heads;
  Source source;
  OutputRows outputs;
  Value* deltas;
  bool acts, values;
};

}  // namespace shoal::kernels::layered
