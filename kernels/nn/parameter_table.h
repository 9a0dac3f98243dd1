#pragma once

#include <string>
#include <utility>

#include "kernels/device/matrix.h"

namespace shoal::kernels {

/// Where each tensor of a policy lies in its flat vector of parameters, its name in files, and its initialisation.
struct ParameterTable {
  struct Tensor {
    std::string name;
    std::vector<std::int64_t> shape;  // without the padding
    int offset, stride;               // `stride` is between rows
    float initial = 0;                // the initial value, unless the tensor is initialised as orthogonal

    std::int64_t row_length() const { return shape.size() == 2 ? shape[1] : 1; }
    std::int64_t size() const { return shape[0] * row_length(); }
    /// Where one of its values, counted without the padding, lies among the parameters.
    std::int64_t index_of(std::int64_t value) const {
      return offset + value / row_length() * stride + value % row_length();
    }
  };

  struct Orthogonal {
    Linear linear;
    double gain;
  };

  /// Adds PREFIX.weightSUFFIX, which starts orthogonal, and PREFIX.biasSUFFIX.
  Linear add_linear(int inputs, int outputs, double gain, const std::string& suffix = "") {
    const Linear linear = place_linear(inputs, outputs, 0, gain);
    name_rows(linear, {0, outputs}, suffix);
    return linear;
  }

  /// Adds PREFIX.NAME, and returns its offset.
  int add_vector(const std::string& name, int length, float initial) {
    tensors.push_back({prefix + "." + name, {length}, take(padded(length)), 1, initial});
    return tensors.back().offset;
  }

  /// The two halves of `add_linear`, for a matrix whose rows are saved as several tensors.
  Linear place_linear(int inputs, int outputs, int constants, double gain) {
    const int weights = take(std::int64_t{outputs} * padded(inputs));
    linears.push_back({inputs, outputs, constants, weights, take(padded(outputs + constants))});
    orthogonal.push_back({linears.back(), gain});
    return linears.back();
  }
  void name_rows(const Linear& linear, IndexRange rows, const std::string& suffix = "") {
    const int weights = linear.weights + rows.begin * linear.stride();
    tensors.push_back({prefix + ".weight" + suffix, {rows.size(), linear.inputs}, weights, linear.stride()});
    tensors.push_back({prefix + ".bias" + suffix, {rows.size()}, linear.biases + rows.begin, 1});
  }

  static constexpr int kMaxSize = 1 << 28;

  std::string prefix;  // of the tensors that are added next
  int size = 0;        // with the padding; it saturates just above kMaxSize
  std::vector<Tensor> tensors;
  std::vector<Linear> linears;
  std::vector<Orthogonal> orthogonal;

 private:
  int take(std::int64_t count) {
    return std::exchange(size, static_cast<int>(std::min<std::int64_t>(size + count, kMaxSize + 1)));
  }
};

}  // namespace shoal::kernels
