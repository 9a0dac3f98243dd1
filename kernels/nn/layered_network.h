// Any network, a layer at a time. A recurrent network learns by backpropagation through sequences of a rollout.
#pragma once

#include "kernels/nn/packing.h"
#include "kernels/nn/sequential.h"

namespace shoal::kernels {

/// `Shortcut` may take over the end of a critic, as fused/cuda/value_head.cuh does.
template <Device D, class Shortcut = void>
class LayeredNetwork : public Network {
 public:
  LayeredNetwork(Backend backend, ModelView model, NetworkLoad load)
      : Network(backend, model, load),
        device_(backend),
        in_sequences_(load.steps > 0 && shape_.is_recurrent()),
        length_(in_sequences_ ? load.sequence_steps : 1),
        chunk_(device_.chunk_rows(in_sequences_ ? load.minibatch_size : std::max(load.act_rows, load.minibatch_size),
                                  length_, shape_.largest)),
        act_chunk_(in_sequences_ ? device_.chunk_rows(load.act_rows, 1, shape_.largest) : chunk_),
        value_chunk_(in_sequences_ ? device_.chunk_rows(rows_to_value(), load.steps + 1, shape_.largest) : chunk_) {
    const int nets = load.steps > 0 ? shape_.net_count() : 1;
    const std::size_t learned_rows = load.minibatch_size > 0 ? chunk_ : 0;
    const std::size_t samples = std::max(act_chunk_, chunk_ * length_);
    const std::size_t valued = std::max<std::size_t>(samples, in_sequences_ ? value_chunk_ * (load.steps + 1) : 0);
    device_.prepare(model.parameters);
    device_.reserve(shape_.workload(static_cast<int>(samples), divide_up(load.minibatch_size, chunk_)));
    if (load.has_turns() && shape_.nets[kActor].hidden_state_size == 0) deciding_.emplace(device_, load.act_rows);
    if (load.has_turns() && load.steps > 0 && !in_sequences_)
      valued_.emplace(device_, (load.steps + 1 + load.final_frames) * load.act_rows);
    workspaces_.resize(device_.workers());
    for (Workspace& work : workspaces_) {
      const auto buffers_for = [&](std::size_t inputs) {
        ChunkBuffers<D> buffers(device_, 0, shape_.widest, {samples, learned_rows});
        buffers.inputs = {backend, inputs};
        return buffers;
      };
      const std::size_t actor_inputs = samples * padded(shape_.nets[kActor].inputs);
      ChunkBuffers<D> buffers = buffers_for(std::max(actor_inputs, valued * padded(shape_.nets[nets - 1].inputs)));
      for (int net = 0; net < nets; ++net) {
        const bool is_apart = net + 1 < nets && in_sequences_ && !D::kRunsOnHost;  // see `add_sequences`
        work.nets.emplace_back(device_, shape_.nets[net], is_apart ? buffers_for(actor_inputs) : buffers,
                               Capacity{net + 1 < nets ? samples : valued, learned_rows});
      }
      if (!in_sequences_ && !D::kRunsOnHost) continue;
      work.samples = {backend, valued};
      work.continues = {backend, valued};
      work.sequences = {backend, static_cast<std::size_t>(std::max(chunk_, value_chunk_))};
    }
  }

  std::string description() const override { return device_.description(); }

  void act(const ActBatch& batch) override {
    if constexpr (D::kRunsOnHost) {
      if (batch.playing != nullptr) return act_for_some(batch);
    }
    if (deciding_) {
      const Minibatch listed = deciding_->list(batch.active);
      return device_.for_chunks(load_.deciding_rows, act_chunk_, [&](int worker, int first, int rows) {
        choose_actions(workspaces_[worker].nets[kActor], batch, RowsOfMinibatch{listed, first}, rows);
      });
    }
    device_.for_chunks(batch.rows(), act_chunk_, [&](int worker, int first, int rows) {
      Sequential<D>& actor = workspaces_[worker].nets[kActor];
      load_state(actor, rows, batch.hidden_state, RowsInOrder{first}, batch.ended);
      choose_actions(actor, batch, RowsInOrder{first}, rows);
      save_state(actor, {first, first + rows}, batch.hidden_state, &StateArrays::after, 0);
    });
  }

  void estimate_values(const Rollout& rollout) override {
    if (valued_) {
      const Minibatch listed = valued_->list(rollout.active);
      return device_.for_chunks(load_.active_observations(), value_chunk_, [&](int worker, int first, int rows) {
        store_values(workspaces_[worker], rollout, {&model_.parameters, rows}, RowsOfMinibatch{listed, first});
      });
    }
    const int count = in_sequences_ ? rollout.rows : rollout.observation_count();
    device_.for_chunks(count, value_chunk_, [&](int worker, int first, int rows) {
      if (in_sequences_) return value_sequences(workspaces_[worker], rollout, first, rows);
      store_values(workspaces_[worker], rollout, {&model_.parameters, rows}, RowsInOrder{first});
    });
  }

