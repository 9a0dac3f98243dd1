#include "kernels/nn/architecture.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "kernels/sim/entity_sets.h"

namespace shoal::kernels {
namespace {

constexpr int kMaxLayers = 64;
constexpr int kMaxLayerInputs = 1 << 21;  // the draws in one random stream

bool is_activated(const LayerSpec& layer) {
  const LayerKind* kind = layer_kind(layer.kind);
  return kind != nullptr && kind->is_activated;
}

/// Returns the list with each implied activation made explicit.
LayerList spelled_out(const LayerList& layers, Activation activation) {
  LayerList all;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    all.push_back(layers[i]);
    if (!is_activated(layers[i])) continue;
    if (i + 1 < layers.size() && layers[i + 1].kind == "layer_norm") all.push_back(layers[++i]);
    if (i + 1 == layers.size() || !activation_named(layers[i + 1].kind))
      all.push_back({kActivationNames[static_cast<int>(activation)]});
  }
  return all;
}

bool is_valid(const LayerSpec& layer) {
  const LayerKind* kind = layer_kind(layer.kind);
  if (kind == nullptr) return activation_named(layer.kind) && layer.options.empty();
  return std::ranges::equal(layer.options, kind->options, [](int value, const LayerOption& option) {
    return value >= 1 && value <= kMaxWidth && value % option.multiple == 0;
  });
}

bool can_fuse(const LayerShape& layer, Activation activation) {
  bool fits = false;
  with_activation(activation, [&]<class Function>(Function) { fits = HasDerivativeFromOutput<Function>; });
  return fits && is_activated(layer.spec) && layer.activation == Activation::kLinear;
}

/// Returns whether the layer can be built, and otherwise sets `fault`.
bool declare(const LayerKind& kind, LayerShape& layer, ParameterTable& table, std::string& fault) {
  std::string found;
  if (kind.reads == LayerKind::kImage && layer.image.pixels() == 0) {
    found = fmt::format(
        "a {0} layer that gets no image; it needs an observation of two or three axes, and no layer "
        "before it but {0} or layer_norm",
        kind.name);
  } else if (kind.reads == LayerKind::kEntities && layer.entity_sets.empty()) {
    found = fmt::format("an {} layer that gets no entities; it must stand first, on an observation with entity sets",
                        kind.name);
  } else {
    kind.declare(layer, table);
    if (layer.fault != nullptr) found = layer.fault;
    if (layer.scratch > kMaxScratch || layer.outputs > kMaxLayerInputs)
      found = fmt::format("a layer, {}, that works on over {} values of a sample or gives over {}", kind.name,
                          kMaxScratch, kMaxLayerInputs);
  }
  if (!found.empty()) fault = found;
  return found.empty();
}

bool goes_together(const Architecture& network) {
  const bool is_central = network.state_size > 0;
  if (network.q_critics > 2 || (network.critic_ids > 0 && !is_central)) return false;
  if (network.shared_layers && (is_central || network.critic != network.actor)) return false;
  if ((network.q_critics > 0 || network.action_values) && (network.shared_layers || network.critic_ids > 0))
    return false;
  if ((network.joint_actions > 0) != (network.q_critics > 0 && is_central)) return false;
  if (network.maximum_entropy && (network.q_critics == 0 || network.choices.size() > 1)) return false;
  if (network.action_values && (network.q_critics > 0 || network.choices.empty())) return false;
  const bool is_mixed = !network.choices.empty() && network.continuous_size > 0;
  if (is_mixed && (network.q_critics > 0 || network.action_values)) return false;
  const bool has_mixer = network.action_values && is_central;
  const auto is_sound = [&](int width) { return (width > 0) == has_mixer && width % kRowPadding == 0; };
  return (network.mixer_agents > 0) == has_mixer && is_sound(network.mixer_width) && is_sound(network.hypernet_width);
}

}  // namespace

const LayerKind* layer_kind(const std::string& name) {
  const auto found = std::ranges::find(layer_kinds(), name, &LayerKind::name);
  return found != layer_kinds().end() ? &*found : nullptr;
}

std::string describe(const LayerList& layers) {
  std::vector<std::string> entries;
  for (const auto& [kind, options] : layers)
    entries.push_back(options.empty() ? kind : fmt::format("{} {}", kind, fmt::join(options, " ")));
  return fmt::format("[{}]", fmt::join(entries, ", "));
}

ActionSpace Architecture::action_space() const {
  const auto for_each_value = [&](std::vector<float> bounds) {
    bounds.resize(continuous_size, bounds.front());
    return bounds;
  };
  return ActionSpace::mixed(choices, for_each_value(low), for_each_value(high));
}

