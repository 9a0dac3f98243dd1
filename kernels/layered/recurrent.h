// Recurrent actors and critics, trained by back-propagation through a whole rollout. A minibatch lists rows.
#pragma once

#include <algorithm>

#include "layered/gru.h"
#include "layered/mlp.h"
#include "layered/ppo_rows.h"

namespace shoal::kernels::layered {

/// samples[step][r] = that step of the row `source(r)`.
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

/// Finds, among a chunk's [step][row], the step in `steps` on which each row was truncated, or -1.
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

/// to[row] = from[source(row)], or zeros where there is no source or its episode has ended.
template <class Source>
struct CopyMemory {
  int size;
  float* to;
  const float* from;
  Source source;
  const std::uint8_t* ended = nullptr;

  template <class F>
  SHOAL_FN void operator()(int row, int column, F /*lanes*/) const {
    const std::ptrdiff_t index = source(row);
    const bool kept = index >= 0 && (ended == nullptr || ended[index] == 0);
    store(to + static_cast<std::ptrdiff_t>(row) * size + column, kept ? load<F>(from + index * size + column) : F{});
  }
};

template <class Device>
class RecurrentNetwork final : public Network {
 public:
  RecurrentNetwork(Backend& memory, Device device, const NetworkShape& shape, ModelView model, NetworkLoad load)
      : Network(memory, load),
        device_(std::move(device)),
        shape_(shape),
        normalizer_(model.normalizer),
        weights_(device_.weights(memory, model.parameters)),
        minibatch_size_(load.minibatch_size),
        act_chunk_(device_.chunk_rows(load.act_rows, 1)),
        chunk_(load.steps > 0 ? device_.chunk_rows(load.minibatch_size, load.steps + 1) : 0) {
    const std::size_t samples = std::max(act_chunk_, chunk_ * (load.steps + 1));
    device_.reserve(memory, static_cast<int>(samples), chunk_ > 0 ? divide_up(minibatch_size_, chunk_) : 0);
    for (int worker = 0; worker < device_.workers(); ++worker) {
      workspaces_.push_back({{memory, device_, shape, samples, chunk_ > 0},
                             {memory, device_, shape.gru_size, samples, static_cast<std::size_t>(chunk_)},
                             {memory, samples}});
    }
  }

  std::string description() const override { return device_.description(); }

  void parameters_changed() override {
    for (const Tower& tower : shape_.towers) weights_.refresh(tower);
  }

  void optimize(const AdamStep& step) override {
    device_.optimize(step);
    parameters_changed();
  }

  void act(const ActBatch& batch) override {
    device_.for_chunks(batch.rows(), act_chunk_, [&](int worker, int first, int count) {
      Workspace& work = workspaces_[worker];
      copy_memory(count, work.gru.before(), batch.memory, RowsInOrder{first}, batch.ended);
      const OutputRows outputs =
          forward(work, kActor, {shape_, kActor, normalizer_, batch.observations}, RowsInOrder{first}, 1, count);
      device_.each_output(outputs, count, ChooseActions(shape_, batch, first));
      copy_memory(count, row_of(batch.memory, first), work.gru.after(), RowsInOrder{0});
    });
  }

  void estimate_values(const RolloutView& rollout) override {
    device_.for_chunks(rollout.rows, chunk_, [&](int worker, int first, int count) {
      Workspace& work = workspaces_[worker];
      const Net net = shape_.value_net();
      const int steps = rollout.frames.steps;
      const OutputRows outputs = forward_rollout(work, net, rollout, RowsInOrder{first}, steps + 1, count);
      device_.each((steps + 1) * count, StoreValues<RowsListed>{outputs, {work.samples.data()}, rollout.values});

      // The next rollout starts from these memories. The actor's is where acting left it.
      float* acted = row_of(rollout.memory, first);
      copy_memory(count, acted, acted, RowsInOrder{0}, rollout.outcomes + (steps - 1) * rollout.rows + first);
      if (net == kCritic)
        copy_memory(count, row_of(acted, rollout.rows), work.gru.before(), RowsInOrder{steps * count});
      value_final_observations(work, rollout, first, count);
    });
  }

