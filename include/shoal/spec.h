// Descriptions of environments: their parameters, agents, spaces and state.
#pragma once

#include <string>
#include <vector>

namespace shoal {

/// Discrete heads, each picking one of `choices[head]`, and then continuous values within [low, high]. If it has any
/// continuous values, an action is given as floats, of which its choices are the first.
struct ActionSpace {
  static ActionSpace discrete(int choices) { return multi_discrete({choices}); }
  static ActionSpace multi_discrete(const std::vector<int>& choices) { return mixed(choices, {}, {}); }
  static ActionSpace continuous(int size, float low, float high) {
    return continuous(std::vector<float>(size > 0 ? size : 0, low), std::vector<float>(size > 0 ? size : 0, high));
  }
  static ActionSpace continuous(const std::vector<float>& low, const std::vector<float>& high) {
    return mixed({}, low, high);
  }
  static ActionSpace mixed(const std::vector<int>& choices, const std::vector<float>& low,
                           const std::vector<float>& high) {
    return {choices, static_cast<int>(choices.size() + low.size()), low, high};
  }

  /// The same space, with the environment saying at each step which choices are legal.
  ActionSpace with_mask(bool has_mask = true) const { return {choices, size, low, high, has_mask}; }

  /// Whether an action is given as floats, as a mixed one is too.
  bool is_continuous() const { return !low.empty(); }
  bool is_mixed() const { return is_continuous() && !choices.empty(); }
  bool operator==(const ActionSpace&) const = default;

  std::vector<int> choices;
  int size = 0;                 ///< Values in one action: its heads and its continuous values.
  std::vector<float> low = {};  ///< For each continuous value.
  std::vector<float> high = {};
  bool masked = false;
};

enum class ObservationType { kFloat, kByte, kBit };

/// A run of `count` entities in an observation, with `size` values each, whose order means nothing.
struct EntitySet {
  bool operator==(const EntitySet&) const = default;

  int first = 0;  ///< The index of the run's first value.
  int count = 0;
  int size = 0;
  int presence = -1;  ///< Which of an entity's values is 0 where it is absent; -1 if all are always there.
};

/// Agents that share their spaces.
struct GroupSpec {
  bool operator==(const GroupSpec&) const = default;

  std::string name;
  std::vector<int> agents;  ///< Their ids, ascending. Arrays of the group follow this order.
  int observation_size = 0;
  ActionSpace actions;
  std::vector<int> observation_shape = {};  ///< Its product is `observation_size`.
  ObservationType observation_type = ObservationType::kFloat;
  std::vector<EntitySet> entity_sets = {};  ///< Ascending.
  int deciders = 0;                         ///< The most that decide on one step; 0 unless they take turns.
};

/// A named part of an environment's state: [count][components] values.
struct StateSpec {
  bool operator==(const StateSpec&) const = default;

  std::string name;
  int count = 0;
  int components = 1;
  bool is_integer = false;
  bool is_per_agent = false;
};

struct ParameterSpec {
  std::string name;
  std::string accepts;  ///< In words, such as "a whole number from 1 to 1000".
  std::string default_value;
  std::string help;
};

struct MetricSpec {
  std::string name;
  std::string help;
  std::vector<std::string> labels = {};  ///< Of a vector's entries; none for a single number.
};

/// A behaviour that the environment has code for.
struct ScriptSpec {
  std::string name;
  std::string help;
  std::vector<int> groups;  ///< Those that it can play.
};

struct EnvSpec {
  /// Each number that the metrics give: NAME, or NAME.LABEL for each entry of a vector.
  std::vector<std::string> metric_names() const {
    std::vector<std::string> names;
    for (const MetricSpec& metric : metrics) {
      if (metric.labels.empty()) names.push_back(metric.name);
      for (const std::string& label : metric.labels) names.push_back(metric.name + '.' + label);
    }
    return names;
  }

  std::string name;
  std::string summary;
  std::vector<ParameterSpec> parameters;
  std::vector<GroupSpec> groups;
  std::vector<StateSpec> state;
  std::vector<MetricSpec> metrics;
  int agents = 0;
  int time_limit = 0;         ///< Steps after which an episode is truncated.
  int global_state_size = 0;  ///< 0 where the environment offers none.
  bool has_shaped_rewards = false;
  std::vector<ScriptSpec> scripts = {};
};

/// Every environment that a config can name, described with its default parameters.
std::vector<EnvSpec> environments();

}  // namespace shoal
