#include "learn/model.h"

#include <fmt/format.h>
#include <shoal/error.h>

#include "config/policy_settings.h"

namespace shoal::learn {

Model::Model(kernels::Backend& backend, const Weights& weights)
    : backend_(backend),
      architecture_(weights.architecture),
      shape_(architecture_.shape()),
      parameters_(backend, weights.parameters),
      moments_(backend, weights.moments) {
  std::vector<float> mean;
  std::vector<float> scale;
  for (const kernels::Moments& moments : weights.moments) {
    mean.push_back(normalizes() ? static_cast<float>(moments.mean) : 0);
    scale.push_back(normalizes() ? moments.scale() : 1);
  }
  mean_ = {backend, mean};
  scale_ = {backend, scale};
}

kernels::ModelView Model::view() const {
  return {parameters_.data(), {mean_.data(), scale_.data(), normalizes() ? kernels::kObservationClip : kInfinity}};
}

std::unique_ptr<kernels::Network> Model::make_network(kernels::NetworkLoad load) const {
  std::unique_ptr<kernels::Network> network = backend_.make_network(backend_, shape_, view(), load);
  if (network) network->parameters_changed();  // a back end that only counts memory gives none
  return network;
}

Weights Model::download() const { return {architecture_, parameters_.download(backend_), moments_.download(backend_)}; }

Weights starting_weights(const config::PolicySettings& policy, std::uint64_t seed) {
  if (policy.team.actions.is_continuous()) {
    throw ConfigError(
        fmt::format("the policy {0} has continuous actions, and PPO takes only discrete ones; use the "
                    "environment's discrete actions, or set policies.{0}.mode=random",
                    policy.name));
  }
  return policy.loaded ? *policy.loaded : initial_weights(policy.architecture, seed, policy.team.groups.front());
}

}  // namespace shoal::learn