  void compute_gradient(const RolloutView& rollout, const Minibatch& minibatch, float* gradient) override {
    const int steps = rollout.frames.steps;
    device_.sum_chunks(
        minibatch_size_, chunk_, {gradient, {0, shape_.parameters}},
        [&](int worker, int first, int count, const Gradient& sums) {
          Workspace& work = workspaces_[worker];
          for (int index = 0; index < shape_.nets(); ++index) {
            const auto net = static_cast<Net>(index);
            const OutputRows outputs =
                forward_rollout(work, net, rollout, RowsOfMinibatch{minibatch, first}, steps, count);
            device_.differentiate(outputs, steps * count,
                                  DifferentiateLoss(shape_, net, rollout, minibatch, RowsListed{work.samples.data()}),
                                  work.mlp.output_deltas(), sums);
            const float* by_gates = work.gru.backward(work.mlp.backward_last(work.gru.after(), sums), sums);
            work.mlp.backward_from(shape_.towers[net].gru[0], by_gates, &sums);
          }
        });
  }

 private:
  struct Workspace {
    Mlp<Device> mlp;
    Gru<Device> gru;
    Buffer<int> samples;  // [step][row]
  };

  float* row_of(float* memory, int row) const { return memory + static_cast<std::size_t>(row) * shape_.gru_size; }

  template <class Source>
  void copy_memory(int rows, float* to, const float* from, Source source, const std::uint8_t* ended = nullptr) const {
    device_.each_value(rows, shape_.gru_size, CopyMemory<Source>{shape_.gru_size, to, from, source, ended});
  }

  /// From the memory in `work.gru.before()`. For more than one step, `work.samples` must list the source.
  template <class Source>
  OutputRows forward(Workspace& work, Net net, const Inputs& inputs, Source source, int steps, int count,
                     const std::uint8_t* outcomes = nullptr) const {
    work.mlp.gather(weights_, shape_.towers[net], inputs, source, steps * count);
    work.mlp.forward_hidden();
    work.gru.forward({&weights_, &shape_.towers[net], steps, count, work.samples.data(), outcomes},
                     work.mlp.features());
    return work.mlp.forward_last(work.gru.after());
  }

  template <class Source>
  OutputRows forward_rollout(Workspace& work, Net net, const RolloutView& rollout, Source rows, int steps,
                             int count) const {
    const RowsListed samples{work.samples.data()};
    device_.each(steps * count, ListSamples<Source>{rows, count, rollout.rows, work.samples.data()});
    copy_memory(count, work.gru.before(), row_of(rollout.first_memory, net * rollout.rows), samples);
    return forward(work, net, {shape_, net, normalizer_, rollout}, samples, steps, count, rollout.outcomes);
  }

  /// Each is one more step from the memory at its truncation. That overwrites only step 0's, which the first frame
  /// needs.
  void value_final_observations(Workspace& work, const RolloutView& rollout, int first, int count) const {
    const RolloutFrames& frames = rollout.frames;
    for (int begin = 0, end = 0; begin < frames.steps; begin = end) {
      end = begin + std::min(frames.time_limit, frames.steps - begin);
      device_.each(count,
                   ListTruncations{rollout.outcomes + first, {begin, end}, count, rollout.rows, work.samples.data()});
      copy_memory(count, work.gru.before(), work.gru.after(), RowsListed{work.samples.data()});
      const RowsInOrder finals{frames.final_frame(begin) * rollout.rows + first};
      const OutputRows outputs =
          forward(work, shape_.value_net(), {shape_, shape_.value_net(), normalizer_, rollout}, finals, 1, count);
      device_.each(count, StoreValues<RowsInOrder>{outputs, finals, rollout.values});
    }
  }

  Device device_;
  NetworkShape shape_;
  Normalizer normalizer_;
  typename Device::Weights weights_;
  int minibatch_size_;
  int act_chunk_, chunk_;              // rows
  std::vector<Workspace> workspaces_;  // by worker
};

}  // namespace shoal::kernels::layered
