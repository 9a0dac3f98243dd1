#include <fmt/format.h>

#include "engine/base/scalars.h"
#include "engine/base/wording.h"
#include "engine/settings/policy_settings.h"

namespace shoal::engine {
namespace {

using kernels::kMaxWidth;
using kernels::LayerList;
using kernels::LayerSpec;
using kernels::ShortForm;

constexpr int kMaxRecurrentSteps = 4096;

std::vector<std::string> activation_names() {
  return {kernels::kActivationNames.begin(), kernels::kActivationNames.end()};
}

/// An entry is `NAME`, `{NAME: FIRST_OPTION}` or `{NAME: {OPTION: VALUE, ...}}`.
LayerSpec read_layer(const Section& section, const std::string& key, const Value& entry) {
  const bool has_options = entry.kind == Value::Kind::kMap && entry.items.size() == 1;
  section.require(has_options || entry.is_scalar(), key,
                  "must list one layer in each entry, as in [{dense: 64}, layer_norm, {gru: 64}]");
  LayerSpec layer{lower_case(has_options ? entry.items[0].key : entry.text)};
  const kernels::LayerKind* kind = kernels::layer_kind(layer.kind);
  if (kind == nullptr && !kernels::activation_named(layer.kind)) {
    std::vector<std::string> names;
    for (const kernels::LayerKind& each : kernels::layer_kinds()) names.push_back(each.name);
    std::ranges::copy(activation_names(), std::back_inserter(names));
    section.refuse(key, fmt::format("has the unknown layer {}; {}", quote(layer.kind), suggest(layer.kind, names)));
  }
  const auto options = kind != nullptr ? kind->options : std::vector<kernels::LayerOption>{};
  Value given = has_options ? entry.items[0] : Value{.origin = entry.origin};
  section.require(!options.empty() || (given.items.empty() && !given.is_scalar()), key,
                  fmt::format("gives {} a value, but it takes none", layer.kind));
  if (!options.empty() && given.kind != Value::Kind::kMap) {
    given.key = options[0].name;
    given = {.kind = Value::Kind::kMap, .items = {given}, .origin = entry.origin};
  }
  Section::read(&given, section.path_to(key) + "." + layer.kind, [&](Section& keys) {
    for (const kernels::LayerOption& option : options) {
      if (option.fallback == 0) keys.refuse_misspelt({option.name});
      keys.require(option.fallback > 0 || keys.has(option.name), option.name,
                   fmt::format("is missing; write {{{}: 64}}, for example", layer.kind));
      layer.options.push_back(keys.integer(option.name, option.fallback, {1, kMaxWidth}));
      keys.require(layer.options.back() % option.multiple == 0, option.name,
                   fmt::format("must be a multiple of {}", option.multiple));
    }
  });
  return layer;
}

LayerList read_layers(const Section& section, const std::string& key) {
  const Value& list = *section.find(key);
  section.require(list.kind == Value::Kind::kList, key,
                  "must be a list of layers, as in [{dense: 64}, layer_norm, {gru: 64}]");
  LayerList layers;
  for (const Value& entry : list.items) layers.push_back(read_layer(section, key, entry));
  return layers;
}

Value to_value(const LayerList& layers) {
  Value list = Value::list({});
  for (const LayerSpec& layer : layers) {
    Value& entry = list.items.emplace_back(layer.options.empty() ? Value::quoted(layer.kind) : Value::map());
    if (layer.options.size() == 1) entry.put(layer.kind, engine::to_value(layer.options[0]));
    for (std::size_t i = 0; i < layer.options.size() && layer.options.size() > 1; ++i)
      entry.put_at(layer.kind + "." + kernels::layer_kind(layer.kind)->options[i].name,
                   engine::to_value(layer.options[i]));
  }
  return list;
}

LayerList with_layer_norms(const LayerList& layers) {
  LayerList all;
  for (const LayerSpec& layer : layers) {
    all.push_back(layer);
    if (layer.kind == "dense") all.push_back({"layer_norm"});
  }
  return all;
}

void read_layer_lists(const PolicyKeys& keys) {
  Section& section = keys.section;
  Architecture& network = keys.network;
  const auto in_weights = &PolicyKeys::in_weights;
  const ShortForm before = kernels::short_form_of({.actor = network.actor}).value_or(ShortForm{});
  const ShortForm form{
      section.integers(in_weights({"hidden",
                                   "The widths of the dense layers, in the actor and in each critic. `pqn` puts a "
                                   "`layer_norm` after each."}),
                       before.hidden, {1, kMaxWidth}),
      section.integer(in_weights({"gru_size", "The width of a GRU after those: a multiple of 8, or 0 for none."}),
                      before.gru_size, {0, kMaxWidth})};
  section.require(form.gru_size % kernels::kRowPadding == 0, "gru_size", "must be a multiple of 8");
  section.declare(
      in_weights({"network",
                  "The [layers](networks.md) of the actor and of each critic, in place of `hidden` and `gru_size`."}),
      "layers");
  section.declare(
      in_weights(Key("critic_network", "The critics' layers, where they differ.").by_default("the actor's")), "layers");

  const char* short_key = form.hidden == before.hidden && section.has("gru_size") ? "gru_size" : "hidden";
  if (section.has("network")) {
    section.require(!section.has(short_key), short_key,
                    "cannot stand beside `network`, which lists all the layers; leave it out");
    keys.settle("network", network.actor, read_layers(section, "network"));
  } else if (section.has(short_key) || !keys.is_loaded) {
    keys.settle(short_key, network.actor,
                keys.normalizes_hidden_layers ? with_layer_norms(form.layers()) : form.layers());
  }
  if (section.has("critic_network")) {
    keys.settle("critic_network", network.critic, read_layers(section, "critic_network"));
  } else if (!keys.is_loaded) {
    network.critic = network.actor;
  }

  // Each network is recorded in one way, so that a resume can compare them.
  const std::optional<ShortForm> shortened = kernels::short_form_of({.actor = network.actor});
  section.record("hidden", shortened ? engine::to_value(shortened->hidden) : Value{});
  section.record("gru_size", shortened ? engine::to_value(shortened->gru_size) : Value{});
  section.record("network", shortened ? Value{} : to_value(network.actor));
  section.record("critic_network", network.critic == network.actor ? Value{} : to_value(network.critic));
}

/// The key to blame in an error about the layers.
const char* key_of_layers(const Section& section) {
  for (const char* key : {"network", "hidden", "critic_network", "gru_size"}) {
    if (section.has(key)) return key;
  }
  return "hidden";
}

void expect_no_fault(const Section& section, Architecture network) {
  const std::string fault = fault_of(network);
  network.critic.clear();
  const bool blames_critic = section.has("critic_network") && fault_of(network).empty();
  section.require(fault.empty(), blames_critic ? "critic_network" : key_of_layers(section),
                  "gives a network with " + fault);
}

}  // namespace

void read_network_keys(const PolicyKeys& keys) {
  Architecture& network = keys.network;
  read_layer_lists(keys);
  const int activation = keys.section.choice(
      PolicyKeys::in_weights(
          {"activation", "The function after each dense or conv layer, unless `network` names another there."}),
      static_cast<int>(network.activation), activation_names());
  keys.settle("activation", network.activation, static_cast<kernels::Activation>(activation));
  keys.network_flag({"normalize_observations",
                     "Whether inputs are standardised by their running mean and variance, and clipped to ±10."},
                    network.normalize_observations);
  keys.network_switch({"agent_id", "Whether the networks get a one-hot input for the agent's place."},
                      network.agent_ids, 0, keys.agents);
  if (!network.reads(kernels::LayerKind::kEntities)) network.entity_sets.clear();
  // Check the layers now, since an algorithm may inspect them while it reads its own keys. It may yet share them.
  Architecture least{.observation_size = network.observation_size,
                     .choices = {1},
                     .actor = network.actor,
                     .critic = network.critic,
                     .observation_shape = network.observation_shape,
                     .entity_sets = network.entity_sets};
  least.shared_layers = least.critic == least.actor;
  expect_no_fault(keys.section, least);
}

void expect_sound_network(const PolicyKeys& keys, int rollout_steps) {
  const Section& section = keys.section;
  const Architecture& network = keys.network;
  section.require(!network.shared_layers || network.critic == network.actor, "critic_network",
                  "cannot differ from the actor's layers while shared_layers is on");
  expect_no_fault(section, network);
  section.require(rollout_steps <= kMaxRecurrentSteps || !kernels::NetworkShape(network).is_recurrent(),
                  section.has("gru_size") ? "gru_size" : key_of_layers(section),
                  fmt::format("needs train.rollout_steps of at most {}", kMaxRecurrentSteps));
}

}  // namespace shoal::engine