void Architecture::set_actions(const ActionSpace& actions) {
  choices = actions.choices;
  continuous_size = static_cast<int>(actions.low.size());
  const auto is_uniform = [](const std::vector<float>& bounds) {
    return std::ranges::adjacent_find(bounds, std::not_equal_to()) == bounds.end();
  };
  low = actions.low;
  high = actions.high;
  if (!is_uniform(low) || !is_uniform(high)) return;
  low.resize(1);
  high.resize(1);
}

Image Architecture::image() const {
  const std::vector<int>& shape = observation_shape;
  if (shape.size() != 2 && shape.size() != 3) return {};
  return {shape[0], shape[1], shape.size() == 3 ? shape[2] : 1};
}

bool Architecture::reads(LayerKind::Reads structure) const {
  const auto does = [&](const LayerSpec& layer) {
    const LayerKind* kind = layer_kind(layer.kind);
    return kind != nullptr && kind->reads == structure;
  };
  return std::ranges::any_of(actor, does) || std::ranges::any_of(critic, does);
}

std::optional<ShortForm> short_form_of(const Architecture& architecture) {
  ShortForm form{.hidden = {}};
  for (const LayerSpec& layer : architecture.actor) {
    if (layer.kind == "dense") form.hidden.push_back(layer.options[0]);
    if (layer.kind == "gru") form.gru_size = layer.options[0];
  }
  return form.layers() == architecture.actor && architecture.critic == architecture.actor ? std::optional(form)
                                                                                          : std::nullopt;
}

std::string fault_of(const Architecture& network) {
  for (const LayerList* layers : {&network.actor, &network.critic}) {
    if (std::ranges::count(*layers, "dense", &LayerSpec::kind) > kMaxLayers ||
        layers->size() > std::size_t{4} * kMaxLayers)
      return fmt::format("more than {} hidden layers", kMaxLayers);
    if (!std::ranges::all_of(*layers, is_valid)) return "an unknown layer, or one with options out of range";
  }
  if (network.choices.size() > detail::kMaxHeads) return fmt::format("more than {} heads", detail::kMaxHeads);
  if ((network.choices.empty() && network.continuous_size == 0) || network.observation_size == 0)
    return "no inputs, or no actions";
  const auto is_range = [&](float low, float high) {
    return network.continuous_size == 0 || (low < high && std::isfinite(high - low));
  };
  if (network.low.empty() || (network.low.size() > 1 && std::ssize(network.low) != network.continuous_size) ||
      !std::ranges::equal(network.low, network.high, is_range))
    return "bad bounds";
  const std::int64_t outputs =
      std::accumulate(network.choices.begin(), network.choices.end(), 2 * std::int64_t{network.continuous_size} + 1);
  const std::int64_t inputs = std::int64_t{network.observation_size} + network.agent_ids + network.critic_ids +
                              network.state_size + network.joint_actions + (network.q_critics > 0 ? outputs : 0);
  const std::int64_t mixer_outputs = (network.mixer_agents + std::int64_t{2}) * network.mixer_width;
  if (std::max({inputs, outputs, mixer_outputs, std::int64_t{3} * network.hypernet_width}) > kMaxLayerInputs)
    return fmt::format("a layer wider than {}", kMaxLayerInputs);
  if (!goes_together(network)) return "options that do not go together";
  const std::vector<int>& extents = network.observation_shape;
  const double shaped = std::accumulate(extents.begin(), extents.end(), 1.0, std::multiplies{});
  if ((!extents.empty() && shaped != network.observation_size) ||
      !fit_in(network.entity_sets, network.observation_size))
    return "a shape or entities that do not fit its observation";
  const NetworkShape shape(network);
  const bool is_too_large = shape.parameters() > ParameterTable::kMaxSize;
  return is_too_large ? fmt::format("more than {} parameters", ParameterTable::kMaxSize) : shape.fault;
}

NetworkShape::NetworkShape(const Architecture& architecture)
    : Architecture(architecture), heads(heads_of(choices, continuous_size > 0)) {
  constexpr double kActionGain = 0.01;  // so that the actor starts nearly uniform, or near the middle of its bounds
  const int own_inputs = observation_size + agent_ids;
  add_layers("actor", own_inputs, observation_size, actor);
  if (maximum_entropy) {
    add_head(heads.total + 2 * continuous_size, 1, kActionGain);
  } else {
    add_head(first_action_output() + heads.total + continuous_size, q_critics > 0 ? 0 : continuous_size, kActionGain);
  }
  for (int index = 0; index < std::max(q_critics, shared_layers || action_values ? 0 : 1); ++index) {
    add_layers(index == 0 ? "critic" : fmt::format("critic{}", index + 1),
               (critic_ids > 0 ? critic_ids : own_inputs) + state_size + joint_actions + critic_action_size(),
               critic_ids > 0 ? 0 : observation_size, critic);
    add_head(maximum_entropy ? std::max(heads.total, 1) : 1, 0, 1);
  }
  if (mixer_width > 0) add_mixer();
  for (const Linear& linear : table.linears) widest = std::max({widest, linear.stride(), padded(linear.width())});
  largest = std::max(largest, widest);
}

