#include "engine/algorithms/weights_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "engine/base/files.h"
#include "engine/base/hash.h"
#include "engine/base/json.h"
#include "engine/base/run_files.h"
#include "engine/base/safetensors.h"
#include "engine/base/scalars.h"
#include "engine/base/wording.h"

namespace shoal::engine {
namespace {

using Json = nlohmann::json;
using kernels::LayerList;
using kernels::ShortForm;

constexpr const char* kFormat = "shoal-policy";
constexpr std::size_t kMaxFileBytes = std::size_t{4} << 30;

/// Calls `visit(name, moments)` for each kind of normalisation statistics that the policy keeps.
void for_each_statistic(auto& weights, const auto& visit) {
  const std::span inputs(weights.moments);
  visit(".observation", inputs.first(weights.architecture.observation_size));
  if (weights.architecture.state_size > 0) visit(".state", inputs.last(weights.architecture.state_size));
  if (weights.architecture.normalize_values) visit(".value", std::span(&weights.values, 1));
}

/// Calls `visit(key, field)` for all but the layers and the activation.
void for_each_field(auto& architecture, const auto& visit) {
  visit("observation_size", architecture.observation_size);
  visit("choices", architecture.choices);
  visit("continuous_size", architecture.continuous_size);
  visit("low", architecture.low);
  visit("high", architecture.high);
  visit("normalize_observations", architecture.normalize_observations);
  visit("agent_ids", architecture.agent_ids);
  visit("state_size", architecture.state_size);
  visit("shared_layers", architecture.shared_layers);
  visit("normalize_values", architecture.normalize_values);
  visit("q_critics", architecture.q_critics);
  visit("critic_ids", architecture.critic_ids);
  visit("joint_actions", architecture.joint_actions);
  visit("maximum_entropy", architecture.maximum_entropy);
  visit("action_values", architecture.action_values);
  visit("mixer_agents", architecture.mixer_agents);
  visit("mixer_width", architecture.mixer_width);
  visit("hypernet_width", architecture.hypernet_width);
  visit("observation_shape", architecture.observation_shape);
}

/// Each layer is a list of its kind and its options' values.
Json to_json(const LayerList& layers) {
  Json list = Json::array();
  for (const kernels::LayerSpec& layer : layers) {
    Json& entry = list.emplace_back(Json::array({layer.kind}));
    for (const int option : layer.options) entry.push_back(option);
  }
  return list;
}

void put_policy(SafetensorsWriter& file, const std::string& name, const PolicyWeights& weights) {
  const kernels::NetworkShape shape(weights.architecture);
  for (const auto& tensor : shape.table.tensors) {
    std::vector<float> values;
    for (std::int64_t i = 0; i < tensor.size(); ++i) values.push_back(weights.parameters[tensor.index_of(i)]);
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
}

Json to_json(const Architecture& network) {
  Json description{{"activation", kernels::kActivationNames[static_cast<int>(network.activation)]}};
  for_each_field(network, [&](const char* key, const auto& field) { description[key] = field; });
  if (network.low.size() == 1) description.update({{"low", network.low.front()}, {"high", network.high.front()}});
  for (const EntitySet& set : network.entity_sets)
    description["entity_sets"].push_back(
        {{"first", set.first}, {"count", set.count}, {"size", set.size}, {"presence", set.presence}});
  if (const std::optional<ShortForm> form = kernels::short_form_of(network)) {
    description.update({{"hidden", form->hidden}, {"gru_size", form->gru_size}});
  } else {
    description.update({{"network", to_json(network.actor)}, {"critic_network", to_json(network.critic)}});
  }
  return description;
}

int get_size(const Json& number, int least) {
  if (number.is_number_unsigned() && number >= least && number <= 1 << 30) return number;
  throw ConfigError("its description of a policy has a size out of range");
}

std::vector<int> get_sizes(const Json& list, std::size_t first = 0) {
  std::vector<int> sizes;
  for (std::size_t i = first; i < list.size(); ++i) sizes.push_back(get_size(list.at(i), 1));
  return sizes;
}

LayerList get_layers(const Json& description, const char* key) {
  if (!description.contains(key))
    return ShortForm{get_sizes(description.at("hidden")), get_size(description.value("gru_size", Json(0U)), 0)}
        .layers();
  LayerList layers;
  for (const Json& entry : description.at(key)) layers.push_back({entry.at(0), get_sizes(entry, 1)});
  return layers;
}

/// A field that the file lacks came with a later release, and keeps its default.
Architecture get_architecture(const Json& description) {
  const std::optional<kernels::Activation> activation = kernels::activation_named(description.at("activation"));
  if (!activation) throw ConfigError("it uses an unknown activation");
  Architecture architecture{.actor = get_layers(description, "network"),
                            .activation = *activation,
                            .critic = get_layers(description, "critic_network")};
  for_each_field(architecture, [&]<class T>(const char* key, T& field) {
    if (!description.contains(key)) return;
    if constexpr (std::is_same_v<T, std::vector<int>>) {
      field = get_sizes(description.at(key));
    } else if constexpr (std::is_same_v<T, std::vector<float>>) {
      field = description.at(key).is_array() ? description.at(key).get<T>() : T{description.at(key).get<float>()};
    } else if constexpr (std::is_same_v<T, int>) {
      field = get_size(description.at(key), 0);
    } else {
      description.at(key).get_to(field);
    }
  });
  for (const Json& set : description.value("entity_sets", Json::array())) {
    architecture.entity_sets.push_back({get_size(set.at("first"), 0), get_size(set.at("count"), 0),
                                        get_size(set.at("size"), 1),
                                        set.at("presence") == -1 ? -1 : get_size(set.at("presence"), 0)});
  }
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

/// With room for the statistics, which are not read.
PolicyWeights get_parameters(const Safetensors& file, const std::string& name, const Architecture& architecture) {
  PolicyWeights weights{architecture, {}, {}};
  const kernels::NetworkShape network(weights.architecture);
  const auto& tensors = network.table.tensors;
  std::vector<std::vector<float>> values;  // read first, so that a lying header cannot force a huge allocation
  values.reserve(tensors.size());
  for (const auto& tensor : tensors) values.push_back(get_finite<float>(file, name + "." + tensor.name, tensor.shape));
  weights.parameters.resize(network.parameters());
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    for (std::int64_t k = 0; k < tensors[i].size(); ++k) weights.parameters[tensors[i].index_of(k)] = values[i][k];
  }
  weights.moments.resize(network.observation_size + network.state_size);
  return weights;
}

PolicyWeights get_policy(const Safetensors& file, const std::string& name, const Architecture& architecture) {
  PolicyWeights weights = get_parameters(file, name, architecture);
  for_each_statistic(weights, [&](const std::string& kind, std::span<kernels::Moments> all) {
    const auto means = get_finite<double>(file, name + kind + ".mean", {std::ssize(all)});
    const auto variances = get_finite<double>(file, name + kind + ".variance", {std::ssize(all)});
    const double count = get_finite<double>(file, name + kind + ".count", {1}).front();
    if (count < 0 || std::ranges::min(variances) < 0) throw ConfigError("it holds a negative variance or count");
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = {count, means[i], variances[i]};
  });
  return weights;
}

/// Reads the tensors of `Model::add_to`.
PolicyWeights get_checkpoint_policy(const Safetensors& file, const std::string& name,
                                    const Architecture& architecture) {
  const std::string prefix = "policies." + name;
  PolicyWeights weights = get_parameters(file, prefix, architecture);
  const std::int64_t inputs = std::ssize(weights.moments);
  const auto terms = get_finite<double>(file, prefix + ".moments", {inputs + 1, kernels::kTerms<kernels::Moments>});
  const auto scaling = get_finite<float>(file, prefix + ".scaling", {2 * inputs + 2});
  weights.set_statistics(values_of<kernels::Moments>(bytes_of(terms)), std::span(scaling).subspan(inputs, inputs));
  return weights;
}

WeightsByName get_policies(const std::filesystem::path& path, std::string_view bytes) {
  Safetensors file = Safetensors::parse(bytes);
  const bool is_checkpoint = file.metadata["format"] == kCheckpointFormat;
  if (!is_checkpoint && file.metadata["format"] != kFormat) throw ConfigError("shoal did not write it");
  if (file.metadata["version"] != "1" && file.metadata["version"] != "2") {
    throw ConfigError(fmt::format("it has format version {}, and this shoal reads up to 2; upgrade shoal",
                                  quote(file.metadata["version"])));
  }
  if (is_checkpoint && !ends_with_checksum(bytes)) throw ConfigError("it is damaged: its checksum does not match");
  if (is_checkpoint && !file.metadata.contains("policies")) {  // the run's weights describe the same networks
    const std::string weights = read_file(RunFiles::folder_around(path) / RunFiles::kWeights, kMaxFileBytes);
    file.metadata["policies"] = Safetensors::parse(weights).metadata["policies"];
  }
  WeightsByName policies;
  try {
    const Json descriptions = parse_json(file.metadata["policies"]);
    for (const auto& [name, description] : descriptions.items()) {
      if (!is_name(policy_of(name)) ||
          name.find_first_not_of("0123456789", policy_of(name).size() + 1) != std::string::npos)
        throw ConfigError(fmt::format("{} is not a policy's name", quote(name)));
      policies[name] = (is_checkpoint ? get_checkpoint_policy : get_policy)(file, name, get_architecture(description));
    }
  } catch (const Json::exception&) {
    throw ConfigError("its description of the policies is damaged");
  }
  return policies;
}

/// Enough to tell the format by, without reading gigabytes of another. `read_file` reports a file that cannot open.
std::string first_bytes_of(const std::filesystem::path& file) {
  constexpr std::size_t kLengthBytes = 8;  // before the header
  std::error_code unreadable;
  if (std::filesystem::is_other(file, unreadable)) throw ConfigError("it is a device or a pipe, not a file");
  std::string start(128, '\0');
  start.resize(std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start)).gcount());
  if (start.size() <= kLengthBytes || start[kLengthBytes] == '{') return start;
  throw ConfigError("it is not a safetensors file; shoal reads the weights that it wrote, and not PyTorch's");
}

}  // namespace

