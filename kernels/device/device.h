// The device concept, over which layers and algorithms are written once. CpuDevice and CudaDevice model it.
//
// Work that passes through a network is cut into chunks of rows. A GPU takes large chunks in turn. A CPU's threads each
// take small chunks, which stay in their caches. The functions that a device is given are structs whose call operator
// is a SHOAL_FN, since they are copied to the GPU.
#pragma once

#include "kernels/device/recurrence.h"

namespace shoal::kernels {

/// Upper bounds on the work that a device will be given, which fix the size of its scratch memory.
struct Workload {
  int chunk_rows;
  int gradient_chunks;  // 0 where no gradient is taken
  int widest;           // the padded width of the widest matrix
  int parameters;
};

/// A function may have `resolved()`, which reads what it needs from device memory and returns a quicker equivalent.
/// Each thread calls `resolved()` once.
template <class Function>
inline constexpr bool kResolves = requires {
  &Function::resolved;
};

template <class Function>
SHOAL_FN decltype(auto) resolved(const Function& function) {
  if constexpr (kResolves<Function>) {
    return function.resolved();
  } else {
    return function;
  }
}

/// Sums that hold nothing but doubles can be added element by element, over threads, shards and ranks.
template <class Sums>
inline constexpr int kTerms = sizeof(Sums) / sizeof(double);

template <class Sums>
SHOAL_FN Sums add_sums(Sums a, const Sums& b) {
  struct Terms {
    double values[kTerms<Sums>];
  };
  auto total = detail::bit_cast<Terms>(a);
  const auto more = detail::bit_cast<Terms>(b);
  SHOAL_UNROLL
  for (int i = 0; i < kTerms<Sums>; ++i) total.values[i] += more.values[i];
  return detail::bit_cast<Sums>(total);
}

/// Lists the indices of the flags that are set, in ascending order, and counts them.
using Selector = std::function<void(const std::uint8_t* flags, int* indices, int* found)>;

/// Stands for any function in the concept below.
struct AnyFunction {};

// clang-format off
template <class D>
concept Device = std::is_constructible_v<D, Backend> &&
    requires(D device, AnyFunction function, int count, int rows, int width, Workload workload,
             Parameters parameters, Linear linear, Gradient gradient, OutputRows outputs, typename D::Value* matrix,
             float* vector, double* sums, Buffer<std::uint32_t> packed, AnyFunction recurrence,
             AnyFunction gradients) {
  D::kRunsOnHost;  // whether host code within a chunk may read the device's arrays

  // Over the whole device.
  device.for_each(count, function);     // function(index)
  device.sum(count, function, sums);    // adds what function(index) returns, in a fixed order
  device.selector(count);               // a Selector for that many flags
  device.prepare(parameters);  // once: allocates the copy of the weights that its products read
  device.refresh(parameters, IndexRange{});  // updates that copy after a range of the parameters has changed

  // Cutting work into chunks.
  device.workers();                     // how many chunks may be under way at once, each with buffers of its own
  device.chunk_rows(rows, count, width);  // how many sequences of `count` steps to take at once
  device.reserve(workload);
  device.for_chunks(rows, count, function);            // function(worker, first row, rows), on the host
  device.sum_chunks(rows, count, gradient, function);  // also passes a gradient to add to; writes the total

  // Within a chunk.
  device.side_by_side(function, function);    // calls two functions that share no arrays, and whose work may overlap
  device.each(count, function);               // function(index)
  device.each_value(rows, width, function);   // function(row, column, F{}), for as many columns as F holds
  device.each_row(rows, width, function);     // function(row, columns), where columns has `each(g)` and `sum(g)`
  device.gather(function, function, rows, matrix);     // fills each row from the inputs of source(row), or with zeros
  device.each_output(outputs, rows, function);         // function(row, its outputs)
  // function(row, outputs, sums) replaces a row's outputs by their gradient, for `matrix`, and adds to the loss terms.
  device.differentiate(outputs, rows, function, matrix, gradient);

  device.multiply(parameters, linear, rows, matrix, matrix);                   // y = x W', with no bias
  device.input_gradient(parameters, linear, rows, matrix, matrix);             // grad_x = grad_y W
  device.add_weight_gradient(linear, rows, matrix, matrix, gradient);          // from grad_y and x
  device.add_column_sums(rows, width, matrix, vector);
  device.activate(function, vector, rows, width, matrix);               // adds biases, and applies the function
  device.activation_backward(function, rows, width, matrix, matrix, vector);  // grad_y *= derivative(y); adds its column sums

  // See recurrence.h. The device may keep a copy of the weights in `packed`, from a forward pass to its backward one.
  device.packed_recurrent_weights(linear);  // the size of `packed`
  device.recur(parameters, linear, recurrence, packed);
  device.recur_backward(parameters, linear, recurrence, gradients, packed);
};
// clang-format on

}  // namespace shoal::kernels
