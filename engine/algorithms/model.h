#pragma once

#include "engine/algorithms/state_dict.h"
#include "engine/algorithms/value_fit.h"
#include "engine/algorithms/weights.h"
#include "kernels/nn/network.h"

namespace shoal::engine {

/// A policy's weights on one device. Make its networks first, and then upload the weights.
class Model {
 public:
  Model(kernels::Backend backend, const Architecture& architecture);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  std::unique_ptr<kernels::Network> make_network(kernels::NetworkLoad load);

  void upload(const PolicyWeights& weights) const;
  PolicyWeights download() const;
  /// `other` has the same shape.
  void copy_from(const Model& other) const;
  /// Refreshes the device's copies of the parameters. `upload`, `copy_from` and an Optimizer do this themselves.
  void refresh() const;

  const kernels::NetworkShape& shape() const { return shape_; }
  kernels::Parameters& parameters() { return parameters_; }
  /// Of the target networks. The first call allocates them, and so must come before the weights are uploaded.
  kernels::Parameters& target();
  /// Makes the target networks a copy of the learned ones.
  void reset_target();
  void add_target_to(StateDict& state_dict, const std::string& name) const;
  kernels::ModelView view() { return {shape_, parameters_, normalizer()}; }
  int normalized_inputs() const { return shape_.observation_size + shape_.state_size; }
  kernels::Normalizer normalizer() const;
  kernels::Moments* moments() const { return moments_.data(); }
  kernels::Moments* value_moments() const { return moments() + normalized_inputs(); }
  /// Null unless it normalises values.
  ValueScale* value_scale() const;

  /// Sets `*found`, on the device, to 1 if a weight or a statistic is infinite or NaN.
  void find_not_finite(int* found) const;
  void add_to(StateDict& state_dict, const std::string& name) const;

 private:
  kernels::Backend backend_;
  kernels::NetworkShape shape_;
  kernels::Buffer<float> floats_;              // the parameters, the inputs' means and scales, the value scale
  kernels::Buffer<kernels::Moments> moments_;  // of the inputs, then of the values
  kernels::Parameters parameters_;
  kernels::Buffer<float> target_values_;
  kernels::Parameters target_{};
};

}  // namespace shoal::engine
