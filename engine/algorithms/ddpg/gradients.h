#pragma once

#include "engine/algorithms/ddpg/losses.h"
#include "kernels/nn/network.h"
#include "kernels/nn/sequential.h"

namespace shoal::engine::ddpg {

/// The gradients of one shard's share of a batch. Each is a sum over the transitions, followed by the loss terms.
template <Device D>
class Gradients {
 public:
  Gradients(Backend backend, ModelView model, Parameters& targets, int batch_size)
      : device_(backend),
        model_(model),
        shape_(model.shape),
        targets_(targets),
        batch_size_(batch_size),
        chunk_(device_.chunk_rows(batch_size, 1, shape_.widest)),
        fits_(backend, batch_size) {
    device_.prepare(model.parameters);
    device_.prepare(targets);
    device_.reserve({chunk_, divide_up(batch_size, chunk_), shape_.widest, shape_.parameters()});
    const Capacity capacity{static_cast<std::size_t>(chunk_), static_cast<std::size_t>(chunk_)};
    workspaces_.resize(device_.workers());
    for (Workspace& work : workspaces_) {
      const ChunkBuffers<D> of_actor(device_, shape_.nets[kActor].inputs, shape_.widest, capacity);
      const ChunkBuffers<D> of_critics(device_, shape_.nets[kCritic].inputs, shape_.widest, capacity);
      for (const Net& net : shape_.nets)
        work.nets.emplace_back(device_, net, work.nets.empty() ? of_actor : of_critics, capacity);
      work.transitions = {backend, capacity.samples};
      work.targets = {backend, capacity.samples};
    }
  }
  Gradients(const Gradients&) = delete;
  Gradients& operator=(const Gradients&) = delete;

  void of_critics(const ReplayBatch& batch, float* gradient) {
    const IndexRange critics{shape_.nets[kCritic].parameters.begin, shape_.parameters()};
    const auto add_chunk = [&](int worker, int first, int rows, const Gradient& sums) {
      Workspace& work = workspaces_[worker];
      const Transition* transitions = work.transitions.data();
      draw(work, batch, first, rows, true);
      for (int net = kCritic; net < shape_.net_count(); ++net) {
        device_.each_output(work.nets[net].forward({&targets_, rows}), rows,
                            MinTargetQ{transitions, net == kCritic, work.targets.data()});
      }

      gather(work, kCritic, batch, rows, false);
      device_.each(rows,
                   PutStoredActions{transitions, batch.ring.actions, action_columns(work.nets[kCritic].inputs())});
      for (int net = kCritic; net < shape_.net_count(); ++net) {
        ValueFit* fits = net == kCritic ? fits_.data() + first : nullptr;
        differentiate(work.nets[net], rows, DifferentiateCriticLoss{transitions, work.targets.data(), fits}, sums);
        work.nets[net].backward(&sums);
      }
    };
    device_.sum_chunks(batch_size_, chunk_, {gradient, critics}, add_chunk);
  }

  void of_actor(const ReplayBatch& batch, float* gradient) {
    const auto add_chunk = [&](int worker, int first, int rows, const Gradient& sums) {
      Workspace& work = workspaces_[worker];
      Sequential<D>& actor = work.nets[kActor];
      Sequential<D>& critic = work.nets[kCritic];
      draw(work, batch, first, rows, false);
      differentiate(critic, rows, DifferentiateActorLoss{work.transitions.data()}, sums);
      const auto grad_actions = action_columns(critic.backward(nullptr));
      device_.each(rows, TanhBackward{action_columns(critic.inputs()), grad_actions, actor.output_gradient()});
      actor.backward(&sums);
    };
    device_.sum_chunks(batch_size_, chunk_, {gradient, shape_.nets[kActor].parameters}, add_chunk);
  }

  /// How well the first critic fitted its targets, over the batches since the last call.
  void take_fit(ValueFit* fit) const { device_.sum(batch_size_, TakeFit{fits_.data()}, fit); }

 private:
  struct Workspace {
    std::vector<Sequential<D>> nets;  // the critics share their inputs
    Buffer<Transition> transitions;
    Buffer<float> targets;
  };

  template <class T>
  ActionColumns<T> action_columns(T* matrix) const {
    return {matrix, shape_.nets[kCritic].inputs, shape_.continuous_size};
  }

  /// Fills a net's inputs with the transitions' observations, or with their next observations if `at_end`.
  void gather(Workspace& work, int net, const ReplayBatch& batch, int rows, bool at_end) const {
    device_.gather(Inputs(shape_, net, model_.normalizer, batch.ring),
                   RowsOfTransitions{work.transitions.data(), at_end}, rows, work.nets[net].inputs());
  }

  /// Draws transitions. The critics' inputs become (s, actor(s)), or (s', target actor(s')) if `for_target`.
  void draw(Workspace& work, const ReplayBatch& batch, int first, int rows, bool for_target) const {
    device_.each(rows, DrawTransitions{batch, first, work.transitions.data()});
    for (const int net : {kActor, kCritic}) gather(work, net, batch, rows, for_target);
    const PutActorsActions put{action_columns(work.nets[kCritic].inputs()), batch, first,
                               for_target && batch.smoothing_std > 0};
    device_.each_output(work.nets[kActor].forward({for_target ? &targets_ : &model_.parameters, rows}), rows, put);
  }

  void differentiate(Sequential<D>& critic, int rows, const auto& loss, const Gradient& sums) const {
    device_.differentiate(critic.forward({&model_.parameters, rows}), rows, loss, critic.output_gradient(), sums);
  }

  D device_;
  ModelView model_;
  const NetworkShape& shape_;
  const Parameters& targets_;
  int batch_size_, chunk_;
  Buffer<ValueFit> fits_;              // by index in the batch
  std::vector<Workspace> workspaces_;  // by worker
};

}  // namespace shoal::engine::ddpg
