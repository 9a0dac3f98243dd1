#pragma once

#include "layered/ddpg_rows.h"
#include "layered/mlp.h"

namespace shoal::kernels::layered {

template <class Function>
struct FromOffset {
  Function function;
  int first;

  SHOAL_FN void operator()(int index) const { function(first + index); }
};

template <class Device>
class LayeredDdpg final : public DdpgKernels {
 public:
  LayeredDdpg(Backend& memory, Device device, const NetworkShape& shape, const DdpgView& view)
      : device_(std::move(device)),
        shape_(shape),
        view_(view),
        weights_(device_.weights(memory, view.model.parameters)),
        target_weights_(device_.weights(memory, view.targets)),
        chunk_(device_.chunk_rows(view.batch_size, 1)),
        fits_(memory, view.batch_size) {
    device_.reserve(memory, chunk_, divide_up(view.batch_size, chunk_));
    const std::size_t rows = chunk_;
    for (int worker = 0; worker < device_.workers(); ++worker) {
      workspaces_.push_back(
          {{memory, device_, shape, rows, true}, {memory, device_, shape, rows, true}, {memory, rows}, {memory, rows}});
    }
  }

  void explore(const Explore& explore) override { each_in_chunks(explore.batch.rows(), explore); }
  void remember(const Remember& remember) override { each_in_chunks(remember.rollout.sample_count(), remember); }
  void optimize(const AdamStep& step) override { device_.optimize(step); }

  void take_critic_fit(AdvantageSums* sums) override {
    device_.drain_rows(reinterpret_cast<double*>(fits_.data()), view_.batch_size, kTerms<AdvantageSums>,
                       reinterpret_cast<double*>(sums));
  }

  void follow(float share) override {
    device_.each_value(1, shape_.parameters, FollowParameters{view_.targets, view_.model.parameters, share});
  }

  void compute_critic_gradient(const ReplayBatch& batch, float* gradient) override {
    for (const Tower& tower : shape_.towers) target_weights_.refresh(tower);
    for (int net = kCritic; net < shape_.nets(); ++net) weights_.refresh(shape_.towers[net]);
    const IndexRange critics{shape_.towers[kCritic].parameters.begin, shape_.parameters};
    device_.sum_chunks(
        view_.batch_size, chunk_, {gradient, critics}, [&](int worker, int first, int rows, const Gradient& sums) {
          Workspace& work = workspaces_[worker];
          const Transition* transitions = work.transitions.data();
          device_.each(rows, DrawTransitions{batch, first, work.transitions.data()});
          put_actors_actions(work, batch, first, rows, true);
          for (int net = kCritic; net < shape_.nets(); ++net) {
            work.critic.begin(target_weights_, shape_.towers[net], rows);
            device_.each(rows, LowerTargets{work.critic.forward(), transitions, net == kCritic, work.targets.data()});
          }

          gather(work, kCritic, batch, rows, false);
          device_.each(rows, PutStoredActions{transitions, batch.replay.actions, action_columns(work.critic.inputs())});
          for (int net = kCritic; net < shape_.nets(); ++net) {
            work.critic.begin(weights_, shape_.towers[net], rows);
            device_.add_losses(
                rows,
                DifferentiateCriticLoss{work.critic.forward(), transitions, work.targets.data(),
                                        net == kCritic ? fits_.data() + first : nullptr, work.critic.output_deltas()},
                sums);
            work.critic.backward(sums);
          }
        });
  }

  void compute_actor_gradient(const ReplayBatch& batch, float* gradient) override {
    for (const Net net : {kActor, kCritic}) weights_.refresh(shape_.towers[net]);
    const IndexRange actor = shape_.towers[kActor].parameters;
    device_.sum_chunks(
        view_.batch_size, chunk_, {gradient, actor}, [&](int worker, int first, int rows, const Gradient& sums) {
          Workspace& work = workspaces_[worker];
          device_.each(rows, DrawTransitions{batch, first, work.transitions.data()});
          put_actors_actions(work, batch, first, rows, false);
          device_.add_losses(
              rows, DifferentiateActorLoss{work.critic.forward(), work.transitions.data(), work.critic.output_deltas()},
              sums);
          device_.each(rows,
                       BackThroughTanh{action_columns(work.critic.inputs()),
                                       action_columns(work.critic.backward_to_inputs()), work.actor.output_deltas()});
          work.actor.backward(sums);
        });
  }

 private:
  struct Workspace {
    Mlp<Device> actor, critic;
    Buffer<Transition> transitions;
    Buffer<float> targets;
  };

  template <class Function>
  void each_in_chunks(int count, const Function& function) const {
    device_.for_chunks(count, device_.chunk_rows(count, 1), [&](int, int first, int rows) {
      device_.each(rows, FromOffset<Function>{function, first});
    });
  }

  template <class T>
  ActionColumns<T> action_columns(T* matrix) const {
    return {matrix, shape_.towers[kCritic].inputs(), shape_.continuous_size};
  }

  /// Starts a pass of the learned net on the transitions' first observations, or of its target on their last.
  void gather(Workspace& work, Net net, const ReplayBatch& batch, int rows, bool for_target) const {
    const Inputs inputs(shape_, net, view_.model.normalizer,
                        for_target ? batch.replay.next_observations : batch.replay.observations);
    (net == kActor ? work.actor : work.critic)
        .gather(for_target ? target_weights_ : weights_, shape_.towers[net], inputs,
                RowsOfTransitions{work.transitions.data(), for_target}, rows);
  }

  /// Leaves the critic's inputs ready.
  void put_actors_actions(Workspace& work, const ReplayBatch& batch, int first, int rows, bool for_target) const {
    for (const Net net : {kActor, kCritic}) gather(work, net, batch, rows, for_target);
    device_.each(rows, PutActorsActions{work.actor.forward(), action_columns(work.critic.inputs()), batch, first,
                                        for_target && batch.smoothing_std > 0});
  }

  Device device_;
  NetworkShape shape_;
  DdpgView view_;
  typename Device::Weights weights_, target_weights_;
  int chunk_;                          // rows
  Buffer<AdvantageSums> fits_;         // by place in the batch
  std::vector<Workspace> workspaces_;  // by worker
};

}  // namespace shoal::kernels::layered
