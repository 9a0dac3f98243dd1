// A recurrence runs a cell through time. Each gate has one sum from the input and one from the hidden state, both with
// biases, as in PyTorch. A cell defines the following, for one unit:
//
//   kGates, kStates, kSaved   how many gates it has, values it carries, and values its backward pass needs
//   forward<Math>(x, h, before, after, saved)                      `after[0]` is the hidden state, and the output
//   backward(saved, before, grad_after, grad_x, grad_h, grad_before)
//
// `x` and `h` are the gates' sums, `Math` has `sigmoid` and `tanh`, a cell uses nothing else but arithmetic, and
// `grad_before` leaves out what passes through `h`.
#pragma once

#include "kernels/device/cpu/rational_tanh.h"
#include "kernels/device/matrix.h"

namespace shoal::kernels {

/// Within 2e-6.
struct PreciseGates {
#ifdef __CUDACC__
  SHOAL_FN static float sigmoid(float x) { return 1.f / (1.f + fast_exp(shoal::min(-x, 30.f))); }
  SHOAL_FN static float tanh(float x) { return 2.f * sigmoid(2.f * x) - 1.f; }
#else
  static auto sigmoid(auto x) { return 0.5f + 0.5f * tanh(0.5f * x); }
  template <class F>
  static F tanh(F x) {
    return cpu::RationalTanh::of(x);
  }
#endif
};

/// The arrays of a chunk of sequences. A sample is one row at one step, step * rows + row.
template <class Cell, class T>
struct Recurrence {
  static_assert(Cell::kSaved <= 2 * Cell::kGates);

  int steps, rows, size;          // `size` counts the units
  const std::uint8_t* continues;  // [sample]; may be null for a single step
  const float *input_biases, *hidden_biases;
  T *x, *h;  // [sample][gate][size]: the sums, then the saved values, then the sums' gradients

  // These are [sample][size]. Where T is float, `y` is `after[0]` and `saved_before` is `before`.
  T* y;
  T* saved_before[Cell::kStates];
  float *before[Cell::kStates], *after[Cell::kStates];
  /// If set, a device need not write `before` and `after`. If not, it need not save anything.
  bool is_for_gradient;

  SHOAL_FN bool carries(int step, int row) const { return step + 1 < steps && continues[step * rows + row] != 0; }
  SHOAL_FN int unit(int step, int row, int column) const { return (step * rows + row) * size + column; }
  SHOAL_FN int gate(int step, int row, int index, int column) const {
    return ((step * rows + row) * Cell::kGates + index) * size + column;
  }
  SHOAL_FN T* saved(int step, int row, int index, int column) const {
    return (index < Cell::kGates ? x : h) + gate(step, row, index % Cell::kGates, column);
  }
};

/// What the backward pass needs besides.
template <class T>
struct RecurrenceGradients {
  const T* y;                           // [sample][size]
  float *input_biases, *hidden_biases;  // to add to; both null where the parameters' gradient is not wanted
  float* scratch;                       // [kStates + 1][padded(rows)][size]
};

template <class Cell>
struct StepForward {
  static constexpr bool kTakesAnyLanes = true;

  Recurrence<Cell, float> arrays;
  int step;

  template <class F>
  SHOAL_FN void operator()(int row, int column, F /*lanes*/) const {
    const int unit = arrays.unit(step, row, column);
    F x[Cell::kGates], h[Cell::kGates], before[Cell::kStates], after[Cell::kStates], saved[Cell::kSaved];
    repeat<Cell::kGates>([&](int gate) {
      const int sum = arrays.gate(step, row, gate, column), bias = gate * arrays.size + column;
      x[gate] = load<F>(arrays.x + sum) + load<F>(arrays.input_biases + bias);
      h[gate] = load<F>(arrays.h + sum) + load<F>(arrays.hidden_biases + bias);
    });
    repeat<Cell::kStates>([&](int part) { before[part] = load<F>(arrays.before[part] + unit); });
    Cell::template forward<PreciseGates>(x, h, before, after, saved);
    repeat<Cell::kSaved>([&](int index) { store(arrays.saved(step, row, index, column), saved[index]); });
    const bool carries = arrays.carries(step, row);
    repeat<Cell::kStates>([&](int part) {
      store(arrays.after[part] + unit, after[part]);
      if (step + 1 < arrays.steps)
        store(arrays.before[part] + arrays.unit(step + 1, row, column), carries ? after[part] : F{});
    });
  }
};

template <class Cell>
struct StepBackward {
  static constexpr bool kTakesAnyLanes = true;

