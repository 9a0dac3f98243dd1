// What follows a stochastic policy's last layer, for one row of a chunk.
#pragma once

#include "layered/device.h"

namespace shoal::kernels::layered {

struct ChooseActions {
  ChooseActions(const NetworkShape& shape, const ActBatch& batch, int first)
      : batch(batch), first(first), first_output(shape.first_action_output()), deterministic(shape.deterministic()) {}

  SHOAL_FN void operator()(int row, Outputs<float> outputs) const {
    if (batch.active[first + row] != 0) batch.choose(first + row, outputs.from(first_output), deterministic);
  }

  ActBatch batch;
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

/// Replaces one net's outputs by the loss's derivatives.
template <class Source>
struct DifferentiateLoss {
  DifferentiateLoss(const NetworkShape& shape, Net net, const RolloutView& rollout, const Minibatch& minibatch,
                    Source source)
      : rollout(rollout),
        minibatch(minibatch),
        heads(shape.heads),
        source(source),
        width(shape.towers[net].layers.back().width()),
        acts(net == kActor),
        values(net == shape.value_net()) {}

  SHOAL_FN void operator()(int row, Outputs<float> outputs, LossSums<float>& sums) const {
    const int index = source(row);
    if (index < 0 || rollout.active[index] == 0) {
      for (int k = 0; k < width; ++k) outputs[k] = 0;
      return;
    }
    const PpoLoss loss(minibatch);
    const Sample sample = rollout.records[index];
    if (acts) loss.actor(outputs.from(values ? 1 : 0), heads, rollout, index, sample, sums);
    if (values) outputs[0] = loss.critic(outputs[0], sample.value_target, 1.f, sums);
  }

  RolloutView rollout;
  Minibatch minibatch;
  Heads heads;
  Source source;
  int width;
  bool acts, values;
};

}  // namespace shoal::kernels::layered
