// QMIX's mixer (Rashid et al., 2018) turns the agents' values q into the team's, elu(q |W1| + b1) |w2| + b2. Its
// weights and biases are functions of the state: see `NetworkShape::add_mixer`.
#pragma once

#include "engine/algorithms/team_q.h"

namespace shoal::engine::q_learning {

using namespace kernels;

/// A row is one joint step. The weights' row is W1 as [agent][width], then w2, then b2.
struct MixerRows {
  OutputRows weights, first_bias;
  int agents, width;
  const float* q;  // [row][agent]

  template <class F>
  SHOAL_FN static F output(const OutputRows& rows, int row, int column) {
    return load<F>(rows.sums + std::size_t{1} * row * padded(rows.linear.width()) + column) +
           load<F>(rows.biases + column);
  }
  /// A row of W1, or w2 for the index `agents`, before its absolute value is taken.
  template <class F>
  SHOAL_FN F weight(int row, int index, int column) const {
    return output<F>(weights, row, index * width + column);
  }
  template <class F>
  SHOAL_FN F hidden(int row, int column) const {
    F sum = output<F>(first_bias, row, column);
    for (int agent = 0; agent < agents; ++agent)
      sum += q[row * agents + agent] * shoal::abs(weight<F>(row, agent, column));
    return Elu::of(sum);
  }
};

struct Mix : MixerRows {
  float* mixed;

  SHOAL_FN void operator()(int row, const auto& columns) const {
    const float sum = columns.sum(
        [&]<class F>(int column, F) { return hidden<F>(row, column) * shoal::abs(weight<F>(row, agents, column)); });
    columns.each([&](int column, auto) {
      if (column == 0) mixed[row] = sum + weight<float>(row, agents + 1, 0);
    });
  }
};

struct MixBackward : MixerRows {
  const TdError* errors;
  float *grad_weights, *grad_first_bias;
  float* grad_q;

  SHOAL_FN void operator()(int row, const auto& columns) const {
    const float error = errors[row].error;
    float* grad_row = grad_weights + std::size_t{1} * row * padded(weights.linear.width());
    float* grad_sums = grad_first_bias + row * width;
    const auto with_sign = [](auto gradient, auto weight) { return weight < 0.f ? -gradient : gradient; };
    columns.each([&]<class F>(int column, F) {
      const F value = hidden<F>(row, column), second = weight<F>(row, agents, column);
      const F grad_sum = error * shoal::abs(second) * Elu::derivative(value);
      store(grad_sums + column, grad_sum);
      store(grad_row + agents * width + column, with_sign(error * value, second));
      for (int agent = 0; agent < agents; ++agent)
        store(grad_row + agent * width + column,
              with_sign(grad_sum * q[row * agents + agent], weight<F>(row, agent, column)));
      if (column == 0) store_row(grad_row + (agents + 1) * width, 0, 1, [&](int) { return error; });
    });
    for (int agent = 0; agent < agents; ++agent) {
      const float sum = columns.sum([&]<class F>(int column, F) {
        return load<F>(grad_sums + column) * shoal::abs(weight<F>(row, agent, column));
      });
      columns.each([&](int column, auto) {
        if (column == 0) grad_q[row * agents + agent] = sum;
      });
    }
  }
};

/// Zeros the gradient of the weights that would join one hypernetwork's hidden layer to another's outputs.
struct KeepHypernetsApart {
  float* gradient;
  int stride, agents, width, hypernet_width;

  template <class F>
  SHOAL_FN void operator()(int output, int column, F /*lanes*/) const {
    const int hypernet = shoal::max(output / width - (agents - 1), 0);
    if (shoal::min(column / hypernet_width, 2) != hypernet) store(gradient + output * stride + column, F{});
  }
};

/// One worker's mixer, for the chunks of a TeamQ.
template <Device D>
class Mixer {
 public:
  Mixer(const D& device, Model& model, std::size_t rows)
      : device_(device),
        model_(model),
        shape_(model.shape()),
        taken_(device.backend(), rows),
        best_(device.backend(), rows),
        grad_q_(device.backend(), rows * shape_.mixer_agents) {
    const Capacity capacity{rows, rows};
    const ChunkBuffers<D> of_weights(device, shape_.state_size, shape_.widest, capacity);
    ChunkBuffers<D> of_bias(device, 0, shape_.mixer_width, capacity);
    of_bias.inputs = of_weights.inputs;
    nets_.emplace_back(device, shape_.nets[kCritic], of_weights, capacity);
    nets_.emplace_back(device, shape_.nets[kCritic + 1], of_bias, capacity);
  }

  TeamValues taken() const { return {taken_.data(), 1}; }
  TeamValues best() const { return {best_.data(), 1}; }

  /// Mixes the best actions' values with the target mixer, and the taken ones' with the learned one.
  void forward(const typename TeamQ<D>::Chunk& chunk) {
    const JointSequences& lists = chunk.lists;
    count_ = lists.slots * lists.count;
    device_.gather(Inputs(shape_, kCritic, model_.normalizer(), lists.ring),
                   StatesOfSequences{lists.observations, lists.ring.agents}, count_, nets_[0].inputs());
    mix(model_.target(), chunk.best.data(), best_.data());
    mix(model_.parameters(), chunk.taken.data(), taken_.data());
  }

  /// Returns the gradient of the agents' values.
  const float* backward(const TdError* errors, const Gradient& sums) {
    device_.each_row(
        count_, shape_.mixer_width,
        MixBackward{rows_, errors, nets_[0].output_gradient(), nets_[1].output_gradient(), grad_q_.data()});
    for (Sequential<D>& net : nets_) net.backward(&sums);
    return grad_q_.data();
  }

  /// Call it on the whole batch's gradient.
  void finish(float* gradient) const {
    const Linear& head = shape_.nets[kCritic].head;
    device_.each_value(head.outputs, head.stride(),
                       KeepHypernetsApart{gradient + head.weights, head.stride(), shape_.mixer_agents,
                                          shape_.mixer_width, shape_.hypernet_width});
  }

 private:
  void mix(const Parameters& parameters, const float* q, float* mixed) {
    const Pass pass{&parameters, count_};
    rows_ = {nets_[0].forward(pass), nets_[1].forward(pass), shape_.mixer_agents, shape_.mixer_width, q};
    device_.each_row(count_, shape_.mixer_width, Mix{rows_, mixed});
  }

  const D& device_;
  Model& model_;
  const NetworkShape& shape_;
  Buffer<float> taken_, best_, grad_q_;
  std::vector<Sequential<D>> nets_;  // for the weights and b2, and for b1
  MixerRows rows_{};
  int count_ = 0;
};

}  // namespace shoal::engine::q_learning
