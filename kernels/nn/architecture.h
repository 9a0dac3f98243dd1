// A policy's nets as lists of layers, and where their parameters lie in one flat vector.
#pragma once

#include <algorithm>

#include "kernels/nn/layer.h"
#include "kernels/sim/actions.h"

namespace shoal::kernels {

inline constexpr int kActor = 0;
inline constexpr int kCritic = 1;  // the first, where there are several

/// The hidden layers of a net. The layer that gives its outputs is not listed. A dense or conv layer is followed by the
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

/// How an actor's outputs become an action.
enum class ActionRule {
  kSample,          // from logits, or from a Gaussian
  kSquashedSample,  // the tanh of a Gaussian's sample
  kDeterministic,   // the highest choice, or the tanh of the outputs
};

struct Architecture {
  bool operator==(const Architecture&) const = default;

  int action_size() const { return static_cast<int>(choices.size()) + continuous_size; }
  ActionSpace action_space() const;
  void set_actions(const ActionSpace& actions);
  Image image() const;
  /// Whether the actor's or the critic's first layer reads that.
  bool reads(LayerKind::Reads structure) const;
  ActionRule action_rule() const {
    if (action_values) return ActionRule::kDeterministic;
    if (q_critics == 0 || !choices.empty()) return ActionRule::kSample;
    return maximum_entropy ? ActionRule::kSquashedSample : ActionRule::kDeterministic;
  }

  int observation_size = 0;
  std::vector<int> choices = {};  // by head
  LayerList actor = ShortForm{}.layers();
  Activation activation = Activation::kTanh;
  LayerList critic = actor;
  bool normalize_observations = true;
  int continuous_size = 0;
  std::vector<float> low = {0}, high = {0};  // for each continuous value, or once where all have the same bounds
  int agent_ids = 0;                         // one-hot inputs after the observation
  int state_size = 0;                        // further inputs of a central critic
  bool shared_layers = false;                // the actor's first output is then the value, and there is no critic
  bool normalize_values = false;
  int q_critics = 0;      // Q(observation, action) critics, which replace the V(observation) critic
  int critic_ids = 0;     // where not 0, a central critic gets this many one-hot inputs in place of the actor's inputs
  int joint_actions = 0;  // further inputs of a central Q critic: the actions of all agents
  bool maximum_entropy =
      false;  // SAC's: the actor also gives the temperature, and a Q critic has an output for each choice
  bool action_values = false;  // the actor gives each choice's value, and there is no critic
  int mixer_agents = 0, mixer_width = 0, hypernet_width = 0;  // of QMIX's mixer, which sees the state; or 0
  std::vector<int> observation_shape = {};                    // empty where it is flat
  std::vector<EntitySet> entity_sets = {};                    // empty unless a net attends to them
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
  /// How many values a Q critic sees of the agent's own action.
  int critic_action_size() const { return q_critics == 0 ? 0 : continuous_size + (maximum_entropy ? 0 : heads.total); }
  /// False for a mixer, and for a critic that gets only the state and an id.
  bool observes(int net) const { return net == kActor || (critic_ids == 0 && !action_values); }
  int first_action_output() const { return shared_layers ? 1 : 0; }
  int net_count() const { return static_cast<int>(nets.size()); }
  int parameters() const { return table.size; }
  bool is_recurrent() const;
  /// For chunks of that many samples.
  Workload workload(int samples, int gradient_chunks) const {
    return {samples * positions, gradient_chunks, widest, parameters()};
  }

  Heads heads;
  std::vector<Net> nets;
  ParameterTable table;
  int widest = 0;     // the largest padded width of any layer's inputs or outputs
  int largest = 0;    // the same, or a layer's scratch if that is more: what limits the size of a chunk
  int positions = 1;  // the most of any layer
  std::string fault;  // as `fault_of` gives it

 private:
  /// The first `observed` inputs are the observation.
  void add_layers(const std::string& name, int inputs, int observed, const LayerList& layers);
  void add_mixer();
  void add_head(int outputs, int constants, double gain);
};

}  // namespace shoal::kernels
