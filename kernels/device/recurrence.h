// A recurrence is a loop over time. Each step multiplies the operand that the step before left by one matrix, and turns
// the sums into the next operand, one unit at a time. The function that a device's `recur` takes has:
//
//   kOperands, kSums      how many values a unit has in an operand, and in the sums
//   kBackwards            whether time runs backwards, with the matrix transposed and no operand before the first step
//   steps, rows, size     `size` counts the units
//   operands(step)        [row][kOperands][size]: what that step multiplies
//   sums(step)            [row][kSums][size]: room for the product, where the device needs it
//   read(step, row, column, F{})                        loads all that the unit needs apart from its sums
//   finish(step, row, column, loaded, sums, operands)   stores its results, and gives its part of the next operand
//
// Loading is a call of its own so that a GPU can wait for memory while it multiplies.
#pragma once

#include "kernels/device/matrix.h"

namespace shoal::kernels {

template <class Function>
struct RecurrenceStep {
  Function function;
  int step;

  template <class F>
  SHOAL_FN void operator()(int row, int column, F lanes) const {
    F sums[Function::kSums], operands[Function::kOperands];
    repeat<Function::kSums>([&](int index) {
      sums[index] = load<F>(function.sums(step) + (row * Function::kSums + index) * function.size + column);
    });
    function.finish(step, row, column, function.read(step, row, column, lanes), sums, operands);
  }
};

/// With a product and an element-wise pass for each step.
template <class Function>
void recur_step_by_step(const auto& device, const Parameters& parameters, const Linear& linear,
                        const Function& function) {
  for (int done = 0; done < function.steps; ++done) {
    const int step = Function::kBackwards ? function.steps - 1 - done : done;
    if (!Function::kBackwards) {
      device.multiply(parameters, linear, function.rows, function.operands(step), function.sums(step));
    } else if (done > 0) {
      device.input_gradient(parameters, linear, function.rows, function.operands(step), function.sums(step));
    }
    device.each_value(function.rows, function.size, RecurrenceStep<Function>{function, step});
  }
}

}  // namespace shoal::kernels
