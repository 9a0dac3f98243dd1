// A policy's networks on the host.
#pragma once

#include <string>
#include <vector>

#include "common/network_shape.h"
#include "common/normalizer.h"

namespace shoal::learn {

inline constexpr int kMaxWidth = 16'384;

/// By kernels::Activation.
inline std::vector<std::string> activation_names() { return {"tanh", "relu"}; }

struct Architecture {
  kernels::NetworkShape shape() const;
  bool operator==(const Architecture&) const = default;

  int observation_size = 0;
  std::vector<int> choices = {};  // by head
  std::vector<int> hidden = {64, 64};
  kernels::Activation activation = kernels::Activation::kTanh;
  bool normalize_observations = true;
};

/// Such as "more than 64 hidden layers", or empty. Only an architecture within the limits has a shape.
std::string exceeded_limit(const Architecture& architecture);

struct Weights {
  Architecture architecture;
  std::vector<float> parameters;          // as its shape lays them out
  std::vector<kernels::Moments> moments;  // [observation_size]
};

std::uint64_t hash_of(const Weights& weights);

/// Orthogonal weights (Saxe et al., 2014) and zero biases, with the same bits on any machine. The actor starts nearly
/// uniform. `stream` tells the policies of one seed apart.
Weights initial_weights(const Architecture& architecture, std::uint64_t seed, int stream);

}  // namespace shoal::learn
