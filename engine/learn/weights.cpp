#include "learn/weights.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "run/hash.h"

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

std::string fault_of(const Architecture& network) {
  if (network.hidden.size() > kMaxHiddenLayers) return fmt::format("more than {} hidden layers", kMaxHiddenLayers);
  if (network.choices.size() > detail::kMaxHeads) return fmt::format("more than {} heads", detail::kMaxHeads);
  if (network.choices.empty() == (network.continuous_size == 0) || network.observation_size == 0)
    return "no inputs, or not one kind of action";
  if (network.continuous_size > 0 && !(network.low < network.high && std::isfinite(network.high - network.low)))
    return "bad bounds";
  if (network.gru_size % kernels::kRowPadding != 0 || network.q_critics > 2 ||
      (network.shared_layers && network.state_size > 0) ||
      (network.deterministic() &&
       (network.continuous_size == 0 || network.gru_size > 0 || network.state_size > 0 || network.shared_layers))) {
    return "options that do not go together";
  }

  // No net is larger than one with the most inputs and outputs.
  std::vector<std::int64_t> widths{std::int64_t{network.observation_size} + network.agent_ids + network.state_size +
                                   network.continuous_size};
  widths.insert(widths.end(), network.hidden.begin(), network.hidden.end());
  if (network.gru_size > 0) widths.insert(widths.end(), {3 * std::int64_t{network.gru_size}, network.gru_size});
  widths.push_back(
      std::accumulate(network.choices.begin(), network.choices.end(), 2 * std::int64_t{network.continuous_size} + 1));
  if (std::ranges::max(widths) > kMaxLayerInputs) return fmt::format("a layer wider than {}", kMaxLayerInputs);
  std::int64_t parameters = 0;
  for (std::size_t i = 1; i < widths.size(); ++i) parameters += (widths[i - 1] + kernels::kRowPadding) * widths[i];
  return parameters * std::max(1 + network.q_critics, 2) > kMaxParameters
             ? fmt::format("more than {} parameters", kMaxParameters)
             : "";
}

std::vector<TensorPlace> tensors_of(const kernels::NetworkShape& shape) {
  std::vector<TensorPlace> tensors;
  const auto add = [&](const std::string& prefix, const Layer& layer, kernels::IndexRange rows,
                       const char* suffix = "") {
    tensors.push_back({prefix + ".weight" + suffix,
                       {rows.size(), layer.inputs},
                       layer.weights + rows.begin * layer.stride(),
                       layer.stride()});
    tensors.push_back({prefix + ".bias" + suffix, {rows.size()}, layer.biases + rows.begin, 1});
  };
  for (int net = 0; net < shape.nets(); ++net) {
    const kernels::Tower& tower = shape.towers[net];
    const std::string name = std::array{"actor", "critic", "critic2"}.at(net);
    for (std::size_t depth = 0; depth < tower.layers.size(); ++depth) {
      const Layer& layer = tower.layers[depth];
      const bool has_value = shape.shared_layers && depth == shape.hidden.size();
      if (has_value) add(fmt::format("critic.{}", depth), layer, {0, 1});
      add(fmt::format("{}.{}", name, depth), layer, {has_value ? 1 : 0, layer.outputs});
      if (layer.constants > 0)
        tensors.push_back({name + ".log_std", {layer.constants}, layer.biases + layer.outputs, 1});
    }
    for (std::size_t i = 0; i < tower.gru.size(); ++i)
      add(name + ".gru", tower.gru[i], {0, tower.gru[i].outputs}, i == 0 ? "_ih" : "_hh");
  }
  return tensors;
}

std::uint64_t hash_of(const Weights& weights) {
  return run::hash_values<float>(weights.parameters, run::hash_values<kernels::Moments>(weights.moments));
}

Weights initial_weights(const Architecture& architecture, std::uint64_t seed, int stream, float initial_std) {
  constexpr double kActionGain = 0.01;
  const kernels::NetworkShape shape(architecture);
  Weights weights{architecture, std::vector<float>(shape.parameters),
                  std::vector<kernels::Moments>(shape.observation_size + shape.state_size)};
  const auto fill = [&](const Layer& layer, double gain) {
    fill_orthogonal(layer, gain, seed, stream, &weights.parameters[layer.weights]);
  };
  for (const kernels::Tower& tower : shape.towers) {
    for (const Layer& layer : std::span(tower.layers).first(shape.hidden.size())) fill(layer, std::sqrt(2.0));
    for (const Layer& layer : tower.gru) fill(layer, 1);
    Layer last = tower.layers.back();
    fill(last, &tower == &shape.towers[kernels::kActor] ? kActionGain : 1);
    std::fill_n(weights.parameters.begin() + last.biases + last.outputs, last.constants, shoal::log(initial_std));
    last.outputs = 1;
    if (shape.shared_layers) fill(last, 1);  // the value's row
  }
  return weights;
}

}  // namespace shoal::learn