bool NetworkShape::is_recurrent() const {
  return std::ranges::any_of(nets, [](const Net& net) { return net.hidden_state_size > 0; });
}

/// Weights files number a net's dense layers from 0, and name the others by their kind: gru, gru2 and so on.
void NetworkShape::add_layers(const std::string& name, int inputs, int observed, const LayerList& layers) {
  const int passed = inputs - observed;
  Image image = observed > 0 ? this->image() : Image{};
  Net& net = nets.emplace_back(Net{.name = name, .inputs = inputs, .parameters = {table.size, 0}});
  std::map<std::string, int> seen;
  for (const LayerSpec& spec : spelled_out(layers, activation)) {
    if (const std::optional<Activation> function = activation_named(spec.kind)) {
      if (function == Activation::kLinear) continue;
      if (net.layers.empty() || !can_fuse(net.layers.back(), *function)) net.layers.push_back({spec, inputs});
      net.layers.back().activation = *function;
      continue;
    }
    const int before = seen[spec.kind]++;
    const std::string by_kind = spec.kind + (before > 0 ? std::to_string(before + 1) : "");
    table.prefix = name + "." + (spec.kind == "dense" ? std::to_string(before) : by_kind);
    const LayerKind& kind = *layer_kind(spec.kind);
    const bool sees_entities = observed > 0 && net.layers.empty();
    LayerShape& layer =
        net.layers.emplace_back(LayerShape{spec, inputs, image, sees_entities ? entity_sets : std::vector<EntitySet>{},
                                           kind.reads == LayerKind::kAnyValues ? 0 : passed});
    if (!declare(kind, layer, table, fault)) break;
    inputs = layer.outputs;
    image = layer.output_image;
    positions = std::max(positions, layer.positions);
    largest = std::max(largest, static_cast<int>(layer.scratch));
    widest = std::max({widest, padded(layer.inputs), padded(layer.outputs)});
    net.hidden_state_size += std::accumulate(layer.states.begin(), layer.states.end(), 0);
  }
  table.prefix = fmt::format("{}.{}", name, seen["dense"]);
}

/// Three hypernetworks with a hidden layer each give the mixer's W1, w2 and b2. They run as one net, whose last matrix
/// is 0 outside their three blocks. A second net gives b1, which is linear in the state.
void NetworkShape::add_mixer() {
  const int hidden = 2 * hypernet_width + mixer_width, first_weights = mixer_agents * mixer_width;
  add_layers("mixer", state_size, 0, {{"dense", {hidden}}, {"relu"}});
  const Linear head = nets.back().head = table.place_linear(hidden, first_weights + mixer_width + 1, 0, 1);
  nets.back().parameters.end = table.size;
  const auto name_block = [&](const std::string& name, int row, int rows, int column, int columns) {
    const auto corner = std::min<std::int64_t>(head.weights + std::int64_t{row} * head.stride() + column, table.size);
    table.tensors.push_back({name + ".weight", {rows, columns}, static_cast<int>(corner), head.stride()});
    table.tensors.push_back({name + ".bias", {rows}, head.biases + row, 1});
  };
  name_block("mixer.w1", 0, first_weights, 0, hypernet_width);
  name_block("mixer.w2", first_weights, mixer_width, hypernet_width, hypernet_width);
  name_block("mixer.b2", first_weights + mixer_width, 1, 2 * hypernet_width, mixer_width);

  add_layers("mixer.b1", state_size, 0, {});
  table.prefix = "mixer.b1";
  add_head(mixer_width, 0, 0.1);
}

void NetworkShape::add_head(int outputs, int constants, double gain) {
  Net& net = nets.back();
  net.head = table.place_linear(net.layers.empty() ? net.inputs : net.layers.back().outputs, outputs, constants, gain);
  net.parameters.end = table.size;
  table.name_rows(net.head, {shared_layers ? 1 : 0, outputs});
  if (constants > 0)
    table.tensors.push_back(
        {net.name + (maximum_entropy ? ".log_temperature" : ".log_std"), {constants}, net.head.biases + outputs, 1});
  if (!shared_layers) return;
  const Linear value{net.head.inputs, 1, 0, net.head.weights, net.head.biases};
  table.prefix.replace(0, net.name.size(), "critic");
  table.name_rows(value, {0, 1});
  table.orthogonal.push_back({value, 1});
}

}  // namespace shoal::kernels
