// A policy's networks on the host.
#pragma once

#include <string>
#include <vector>

#include "common/network_shape.h"
#include "common/normalizer.h"

namespace shoal::learn {

using kernels::Architecture;

inline constexpr int kMaxWidth = 16'384;

/// By kernels::Activation.
inline std::vector<std::string> activation_names() { return {"tanh", "relu"}; }

/// Such as "more than 64 hidden layers", or empty. Only an architecture without a fault has a shape.
std::string fault_of(const Architecture& network);

struct Weights {
  Architecture architecture;
  std::vector<float> parameters;          // as its shape lays them out
  std::vector<kernels::Moments> moments;  // [observation_size + state_size]
  kernels::Moments values = {};           // of the critic's targets, where it normalises them
};

/// Where a tensor's rows lie in the parameters.
struct TensorPlace {
  std::string name;
  std::vector<std::int64_t> shape;
  std::int64_t offset, stride;

  std::int64_t row_length() const { return shape.size() == 2 ? shape[1] : 1; }
};

/// As files name them, without the padding.
std::vector<TensorPlace> tensors_of(const kernels::NetworkShape& shape);

std::uint64_t hash_of(const Weights& weights);

/// Orthogonal weights (Saxe et al., 2014) and zero biases, with the same bits on any machine. The actor starts nearly
/// uniform, or near the middle of its bounds. `stream` tells the policies of one seed apart.
Weights initial_weights(const Architecture& architecture, std::uint64_t seed, int stream, float initial_std = 1);

}  // namespace shoal::learn
