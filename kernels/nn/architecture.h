// A policy's nets as lists of layers, and where their parameters lie in one flat vector.
#pragma once

#include <algorithm>

#include "kernels/nn/layer.h"
#include "kernels/sim/actions.h"

namespace shoal::kernels {

inline constexpr int kActor = 0;
inline constexpr int kCritic = 1;  // the first, where there are several

/// The hidden layers of a net. The layer that gives its outputs is not listed. A dense layer is followed by the
/// architecture's activation, after its layer_norm if one comes next, unless the list names another activation there.
using LayerList = std::vector<LayerSpec>;

/// Such as "[dense 64, layer_norm]".
std::string describe(const LayerList& layers);

/// Dense layers, and then a GRU unless its size is 0.
struct ShortForm {
  LayerList layers() const {
    LayerList layers;
    for (const int width : hidden) layers.push_back({"dense", {width}});
    if (gru_size > 0) layers.push_back({"gru", {gru_size}});
    return layers;
  }

  std::vector<int> hidden = {64, 64};
  int gru_size = 0;
};

struct Architecture {
  bool operator==(const Architecture&) const = default;

  int action_size() const { return choices.empty() ? continuous_size : static_cast<int>(choices.size()); }
  /// Whether the actor gives an action, and not a distribution.
  bool deterministic() const { return q_critics > 0; }

  int observation_size = 0;
  std::vector<int> choices = {};  // by head; none for continuous actions
  LayerList actor = ShortForm{}.layers();
  Activation activation = Activation::kTanh;
  LayerList critic = actor;
  bool normalize_observations = true;
  int continuous_size = 0;
  float low = 0, high = 0;     // bounds of continuous actions
  int agent_ids = 0;           // one-hot inputs after the observation
  int state_size = 0;          // further inputs of a central critic
  bool shared_layers = false;  // the actor's first output is then the value, and there is no critic
  bool normalize_values = false;
  int q_critics = 0;   // Q(observation, action) critics, which replace the V(observation) critic
  int critic_ids = 0;  // where not 0, a central critic gets this many one-hot inputs in place of the actor's inputs
};

/// Empty unless the actor and the critic have the same layers, and `hidden` and `gru_size` can describe them.
std::optional<ShortForm> short_form_of(const Architecture& architecture);

/// Why the architecture is invalid, such as "more than 64 hidden layers", or empty. NetworkShape needs a valid one.
std::string fault_of(const Architecture& network);

/// An actor or a critic.
struct Net {
  /// Whether all its layers are dense. A dense layer's activation is then in its shape.
  bool is_mlp() const {
    return std::ranges::all_of(layers, [](const LayerShape& layer) { return layer.spec.kind == "dense"; });
  }

  std::string name;
  int inputs;
  std::vector<LayerShape> layers = {};
  Linear head = {};  // gives the outputs
  IndexRange parameters = {};
  int hidden_state_size = 0;  // of all its layers together
};

struct NetworkShape : Architecture {
  explicit NetworkShape(const Architecture& architecture);

  /// The net whose first output is the value.
  int value_net() const { return shared_layers ? kActor : kCritic; }
  int first_action_output() const { return shared_layers ? 1 : 0; }
  int net_count() const { return static_cast<int>(nets.size()); }
  int parameters() const { return table.size; }
  bool is_recurrent() const;

  Heads heads;
  std::vector<Net> nets;
  ParameterTable table;
  int widest = 0;  // the largest padded width of any layer's inputs or outputs

 private:
  void add_layers(const std::string& name, int inputs, const LayerList& layers);
  void add_head(int outputs, int constants, double gain);
};

}  // namespace shoal::kernels