  template <class Loss>
  void compute_gradient(const Rollout& rollout, const Minibatch& minibatch, const Loss& loss, float* gradient) {
    const auto add_chunk = [&](int worker, int first, int rows, const Gradient& sums) {
      Workspace& work = workspaces_[worker];
      const RowsOfMinibatch source{minibatch, first};
      if (in_sequences_ || D::kRunsOnHost) return add_sequences(work, rollout, source, rows, loss, sums);
      for (int net = 0; net < shape_.net_count(); ++net) {
        if (net == kActor || shape_.state_size > 0) gather(work, net, rollout, source, rows);  // or it has the actor's
        add_gradient(work, net, rollout, {&model_.parameters, rows}, source, loss, sums);
      }
    };
    device_.sum_chunks(load_.minibatch_size, chunk_, {gradient, {0, shape_.parameters()}}, add_chunk);
  }

 private:
  struct Workspace {
    SequenceLists lists() const { return {samples.data(), continues.data(), sequences.data()}; }

    std::vector<Sequential<D>> nets;
    Buffer<int> samples, sequences;
    Buffer<std::uint8_t> continues;
    Packer packer;
  };

  /// Valuing takes about as many samples at once as learning does, so it needs little more memory, but it does not cut
  /// up a small batch.
  int rows_to_value() const {
    constexpr int kSmallBatch = 1024;
    return std::min(load_.act_rows, std::max(divide_up(chunk_ * length_, load_.steps), kSmallBatch));
  }

  bool takes_shortcut(int net) const { return net == kCritic && Shortcut::fits(shape_.nets[net]); }

  void gather(const Workspace& work, int net, const Rollout& rollout, auto source, int rows) const {
    device_.gather(Inputs(shape_, net, model_.normalizer, rollout), source, rows, work.nets[net].inputs());
  }

  template <class Source>
  void choose_actions(Sequential<D>& actor, const ActBatch& batch, Source source, int rows) const {
    device_.gather(Inputs(shape_, kActor, model_.normalizer, batch.observations), source, rows, actor.inputs());
    device_.each_output(actor.forward({.parameters = &model_.parameters, .rows = rows, .is_for_gradient = false}), rows,
                        ChooseActions<Source>{batch, source, shape_.first_action_output(), shape_.action_rule()});
  }

