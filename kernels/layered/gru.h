// A gated recurrent unit (Cho et al., 2014) in PyTorch's form. With x the gates' sums from the input, and m those from
// the memory h:
//   r = sigmoid(x_r + m_r), z = sigmoid(x_z + m_z), n = tanh(x_n + r m_n), h' = (1 - z) n + z h.
#pragma once

#include "layered/device.h"

namespace shoal::kernels::layered {

/// One step's arrays, for a chunk of sequences.
struct GruStep {
  int size;
  float* from_input;             // [row][3 size]: x; then r, z and n; then the derivatives by x
  float* from_memory;            // [row][3 size]: m; then the derivatives by m
  float* before;                 // [row][size]
  const int* samples;            // [row], -1 for none
  const std::uint8_t* outcomes;  // by sample; null on the last step

  /// Whether the next step starts from this one's memory.
  SHOAL_FN bool continues(int row) const {
    return outcomes != nullptr && samples[row] >= 0 && outcomes[samples[row]] == 0;
  }
  SHOAL_FN int gate(int row, int index, int column) const { return (3 * row + index) * size + column; }
};

struct GruForward {
  GruStep step;
  const float* input_biases;
  const float* memory_biases;
  float* after;        // [row][size]
  float* next_before;  // the same, cleared where the episode ended

  template <class F>
  SHOAL_FN void operator()(int row, int column, F /*lanes*/) const {
    const auto x = [&](int gate) {
      return load<F>(step.from_input + step.gate(row, gate, column)) +
             load<F>(input_biases + step.gate(0, gate, column));
    };
    const auto m = [&](int gate) {
      return load<F>(step.from_memory + step.gate(row, gate, column)) +
             load<F>(memory_biases + step.gate(0, gate, column));
    };
    const F reset = sigmoid(x(0) + m(0));
    const F update = sigmoid(x(1) + m(1));
    const F recalled = m(2);
    const F candidate = 2.f * sigmoid(2.f * (x(2) + reset * recalled)) - 1.f;
    const int index = row * step.size + column;
    const F memory = candidate + update * (load<F>(step.before + index) - candidate);
    store(step.from_input + step.gate(row, 0, column), reset);
    store(step.from_input + step.gate(row, 1, column), update);
    store(step.from_input + step.gate(row, 2, column), candidate);
    store(step.from_memory + step.gate(row, 2, column), recalled);
    store(after + index, memory);
    if (step.outcomes != nullptr) store(next_before + index, step.continues(row) ? memory : F{});
  }

  template <class F>
  SHOAL_FN static F sigmoid(F x) {
    return 1.f / (1.f + fast_exp(shoal::min(-x, 30.f)));  // bounded, since a gate that is denormal is slow on a CPU
  }
};

struct GruBackward {
  GruStep step;
  const float* by_after;  // [row][size], through this step's outputs
  float* by_before;       // the next step's; then this one's, but for the part through the gates

  template <class F>
  SHOAL_FN void operator()(int row, int column, F /*lanes*/) const {
    const int index = row * step.size + column;
    const F by_memory = load<F>(by_after + index) + (step.continues(row) ? load<F>(by_before + index) : F{});
    const F reset = load<F>(step.from_input + step.gate(row, 0, column));
    const F update = load<F>(step.from_input + step.gate(row, 1, column));
    const F candidate = load<F>(step.from_input + step.gate(row, 2, column));
    const F by_candidate = by_memory * (1.f - update) * (1.f - candidate * candidate);
    const F by_gate[] = {by_candidate * load<F>(step.from_memory + step.gate(row, 2, column)) * reset * (1.f - reset),
                         by_memory * (load<F>(step.before + index) - candidate) * update * (1.f - update),
                         by_candidate};
    SHOAL_UNROLL
    for (int gate = 0; gate < 3; ++gate) {
      store(step.from_input + step.gate(row, gate, column), by_gate[gate]);
      store(step.from_memory + step.gate(row, gate, column), gate == 2 ? by_candidate * reset : by_gate[gate]);
    }
    store(by_before + index, by_memory * update);
  }
};

/// A chunk of sequences on its way through a GRU and back. Arrays are [step][row][...].
template <class Device>
class Gru {
 public:
  using Weights = typename Device::Weights;

  struct Pass {
    const Weights* weights;
    const Tower* tower;
    int steps, rows;
    const int* samples;
    const std::uint8_t* outcomes;
  };

  Gru(Backend& memory, const Device& device, int size, std::size_t most_samples, std::size_t most_learned_rows)
      : device_(device),
        size_(size),
        from_input_(memory, 3 * most_samples * size),
        from_memory_(memory, 3 * most_samples * size),
        before_(memory, most_samples * size),
        after_(memory, most_samples * size),
        by_before_(memory, most_learned_rows * size) {}

  /// The memories before and after each step. The first step's is the caller's to set.
  float* before() const { return before_.data(); }
  float* after() const { return after_.data(); }

  void forward(const Pass& pass, const float* inputs) {
    pass_ = pass;
    const Layer& of_input = pass.tower->gru[0];
    const Layer& of_memory = pass.tower->gru[1];
    const float* parameters = pass.weights->parameters;
    device_.forward(*pass.weights, of_input, pass.steps * pass.rows, inputs, from_input_.data());
    for (int t = 0; t < pass.steps; ++t) {
      const GruStep step = step_at(t);
      device_.forward(*pass.weights, of_memory, pass.rows, step.before, step.from_memory);
      device_.each_value(pass.rows, size_,
                         GruForward{step, parameters + of_input.biases, parameters + of_memory.biases,
                                    after() + offset(t), before() + offset(t + 1)});
    }
  }

  /// Adds the gradient of the layer on the memory, and returns the derivatives by the outputs of that on the input.
  const float* backward(const float* by_after, const Gradient& gradient) const {
    const Layer& of_memory = pass_.tower->gru[1];
    for (int t = pass_.steps - 1; t >= 0; --t) {
      const GruStep step = step_at(t);
      device_.each_value(pass_.rows, size_, GruBackward{step, by_after + offset(t), by_before_.data()});
      if (t > 0) device_.backward(*pass_.weights, of_memory, pass_.rows, step.from_memory, by_before_.data(), true);
    }
    device_.add_weight_gradient(of_memory, pass_.steps * pass_.rows, from_memory_.data(), before(), gradient);
    device_.add_bias_gradient(of_memory, pass_.steps * pass_.rows, from_memory_.data(), gradient);
    return from_input_.data();
  }

 private:
  std::size_t offset(int step) const { return static_cast<std::size_t>(step) * pass_.rows * size_; }

  GruStep step_at(int t) const {
    return {size_,
            from_input_.data() + 3 * offset(t),
            from_memory_.data() + 3 * offset(t),
            before() + offset(t),
            pass_.samples + static_cast<std::size_t>(t) * pass_.rows,
            t + 1 < pass_.steps ? pass_.outcomes : nullptr};
  }

  const Device& device_;
  int size_;
  Pass pass_{};
  Buffer<float> from_input_, from_memory_, before_, after_, by_before_;
};

}  // namespace shoal::kernels::layered
