#pragma once

#include "backend.h"
#include "learn/inventory.h"
#include "learn/weights.h"

namespace shoal::config {
struct PolicySettings;
}

namespace shoal::learn {

/// A policy's weights on one device.
class Model {
 public:
  /// All zeros, until `upload` or `copy_from`.
  Model(kernels::Backend& backend, const Architecture& architecture);
  Model(kernels::Backend& backend, const Weights& weights) : Model(backend, weights.architecture) { upload(weights); }

  void upload(const Weights& weights) const;

  const kernels::NetworkShape& shape() const { return shape_; }
  kernels::ModelView view() const;
  kernels::Moments* moments() const { return moments_.data(); }
  kernels::Moments* value_moments() const { return moments() + normalized_inputs(); }
  /// Null unless it normalises values.
  kernels::ValueScale* value_scale() const;

  std::unique_ptr<kernels::Network> make_network(kernels::NetworkLoad load) const;
  /// `other` has the same shape.
  void copy_from(const Model& other) const;
  /// Sets `*found`, on the device, to 1 if a weight or a statistic is infinite or NaN.
  void find_not_finite(int* found) const;
  Weights download() const;
  void list(Inventory& inventory, const std::string& name) const;

 private:
  int normalized_inputs() const { return shape_.observation_size + shape_.state_size; }

  kernels::Backend& backend_;
  kernels::NetworkShape shape_;
  kernels::Buffer<float> floats_;              // the parameters, the inputs' means and scales, the value scale
  kernels::Buffer<kernels::Moments> moments_;  // of the inputs, then of the values
};

/// The loaded weights, or else seeded ones.
Weights starting_weights(const config::PolicySettings& policy, std::uint64_t seed);

}  // namespace shoal::learn
