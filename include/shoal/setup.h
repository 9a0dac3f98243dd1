#pragma once

#include <shoal/detail/random.h>
#include <shoal/fields.h>
#include <shoal/spec.h>

#include <string>
#include <vector>

namespace shoal {

/// Both ends included.
template <class T>
struct Range {
  T low, high;
};

enum Lifetime {
  /// Set by `reset`, and kept from step to step. It can be read and set from outside.
  kKept,
  /// Written, then read, within one call of `reset`, of `step`, or of `before_observe` and `observe`.
  kScratch,
};

/// An environment's constructor declares its parts here. Declare every parameter, whatever the values of the others.
class Setup {
 public:
  virtual ~Setup() = default;

  // Parameters. Each call returns the config's checked value, or else the default.
  virtual int integer(const std::string& name, int default_value, Range<int> range, const std::string& help) = 0;
  virtual float real(const std::string& name, float default_value, Range<float> range, const std::string& help) = 0;
  virtual bool flag(const std::string& name, bool default_value, const std::string& help) = 0;
  /// Returns the index of the option.
  virtual int choice(const std::string& name, int default_index, const std::vector<std::string>& options,
                     const std::string& help) = 0;
  /// The config's list of rows, or the numbers in the file that it names: text with a line for each row, or NumPy's
  /// .npy. It has no rows where the config gives none. `values`, if given, receives a copy.
  virtual Matrix matrix(const std::string& name, const std::string& help, std::vector<float>* values = nullptr) = 0;
  /// An optional list of exactly `count` numbers; empty where the config gives none.
  virtual std::vector<float> reals(const std::string& name, int count, Range<float> range, const std::string& help) = 0;
  /// Rows of characters, such as a map, from a list or a block of lines. A single line is cut into rows at its spaces.
  virtual std::vector<std::string> text_rows(const std::string& name, const std::string& default_value,
                                             const std::string& help) = 0;
  /// Marks parameters whose defaults depend on others. A run stores them only if given, so they go on following.
  virtual void derived_defaults(const std::vector<std::string>& names) = 0;
  /// Refuses the config unless `holds`. The message reads "env.`name` `requirement`".
  virtual void require(bool holds, const std::string& name, const std::string& requirement) = 0;

  /// Returns the new group's number. There may be up to 16 groups. An image's shape is {height, width, channels}.
  virtual int group(const std::string& name, const std::vector<int>& observation_shape, const ActionSpace& actions) = 0;
  int group(const std::string& name, int observation_size, const ActionSpace& actions) {
    return group(name, std::vector{observation_size}, actions);
  }
  /// Gives the next `count` agent ids to a group. Add all agents before any state.
  virtual void add_agents(int group, int count) = 0;
  /// Lets the group's agents `wait`. At most `deciders` of them may decide on any step.
  virtual void turns(int group, int deciders) = 0;
  /// Tells an `attention` layer of some entities in the group's observations. Declare up to 8 sets, in their order.
  virtual void entity_set(int group, const EntitySet& entities) = 0;
  virtual void time_limit(int steps) = 0;
  virtual void global_state(int size) = 0;
  /// Every observation starts with `count` blocks of `size` values, each of which one call of the environment's
  /// `observe_entity` writes. `observe` writes the rest. A GPU stores such observations quickly at any width.
  virtual void observed_entities(int count, int size) = 0;
  /// Every observation starts as zeros, and `observe` also gets a `ThreadGroup`, which on a GPU has up to `threads`.
  virtual void sparse_observations(int threads) = 0;

  // State.
  template <StateType T>
  Field<T> per_entity(const std::string& name, int count, Lifetime lifetime = kKept) {
    return field<T>({name, count}, lifetime);
  }
  template <StateType T>
  Field<T> per_agent(const std::string& name, Lifetime lifetime = kKept) {
    return field<T>({.name = name, .count = agents(), .is_per_agent = true}, lifetime);
  }
  template <StateType T>
  Variable<T> per_env(const std::string& name, Lifetime lifetime = kKept) {
    return {per_entity<T>(name, 1, lifetime)};
  }
  /// From outside, kept sums appear as integers: NAME.whole counts ones and NAME.fraction units of 2^-31, while
  /// NAME.below and NAME.above hold the digits beyond those.
  Sum sums(const std::string& name, int count, Lifetime lifetime = kKept) {
    const int offset = allocate({name + ".below", count, Sum::kWholePlace - 1, true}, lifetime);
    per_entity<int>(name + ".fraction", count, lifetime);
    per_entity<int>(name + ".whole", count, lifetime);
    allocate({name + ".above", count, Sum::kWords - Sum::kWholePlace - 1, true}, lifetime);
    return {offset, count};
  }
  /// A metric starts each episode at 0. There may be up to 16 metrics.
  Metric metric(const std::string& name, const std::string& help) { return {allocate_metric({name, help})}; }
  /// A metric with an entry for each label, or for each number below `count`, of which there may be 65,536.
  MetricVector metric_vector(const std::string& name, const std::vector<std::string>& labels, const std::string& help) {
    return {allocate_metric({name, help, labels})};
  }
  virtual MetricVector metric_vector(const std::string& name, int count, const std::string& help) = 0;
  MetricVector metric_per_agent(const std::string& name, const std::string& help) {
    return metric_vector(name, agents(), help);
  }
  virtual MetricVector metric_per_group(const std::string& name, const std::string& help) = 0;
  /// Lets agents leave mid-episode. The field is 1 after a reset; setting it to 0 ends that agent's episode.
  virtual Field<int> presence(const std::string& name) = 0;
  /// Each agent's shaped reward, which is 0 until the step sets it. It guides learning, and counts in no return.
  virtual Field<float> shaped_rewards(const std::string& name) = 0;

  /// Scratch space for each agent's `count` nearest neighbours, closer than `radius`.
  virtual Neighbours neighbours(const std::string& name, int count, float radius = kInfinity) = 0;
  /// Scratch space for ranking `count` values.
  virtual Ranking ranking(const std::string& name, int count) = 0;

  /// Names a behaviour for some groups, which the environment's `act` carries out.
  virtual Script script(const std::string& name, const std::vector<int>& groups, const std::string& help) = 0;

  template <class T>
  Table<T> table(const std::vector<T>& values) {
    static_assert(std::is_same_v<T, float> || std::is_same_v<T, int>);
    return {add_constants(values.data(), values.size()), static_cast<int>(values.size())};
  }

 protected:
  virtual int agents() const = 0;
  virtual int allocate(const StateSpec& state, Lifetime lifetime) = 0;
  virtual Sum allocate_metric(const MetricSpec& metric) = 0;
  virtual int add_constants(const void* words, std::size_t count) = 0;

 private:
  template <StateType T>
  Field<T> field(StateSpec state, Lifetime lifetime) {
    state.components = std::is_same_v<T, Vec2> ? 2 : 1;
    state.is_integer = std::is_same_v<T, int>;
    return {allocate(state, lifetime), state.count};
  }
};

/// Seeded draws for a constructor, such as a layout that all episodes share.
class SetupRandom {
 public:
  explicit SetupRandom(int seed) : stream_(seed, detail::Purpose::kSetup, 0, 0, 0, 0) {}

  float uniform(float low, float high) { return low + (high - low) * stream_.uniform(); }
  /// In [0, count).
  int uniform_int(int count) { return stream_.below(count); }

 private:
  detail::RandomStream<int> stream_;
};

}  // namespace shoal
