#include "learn/model.h"

#include "config/policy_settings.h"

namespace shoal::learn {

using kernels::Moments;

Model::Model(kernels::Backend& backend, const Architecture& architecture)
    : backend_(backend),
      shape_(architecture),
      floats_(backend, shape_.parameters + 2 * normalized_inputs() + 2),
      moments_(backend, normalized_inputs() + 1) {}

void Model::upload(const Weights& weights) const {
  std::vector<float> floats = weights.parameters;
  for (const Moments& input : weights.moments)
    floats.push_back(shape_.normalize_observations ? static_cast<float>(input.mean) : 0);
  for (const Moments& input : weights.moments)
    floats.push_back(shape_.normalize_observations ? kernels::scale_for(input.variance) : 1);
  const kernels::ValueScale scale = kernels::value_scale_of(weights.values);
  floats.insert(floats.end(), {scale.mean, scale.spread});
  floats_.upload(backend_, floats);
  std::vector<Moments> moments = weights.moments;
  moments.push_back(weights.values);
  moments_.upload(backend_, moments);
}

kernels::ModelView Model::view() const {
  float* means = floats_.data() + shape_.parameters;
  return {floats_.data(),
          {means, means + normalized_inputs(), shape_.normalize_observations ? kernels::kObservationClip : kInfinity}};
}

kernels::ValueScale* Model::value_scale() const {
  return shape_.normalize_values ? reinterpret_cast<kernels::ValueScale*>(view().normalizer.scale + normalized_inputs())
                                 : nullptr;
}

std::unique_ptr<kernels::Network> Model::make_network(kernels::NetworkLoad load) const {
  std::unique_ptr<kernels::Network> network = backend_.make_network(backend_, shape_, view(), load);
  network->parameters_changed();
  return network;
}

void Model::copy_from(const Model& other) const {
  floats_.copy_from(backend_, other.floats_);
  moments_.copy_from(backend_, other.moments_);
}

void Model::find_not_finite(int* found) const {
  backend_.find_not_finite({1, static_cast<int>(floats_.size()), floats_.data(), nullptr}, found);
}

Weights Model::download() const {
  Weights weights{shape_, floats_.download(backend_), moments_.download(backend_)};
  // A file holds the variance that gives the scale in force. Loaded weights keep their own until they are trained.
  const float* scales = &weights.parameters[shape_.parameters + normalized_inputs()];
  for (int input = 0; input < normalized_inputs() && shape_.normalize_observations; ++input) {
    Moments& moments = weights.moments[input];
    const auto error = [&](double variance) { return std::abs(kernels::scale_for(variance) - scales[input]); };
    if (error(moments.scaling_variance()) < error(moments.variance)) moments.variance = moments.scaling_variance();
  }
  weights.parameters.resize(shape_.parameters);
  weights.values = weights.moments.back();
  weights.moments.pop_back();
  return weights;
}

void Model::list(Inventory& inventory, const std::string& name) const {
  inventory.add_parameters(name, floats_.data(), shape_, {0, shape_.parameters});
  // Deriving these from the moments again might round differently from the device.
  inventory.add_shared(name + ".scaling", view().normalizer.mean, {2 * normalized_inputs() + 2});
  inventory.add_shared(name + ".moments", reinterpret_cast<double*>(moments()),
                       {normalized_inputs() + 1, kernels::kTerms<Moments>});
}

Weights starting_weights(const config::PolicySettings& policy, std::uint64_t seed) {
  if (policy.loaded) return *policy.loaded;
  return initial_weights(policy.architecture, seed, policy.team.groups.front(), policy.ppo.initial_std);
}

}  // namespace shoal::learn
