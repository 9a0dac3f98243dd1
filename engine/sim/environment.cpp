#include "sim/environment.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "config/scalars.h"
#include "config/wording.h"
#include "sim/registry.h"

namespace shoal::sim {
namespace {

constexpr std::int64_t kMaxAgents = 1 << 24;  // what a random stream's key has room for
constexpr std::int64_t kMaxWords = 1 << 30;

/// Takes an environment's declarations and lays out its state.
class Declarations final : public Setup {
 public:
  Declarations(config::Section& section, Environment& env) : section_(section), env_(env), spec_(env.spec) {}

  int integer(const std::string& name, int fallback, Range<int> range, const std::string& help) override {
    const std::string accepts = config::describe(Range<std::int64_t>{range.low, range.high});
    spec_.parameters.push_back({name, accepts, std::to_string(fallback), help});
    return section_.integer(name, fallback, range);
  }
  float real(const std::string& name, float fallback, Range<float> range, const std::string& help) override {
    spec_.parameters.push_back({name, config::describe(range), config::format_real(fallback), help});
    return section_.real(name, fallback, range);
  }
  bool flag(const std::string& name, bool fallback, const std::string& help) override {
    spec_.parameters.push_back({name, "true or false", fallback ? "true" : "false", help});
    return section_.flag(name, fallback);
  }
  std::vector<float> reals(const std::string& name, int count, Range<float> range, const std::string& help) override {
    spec_.parameters.push_back(
        {name, fmt::format("a list of {}, each {}", count, config::describe(range)), "none", help});
    return section_.reals(name, count, range);
  }
  void require(bool holds, const std::string& name, const std::string& requirement) override {
    section_.require(holds, name, requirement);
  }

  int group(const std::string& name, int observation_size, const ActionSpace& actions) override {
    expect(spec_.groups.size() < detail::kMaxGroups, fmt::format("more than {} groups", detail::kMaxGroups));
    expect(actions.choices.size() <= detail::kMaxHeads, fmt::format("more than {} action heads", detail::kMaxHeads));
    expect(observation_size > 0 && actions.size > 0, "an empty observation or action");
    expect(std::ranges::all_of(actions.choices, [](int size) { return size > 0; }), "an action head with no choice");
    expect(actions == ActionSpace::multi_discrete(actions.choices).with_mask(actions.masked) ||
               (!actions.low.empty() && !actions.high.empty() && actions.low[0] < actions.high[0] &&
                actions == ActionSpace::continuous(actions.size, actions.low[0], actions.high[0])),
           "continuous actions with a mask, or without one range for all their values");
    expect(!has_named(spec_.groups, name), "two groups named " + name);
    spec_.groups.push_back({name, {}, observation_size, actions});
    env_.shape.largest_observation = std::max(env_.shape.largest_observation, observation_size);
    return static_cast<int>(spec_.groups.size()) - 1;
  }

  void add_agents(int group, int count) override {
    expect(group >= 0 && group < std::ssize(spec_.groups), "agents in a group that it has not declared");
    expect(env_.shape.state_words == 0, "agents after its state");
    expect(count >= 0 && count <= kMaxAgents - spec_.agents, fmt::format("more than {} agents", kMaxAgents));
    std::vector<int>& members = spec_.groups[group].agents;
    for (int i = 0; i < count; ++i) {
      seats_.push_back(static_cast<int>(members.size()) * detail::kMaxGroups + group);
      members.push_back(spec_.agents++);
    }
  }

  void time_limit(int steps) override { spec_.time_limit = steps; }
  void global_state(int size) override { spec_.global_state_size = size; }

  Field<int> presence(const std::string& name) override {
    env_.shape.fields.acted = per_agent<int>();
    return env_.shape.fields.present = per_agent<int>(name);
  }

  /// Adds what the engine keeps for every environment.
  void finish() {
    expect(spec_.time_limit > 0, "no time limit");
    expect(!spec_.groups.empty(), "no group");
    for (const GroupSpec& group : spec_.groups) expect(!group.agents.empty(), "no agent in the group " + group.name);
    detail::SimShape& shape = env_.shape;
    shape.fields.episode = per_env<int>("episode");
    shape.fields.episode_step = per_env<int>("episode_step");
    shape.fields.episode_end = per_env<int>("episode_end");
    shape.fields.total_steps = per_env<int>("total_steps");
    shape.fields.reward = per_agent<float>();
    shape.fields.seats = table(seats_);
    shape.agents = spec_.agents;
    shape.time_limit = spec_.time_limit;
    shape.global_state_size = spec_.global_state_size;
  }

 private:
  int agents() const override { return spec_.agents; }

  int allocate(const StateSpec& state) override {
    const int offset = env_.shape.state_words;
    const std::int64_t words = std::int64_t{state.count} * state.components;
    expect(words >= 0 && offset + words <= kMaxWords, "over 4 GB of state");
    env_.shape.state_words += static_cast<int>(words);
    if (state.name.empty()) return offset;
    expect(!has_named(spec_.state, state.name), "two parts of its state named " + state.name);
    spec_.state.push_back(state);
    env_.state_offsets.push_back(offset);
    return offset;
  }

  int add_constants(const void* words, std::size_t count) override {
    const std::size_t offset = env_.constants.size();
    expect(offset + count <= kMaxWords, "over 4 GB of tables");
    env_.constants.resize(offset + count);
    if (count > 0) std::memcpy(&env_.constants[offset], words, count * sizeof(int));
    return static_cast<int>(offset);
  }

  static bool has_named(const auto& items, const std::string& name) {
    return std::any_of(items.begin(), items.end(), [&](const auto& item) { return item.name == name; });
  }

  void expect(bool holds, const std::string& fault) const {
    if (!holds)
      section_.refuse("name", fmt::format("is {}, which with these parameters declares {}", spec_.name, fault));
  }

  config::Section& section_;
  Environment& env_;
  EnvSpec& spec_;
  std::vector<int> seats_;
};

const detail::EnvEntry& read_entry(config::Section& section) {
  const std::string name = section.text("name", "");
  std::vector<std::string> names;
  for (const detail::EnvEntry* entry : known_environments()) {
    if (name == entry->name) return *entry;
    names.emplace_back(entry->name);
  }
  const std::string fault = name.empty() ? "is missing" : "cannot be " + config::quote(name);
  section.refuse("name", fault + "; " + config::suggest(name, names));
}

}  // namespace

int Environment::state_index(const std::string& name) const {
  std::vector<std::string> names;
  for (const StateSpec& state : spec.state) {
    if (state.name == name) return static_cast<int>(names.size());
    names.push_back(state.name);
  }
  throw std::invalid_argument(
      fmt::format("{} has no state named {}; {}", spec.name, config::quote(name), config::suggest(name, names)));
}

std::shared_ptr<const Environment> read_environment(config::Section& section) {
  const detail::EnvEntry& entry = read_entry(section);
  auto env = std::make_shared<Environment>();
  env->spec.name = entry.name;
  env->spec.summary = entry.summary;
  env->kernels = entry.kernels;
  Declarations declarations(section, *env);
  env->object = entry.construct(declarations);
  declarations.finish();
  return env;
}

}  // namespace shoal::sim

std::vector<shoal::EnvSpec> shoal::environments() {
  std::vector<EnvSpec> specs;
  for (const detail::EnvEntry* entry : sim::known_environments()) {
    config::Value keys;
    keys.put("name", config::Value::quoted(entry->name));
    config::Section::read(&keys, "env",
                          [&](config::Section& env) { specs.push_back(sim::read_environment(env)->spec); });
  }
  return specs;
}
