// A policy's networks, and where their parameters lie in one flat vector.
#pragma once

#include <utility>
#include <vector>

#include "common/prelude.h"

namespace shoal::kernels {

enum class Activation { kTanh, kRelu };
enum Net { kActor, kCritic, kSecondCritic };

/// Rows of weights and activations are padded with zeros to a multiple of this: a CPU vector, and 16 bytes of bf16.
inline constexpr int kRowPadding = 8;

SHOAL_FN constexpr int padded(int width) { return round_up(width, kRowPadding); }

inline Heads heads_of(const std::vector<int>& choices) {
  Heads heads;
  for (const int size : choices) {
    heads.sizes[heads.count++] = size;
    heads.total += size;
  }
  return heads;
}

struct Architecture {
  bool operator==(const Architecture&) const = default;

  int action_size() const { return choices.empty() ? continuous_size : static_cast<int>(choices.size()); }
  /// Whether the actor gives an action, and not a distribution.
  bool deterministic() const { return q_critics > 0; }

  int observation_size = 0;
  std::vector<int> choices = {};  // by head; none for continuous actions
  std::vector<int> hidden = {64, 64};
  Activation activation = Activation::kTanh;
  bool normalize_observations = true;
  int continuous_size = 0;
  float low = 0, high = 0;     // bounds of continuous actions
  int agent_ids = 0;           // one-hot inputs after the observation
  int state_size = 0;          // further inputs of a central critic
  int gru_size = 0;            // after the hidden layers; a multiple of kRowPadding
  bool shared_layers = false;  // the actor's first output is then the value, and there is no critic
  bool normalize_values = false;
  int q_critics = 0;  // critics of an observation and an action, in place of the one of an observation
};

struct Layer {
  int inputs, outputs;
  int constants;  // further outputs that are only a bias, such as log standard deviations
  int weights;    // offset of [outputs][padded(inputs)]
  int biases;     // offset of [padded(width())]

  SHOAL_FN int stride() const { return padded(inputs); }
  SHOAL_FN int width() const { return outputs + constants; }
};

/// One network: hidden layers, perhaps a GRU, and the layer that gives the outputs.
struct Tower {
  int inputs() const { return layers.size() == 1 && !gru.empty() ? gru.front().inputs : layers.front().inputs; }
  std::vector<Layer> all_layers() const {
    std::vector<Layer> all = layers;
    all.insert(all.end() - 1, gru.begin(), gru.end());
    return all;
  }

  std::vector<Layer> layers;
  std::vector<Layer> gru;  // none, or the reset, update and candidate gates from the input, and from the memory
  IndexRange parameters;
};

struct NetworkShape : Architecture {
  explicit NetworkShape(const Architecture& architecture) : Architecture(architecture), heads(heads_of(choices)) {
    const int own_inputs = observation_size + agent_ids;
    add_tower(own_inputs, first_action_output() + heads.total + continuous_size, deterministic() ? 0 : continuous_size);
    for (int critic = 0; critic < q_critics; ++critic) add_tower(own_inputs + continuous_size, 1, 0);
    if (!deterministic() && !shared_layers) add_tower(own_inputs + state_size, 1, 0);
  }

  /// The net whose first output is the value.
  Net value_net() const { return shared_layers ? kActor : kCritic; }
  int first_action_output() const { return shared_layers ? 1 : 0; }
  int nets() const { return static_cast<int>(towers.size()); }

  Heads heads;
  std::vector<Tower> towers;  // by Net
  int parameters = 0;         // padding included
  int widest = 0;

 private:
  void add_tower(int inputs, int outputs, int constants) {
    Tower& tower = towers.emplace_back();
    tower.parameters.begin = parameters;
    for (const int width : hidden) tower.layers.push_back(add_layer(std::exchange(inputs, width), width));
    if (gru_size > 0) tower.gru = {add_layer(inputs, 3 * gru_size), add_layer(gru_size, 3 * gru_size)};
    tower.layers.push_back(add_layer(gru_size > 0 ? gru_size : inputs, outputs, constants));
    tower.parameters.end = parameters;
  }

  Layer add_layer(int inputs, int outputs, int constants = 0) {
    const Layer layer{inputs, outputs, constants, parameters, parameters + outputs * padded(inputs)};
    parameters = layer.biases + padded(layer.width());
    widest = shoal::max(widest, padded(shoal::max(inputs, layer.width())));
    return layer;
  }
};

/// The activation's derivative, from its output.
template <class F>
SHOAL_FN F activation_slope(Activation activation, F output) {
  if (activation == Activation::kTanh) return 1.f - output * output;
  return output > 0.f ? splat<F>(1.f) : F{};
}

}  // namespace shoal::kernels
