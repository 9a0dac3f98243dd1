#include "learn/weights_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "config/scalars.h"
#include "config/wording.h"
#include "run/json.h"
#include "run/run_folder.h"
#include "run/safetensors.h"

namespace shoal::learn {
namespace {

using run::Safetensors;

constexpr const char* kFormat = "shoal-policy";
constexpr const char* kVersion = "1";
constexpr std::size_t kMaxFileBytes = std::size_t{4} << 30;

/// Calls `visit(name, moments)` for each kind that the policy keeps.
void for_each_statistic(auto& weights, const auto& visit) {
  const std::span inputs(weights.moments);
  visit(".observation", inputs.first(weights.architecture.observation_size));
  if (weights.architecture.state_size > 0) visit(".state", inputs.last(weights.architecture.state_size));
  if (weights.architecture.normalize_values) visit(".value", std::span(&weights.values, 1));
}

/// Calls `visit(key, field)` for all but the activation.
void for_each_field(auto& architecture, const auto& visit) {
  visit("observation_size", architecture.observation_size);
  visit("choices", architecture.choices);
  visit("continuous_size", architecture.continuous_size);
  visit("low", architecture.low);
  visit("high", architecture.high);
  visit("hidden", architecture.hidden);
  visit("normalize_observations", architecture.normalize_observations);
  visit("agent_ids", architecture.agent_ids);
  visit("state_size", architecture.state_size);
  visit("gru_size", architecture.gru_size);
  visit("shared_layers", architecture.shared_layers);
  visit("normalize_values", architecture.normalize_values);
  visit("q_critics", architecture.q_critics);
}

nlohmann::json put_policy(run::SafetensorsWriter& file, const std::string& name, const Weights& weights) {
  for (const TensorPlace& tensor : tensors_of(kernels::NetworkShape(weights.architecture))) {
    std::vector<float> values;
    for (std::int64_t row = 0; row < tensor.shape[0]; ++row) {
      std::copy_n(&weights.parameters[tensor.offset + row * tensor.stride], tensor.row_length(),
                  std::back_inserter(values));
    }
    file.put(name + "." + tensor.name, tensor.shape, values);
  }
  for_each_statistic(weights, [&](const std::string& kind, std::span<const kernels::Moments> all) {
    std::vector<double> means;
    std::vector<double> variances;
    for (const kernels::Moments& moments : all) {
      means.push_back(moments.mean);
      variances.push_back(moments.variance);
    }
    file.put(name + kind + ".mean", {std::ssize(all)}, means);
    file.put(name + kind + ".variance", {std::ssize(all)}, variances);
    file.put(name + kind + ".count", {1}, std::vector{all.front().count});
  });
  nlohmann::json description{{"activation", activation_names()[static_cast<int>(weights.architecture.activation)]}};
  for_each_field(weights.architecture, [&](const char* key, const auto& field) { description[key] = field; });
  return description;
}

int get_size(const nlohmann::json& number, int least) {
  if (number.is_number_unsigned() && number >= least && number <= 1 << 30) return number;
  throw ConfigError("its description of a policy has a size out of range");
}

Architecture get_architecture(const nlohmann::json& description) {
  const std::vector<std::string> activations = activation_names();
  const auto activation = std::ranges::find(activations, description.at("activation").get<std::string>());
  if (activation == activations.end()) throw ConfigError("it uses an unknown activation");
  Architecture architecture{.hidden = {},
                            .activation = static_cast<kernels::Activation>(activation - activations.begin())};
  for_each_field(architecture, [&]<class T>(const char* key, T& field) {
    if constexpr (std::is_same_v<T, std::vector<int>>) {
      for (const auto& size : description.at(key)) field.push_back(get_size(size, 1));
    } else if constexpr (std::is_same_v<T, int>) {
      field = get_size(description.at(key), 0);
    } else {
      description.at(key).get_to(field);
    }
  });
  if (const std::string fault = fault_of(architecture); !fault.empty())
    throw ConfigError("it describes a network with " + fault);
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
  const kernels::NetworkShape network(weights.architecture);
  const std::vector<TensorPlace> tensors = tensors_of(network);
  std::vector<std::vector<float>> values;  // all are read first, so that memory follows what the file really holds
  values.reserve(tensors.size());
  for (const TensorPlace& tensor : tensors)
    values.push_back(get_finite<float>(file, name + "." + tensor.name, tensor.shape));
  weights.parameters.resize(network.parameters);
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const TensorPlace& tensor = tensors[i];
    for (std::int64_t row = 0; row < tensor.shape[0]; ++row) {
      std::copy_n(&values[i][row * tensor.row_length()], tensor.row_length(),
                  &weights.parameters[tensor.offset + row * tensor.stride]);
    }
  }
  weights.moments.resize(network.observation_size + network.state_size);
  for_each_statistic(weights, [&](const std::string& kind, std::span<kernels::Moments> all) {
    const auto means = get_finite<double>(file, name + kind + ".mean", {std::ssize(all)});
    const auto variances = get_finite<double>(file, name + kind + ".variance", {std::ssize(all)});
    const double count = get_finite<double>(file, name + kind + ".count", {1}).front();
    if (count < 0 || std::ranges::min(variances) < 0) throw ConfigError("it holds a negative variance or count");
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = {count, means[i], variances[i]};
  });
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

/// Spares reading gigabytes of something else. What cannot be opened is left for `read_file` to explain.
void expect_safetensors(const std::filesystem::path& file) {
  std::error_code unreadable;
  if (std::filesystem::is_other(file, unreadable)) throw ConfigError("it is a device or a pipe, not a file");
  std::string start(9, '\0');  // the header's length, and its first character
  if (!std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start)) || start.back() == '{') return;
  throw ConfigError("it is not a safetensors file; shoal reads the weights that it wrote, and not PyTorch's");
}

}  // namespace

std::string serialize_weights(const WeightsByName& policies) {
  run::SafetensorsWriter tensors;
  nlohmann::json descriptions = nlohmann::json::object();
  for (const auto& [name, weights] : policies) descriptions[name] = put_policy(tensors, name, weights);
  tensors.metadata = {{"format", kFormat}, {"version", kVersion}, {"policies", descriptions.dump()}};
  return tensors.serialize();
}

std::filesystem::path weights_file(const std::filesystem::path& path) {
  std::error_code unreadable;
  return std::filesystem::is_directory(path, unreadable) ? path / run::RunFolder::kWeights : path;
}

WeightsByName load_weights(const std::filesystem::path& path) {
  const std::filesystem::path file = weights_file(path);
  const auto naming_the_file = [&](const auto& step) {
    try {
      return step();
    } catch (const ConfigError& error) {
      throw ConfigError(fmt::format("cannot use {}: {}", file.string(), error.what()));
    }
  };
  naming_the_file([&] { expect_safetensors(file); });
  const std::string bytes = run::read_file(file, kMaxFileBytes);
  return naming_the_file([&] { return get_policies(Safetensors::parse(bytes)); });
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
