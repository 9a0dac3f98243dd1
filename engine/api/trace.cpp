// Replays an episode recorded from another implementation. docs/environments.md gives the format.
#include <fmt/format.h>
#include <shoal/batch.h>
#include <shoal/check.h>

#include <cmath>

#include "engine/base/files.h"
#include "engine/base/json.h"
#include "engine/cluster/job.h"

namespace shoal {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kMaxTraceBytes = 256 << 20;
constexpr std::size_t kMaxParameters = 1000;
constexpr std::size_t kMostProblems = 10;
constexpr double kTolerance = 1e-4;

using engine::flatten;

template <class Spec>
const Spec* find_named(const std::vector<Spec>& specs, const std::string& name) {
  const auto found = std::ranges::find(specs, name, &Spec::name);
  return found != specs.end() ? &*found : nullptr;
}

void expect_layout(const Json& trace) {
  const auto expect = [&](const char* key, Json::value_t type, const char* kind) {
    if (!trace.contains(key) || trace[key].type() != type) throw ConfigError(fmt::format("{} must be {}", key, kind));
  };
  expect("env", Json::value_t::string, "an environment's name");
  for (const char* key : {"params", "initial_state"}) expect(key, Json::value_t::object, "an object");
  for (const char* key : {"initial_obs", "steps"}) expect(key, Json::value_t::array, "a list");
  if (trace["steps"].empty()) throw ConfigError("it has no steps to compare");
  if (trace["params"].size() > kMaxParameters)
    throw ConfigError(fmt::format("it has more than {} params", kMaxParameters));
}

/// The trace's environment, with the keys of `base` on top.
Config config_for(const Json& trace, const Config& base) {
  const engine::Value* overrides = tree_of(base).find("env");
  Config config = base;
  const auto offer = [&](const std::string& key, const Json& value) {
    if (key == "plugin") throw ConfigError("a trace may not name a plug-in; pass env.plugin=PATH");
    if (key == "start_states") throw ConfigError("a trace may not name start_states; it has its own initial_state");
    if (overrides == nullptr || overrides->find(key) == nullptr) config.set("env." + key, value.dump());
  };
  offer("name", trace.at("env"));
  for (const auto& [key, value] : trace.at("params").items()) offer(key, value);
  const EnvSpec spec = config.environment();
  // Checked before anything is allocated, so that a small file cannot force a huge allocation.
  if (const auto recorded = std::ssize(trace.at("initial_obs")); recorded != spec.agents)
    throw ConfigError(fmt::format("initial_obs has {} agents, and the environment {}", recorded, spec.agents));
  // A part of the initial state, such as the agents' roles, may be a parameter in shoal.
  for (const auto& [key, value] : trace.at("initial_state").items()) {
    if (find_named(spec.parameters, key) != nullptr) offer(key, value);
  }
  return config.set("num_envs", 1);
}

class Replay {
 public:
  explicit Replay(const Config& config) : batch_(config, {.auto_reset = false}), spec_(batch_.spec()) {}

  TraceResult run(const Json& trace) {
    load(trace.at("initial_state"));
    compare_observed(trace, "initial_");
    for (const Json& step : trace.at("steps")) {
      ++result_.steps;
      set_actions(step.at("actions"));
      if (step.contains("draws")) load(step["draws"]);
      batch_.step();
      compare_observed(step, "");
      compare_by_agent("reward", step.at("rewards"), &Batch::rewards);
      compare_end(step);
      for (const auto& [name, values] : step.at("state").items()) compare("state " + name, read_state(name), values);
      load(step.at("state"));
    }
    return result_;
  }

 private:
  std::vector<float> read_state(const std::string& name) const {
    const StateSpec* state = find_named(spec_.state, name);
    if (state == nullptr || !state->is_integer) return batch_.state<float>(name).to_host();
    const std::vector<int> values = batch_.state<int>(name).to_host();
    return {values.begin(), values.end()};
  }

  void load(const Json& recorded) {
    for (const auto& [name, values] : recorded.items()) {
      if (const StateSpec* state = find_named(spec_.state, name); state != nullptr && state->is_integer) {
        batch_.set_state(name, flatten<int>(values));
      } else if (const GroupSpec* group =
                     name.starts_with("is_") ? find_named(spec_.groups, name.substr(3)) : nullptr) {
        std::vector<float> members(spec_.agents);
        for (const int agent : group->agents) members[agent] = 1;
        compare(name, members, values);
      } else if (find_named(spec_.parameters, name) == nullptr) {
        batch_.set_state(name, flatten<float>(values));
      }
    }
  }