std::string describe_networks(const std::map<std::string, Architecture>& networks) {
  Json descriptions = Json::object();
  for (const auto& [name, network] : networks) descriptions[name] = to_json(network);
  return descriptions.dump();
}

std::string load_remark(const std::filesystem::path& path, const std::string& name) {
  const std::filesystem::path file = weights_file(path);
  std::error_code unreadable;
  if (!std::filesystem::is_regular_file(file, unreadable)) return "";
  try {
    return Safetensors::parse(MappedFile(file).bytes()).metadata[name];
  } catch (const ConfigError& error) {
    throw ConfigError(fmt::format("cannot use {}: {}", file.string(), error.what()));
  }
}

std::map<std::string, Architecture> load_opponents(const std::filesystem::path& run) {
  std::map<std::string, Architecture> networks;
  const std::string remark = load_remark(run, kOpponentsRemark);
  try {
    const Json descriptions = remark.empty() ? Json::object() : parse_json(remark);
    for (const auto& [name, description] : descriptions.items()) networks[name] = get_architecture(description);
  } catch (const Json::exception&) {
    throw ConfigError(weights_file(run).string() + " has a damaged description of its league");
  }
  return networks;
}

std::string serialize_weights(const WeightsByName& policies, const std::map<std::string, std::string>& remarks) {
  SafetensorsWriter tensors;
  Json descriptions = Json::object();
  for (const auto& [name, weights] : policies) {
    put_policy(tensors, name, weights);
    descriptions[name] = to_json(weights.architecture);
  }
  // A file takes the earliest version that can describe it, so that other readers of that version keep working.
  const bool fits_version_1 = std::ranges::all_of(policies, [](const auto& policy) {
    const Architecture& network = policy.second.architecture;
    return policy.first == policy_of(policy.first) && kernels::short_form_of(network) &&
           network.activation <= kernels::Activation::kRelu && network.critic_ids == 0 && network.joint_actions == 0 &&
           !network.maximum_entropy && !network.action_values && (network.q_critics == 0 || network.choices.empty()) &&
           network.low.size() == 1 && !network.action_space().is_mixed();
  });
  tensors.metadata = {{"format", kFormat}, {"version", fits_version_1 ? "1" : "2"}, {"policies", descriptions.dump()}};
  tensors.metadata.insert(remarks.begin(), remarks.end());
  return tensors.serialize();
}

std::filesystem::path weights_file(const std::filesystem::path& path) {
  std::error_code unreadable;
  return std::filesystem::is_directory(path, unreadable) ? path / RunFiles::kWeights : path;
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
  const std::string start = naming_the_file([&] { return first_bytes_of(file); });
  if (start.find(kCheckpointFormat) != std::string::npos)  // its replay buffers may be larger than memory
    return naming_the_file([&] { return get_policies(file, MappedFile(file).bytes()); });
  const std::string bytes = read_file(file, kMaxFileBytes);
  return naming_the_file([&] { return get_policies(file, bytes); });
}

const PolicyWeights& pick_weights(const WeightsByName& policies, const std::string& name) {
  if (name.empty() && policies.size() == 1) return policies.begin()->second;
  if (const auto found = policies.find(name); found != policies.end()) return found->second;
  std::vector<std::string> names;
  for (const auto& policy : policies) names.push_back(policy.first);
  const std::string fault = name.empty() ? "name a policy" : "no policy with weights is named " + quote(name);
  throw ConfigError(fault + "; " + suggest(name, names));
}

}  // namespace shoal::engine
