// The gradients of the batch that `critics` has drawn.
#pragma once

#include "engine/algorithms/ddpg/losses.h"

namespace shoal::engine::ddpg {

/// Makes the critics' inputs (s, actor(s)), or (s', target actor(s')) if `for_target`.
template <Device D>
void put_actions(const QCritics<D>& critics, typename QCritics<D>::Chunk& chunk, bool for_target, Smoothing smoothing) {
  Model& model = critics.model();
  const ActionSink sink = critics.gather_critic_inputs(chunk, for_target);
  const OutputRows outputs = critics.run_actor(chunk, for_target ? model.target() : model.parameters(), for_target);
  if (model.shape().choices.empty()) {
    critics.device().each_output(outputs, chunk.rows,
                                 PutContinuousActions{sink, critics.draws(), chunk.first, smoothing});
  } else {
    critics.device().each_output(outputs, chunk.rows,
                                 PutChoices{sink,
                                            critics.draws(),
                                            {chunk.transitions, for_target},
                                            chunk.first,
                                            for_target ? nullptr : chunk.scratch.data()});
  }
  if (for_target) critics.share_next_actions(chunk);
}

template <Device D>
void critics_gradient(QCritics<D>& critics, Smoothing smoothing, float* gradient) {
  critics.critics_gradient(gradient, [&](auto& chunk) {
    put_actions(critics, chunk, true, smoothing);
    critics.find_least_q(chunk, critics.model().target());
    return chunk.least_q.data();
  });
}

template <Device D>
void actor_gradient(QCritics<D>& critics, float* gradient) {
  const D& device = critics.device();
  const Heads& heads = critics.model().shape().heads;
  critics.actor_gradient(gradient, [&](auto& chunk, const Gradient& sums) {
    Sequential<D>&actor = chunk.nets[kActor], &critic = chunk.nets[kCritic];
    put_actions(critics, chunk, false, {});
    device.differentiate(critic.forward({&critics.model().parameters(), chunk.rows}), chunk.rows,
                         DifferentiateActorLoss{chunk.transitions}, critic.output_gradient(), sums);
    const ActionColumns<const float> grad_actions = critics.action_columns(critic.backward(nullptr));
    if (heads.count == 0) {
      device.each(chunk.rows,
                  TanhBackward{critics.action_columns(critic.inputs()), grad_actions, actor.output_gradient()});
    } else {
      device.each(chunk.rows, GumbelSoftmaxBackward{heads, chunk.transitions, chunk.scratch.data(), grad_actions,
                                                    actor.output_gradient()});
    }
    actor.backward(&sums);
  });
}

}  // namespace shoal::engine::ddpg