  void set_actions(const Json& recorded) {
    for (int group = 0; group < std::ssize(spec_.groups); ++group) {
      Json actions = Json::array();
      for (const int agent : spec_.groups[group].agents) actions.push_back(recorded.at(agent));
      if (spec_.groups[group].actions.is_continuous()) {
        batch_.set_actions(group, flatten<float>(actions));
      } else {
        batch_.set_actions(group, flatten<int>(actions));
      }
    }
  }

  /// Masks and the global state are compared where they were recorded.
  void compare_observed(const Json& recorded, const std::string& prefix) {
    const Json& observed = recorded.at(prefix + "obs");
    spec_.groups.front().observation_type == ObservationType::kFloat
        ? compare_by_agent("observation", observed, &Batch::observations<float>)
        : compare_by_agent("observation", observed, &Batch::observations<std::uint8_t>);
    if (const auto masks = recorded.find(prefix + "masks"); masks != recorded.end())
      compare_by_agent("mask", *masks, &Batch::action_masks);
    if (const auto state = recorded.find(prefix + "global_state"); state != recorded.end())
      compare("global state", batch_.global_state().to_host(), *state);
  }

  template <class T>
  void compare_by_agent(const std::string& what, const Json& recorded, Array<const T> (Batch::*array)(int) const) {
    for (int group = 0; group < std::ssize(spec_.groups); ++group) {
      const std::vector<int>& agents = spec_.groups[group].agents;
      const std::vector<T> own = (batch_.*array)(group).to_host();
      const std::vector<float> values(own.begin(), own.end());
      const std::size_t size = values.size() / agents.size();
      for (std::size_t slot = 0; slot < agents.size(); ++slot) {
        compare(fmt::format("{} of agent {}", what, agents[slot]), std::span(values).subspan(slot * size, size),
                recorded.at(agents[slot]));
      }
    }
  }

  void compare_end(const Json& step) {
    const float terminated = batch_.terminated().to_host().front();
    const float truncated = batch_.truncated().to_host().front();
    if (step.contains("done")) return compare("done", std::array{std::max(terminated, truncated)}, step["done"]);
    compare("terminated", std::array{terminated}, step.at("terminated"));
    compare("truncated", std::array{truncated}, step.at("truncated"));
  }

  void compare(const std::string& what, std::span<const float> ours, const Json& recorded) {
    const std::vector<double> theirs = flatten<double>(recorded);
    if (ours.size() != theirs.size()) {
      return report(fmt::format("{} has {} values here and {} in the trace", what, ours.size(), theirs.size()));
    }
    for (std::size_t i = 0; i < ours.size(); ++i) {
      const double error = std::isfinite(ours[i]) ? std::abs(ours[i] - theirs[i]) : kInfinity;
      result_.max_error = std::max(result_.max_error, error);
      if (error <= kTolerance * (1 + std::abs(theirs[i]))) continue;
      report(fmt::format("{}, value {}, is {} here and {} in the trace", what, i, ours[i], theirs[i]));
    }
  }

  void report(const std::string& problem) {
    if (result_.problems.size() < kMostProblems)
      result_.problems.push_back(fmt::format("step {}: {}", result_.steps, problem));
  }

  Batch batch_;
  const EnvSpec& spec_;
  TraceResult result_;
};

}  // namespace

TraceResult check_trace(const std::filesystem::path& trace, const Config& config) {
  const std::string text = engine::read_file(trace, kMaxTraceBytes);
  const auto unusable = [&](std::string_view reason) {
    return ConfigError(fmt::format("cannot replay {}: {}", trace.string(), reason));
  };
  try {
    const Json json = engine::parse_json(text);
    expect_layout(json);
    const Config replayed = config_for(json, config);
    TraceResult result = Replay(replayed).run(json);
    engine::Settings settings = engine::read_settings(replayed);
    result.device = engine::Job(settings, {engine::Job::Scope::kOneShard}).describe(1);
    return result;
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    throw unusable(reason.substr(reason.find(' ') + 1));  // without the library's code for it
  } catch (const std::invalid_argument& error) {
    throw unusable(error.what());
  }
}

}  // namespace shoal
