// Networks that go a layer at a time, written once over a `Device`: cpu::Layers or cuda::Layers.
//
// Work is cut into chunks of rows. A GPU takes large ones in turn. A CPU's threads each take small ones, which stay in
// their caches. Matrices are [row][padded(width)] of `Device::Value`. A device offers:
//
//   workers()                                 chunks that may be under way at once, each needing its own buffers
//   chunk_rows(rows, steps)                   how many sequences of that length to take at once
//   reserve(memory, chunk_values, chunks)     once, with the most rows in a chunk and chunks in a gradient
//   for_chunks(rows, chunk, visit)            visit(worker, first, count)
//   sum_chunks(rows, chunk, gradient, visit)  visit(worker, first, count, gradient) adds; the total is written
//   each(count, function)                     function(index)
//   each_value(rows, width, function)         function(row, column, F{}), on as many columns as F holds
//   add_losses(count, function, gradient)     function(index, sums), which go to the gradient's terms
//   each_output(outputs, rows, function)      function(row, its outputs)
//   differentiate(outputs, rows, function, deltas, gradient)
//                                             function(row, its outputs, sums) leaves their derivatives, for `deltas`
//   gather(inputs, source, rows, to)          row r is that of source(r), or zeros where that is negative
//   weights(memory, parameters)               as its products read them; `refresh(tower)` follows a change
//   forward, activate, scale_by_slope, add_weight_gradient, add_bias_gradient, backward, optimize
#pragma once

#include <climits>

#include "backend.h"

namespace shoal::kernels::layered {

/// Sums for a range of the parameters, followed by kLossTerms.
struct Gradient {
  float* sums;
  IndexRange parameters;

  float* at(int offset) const { return sums + (offset - parameters.begin); }
  float* terms() const { return sums + parameters.size(); }
  int size() const { return parameters.size() + kLossTerms; }
};

/// Eight neighbours of a row, moved in whole 16-byte loads and stores.
template <class T>
struct alignas(16) Octet {
  T values[kRowPadding];
};

template <class T, class Value>
SHOAL_FN void store_octet(T* matrix, int index, const Value& value) {
  Octet<T> octet;
  SHOAL_UNROLL
  for (int i = 0; i < kRowPadding; ++i) octet.values[i] = static_cast<T>(value(i));
  reinterpret_cast<Octet<T>*>(matrix)[index] = octet;
}

/// Fills a row with `value(column)`, and its padding with zeros.
template <class T, class Value>
SHOAL_FN void store_row(T* matrix, int row, int width, const Value& value) {
  const int octets = padded(width) / kRowPadding;
  for (int octet = 0; octet < octets; ++octet) {
    const int first = octet * kRowPadding;
    store_octet(matrix, row * octets + octet, [&](int i) { return first + i < width ? value(first + i) : 0.f; });
  }
}

/// A float, or a CPU's lanes of them.
template <class F>
SHOAL_FN F load(const float* from) {
  if constexpr (std::is_same_v<F, float>) {
    return *from;
  } else {
    F lanes;
    memcpy(&lanes, from, sizeof lanes);
    return lanes;
  }
}

template <class F>
SHOAL_FN void store(float* to, F value) {
  if constexpr (std::is_same_v<F, float>) {
    *to = value;
  } else {
    memcpy(to, &value, sizeof value);
  }
}

// Sources of a chunk's rows. `resolved()`, on the device, gives the same rows at less cost for each.

struct RowsInOrder {
  int first;

  SHOAL_FN int operator()(int row) const { return first + row; }
  SHOAL_FN RowsInOrder resolved() const { return *this; }
};

struct RowsListed {
  const int* list;
  int count = INT_MAX;  // rows past it give -1

  SHOAL_FN int operator()(int row) const { return row < count ? list[row] : -1; }
  SHOAL_FN RowsListed resolved() const { return *this; }
};

/// Only the device knows where a minibatch lies, and ends.
struct RowsOfMinibatch {
  Minibatch minibatch;
  int first;

  SHOAL_FN int operator()(int row) const { return resolved()(row); }
  SHOAL_FN RowsListed resolved() const {
    const IndexRange range = minibatch.range();
    return {minibatch.order + range.begin + shoal::min(first, range.size()), range.size() - first};
  }
};

/// A last layer's products.
struct OutputRows {
  float* sums;
  const float* parameters;
  Layer layer;

  /// Adds the biases, so call it once for a row.
  SHOAL_FN Outputs<float> finish(int row) const {
    const Outputs<float> outputs{sums + static_cast<std::size_t>(row) * padded(layer.width())};
    for (int k = 0; k < layer.width(); ++k)
      outputs[k] = (k < layer.outputs ? outputs[k] : 0) + parameters[layer.biases + k];
    return outputs;
  }
};

}  // namespace shoal::kernels::layered
