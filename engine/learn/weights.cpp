#include "learn/weights.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "run/hash.h"
#include "sim/team.h"

namespace shoal::learn {
namespace {

using kernels::Layer;

constexpr std::size_t kMaxHiddenLayers = 64;
constexpr std::int64_t kMaxParameters = 1 << 28;
constexpr int kMaxLayerInputs = 1 << 21;  // the draws in one random stream
// Vectors are orthogonal within blocks of this many, which bounds the cubic cost for very wide layers.
constexpr int kOrthogonalBlock = 256;

/// Gram and Schmidt's method on normal draws, along the rows or the columns, whichever are fewer.
void fill_orthogonal(const Layer& layer, double gain, std::uint64_t seed, int stream, float* weights) {
  const bool by_rows = layer.outputs <= layer.inputs;
  const int count = std::min(layer.outputs, layer.inputs);
  const int length = std::max(layer.outputs, layer.inputs);
  std::vector<std::vector<double>> basis;
  for (int index = 0; index < count; ++index) {
    if (index % kOrthogonalBlock == 0) basis.clear();
    kernels::RandomStream<int> random(seed, kernels::Purpose::kWeights, stream, layer.weights, index, 0);
    std::vector<double> vector(length);
    for (double& value : vector) value = random.normal();
    for (const std::vector<double>& earlier : basis) {
      const double overlap = std::inner_product(vector.begin(), vector.end(), earlier.begin(), 0.0);
      for (int i = 0; i < length; ++i) vector[i] -= overlap * earlier[i];
    }
    const double norm = std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 1e-30));
    for (int i = 0; i < length; ++i) {
      vector[i] /= norm;
      weights[by_rows ? index * layer.stride() + i : i * layer.stride() + index] = static_cast<float>(gain * vector[i]);
    }
    basis.push_back(std::move(vector));
  }
}

}  // namespace

kernels::NetworkShape Architecture::shape() const {
  return {observation_size, sim::heads_of(choices), hidden, activation};
}

std::string exceeded_limit(const Architecture& architecture) {
  if (architecture.hidden.size() > kMaxHiddenLayers) return fmt::format("more than {} hidden layers", kMaxHiddenLayers);
  if (architecture.choices.size() > detail::kMaxHeads) return fmt::format("more than {} heads", detail::kMaxHeads);
  std::vector<std::int64_t> widths{architecture.observation_size};
  widths.insert(widths.end(), architecture.hidden.begin(), architecture.hidden.end());
  widths.push_back(std::accumulate(architecture.choices.begin(), architecture.choices.end(), std::int64_t{0}));
  if (std::ranges::max(widths) > kMaxLayerInputs) return fmt::format("a layer wider than {}", kMaxLayerInputs);
  std::int64_t parameters = 0;
  for (std::size_t i = 1; i < widths.size(); ++i) parameters += 2 * (widths[i - 1] + kernels::kRowPadding) * widths[i];
  return parameters > kMaxParameters ? fmt::format("more than {} parameters", kMaxParameters) : "";
}

std::uint64_t hash_of(const Weights& weights) {
  return run::hash_values<float>(weights.parameters, run::hash_values<kernels::Moments>(weights.moments));
}

Weights initial_weights(const Architecture& architecture, std::uint64_t seed, int stream) {
  const kernels::NetworkShape shape = architecture.shape();
  Weights weights{architecture, std::vector<float>(shape.parameters),
                  std::vector<kernels::Moments>(shape.observation_size)};
  for (const kernels::Net net : {kernels::kActor, kernels::kCritic}) {
    for (const Layer& layer : shape.layers[net]) {
      const bool is_output = &layer == &shape.layers[net].back();
      const double gain = !is_output ? std::sqrt(2.0) : net == kernels::kActor ? 0.01 : 1;
      fill_orthogonal(layer, gain, seed, stream, &weights.parameters[layer.weights]);
    }
  }
  return weights;
}

}  // namespace shoal::learn
