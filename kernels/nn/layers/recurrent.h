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

/// The arrays of a chunk of sequences. A sample is one row at one step, step * rows + row.
template <class Cell>
struct CellArrays {
  static_assert(Cell::kSaved <= 2 * Cell::kGates);

  int steps, rows, size;
  float *x, *h;                   // [sample][gate][size]: the sums, then the saved values, then the sums' gradients
  float* before[Cell::kStates];   // [sample][size]
  const std::uint8_t* continues;  // [sample]; may be null for a single step

  SHOAL_FN bool carries(int step, int row) const { return step + 1 < steps && continues[step * rows + row] != 0; }
  SHOAL_FN int unit(int step, int row, int column) const { return (step * rows + row) * size + column; }
  SHOAL_FN int gate(int step, int row, int index, int column) const {
    return ((step * rows + row) * Cell::kGates + index) * size + column;
  }
  SHOAL_FN float* saved(int step, int row, int index, int column) const {
    return (index < Cell::kGates ? x : h) + gate(step, row, index % Cell::kGates, column);
  }
};

// The two passes, as the functions that kernels/device/recurrence.h defines.

template <class Cell>
struct CellForward : CellArrays<Cell> {
  static constexpr int kOperands = 1, kSums = Cell::kGates;
  static constexpr bool kBackwards = false;

  template <class F>
  struct Loaded {
    F x[Cell::kGates], before[Cell::kStates];
    bool carries;
  };

  const float *input_biases, *hidden_biases;
  float* after[Cell::kStates];  // [sample][size]

  SHOAL_FN const float* operands(int step) const { return this->before[0] + this->unit(step, 0, 0); }
  SHOAL_FN float* sums(int step) const { return this->h + this->gate(step, 0, 0, 0); }

  template <class F>
  SHOAL_FN Loaded<F> read(int step, int row, int column, F /*lanes*/) const {
    Loaded<F> own;
    repeat<Cell::kGates>([&](int gate) { own.x[gate] = load<F>(this->x + this->gate(step, row, gate, column)); });
    repeat<Cell::kStates>(
        [&](int part) { own.before[part] = load<F>(this->before[part] + this->unit(step, row, column)); });
    own.carries = this->carries(step, row);
    return own;
  }

  template <class F>
  SHOAL_FN void finish(int step, int row, int column, const Loaded<F>& own, const F* sums, F* operands) const {
    F x[Cell::kGates], h[Cell::kGates], next[Cell::kStates], saved[Cell::kSaved];
    repeat<Cell::kGates>([&](int gate) {
      x[gate] = own.x[gate] + load<F>(input_biases + gate * this->size + column);
      h[gate] = sums[gate] + load<F>(hidden_biases + gate * this->size + column);
    });
    Cell::forward(x, h, own.before, next, saved);
    repeat<Cell::kSaved>([&](int index) { store(this->saved(step, row, index, column), saved[index]); });
    repeat<Cell::kStates>([&](int part) {
      store(after[part] + this->unit(step, row, column), next[part]);
      if (step + 1 < this->steps)
        store(this->before[part] + this->unit(step + 1, row, column), own.carries ? next[part] : F{});
    });
    operands[0] = own.carries ? next[0] : F{};
  }
};

template <class Cell>
struct CellBackward : CellArrays<Cell> {
  static constexpr int kOperands = Cell::kGates, kSums = 1;
  static constexpr bool kBackwards = true;

  template <class F>
  struct Loaded {
    F saved[Cell::kSaved], before[Cell::kStates], grad_state[Cell::kStates], grad_y;
    bool carries;
  };

  const float* grad_y;  // [sample][size]
  // [row][size]: the gradient of the next step's `before`, by part, and what reaches it through that step's `h`.
  float* grad_state[Cell::kStates];
  float* grad_through_h;

  SHOAL_FN const float* operands(int step) const { return this->h + this->gate(step + 1, 0, 0, 0); }
  SHOAL_FN float* sums(int /*step*/) const { return grad_through_h; }

  template <class F>
  SHOAL_FN Loaded<F> read(int step, int row, int column, F /*lanes*/) const {
    Loaded<F> own;
    repeat<Cell::kSaved>([&](int index) { own.saved[index] = load<F>(this->saved(step, row, index, column)); });
    repeat<Cell::kStates>([&](int part) {
      own.before[part] = load<F>(this->before[part] + this->unit(step, row, column));
      own.grad_state[part] = load<F>(grad_state[part] + this->unit(0, row, column));
    });
    own.grad_y = load<F>(grad_y + this->unit(step, row, column));
    own.carries = this->carries(step, row);
    return own;
  }

