// Runs a recurrent cell through time. Each gate has one sum from the input and one from the hidden state, both with
// biases, as in PyTorch. A cell defines the following, for one unit:
//
//   kName
//   kGates, kStates, kSaved   how many gates it has, values it carries, and values its backward pass needs
//   forward(x, h, before, after, saved)                            `after[0]` is the hidden state, and the output
//   backward(saved, before, grad_after, grad_x, grad_h, grad_before)
//
// `x` and `h` are the gates' sums, and `grad_before` leaves out what passes through `h`.
#pragma once

#include "kernels/nn/layer.h"

namespace shoal::kernels {

/// One step's arrays, for a chunk of sequences.
template <class Cell>
struct CellStep {
  static_assert(Cell::kSaved <= 2 * Cell::kGates);

  int size;
  float *x, *h;                  // [row][gate][size]: the sums, then the saved values, then the sums' gradients
  float* before[Cell::kStates];  // [row][size]
  const int* samples;            // [row], with -1 for none
  const std::uint8_t* outcomes;  // by sample; null on the last step

  /// Whether the next step starts from this one's state.
  SHOAL_FN bool continues(int row) const {
    return outcomes != nullptr && samples[row] >= 0 && outcomes[samples[row]] == 0;
  }
  SHOAL_FN int gate(int row, int index, int column) const { return (Cell::kGates * row + index) * size + column; }
  SHOAL_FN float* saved(int row, int index, int column) const {
    return (index < Cell::kGates ? x : h) + gate(row, index % Cell::kGates, column);
  }
};

/// Calls `visit(0)`, `visit(1)` and so on, unrolled, so that small arrays stay in registers.
template <int kCount, class Visit>
SHOAL_FN void repeat(const Visit& visit) {
  SHOAL_UNROLL
  for (int index = 0; index < kCount; ++index) visit(index);
}

template <class Cell>
struct CellForward {
  CellStep<Cell> step;
  const float *input_biases, *hidden_biases;
  float* after[Cell::kStates];  // [row][size]
  int step_stride;              // from this step's `before` to the next step's

  template <class F>
  SHOAL_FN void operator()(int row, int column, F /*lanes*/) const {
    const int unit = row * step.size + column;
    F x[Cell::kGates], h[Cell::kGates], before[Cell::kStates], next[Cell::kStates], saved[Cell::kSaved];
    repeat<Cell::kGates>([&](int gate) {
      x[gate] = load<F>(step.x + step.gate(row, gate, column)) + load<F>(input_biases + step.gate(0, gate, column));
      h[gate] = load<F>(step.h + step.gate(row, gate, column)) + load<F>(hidden_biases + step.gate(0, gate, column));
    });
    repeat<Cell::kStates>([&](int part) { before[part] = load<F>(step.before[part] + unit); });
    Cell::forward(x, h, before, next, saved);
    repeat<Cell::kSaved>([&](int index) { store(step.saved(row, index, column), saved[index]); });
    repeat<Cell::kStates>([&](int part) {
      store(after[part] + unit, next[part]);
      if (step.outcomes != nullptr)
        store(step.before[part] + step_stride + unit, step.continues(row) ? next[part] : F{});
    });
  }
};

template <class Cell>
struct CellBackward {
  CellStep<Cell> step;
  const float* grad_y;               // [row][size]
  float* grad_state[Cell::kStates];  // in: the gradient of the next step's `before`; out: that of this step's

  template <class F>
  SHOAL_FN void operator()(int row, int column, F /*lanes*/) const {
    const int unit = row * step.size + column;
    F saved[Cell::kSaved], before[Cell::kStates], grad_after[Cell::kStates];
    repeat<Cell::kSaved>([&](int index) { saved[index] = load<F>(step.saved(row, index, column)); });
    repeat<Cell::kStates>([&](int part) {
      before[part] = load<F>(step.before[part] + unit);
      grad_after[part] = step.continues(row) ? load<F>(grad_state[part] + unit) : F{};
    });
    grad_after[0] += load<F>(grad_y + unit);
    F grad_x[Cell::kGates], grad_h[Cell::kGates], grad_before[Cell::kStates];
    Cell::backward(saved, before, grad_after, grad_x, grad_h, grad_before);
    repeat<Cell::kGates>([&](int gate) {
      store(step.x + step.gate(row, gate, column), grad_x[gate]);
      store(step.h + step.gate(row, gate, column), grad_h[gate]);
    });
    repeat<Cell::kStates>([&](int part) { store(grad_state[part] + unit, grad_before[part]); });
  }
};

template <Device D, class Cell>
class Recurrent final : public Layer<D> {
 public:
  static LayerKind kind() {
    const auto declare = [](LayerShape& shape, ParameterTable& table) {
      const int size = shape.outputs = shape.spec.options[0];
      shape.linears = {table.add_linear(shape.inputs, Cell::kGates * size, 1, "_ih"),
                       table.add_linear(size, Cell::kGates * size, 1, "_hh")};
      shape.states.assign(Cell::kStates, size);
    };
    return {Cell::kName, {{.name = "size", .multiple = kRowPadding}}, declare};
  }