  /// On the host, which knows how many rows there are.
  void act_for_some(const ActBatch& batch) {
    const std::ptrdiff_t stride = shape_.nets[kActor].hidden_state_size;
    const std::vector<int> listed = flagged_rows(stride > 0 ? batch.playing : batch.active, batch.rows());
    device_.for_chunks(static_cast<int>(listed.size()), act_chunk_, [&](int worker, int first, int rows) {
      Sequential<D>& actor = workspaces_[worker].nets[kActor];
      const RowsListed source{listed.data() + first};
      load_state(actor, rows, batch.hidden_state, source, batch.ended);
      choose_actions(actor, batch, source, rows);
      float* to = batch.hidden_state;
      for (const StateArrays& part : actor.states()) {
        for (int row = 0; row < rows; ++row)
          std::copy_n(part.after + std::ptrdiff_t{row} * part.size, part.size, to + source(row) * stride);
        to += part.size;
      }
    });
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

  /// Lists the samples of the source's sequences, which are cut from the rollout's first `frames` frames.
  template <class Source>
  Pass list_sequences(const Workspace& work, const Rollout& rollout, Source source, int rows, int steps,
                      int frames) const {
    device_.each(steps * rows,
                 ListSequences<Source>{source, rows, steps, frames, rollout.rows, rollout.outcomes, work.lists()});
    return {&model_.parameters, rows, steps, work.continues.data()};
  }

  /// Runs a net, whose inputs and hidden state are in place, forwards and backwards.
  template <class Source, class Loss>
  void add_gradient(Workspace& work, int index, const Rollout& rollout, const Pass& pass, Source samples,
                    const Loss& loss, const Gradient& sums) const {
    Sequential<D>& net = work.nets[index];
    if constexpr (!std::is_void_v<Shortcut>) {
      if (takes_shortcut(index)) return Shortcut(device_, net, pass).add_gradient(rollout, samples, loss, sums);
    }
    const DifferentiateLoss<Loss, Source> function{
        rollout, loss, samples, net.net().head.width(), index == kActor, index == shape_.value_net()};
    device_.differentiate(net.forward(pass), pass.size(), function, net.output_gradient(), sums);
    net.backward(&sums);
  }

  /// A recurrence alone leaves much of a GPU idle, so there the nets run side by side. On the CPU the critic must go
  /// first, since packing the actor's samples changes the lists.
  template <class Loss>
  void add_sequences(Workspace& work, const Rollout& rollout, RowsOfMinibatch source, int rows, const Loss& loss,
                     const Gradient& sums) const {
    Pass pass = list_sequences(work, rollout, source, rows, length_, rollout.frames.steps);
    const RowsListed samples{work.samples.data()};
    const auto add_net = [&](int net) {
      if constexpr (D::kRunsOnHost) {
        if (net != shape_.value_net()) skip_samples_without_choice(work, rollout, pass, loss, sums);
        if (pass.size() == 0) return;
      }
      load_state(work.nets[net], pass.rows, rollout.first_hidden_state[net], RowsListed{work.sequences.data()});
      gather(work, net, rollout, samples, pass.size());
      add_gradient(work, net, rollout, pass, samples, loss, sums);
    };
    if (shape_.net_count() == 1) return add_net(kActor);
    device_.side_by_side([&] { add_net(kCritic); }, [&] { add_net(kActor); });
  }

  /// Skipped samples still count in the loss's terms. Those do not depend on their logits, so zeros stand in.
  template <class Loss>
  void skip_samples_without_choice(Workspace& work, const Rollout& rollout, Pass& pass, const Loss& loss,
                                   const Gradient& sums) const {
    if (!work.packer.pack(rollout, work.lists(), pass.rows, pass.steps)) return;
    pass.rows = work.packer.rows();
    pass.steps = work.packer.steps();
    const std::vector<int>& skipped = work.packer.skipped();
    const int width = shape_.nets[kActor].head.width();
    const DifferentiateLoss<Loss, RowsListed> function{rollout, loss, {skipped.data()}, width, true, false};
    float* logits = work.nets[kActor].output_gradient();
    LossSums<float> terms;
    for (int row = 0; row < std::ssize(skipped); ++row) {
      std::fill_n(logits, width, 0.f);
      function(row, {logits}, terms);
    }
    for (int term = 0; term < kLossTerms; ++term) sums.terms()[term] += terms.terms[term];
  }

  /// Values the source's observations, from the value net's current hidden state.
  template <class Source>
  void store_values(Workspace& work, const Rollout& rollout, Pass pass, Source source) const {
    pass.is_for_gradient = false;
    Sequential<D>& net = work.nets[shape_.value_net()];
    const StoreValues<Source> store{source, rollout.values};
    gather(work, shape_.value_net(), rollout, source, pass.size());
    if constexpr (!std::is_void_v<Shortcut>) {
      if (takes_shortcut(shape_.value_net())) return Shortcut(device_, net, pass).store_values(store);
    }
    device_.each_output(net.forward(pass), pass.size(), store);
  }

  /// Estimates a recurrent net's values, and stores the hidden states that sequences and the next rollout start from.
  void value_sequences(Workspace& work, const Rollout& rollout, int first, int rows) const {
    const Frames& frames = rollout.frames;
    const Sequential<D>& net = work.nets[shape_.value_net()];
    int* listed = work.samples.data();
    const Pass pass = list_sequences(work, rollout, RowsInOrder{first}, rows, frames.steps + 1, frames.steps + 1);
    load_state(net, rows, shape_.shared_layers ? rollout.first_hidden_state[kActor] : rollout.hidden_state[kCritic],
               RowsInOrder{first});
    store_values(work, rollout, pass, RowsListed{listed});

    for (int step = 0, start = first; step < frames.steps && !shape_.shared_layers;
         step += length_, start += rollout.rows)
      save_state(net, {start, start + rows}, rollout.first_hidden_state[kCritic], &StateArrays::before, step);
    if (!shape_.shared_layers)
      save_state(net, {first, first + rows}, rollout.hidden_state[kCritic], &StateArrays::before, frames.steps);
    // The actor's is zeroed where the last step ended an episode.
    if (const int size = shape_.nets[kActor].hidden_state_size; size > 0) {
      float* own = rollout.hidden_state[kActor] + std::ptrdiff_t{first} * size;
      const std::uint8_t* ended = rollout.outcomes + (frames.steps - 1) * rollout.rows + first;
      device_.each_value(rows, size, CopyState<RowsInOrder>{own, size, own, size, {0}, ended});
    }

    // A final observation is valued by one more step from the hidden state at its truncation.
    const int finals = frames.finals * rows;
    device_.each(finals, ListTruncations{rollout.outcomes + first, frames, rows, rollout.rows, listed});
    for (const StateArrays& part : net.states())
      device_.each_value(finals, part.size,
                         CopyState<RowsListed>{part.before, part.size, part.after, part.size, {listed}});
    device_.each(finals, ListFinalFrames{frames.final_frame(0) * rollout.rows + first, rows, rollout.rows, listed});
    store_values(work, rollout, {&model_.parameters, finals}, RowsListed{listed});
  }

  D device_;
  bool in_sequences_;
  int length_;                                       // of a sequence; 1 for a feed-forward network
  int chunk_, act_chunk_, value_chunk_;              // rows
  std::vector<Workspace> workspaces_;                // by worker
  std::optional<FlaggedRows<D>> deciding_, valued_;  // where agents take turns, and the nets are not recurrent
};

}  // namespace shoal::kernels