  Recurrence<Cell, float> arrays;
  RecurrenceGradients<float> gradients;
  int step;

  /// [row][size]: the gradient of a part of the next step's `before`. Part kStates is what passes through its `h`.
  SHOAL_FN float* grad_state(int part) const { return gradients.scratch + part * arrays.rows * arrays.size; }

  template <class F>
  SHOAL_FN void operator()(int row, int column, F /*lanes*/) const {
    const int unit = arrays.unit(step, row, column), carried = arrays.unit(0, row, column);
    const bool carries = arrays.carries(step, row);
    F saved[Cell::kSaved], before[Cell::kStates], grad_after[Cell::kStates];
    repeat<Cell::kSaved>([&](int index) { saved[index] = load<F>(arrays.saved(step, row, index, column)); });
    repeat<Cell::kStates>([&](int part) {
      before[part] = load<F>(arrays.before[part] + unit);
      grad_after[part] = carries ? load<F>(grad_state(part) + carried) : F{};
    });
    if (carries) grad_after[0] += load<F>(grad_state(Cell::kStates) + carried);
    grad_after[0] += load<F>(gradients.y + unit);

    F grad_x[Cell::kGates], grad_h[Cell::kGates], grad_before[Cell::kStates];
    Cell::backward(saved, before, grad_after, grad_x, grad_h, grad_before);
    repeat<Cell::kGates>([&](int gate) {
      store(arrays.x + arrays.gate(step, row, gate, column), grad_x[gate]);
      store(arrays.h + arrays.gate(step, row, gate, column), grad_h[gate]);
    });
    repeat<Cell::kStates>([&](int part) { store(grad_state(part) + carried, grad_before[part]); });
  }
};

// Any device can take a product and an element-wise pass for each step. `linear` gives the sums from the hidden state.

template <class Cell>
void recur_step_by_step(const auto& device, const Parameters& parameters, const Linear& linear,
                        const Recurrence<Cell, float>& arrays) {
  for (int step = 0; step < arrays.steps; ++step) {
    device.multiply(parameters, linear, arrays.rows, arrays.before[0] + arrays.unit(step, 0, 0),
                    arrays.h + arrays.gate(step, 0, 0, 0));
    device.each_value(arrays.rows, arrays.size, StepForward<Cell>{arrays, step});
  }
}

template <class Cell>
void recur_backward_step_by_step(const auto& device, const Parameters& parameters, const Linear& linear,
                                 const Recurrence<Cell, float>& arrays, const RecurrenceGradients<float>& gradients) {
  for (int step = arrays.steps - 1; step >= 0; --step) {
    const StepBackward<Cell> function{arrays, gradients, step};
    if (step + 1 < arrays.steps) {
      device.input_gradient(parameters, linear, arrays.rows, arrays.h + arrays.gate(step + 1, 0, 0, 0),
                            function.grad_state(Cell::kStates));
    }
    device.each_value(arrays.rows, arrays.size, function);
  }
  if (gradients.input_biases == nullptr) return;
  device.add_column_sums(arrays.steps * arrays.rows, linear.outputs, arrays.h, gradients.hidden_biases);
  device.add_column_sums(arrays.steps * arrays.rows, linear.outputs, arrays.x, gradients.input_biases);
}

}  // namespace shoal::kernels
