#include "learn/weights_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "config/scalars.h"
#include "config/wording.h"
#include "run/json.h"
#include "run/run_folder.h"
#include "run/safetensors.h"

namespace shoal::learn {
namespace {

using kernels::Layer;
using run::Safetensors;

constexpr const char* kFormat = "shoal-policy";
constexpr const char* kVersion = "1";
constexpr std::size_t kMaxFileBytes = std::size_t{4} << 30;

/// Calls `visit(tensor name, shape, offset of the first row, stride of the rows)` for each weight matrix and bias.
void for_each_tensor(const std::string& policy, const kernels::NetworkShape& shape, const auto& visit) {
  for (const kernels::Net net : {kernels::kActor, kernels::kCritic}) {
    int depth = 0;
    for (const Layer& layer : shape.layers[net]) {
      const std::string prefix = fmt::format("{}.{}.{}.", policy, net == kernels::kActor ? "actor" : "critic", depth++);
      visit(prefix + "weight", Safetensors::Shape{layer.outputs, layer.inputs}, layer.weights, layer.stride());
      visit(prefix + "bias", Safetensors::Shape{layer.outputs}, layer.biases, 1);
    }
  }
}

std::int64_t row_length(const Safetensors::Shape& shape) { return shape.size() == 2 ? shape[1] : 1; }

nlohmann::json put_policy(Safetensors& file, const std::string& name, const Weights& weights) {
  const Architecture& architecture = weights.architecture;
  for_each_tensor(
      name, architecture.shape(), [&](const std::string& tensor, const auto& shape, int offset, int stride) {
        std::vector<float> values;
        for (std::int64_t row = 0; row < shape[0]; ++row) {
          std::copy_n(&weights.parameters[offset + row * stride], row_length(shape), std::back_inserter(values));
        }
        file.put(tensor, shape, values);
      });
  std::vector<double> means;
  std::vector<double> variances;
  for (const kernels::Moments& moments : weights.moments) {
    means.push_back(moments.mean);
    variances.push_back(moments.variance);
  }
  file.put(name + ".observation.mean", {architecture.observation_size}, means);
  file.put(name + ".observation.variance", {architecture.observation_size}, variances);
  file.put(name + ".observation.count", {1}, std::vector{weights.moments.front().count});
  return {{"observation_size", architecture.observation_size},
          {"choices", architecture.choices},
          {"hidden", architecture.hidden},
          {"activation", activation_names()[static_cast<int>(architecture.activation)]},
          {"normalize_observations", architecture.normalize_observations}};
}

int positive_int(const nlohmann::json& number) {
  if (number.is_number_unsigned() && number > 0 && number <= 1 << 30) return number;
  throw ConfigError("its description of a policy has a size out of range");
}

Architecture get_architecture(const nlohmann::json& description) {
  const std::vector<std::string> activations = activation_names();
  const auto activation = std::ranges::find(activations, description.at("activation").get<std::string>());
  if (activation == activations.end()) throw ConfigError("it uses an unknown activation");
  Architecture architecture{positive_int(description.at("observation_size")),
                            {},
                            {},
                            static_cast<kernels::Activation>(activation - activations.begin()),
                            description.at("normalize_observations")};
  for (const auto& size : description.at("choices")) architecture.choices.push_back(positive_int(size));
  for (const auto& size : description.at("hidden")) architecture.hidden.push_back(positive_int(size));
  const std::string excess = architecture.choices.empty() ? "no actions" : exceeded_limit(architecture);
  if (!excess.empty()) throw ConfigError("it describes a network with " + excess);
  return architecture;
}

template <class T>
std::vector<T> get_finite(const Safetensors& file, const std::string& tensor, const Safetensors::Shape& shape) {
  std::vector<T> values = file.get<T>(tensor, shape);
  if (std::ranges::all_of(values, [](T value) { return std::isfinite(static_cast<float>(value)); })) return values;
  throw ConfigError(fmt::format("its tensor {} holds a value that is not finite", tensor));
}

Weights get_policy(const Safetensors& file, const std::string& name, const nlohmann::json& description) {
  if (!config::is_name(name)) throw ConfigError(fmt::format("{} is not a policy's name", config::quote(name)));
  Weights weights{get_architecture(description), {}, {}};
  const kernels::NetworkShape network = weights.architecture.shape();
  for_each_tensor(name, network, [&](const std::string& tensor, const auto& shape, int offset, int stride) {
    const std::vector<float> values = get_finite<float>(file, tensor, shape);
    weights.parameters.resize(offset + shape[0] * stride);  // grows only by what the file really holds
    for (std::int64_t row = 0; row < shape[0]; ++row) {
      std::copy_n(&values[row * row_length(shape)], row_length(shape), &weights.parameters[offset + row * stride]);
    }
  });
  weights.parameters.resize(network.parameters);
  const auto means = get_finite<double>(file, name + ".observation.mean", {network.observation_size});
  const auto variances = get_finite<double>(file, name + ".observation.variance", {network.observation_size});
  const double count = get_finite<double>(file, name + ".observation.count", {1}).front();
  if (count < 0 || std::ranges::min(variances) < 0) throw ConfigError("it holds a negative variance or count");
  for (int i = 0; i < network.observation_size; ++i) weights.moments.push_back({count, means[i], variances[i]});
  return weights;
}

WeightsByName get_policies(Safetensors file) {
  if (file.metadata["format"] != kFormat) throw ConfigError("shoal did not write it");
  if (file.metadata["version"] != kVersion) {
    throw ConfigError(fmt::format("it has format version {}, and this shoal reads {}; upgrade shoal",
                                  config::quote(file.metadata["version"]), kVersion));
  }
  WeightsByName policies;
  try {
    const nlohmann::json descriptions = run::parse_json(file.metadata["policies"]);
    for (const auto& [name, description] : descriptions.items()) policies[name] = get_policy(file, name, description);
  } catch (const nlohmann::json::exception&) {
    throw ConfigError("its description of the policies is damaged");
  }
  return policies;
}

}  // namespace

void save_weights(const std::filesystem::path& file, const WeightsByName& policies) {
  Safetensors tensors;
  nlohmann::json descriptions = nlohmann::json::object();
  for (const auto& [name, weights] : policies) descriptions[name] = put_policy(tensors, name, weights);
  tensors.metadata = {{"format", kFormat}, {"version", kVersion}, {"policies", descriptions.dump()}};
  run::replace_file(file, tensors.serialize());
}

WeightsByName load_weights(const std::filesystem::path& path) {
  std::error_code unreadable;
  const auto file = std::filesystem::is_directory(path, unreadable) ? path / run::RunFolder::kWeights : path;
  const std::string bytes = run::read_file(file, kMaxFileBytes);
  try {
    return get_policies(Safetensors::parse(bytes));
  } catch (const ConfigError& error) {
    throw ConfigError(fmt::format("cannot use {}: {}", file.string(), error.what()));
  }
}

const Weights& pick_weights(const WeightsByName& policies, const std::string& name) {
  if (name.empty() && policies.size() == 1) return policies.begin()->second;
  if (const auto found = policies.find(name); found != policies.end()) return found->second;
  std::vector<std::string> names;
  for (const auto& policy : policies) names.push_back(policy.first);
  const std::string fault = name.empty() ? "name a policy" : "no policy with weights is named " + config::quote(name);
  throw ConfigError(fault + "; " + config::suggest(name, names));
}

}  // namespace shoal::learn
