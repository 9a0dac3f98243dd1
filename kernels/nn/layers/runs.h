// Moving runs of values between matrices whose rows are laid out differently, and need not be aligned.
#pragma once

#include "kernels/nn/layer.h"

namespace shoal::kernels {

/// Reads row[column], or a vector from there on. Columns outside `valid` read as 0.
template <class F>
SHOAL_FN F load_within(const float* row, int column, IndexRange valid) {
  constexpr int kCount = sizeof(F) / sizeof(float);
  if (column >= valid.begin && column + kCount <= valid.end) return load<F>(row + column);
  float values[kCount] = {};
  for (int i = shoal::max(column, valid.begin); i < shoal::min(column + kCount, valid.end); ++i)
    values[i - column] = row[i];
  return load<F>(values);
}

/// Writes only the columns below `end`.
template <class F>
SHOAL_FN void store_below(float* row, int column, int end, F value) {
  constexpr int kCount = sizeof(F) / sizeof(float);
  if (column + kCount <= end) return store(row + column, value);
  float values[kCount];
  store(values, value);
  for (int i = column; i < end; ++i) row[i] = values[i - column];
}

/// Where the runs of each sample start.
template <class T>
struct Runs {
  SHOAL_FN T* at(std::ptrdiff_t sample, std::ptrdiff_t run) const {
    return first + sample * sample_stride + run * run_stride;
  }

  T* first;
  int sample_stride;
  int run_stride = 0;
};

struct CopyRuns {
  Runs<float> to;
  Runs<const float> from;
  int length;
  int count = 1;  // in each sample

  SHOAL_FN void operator()(int row, const auto& columns) const {
    const int sample = row / count, run = row - sample * count;
    columns.each([&]<class F>(int column, F) {
      store_below(to.at(sample, run), column, length, load_within<F>(from.at(sample, run), column, {0, length}));
    });
  }
};

template <Device D>
void copy_runs(const D& device, int samples, const CopyRuns& copy) {
  if (copy.length > 0 && copy.count > 0) device.each_row(samples * copy.count, copy.length, copy);
}

struct FillWithZeros {
  float* values;

  template <class F>
  SHOAL_FN void operator()(int /*row*/, int index, F /*lanes*/) const {
    store(values + index, F{});
  }
};

/// Appends the inputs that are no part of the observation to the layer's outputs.
template <Device D>
void pass_by(const D& device, const LayerShape& shape, int samples, const float* x, float* y) {
  copy_runs(device, samples,
            {{y + shape.outputs - shape.passed, padded(shape.outputs)},
             {x + shape.inputs - shape.passed, padded(shape.inputs)},
             shape.passed});
}

/// Sets `grad_x` to the gradient of those inputs, and to 0 elsewhere.
template <Device D>
void pass_back(const D& device, const LayerShape& shape, int samples, const float* grad_y, float* grad_x) {
  device.each_value(1, samples * padded(shape.inputs), FillWithZeros{grad_x});
  copy_runs(device, samples,
            {{grad_x + shape.inputs - shape.passed, padded(shape.inputs)},
             {grad_y + shape.outputs - shape.passed, padded(shape.outputs)},
             shape.passed});
}

}  // namespace shoal::kernels
