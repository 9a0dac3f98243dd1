#include "engine/algorithms/model.h"

#include "kernels/fused/networks.h"

namespace shoal::engine {

using kernels::Moments;

Model::Model(kernels::Backend backend, const Architecture& architecture)
    : backend_(backend),
      shape_(architecture),
      floats_(backend, shape_.parameters() + 2 * normalized_inputs() + 2),
      moments_(backend, normalized_inputs() + 1),
      parameters_{floats_.data(), shape_.parameters(), shape_.table.linears} {}

void Model::upload(const PolicyWeights& weights) const {
  std::vector<float> floats = weights.parameters;
  for (const Moments& input : weights.moments)
    floats.push_back(shape_.normalize_observations ? static_cast<float>(input.mean) : 0);
  for (const Moments& input : weights.moments)
    floats.push_back(shape_.normalize_observations ? kernels::scale_for(input.variance) : 1);
  const ValueScale scale = ValueScale::of(weights.values);
  floats.insert(floats.end(), {scale.mean, scale.deviation});
  floats_.upload(backend_, floats);
  std::vector<Moments> moments = weights.moments;
  moments.push_back(weights.values);
  moments_.upload(backend_, moments);
  refresh();
}

kernels::Normalizer Model::normalizer() const {
  float* means = floats_.data() + shape_.parameters();
  return {means, means + normalized_inputs(), shape_.normalize_observations ? kernels::kObservationClip : kInfinity};
}

ValueScale* Model::value_scale() const {
  return shape_.normalize_values ? reinterpret_cast<ValueScale*>(normalizer().scale + normalized_inputs()) : nullptr;
}

std::unique_ptr<kernels::Network> Model::make_network(kernels::NetworkLoad load) {
  return SHOAL_DISPATCH(backend_, kernels::make_network)(backend_, view(), load);
}

void Model::refresh() const {
  SHOAL_DISPATCH(backend_, kernels::refresh_copies)(backend_, parameters_);
  if (target_.size > 0) SHOAL_DISPATCH(backend_, kernels::refresh_copies)(backend_, target_);
}

kernels::Parameters& Model::target() {
  if (target_.size > 0) return target_;
  target_values_ = {backend_, static_cast<std::size_t>(shape_.parameters())};
  return target_ = {target_values_.data(), shape_.parameters(), shape_.table.linears};
}

void Model::reset_target() {
  backend_.queue.copy({target().values, parameters_.values, target_values_.size()});
  refresh();
}

void Model::add_target_to(StateDict& state_dict, const std::string& name) const {
  state_dict.add_parameters(name + ".target", target_.values, shape_.table, {0, target_.size});
}

void Model::copy_from(const Model& other) const {
  floats_.copy_from(backend_, other.floats_);
  moments_.copy_from(backend_, other.moments_);
  refresh();
}

void Model::find_not_finite(int* found) const {
  kernels::find_not_finite(backend_, {1, static_cast<int>(floats_.size()), floats_.data()}, found);
}

PolicyWeights Model::download() const {
  PolicyWeights weights{shape_, floats_.download(backend_), {}};
  weights.set_statistics(moments_.download(backend_),
                         std::span(weights.parameters).subspan(shape_.parameters() + normalized_inputs()));
  weights.parameters.resize(shape_.parameters());
  return weights;
}

void Model::add_to(StateDict& state_dict, const std::string& name) const {
  state_dict.add_parameters(name, floats_.data(), shape_.table, {0, shape_.parameters()});
  // The scales are saved too, since the host might round them differently if it derived them from the moments.
  state_dict.add_shared(name + ".scaling", normalizer().mean, {2 * normalized_inputs() + 2});
  state_dict.add_shared(name + ".moments", reinterpret_cast<double*>(moments()),
                        {normalized_inputs() + 1, kernels::kTerms<Moments>});
}

}  // namespace shoal::engine
