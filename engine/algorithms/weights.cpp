#include "engine/algorithms/weights.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/base/hash.h"

namespace shoal::engine {
namespace {

// Vectors are orthogonal only within blocks of this size, which bounds the cubic cost for very wide layers.
constexpr int kOrthogonalBlock = 256;

/// Gram-Schmidt on normal draws, along the rows or the columns, whichever are fewer.
void fill_orthogonal(const kernels::Linear& layer, double gain, std::uint64_t seed, int stream, float* weights) {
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

/// For each observed value of `to`, the index of a value of `from` that means the same; empty where they do not match.
std::vector<int> match_values(const Architecture& from, const Architecture& to) {
  if (from.entity_sets.empty() || from.entity_sets.size() != to.entity_sets.size()) return {};
  std::vector<int> sources;
  int next = 0;
  const auto take_own = [&](int end) {
    while (next < end) sources.push_back(next++);
  };
  for (std::size_t index = 0; index < from.entity_sets.size(); ++index) {
    const EntitySet &before = from.entity_sets[index], &after = to.entity_sets[index];
    take_own(before.first);
    if (std::ssize(sources) != after.first || before.size != after.size || before.presence != after.presence) return {};
    if (before.count == 0 && after.count > 0) return {};  // nothing has been learned of them
    for (int value = 0; value < after.count * after.size; ++value) sources.push_back(before.first + value % after.size);
    next += before.count * before.size;
  }
  take_own(from.observation_size);
  return std::ssize(sources) == to.observation_size ? sources : std::vector<int>{};
}

}  // namespace

void PolicyWeights::set_statistics(std::vector<kernels::Moments> all, std::span<const float> scales) {
  values = all.back();
  all.pop_back();
  moments = std::move(all);
  // Keep the variance that gives the scale in use: `scaling_variance()` after training, and before it the loaded value.
  for (std::size_t index = 0; index < moments.size() && architecture.normalize_observations; ++index) {
    kernels::Moments& input = moments[index];
    const auto error = [&](double variance) { return std::abs(kernels::scale_for(variance) - scales[index]); };
    if (error(input.scaling_variance()) < error(input.variance)) input.variance = input.scaling_variance();
  }
}

std::uint64_t hash_of(const PolicyWeights& weights) {
  return hash_values<float>(weights.parameters, hash_values<kernels::Moments>(weights.moments));
}

PolicyWeights initial_weights(const Architecture& architecture, std::uint64_t seed, int stream,
                              float initial_constant) {
  const kernels::NetworkShape shape(architecture);
  PolicyWeights weights{architecture, std::vector<float>(shape.parameters()),
                        std::vector<kernels::Moments>(shape.observation_size + shape.state_size)};
  float* parameters = weights.parameters.data();
  for (const auto& tensor : shape.table.tensors) {
    if (tensor.shape.size() == 1) std::fill_n(parameters + tensor.offset, tensor.shape[0], tensor.initial);
  }
  for (const auto& [linear, gain] : shape.table.orthogonal) {
    fill_orthogonal(linear, gain, seed, stream, parameters + linear.weights);
    std::fill_n(parameters + linear.biases + linear.outputs, linear.constants, shoal::log(initial_constant));
  }
  // A matrix may have parts that belong to no tensor, and so must be 0.
  std::vector<float> named(weights.parameters.size());
  for (const auto& tensor : shape.table.tensors) {
    for (std::int64_t i = 0; i < tensor.size(); ++i) named[tensor.index_of(i)] = parameters[tensor.index_of(i)];
  }
  weights.parameters = std::move(named);
  return weights;
}

std::optional<PolicyWeights> with_entities(const PolicyWeights& weights, const Architecture& wanted,
                                           bool needs_critics) {
  const Architecture& found = weights.architecture;
  const std::vector<int> sources = match_values(found, wanted);
  if (sources.empty() || found.entity_sets == wanted.entity_sets) return {};
  PolicyWeights resized{found, {}, {}, weights.values};
  resized.architecture.observation_size = wanted.observation_size;
  resized.architecture.observation_shape = wanted.observation_shape;
  resized.architecture.entity_sets = wanted.entity_sets;
  if (!fault_of(resized.architecture).empty()) return {};
  for (const int source : sources) resized.moments.push_back(weights.moments[source]);
  resized.moments.insert(resized.moments.end(), weights.moments.begin() + found.observation_size,
                         weights.moments.end());

  const kernels::NetworkShape before(found), after(resized.architecture);
  resized.parameters.resize(after.parameters());
  for (int net = 0; net < after.net_count(); ++net) {
    const kernels::Net &old_net = before.nets[net], &new_net = after.nets[net];
    const bool attends = !old_net.layers.empty() && old_net.layers.front().spec.kind == "attention";
    if (attends || !after.observes(net)) {
      std::copy_n(&weights.parameters[old_net.parameters.begin], old_net.parameters.size(),
                  &resized.parameters[new_net.parameters.begin]);
    } else if (net == kernels::kActor || needs_critics) {
      return {};
    }
  }
  return resized;
}

}  // namespace shoal::engine
