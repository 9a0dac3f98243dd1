// Any network, a layer at a time. A recurrent network learns by backpropagation through a whole rollout.
#pragma once

#include "kernels/nn/layered_rows.h"
#include "kernels/nn/sequential.h"

namespace shoal::kernels {

/// `Shortcut` may take over the end of a feed-forward critic, as fused/cuda/value_head.cuh does.
template <Device D, class Shortcut = void>
class LayeredNetwork final : public Network {
 public:
  LayeredNetwork(Backend backend, ModelView model, NetworkLoad load)
      : Network(backend, model, load),
        device_(backend),
        in_sequences_(load.steps > 0 && shape_.is_recurrent()),
        chunk_(in_sequences_ ? D::chunk_rows(load.minibatch_size, load.steps + 1, shape_.widest)
                             : D::chunk_rows(std::max(load.act_rows, load.minibatch_size), 1, shape_.widest)),
        act_chunk_(in_sequences_ ? D::chunk_rows(load.act_rows, 1, shape_.widest) : chunk_) {
    const int samples = std::max(act_chunk_, in_sequences_ ? chunk_ * (load.steps + 1) : 0);
    const Capacity capacity{static_cast<std::size_t>(samples),
                            static_cast<std::size_t>(load.minibatch_size > 0 ? chunk_ : 0)};
    const int nets = load.steps > 0 ? shape_.net_count() : 1;
    device_.prepare(model.parameters);
    device_.reserve({samples, divide_up(load.minibatch_size, chunk_), shape_.widest, shape_.parameters()});
    workspaces_.resize(device_.workers());
    for (Workspace& work : workspaces_) {
      const ChunkBuffers<D> buffers(device_, shape_.nets[nets - 1].inputs, shape_.widest, capacity);
      for (int net = 0; net < nets; ++net) work.nets.emplace_back(device_, shape_.nets[net], buffers, capacity);
      work.samples = {backend, in_sequences_ ? capacity.samples : 0};
    }
  }

  std::string description() const override { return device_.description(); }

  void act(const ActBatch& batch) override {
    device_.for_chunks(batch.rows(), act_chunk_, [&](int worker, int first, int rows) {
      Sequential<D>& actor = workspaces_[worker].nets[kActor];
      device_.gather(Inputs(shape_, kActor, model_.normalizer, batch.observations), RowsInOrder{first}, rows,
                     actor.inputs());
      load_state(actor, rows, batch.hidden_state, RowsInOrder{first}, batch.ended);
      device_.each_output(actor.forward({&model_.parameters, rows}), rows,
                          ChooseActions{batch, first, shape_.first_action_output(), shape_.deterministic()});
      save_state(actor, {first, first + rows}, batch.hidden_state, &StateArrays::after, 0);
    });
  }

  void estimate_values(const Rollout& rollout) override {
    const int count = in_sequences_ ? rollout.rows : rollout.observation_count();
    device_.for_chunks(count, chunk_, [&](int worker, int first, int rows) {
      if (in_sequences_) return value_sequences(workspaces_[worker], rollout, first, rows);
      value_rows(workspaces_[worker].nets[shape_.value_net()], rollout, first, rows);
    });
  }

  template <class Loss>
  void compute_gradient(const Rollout& rollout, const Minibatch& minibatch, const Loss& loss, float* gradient) {
    const auto add_chunk = [&](int worker, int first, int rows, const Gradient& sums) {
      Workspace& work = workspaces_[worker];
      const RowsOfMinibatch source{minibatch, first};
      const Pass pass{&model_.parameters, rows};
      for (int index = 0; index < shape_.net_count(); ++index) {
        Sequential<D>& net = work.nets[index];
        const bool acts = index == kActor, values = index == shape_.value_net();
        const auto backpropagate = [&]<class Source>(const OutputRows& outputs, int count, Source samples) {
          const DifferentiateLoss<Loss, Source> function{rollout, loss, samples, outputs.linear.width(), acts, values};
          device_.differentiate(outputs, count, function, net.output_gradient(), sums);
          net.backward(&sums);
        };
        if (in_sequences_) {
          const int steps = rollout.frames.steps;
          backpropagate(forward_sequences(work, index, rollout, source, steps, rows), steps * rows,
                        RowsListed{work.samples.data()});
          continue;
        }
        if (acts || shape_.state_size > 0) gather(net, index, rollout, source, rows);  // or it has the actor's inputs
        if constexpr (!std::is_void_v<Shortcut>) {
          if (takes_shortcut(index)) return Shortcut(device_, net, pass).add_gradient(rollout, source, loss, sums);
        }
        backpropagate(net.forward(pass), rows, source);
      }
    };
    device_.sum_chunks(load_.minibatch_size, chunk_, {gradient, {0, shape_.parameters()}}, add_chunk);
  }

