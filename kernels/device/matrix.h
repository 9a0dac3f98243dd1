// Matrices as devices hold them: [row][padded(width)], with zeros in the padding.
#pragma once

#include <climits>
#include <map>

#include "kernels/device/backend.h"

namespace shoal::kernels {

/// Rows are padded to a multiple of this: a CPU vector, and 16 bytes of bf16.
inline constexpr int kRowPadding = 8;

SHOAL_FN constexpr int padded(int width) { return round_up(width, kRowPadding); }

/// Where the weights and biases of y = W x + b lie among the parameters.
struct Linear {
  int inputs, outputs;
  int constants;  // further outputs that are only a bias, such as log standard deviations
  int weights;    // offset of [outputs][padded(inputs)]
  int biases;     // offset of [padded(width())]

  SHOAL_FN int stride() const { return padded(inputs); }
  SHOAL_FN int width() const { return outputs + constants; }
};

/// A flat vector of parameters, with the copies that products read. A device's `prepare` makes the copy that it needs.
struct Parameters {
  void keep_rounded(Backend backend) {
    if (rounded.size() == 0) rounded = {backend, static_cast<std::size_t>(size)};
  }

  float* values;
  int size;
  std::vector<Linear> linears;
  Buffer<std::uint16_t> rounded = {};            // to bf16, for tensor cores
  std::map<int, Buffer<float>> transposed = {};  // for the CPU, by `Linear::weights`: [stride][padded(width)]
};

/// A loss sums a few terms over its samples. They are stored after the parameters' gradient, and all-reduced with it.
/// The first term counts the samples, the last is the critic's loss, and each loss defines the terms in between.
inline constexpr int kLossTerms = 6;
inline constexpr int kSampleCount = 0;
inline constexpr int kCriticTerm = kLossTerms - 1;

template <class F>
struct LossSums {
  F terms[kLossTerms] = {};
};

/// Sums over samples for a range of the parameters, followed by the loss terms.
struct Gradient {
  float* sums;
  IndexRange parameters;

  float* at(int offset) const { return sums + (offset - parameters.begin); }
  float* terms() const { return sums + parameters.size(); }
  int size() const { return parameters.size() + kLossTerms; }
};

/// The activations that hand-tuned kernels know.
enum class FastActivation { kTanh, kRelu };

/// Eight consecutive values of a row, moved in whole 16-byte loads and stores.
template <class T>
struct alignas(16) Vec8 {
  T values[kRowPadding];
};

template <class T, class Value>
SHOAL_FN void store_vec8(T* matrix, int index, const Value& value) {
  Vec8<T> vector;
  SHOAL_UNROLL
  for (int i = 0; i < kRowPadding; ++i) vector.values[i] = static_cast<T>(value(i));
  reinterpret_cast<Vec8<T>*>(matrix)[index] = vector;
}

/// Fills a row with `value(column)`, and its padding with zeros.
template <class T, class Value>
SHOAL_FN void store_row(T* matrix, int row, int width, const Value& value) {
  const int vectors = padded(width) / kRowPadding;
  for (int vector = 0; vector < vectors; ++vector) {
    const int first = vector * kRowPadding;
    store_vec8(matrix, row * vectors + vector, [&](int i) { return first + i < width ? value(first + i) : 0.f; });
  }
}

/// Calls `visit(0)`, `visit(1)` and so on, unrolled, so that small arrays stay in registers.
template <int kCount, class Visit>
SHOAL_FN void repeat(const Visit& visit) {
  SHOAL_UNROLL
  for (int index = 0; index < kCount; ++index) visit(index);
}

/// `F` is a float, or a CPU vector of floats.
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

/// The column index of each lane of an F that starts at `column`.
template <class F>
SHOAL_FN IntOf<F> columns_from(int column) {
#ifndef __CUDACC__
  if constexpr (!std::is_same_v<F, float>) return detail::kLaneIndex + column;
#endif
  return splat<IntOf<F>>(column);
}

/// One sample's network outputs, which lie `kStride` elements apart. `F` is a float, or lanes of samples.
template <class F, int kStride = 1>
struct Outputs {
  F* first;

  SHOAL_FN F& operator[](int index) const { return first[index * kStride]; }
  SHOAL_FN Outputs from(int index) const { return {&(*this)[index]}; }
};

/// The products of a net's last layer, which still lack their biases.
struct OutputRows {
  float* sums;
  const float* biases;
  Linear linear;
};

// A source maps each row of a chunk to a row of some larger array, or to -1 for none.

struct RowsInOrder {
  int first;

  SHOAL_FN int operator()(int row) const { return first + row; }
};

struct RowsListed {
  const int* list;
  int count = INT_MAX;  // later rows give -1

  SHOAL_FN int operator()(int row) const { return row < count ? list[row] : -1; }
};

}  // namespace shoal::kernels
