// Random weights and rollouts, in the forms that the reference and the kernels take.
#pragma once

#include "engine/algorithms/model.h"
#include "support/fixtures.h"
#include "support/reference.h"

namespace shoal::test {

/// For `Architecture::actor`, which the critic follows.
inline kernels::LayerList layers(std::vector<int> hidden, int gru_size = 0) {
  return kernels::ShortForm{std::move(hidden), gru_size}.layers();
}

std::string describe(const engine::Architecture& network);

/// Far enough from their start that every term of a gradient matters.
engine::PolicyWeights random_weights(const engine::Architecture& architecture, Dice& dice);

/// The reference's inputs for a row's observation.
reference::Vector inputs_for(const engine::PolicyWeights& weights, const float* observation, int row);

/// Of a layer's gradient, in relative Euclidean norm, for kernels of that description.
double gradient_tolerance(const std::string& kernels, const engine::Architecture& architecture);

/// Compares each tensor in a range of the parameters, at whose start `actual` begins. The padding must be 0.
void expect_close_by_tensor(const kernels::ParameterTable& table, kernels::IndexRange range,
                            const std::vector<float>& actual, const reference::Vector& expected, double tolerance);

/// Compares a gradient with central differences of `loss`.
void expect_slopes(const reference::Network& network,
                   const std::function<reference::Loss(const reference::Network&)>& loss);

/// Keeps copies of host arrays on a device.
class DeviceArrays {
 public:
  explicit DeviceArrays(kernels::Backend backend) : backend_(backend) {}

  template <class T>
  T* put(const std::vector<T>& values) {
    const auto buffer = std::make_shared<kernels::Buffer<T>>(backend_, values);
    buffers_.push_back(buffer);
    return buffer->data();
  }

  template <class T>
  std::vector<T> get(const T* from, std::size_t count) const {
    std::vector<T> values(count);
    if (count > 0) backend_.queue.download(values.data(), from, count * sizeof(T));
    return values;
  }

 private:
  kernels::Backend backend_;
  std::vector<std::shared_ptr<void>> buffers_;
};

/// A stochastic policy's rollout. The probability ratios fall on both sides of the clip range, but not on its edges.
/// Over several steps, episodes terminate, are truncated and are left.
struct Problem {
  /// With several heads there are masks, and `forced_percent` of them allow a single action.
  Problem(const engine::Architecture& architecture, int rows, int steps = 1, int forced_percent = 0);

  /// Of every frame, without an action.
  reference::Sample observed(int frame, int row) const;
  kernels::Rollout load(DeviceArrays& arrays) const;

  Dice dice{7};
  engine::PolicyWeights weights;
  reference::Network network;
  kernels::Frames frames;
  int rows, forced_percent, agents;
  std::vector<float> observations, states;     // of all frames
  std::vector<std::uint8_t> outcomes;          // [step][row]
  std::vector<reference::Sequence> sequences;  // by row

 private:
  void add_sequence(int row);
  void choose_action(reference::Sample& sample);
};

}  // namespace shoal::test