 private:
  struct Workspace {
    std::vector<Sequential<D>> nets;
    Buffer<int> samples;  // [step][row]
  };

  bool takes_shortcut(int net) const { return net == kCritic && !in_sequences_ && Shortcut::fits(shape_.nets[net]); }

  void gather(const Sequential<D>& net, int index, const Rollout& rollout, auto source, int rows) const {
    device_.gather(Inputs(shape_, index, model_.normalizer, rollout), source, rows, net.inputs());
  }

  /// Estimates the values of consecutive observations, each in one step from the net's current hidden state.
  void value_rows(Sequential<D>& net, const Rollout& rollout, int first, int rows) const {
    gather(net, shape_.value_net(), rollout, RowsInOrder{first}, rows);
    const Pass pass{&model_.parameters, rows};
    if constexpr (!std::is_void_v<Shortcut>) {
      if (takes_shortcut(shape_.value_net())) return Shortcut(device_, net, pass).store_values(rollout.values + first);
    }
    device_.each_output(net.forward(pass), rows, StoreValues<RowsInOrder>{{first}, rollout.values});
  }

  /// Sets the net's initial hidden state from rows of `from`, which is [row][hidden_state_size].
  template <class Source>
  void load_state(const Sequential<D>& net, int rows, const float* from, Source source,
                  const std::uint8_t* ended = nullptr) const {
    for (const StateArrays& part : net.states()) {
      device_.each_value(rows, part.size,
                         CopyState<Source>{part.before, part.size, from, net.net().hidden_state_size, source, ended});
      from += part.size;
    }
  }

  /// Copies the hidden state before or after one step of the latest pass to `rows` of `to`.
  void save_state(const Sequential<D>& net, IndexRange rows, float* to, float* StateArrays::*moment, int step) const {
    const std::ptrdiff_t stride = net.net().hidden_state_size;
    for (const StateArrays& part : net.states()) {
      device_.each_value(
          rows.size(), part.size,
          CopyState<RowsInOrder>{to + rows.begin * stride, stride, part.*moment, part.size, {step * rows.size()}});
      to += part.size;
    }
  }

  /// Runs a net over the first `steps` frames of the source's rows, and lists their samples in the workspace.
  template <class Source>
  OutputRows forward_sequences(Workspace& work, int index, const Rollout& rollout, Source source, int steps,
                               int rows) const {
    Sequential<D>& net = work.nets[index];
    const RowsListed samples{work.samples.data()};
    device_.each(steps * rows, ListSamples<Source>{source, rows, rollout.rows, work.samples.data()});
    load_state(net, rows, rollout.first_hidden_state[index], samples);
    gather(net, index, rollout, samples, steps * rows);
    return net.forward({&model_.parameters, rows, steps, work.samples.data(), rollout.outcomes});
  }

  /// Estimates a recurrent net's values, and stores the hidden states that the next rollout starts from.
  void value_sequences(Workspace& work, const Rollout& rollout, int first, int rows) const {
    const Frames& frames = rollout.frames;
    Sequential<D>& net = work.nets[shape_.value_net()];
    int* listed = work.samples.data();
    const OutputRows outputs =
        forward_sequences(work, shape_.value_net(), rollout, RowsInOrder{first}, frames.steps + 1, rows);
    device_.each_output(outputs, (frames.steps + 1) * rows, StoreValues<RowsListed>{{listed}, rollout.values});

    if (!shape_.shared_layers)
      save_state(net, {first, first + rows}, rollout.hidden_state[kCritic], &StateArrays::before, frames.steps);
    // The actor's is zeroed where the last step ended an episode.
    if (const int size = shape_.nets[kActor].hidden_state_size; size > 0) {
      float* own = rollout.hidden_state[kActor] + std::ptrdiff_t{first} * size;
      const std::uint8_t* ended = rollout.outcomes + (frames.steps - 1) * rollout.rows + first;
      device_.each_value(rows, size, CopyState<RowsInOrder>{own, size, own, size, {0}, ended});
    }

    // A final observation is valued by one more step from the hidden state at its truncation. That pass overwrites only
    // the states of step 0, which no later final frame needs.
    for (int begin = 0; begin < frames.steps; begin += std::min(frames.time_limit, frames.steps)) {
      const IndexRange steps{begin, begin + std::min(frames.time_limit, frames.steps - begin)};
      device_.each(rows, ListTruncations{rollout.outcomes + first, steps, rows, rollout.rows, listed});
      for (const StateArrays& part : net.states())
        device_.each_value(rows, part.size,
                           CopyState<RowsListed>{part.before, part.size, part.after, part.size, {listed}});
      value_rows(net, rollout, frames.final_frame(begin) * rollout.rows + first, rows);
    }
  }

  D device_;
  bool in_sequences_;
  int chunk_, act_chunk_;              // rows
  std::vector<Workspace> workspaces_;  // by worker
};

}  // namespace shoal::kernels