  Recurrent(const D& device, const LayerShape& shape, Capacity capacity)
      : Layer<D>(device, shape, capacity),
        size_(shape.outputs),
        part_(capacity.samples * size_),
        x_(device.backend(), Cell::kGates * part_),
        h_(device.backend(), Cell::kGates * part_),
        before_(device.backend(), Cell::kStates * part_),
        further_after_(device.backend(), (Cell::kStates - 1) * part_),
        grad_state_(device.backend(), Cell::kStates * capacity.learned_rows * size_) {}

  std::vector<StateArrays> states() const override {
    std::vector<StateArrays> parts;
    for (int part = 0; part < Cell::kStates; ++part)
      parts.push_back({before_.data() + part * part_, after(part), size_});
    return parts;
  }

  void forward(const Pass& pass, const float* x) override {
    const Linear& from_input = this->shape_.linears[0];
    const Linear& from_hidden = this->shape_.linears[1];
    const float* parameters = pass.parameters->values;
    this->device_.multiply(*pass.parameters, from_input, pass.size(), x, x_.data());
    for (int t = 0; t < pass.steps; ++t) {
      CellForward<Cell> cell{
          step_at(pass, t), parameters + from_input.biases, parameters + from_hidden.biases, {}, pass.rows * size_};
      for (int part = 0; part < Cell::kStates; ++part) cell.after[part] = after(part) + offset(pass, t);
      this->device_.multiply(*pass.parameters, from_hidden, pass.rows, cell.step.before[0], cell.step.h);
      this->device_.each_value(pass.rows, size_, cell);
    }
  }

  void backward(const Pass& pass, const float* x, float* grad_y, float* grad_x, const Gradient* gradient) override {
    const D& device = this->device_;
    const Linear& from_input = this->shape_.linears[0];
    const Linear& from_hidden = this->shape_.linears[1];
    for (int t = pass.steps - 1; t >= 0; --t) {
      CellBackward<Cell> cell{step_at(pass, t), grad_y + offset(pass, t), {}};
      for (int part = 0; part < Cell::kStates; ++part) cell.grad_state[part] = grad_state_.data() + offset(pass, part);
      device.each_value(pass.rows, size_, cell);
      if (t > 0) device.input_gradient(*pass.parameters, from_hidden, pass.rows, cell.step.h, grad_state_.data(), true);
    }
    backward_product(device, pass, from_input, x, x_.data(), grad_x, gradient);
    if (gradient == nullptr) return;
    device.add_weight_gradient(from_hidden, pass.size(), h_.data(), before_.data(), *gradient);
    device.add_column_sums(pass.size(), from_hidden.outputs, h_.data(), gradient->at(from_hidden.biases));
    device.add_column_sums(pass.size(), from_input.outputs, x_.data(), gradient->at(from_input.biases));
  }

 private:
  std::size_t offset(const Pass& pass, int step) const { return static_cast<std::size_t>(step) * pass.rows * size_; }
  float* after(int part) const { return part == 0 ? this->y() : further_after_.data() + (part - 1) * part_; }

  CellStep<Cell> step_at(const Pass& pass, int t) const {
    CellStep<Cell> step{.size = size_,
                        .x = x_.data() + Cell::kGates * offset(pass, t),
                        .h = h_.data() + Cell::kGates * offset(pass, t),
                        .before = {},
                        .samples = pass.samples + static_cast<std::size_t>(t) * pass.rows,
                        .outcomes = t + 1 < pass.steps ? pass.outcomes : nullptr};
    for (int part = 0; part < Cell::kStates; ++part)
      step.before[part] = before_.data() + part * part_ + offset(pass, t);
    return step;
  }

  int size_;
  std::size_t part_;  // values in one part of the state, over all steps
  Buffer<float> x_, h_, before_, further_after_, grad_state_;
};

}  // namespace shoal::kernels
