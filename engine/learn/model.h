#pragma once

#include "backend.h"
#include "learn/weights.h"

namespace shoal::config {
struct PolicySettings;
}

namespace shoal::learn {

/// A policy's weights on one device.
class Model {
 public:
  Model(kernels::Backend& backend, const Weights& weights);

  const kernels::NetworkShape& shape() const { return shape_; }
  bool normalizes() const { return architecture_.normalize_observations; }
  kernels::ModelView view() const;
  kernels::Moments* moments() const { return moments_.data(); }

  std::unique_ptr<kernels::Network> make_network(kernels::NetworkLoad load) const;
  Weights download() const;

 private:
  kernels::Backend& backend_;
  Architecture architecture_;
  kernels::NetworkShape shape_;
  kernels::Buffer<float> parameters_;
  kernels::Buffer<kernels::Moments> moments_;
  kernels::Buffer<float> mean_, scale_;
};

/// The loaded weights, or else seeded ones. Refuses a policy whose actions no network can take.
Weights starting_weights(const config::PolicySettings& policy, std::uint64_t seed);

}  // namespace shoal::learn