  template <class F>
  SHOAL_FN void finish(int step, int row, int column, const Loaded<F>& own, const F* sums, F* grad_h) const {
    F grad_after[Cell::kStates], grad_x[Cell::kGates], grad_before[Cell::kStates];
    repeat<Cell::kStates>([&](int part) { grad_after[part] = own.carries ? own.grad_state[part] : F{}; });
    grad_after[0] = (own.carries ? grad_after[0] + sums[0] : F{}) + own.grad_y;
    Cell::backward(own.saved, own.before, grad_after, grad_x, grad_h, grad_before);
    repeat<Cell::kGates>([&](int gate) {
      store(this->x + this->gate(step, row, gate, column), grad_x[gate]);
      store(this->h + this->gate(step, row, gate, column), grad_h[gate]);
    });
    repeat<Cell::kStates>([&](int part) { store(grad_state[part] + this->unit(0, row, column), grad_before[part]); });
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
        from_input_(shape.linears[0]),
        from_hidden_(shape.linears[1]),
        size_(shape.outputs),
        part_(capacity.samples * size_),
        x_(device.backend(), Cell::kGates * part_),
        h_(device.backend(), Cell::kGates * part_),
        before_(device.backend(), Cell::kStates * part_),
        further_after_(device.backend(), (Cell::kStates - 1) * part_),
        grad_state_(device.backend(), (Cell::kStates + 1) * capacity.learned_rows * size_),
        scratch_(device.backend(), device.recurrence_scratch(from_hidden_)) {}

  std::vector<StateArrays> states() const override {
    std::vector<StateArrays> parts;
    for (int part = 0; part < Cell::kStates; ++part)
      parts.push_back({before_.data() + part * part_, after(part), size_});
    return parts;
  }

  void forward(const Pass& pass, const float* x) override {
    const float* parameters = pass.parameters->values;
    CellForward<Cell> cell{arrays(pass), parameters + from_input_.biases, parameters + from_hidden_.biases, {}};
    for (int part = 0; part < Cell::kStates; ++part) cell.after[part] = after(part);
    this->device_.multiply(*pass.parameters, from_input_, pass.size(), x, x_.data());
    this->device_.recur(*pass.parameters, from_hidden_, cell, scratch_);
  }

  void backward(const Pass& pass, const float* x, float* grad_y, float* grad_x, const Gradient* gradient) override {
    const D& device = this->device_;
    const auto grad_state = [&](std::size_t part) { return grad_state_.data() + part * pass.rows * size_; };
    CellBackward<Cell> cell{arrays(pass), grad_y, {}, grad_state(Cell::kStates)};
    for (int part = 0; part < Cell::kStates; ++part) cell.grad_state[part] = grad_state(part);
    device.recur(*pass.parameters, from_hidden_, cell, scratch_);
    backward_product(device, pass, from_input_, x, x_.data(), grad_x, gradient);
    if (gradient == nullptr) return;
    device.add_weight_gradient(from_hidden_, pass.size(), h_.data(), before_.data(), *gradient);
    device.add_column_sums(pass.size(), from_hidden_.outputs, h_.data(), gradient->at(from_hidden_.biases));
    device.add_column_sums(pass.size(), from_input_.outputs, x_.data(), gradient->at(from_input_.biases));
  }

 private:
  float* after(int part) const { return part == 0 ? this->y() : further_after_.data() + (part - 1) * part_; }

  CellArrays<Cell> arrays(const Pass& pass) const {
    CellArrays<Cell> arrays{pass.steps, pass.rows, size_, x_.data(), h_.data(), {}, pass.continues};
    for (int part = 0; part < Cell::kStates; ++part) arrays.before[part] = before_.data() + part * part_;
    return arrays;
  }

  Linear from_input_, from_hidden_;
  int size_;
  std::size_t part_;  // values in one part of the state, over all steps
  Buffer<float> x_, h_, before_, further_after_, grad_state_;
  Buffer<std::uint16_t> scratch_;
};

}  // namespace shoal::kernels
