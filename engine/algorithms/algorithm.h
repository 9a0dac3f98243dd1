// What the rest of the engine knows of an algorithm. docs/extending.md shows how to add one.
#pragma once

#include "engine/algorithms/learner.h"
#include "engine/config/section.h"

namespace shoal::engine {

/// One policy's section of a config, with what its keys depend on.
struct PolicyKeys {
  /// Sets a field of `network` to the key's value, which loaded weights must agree with.
  template <class T>
  void settle(const std::string& key, T& field, const T& value) const {
    section.require(!is_loaded || value == field, key, "differs from the loaded policy's; leave it out");
    field = value;
  }
  void network_flag(const Key& key, bool& field) const {
    settle(key.name, field, section.flag(in_weights(key), field));
  }
  /// A flag that sets the field to `on` or to `off`.
  void network_switch(const Key& key, int& field, int off, int on) const {
    const bool was_on = field > off;
    if (section.flag(in_weights(key), was_on) != was_on) settle(key.name, field, was_on ? off : on);
  }
  void read_central_critic() const {
    network_switch({"central_critic", "Whether the critic sees the whole environment."}, network.state_size, 0,
                   central_state_size);
  }
  static Key in_weights(Key key) {
    key.is_in_weights = true;
    return key;
  }

  Section& section;
  Architecture& network;
  bool is_loaded = false;
  bool learns = false;
  int agents = 1;  // that the policy drives in each environment
  int central_state_size = 1;
  int joint_action_size = 1;
  int rollout_steps = 1;
  bool normalizes_hidden_layers = false;  // as in Algorithm
  std::int64_t budget = 1;                // the env steps that 100% stands for in a schedule
};

/// The values of an algorithm's keys.
struct LearnerSettings {
  virtual ~LearnerSettings() = default;

  /// The settings must outlive the learner.
  virtual std::unique_ptr<Learner> make_learner(const LearnerContext& context) const = 0;
  /// Adds what the learner will ask of the network that acts, in rollouts of these frames.
  virtual void add_load(const kernels::NetworkShape& /*shape*/, kernels::Frames /*frames*/,
                        kernels::NetworkLoad& /*load*/) const {}
  /// The options in force, for the run's description, each preceded by a comma.
  virtual std::string describe(const Architecture& network) const = 0;
  /// The env steps that it collects before it first learns.
  virtual std::int64_t steps_before_learning() const { return 0; }
  /// The same after a resume.
  virtual std::int64_t steps_before_learning_again() const { return 0; }

  float gamma = 0;
  AdamSettings adam;
  float initial_constant = 1;  // new weights' constant outputs are its logarithm
};

/// Reads the keys that every algorithm has.
inline void read_common_keys(const PolicyKeys& keys, float max_gradient_norm, LearnerSettings& settings) {
  Section& section = keys.section;
  settings.gamma = section.real({"gamma", "The discount."}, 0.99f, {0, 1});
  settings.adam.learning_rate = section.schedule({"learning_rate", "Adam's step size."}, 1e-3f, {0, 10}, keys.budget);
  settings.adam.options = {
      .beta1 = section.real({"adam_beta1", "The decay of Adam's first moment."}, 0.9f, {0, 0.9999f}),
      .beta2 = section.real({"adam_beta2", "The decay of Adam's second moment."}, 0.999f, {0, 0.99999f}),
      .epsilon = section.real({"adam_epsilon", "The term that Adam adds to its denominator."}, 1e-5f, {1e-12f, 1}),
      .max_gradient_norm = section.real(
          {"max_gradient_norm", "The norm that the gradient of each update is clipped to; 0 turns clipping off."},
          max_gradient_norm, {0, 1e9f})};
}

inline void read_epoch_keys(Section& section, int& epochs, int& minibatches) {
  epochs = section.integer({"epochs", "The passes over each rollout."}, 4, {1, 1000});
  minibatches =
      section.integer({"minibatches", "The updates in each pass. They need not divide the rollout."}, 4, {1, 10'000});
}

struct Algorithm {
  const char* name;
  /// Sets the algorithm's defaults for new networks. They also decide which algorithms can train saved weights further.
  void (*set_defaults)(Architecture& network, int central_state_size);
  /// Reads the algorithm's keys. It is called after the network's keys have been read.
  std::shared_ptr<const LearnerSettings> (*read)(const PolicyKeys& keys);
  /// Null for an action space that it takes, and otherwise what it needs, such as "continuous actions".
  const char* (*unmet_need)(const Architecture& network) = [](const Architecture&) -> const char* { return nullptr; };
  bool normalizes_hidden_layers = false;  // whether each layer of `hidden` is followed by a layer_norm
  bool takes_turns = false;               // whether it can learn for agents that wait between their decisions
  bool learns_as_team = false;            // whether it combines the values of all its policy's agents
};

/// The algorithms that registry.cpp lists. The first is the default.
const std::vector<Algorithm>& algorithms();

}  // namespace shoal::engine
