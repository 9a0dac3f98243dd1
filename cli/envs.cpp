#include <fmt/ranges.h>

#include "commands.h"
#include "output.h"

namespace shoal::cli {
namespace {

std::string describe(const ActionSpace& actions) {
  std::vector<std::string> parts, ranges(actions.low.size());
  for (std::size_t i = 0; i < ranges.size(); ++i) ranges[i] = fmt::format("[{}, {}]", actions.low[i], actions.high[i]);
  if (!ranges.empty() && std::ranges::count(ranges, ranges.front()) == std::ssize(ranges)) ranges.resize(1);
  if (!actions.choices.empty())
    parts.push_back(fmt::format("{} choices{}", fmt::join(actions.choices, " x "), actions.masked ? ", masked" : ""));
  if (actions.is_continuous())
    parts.push_back(fmt::format("{} values in {}", actions.low.size(), fmt::join(ranges, ", ")));
  return fmt::format("{}", fmt::join(parts, " and "));
}

Json to_json(const ActionSpace& actions) {
  Json json{{"size", actions.size}};
  if (!actions.choices.empty()) json.update({{"choices", actions.choices}, {"masked", actions.masked}});
  if (actions.is_continuous()) json.update({{"low", actions.low}, {"high", actions.high}});
  return json;
}

std::vector<std::string> groups_of(const ScriptSpec& script, const EnvSpec& env) {
  std::vector<std::string> names(script.groups.size());
  std::ranges::transform(script.groups, names.begin(), [&](int group) { return env.groups[group].name; });
  return names;
}

const char* name_of(ObservationType type) {
  return type == ObservationType::kFloat ? "float" : type == ObservationType::kByte ? "byte" : "bit";
}

Json to_json(const EnvSpec& env) {
  Json json{{"name", env.name},
            {"summary", env.summary},
            {"agents", env.agents},
            {"time_limit", env.time_limit},
            {"global_state_size", env.global_state_size},
            {"has_shaped_rewards", env.has_shaped_rewards}};
  for (const GroupSpec& group : env.groups) {
    json["groups"][group.name] = {{"agents", group.agents},
                                  {"observation_size", group.observation_size},
                                  {"observation_shape", group.observation_shape},
                                  {"observation_type", name_of(group.observation_type)},
                                  {"takes_turns", group.deciders > 0},
                                  {"actions", to_json(group.actions)}};
  }
  for (const ParameterSpec& parameter : env.parameters) {
    json["parameters"][parameter.name] = {
        {"default", parameter.default_value}, {"accepts", parameter.accepts}, {"help", parameter.help}};
  }
  for (const MetricSpec& metric : env.metrics) {
    json["metrics"][metric.name] = metric.help;
    if (!metric.labels.empty()) json["metric_labels"][metric.name] = metric.labels;
  }
  for (const ScriptSpec& script : env.scripts)
    json["scripts"][script.name] = {{"groups", groups_of(script, env)}, {"help", script.help}};
  for (const StateSpec& state : env.state) {
    json["state"][state.name] = {{"shape", {state.count, state.components}},
                                 {"type", state.is_integer ? "int" : "float"}};
  }
  return json;
}

void print_spec(const EnvSpec& env) {
  print("{}: {}\nEpisodes last at most {} steps.\n\nGroups\n", env.name, env.summary, env.time_limit);
  for (const GroupSpec& group : env.groups) {
    print("  {} ({} of {} agents) observes {} {}s and acts{} with {}\n", group.name, group.agents.size(), env.agents,
          fmt::to_string(fmt::join(group.observation_shape, " x ")),
          group.observation_type == ObservationType::kFloat ? "value" : name_of(group.observation_type),
          group.deciders > 0 ? " in turns" : "", describe(group.actions));
  }
  print("\nParameters, with their defaults\n");
  for (const ParameterSpec& parameter : env.parameters) {
    print("  {}: {}\n      {} Takes {}.\n", parameter.name, parameter.default_value, parameter.help, parameter.accepts);
  }
  if (!env.metrics.empty()) print("\nMetrics\n");
  for (const MetricSpec& metric : env.metrics) {
    print("  {}{}: {}\n", metric.name, metric.labels.empty() ? "" : fmt::format("[{}]", metric.labels.size()),
          metric.help);
  }
  if (!env.scripts.empty()) print("\nScripts\n");
  for (const ScriptSpec& script : env.scripts)
    print("  {} (for {}): {}\n", script.name, fmt::to_string(fmt::join(groups_of(script, env), ", ")), script.help);
  print("\nState\n");
  for (const StateSpec& state : env.state) {
    print("  {}: {}[{}]{}\n", state.name, state.is_integer ? "int" : "float", state.count,
          state.components > 1 ? fmt::format("[{}]", state.components) : "");
  }
}

Config config_of(const std::filesystem::path& target) {
  const std::vector<EnvSpec> known = environments();
  const bool is_built_in = std::ranges::count(known, target.string(), &EnvSpec::name) > 0;
  if (is_built_in || (!std::filesystem::exists(target) && target.extension() != ".yaml"))
    return Config().set("env.name", target.string());
  if (target.extension() == ".so") return Config().set("env.plugin", Json(target.string()).dump());
  return load_config(std::filesystem::is_directory(target) ? target / "config.yaml" : target);
}

}  // namespace

int run_envs(const Arguments& arguments) {
  if (!arguments.target.empty()) {
    for (const std::string& assignment : arguments.overrides) {
      if (!assignment.starts_with("env."))
        throw ConfigError("envs takes only keys that start with env., not " + assignment);
    }
    const EnvSpec env = arguments.configure(config_of(arguments.target)).environment();
    arguments.json ? print_json(to_json(env)) : print_spec(env);
    return 0;
  }
  Json all;
  for (const EnvSpec& env : environments()) {
    all["environments"].push_back(to_json(env));
    if (!arguments.json) print("{:<24} {}\n", env.name, env.summary);
  }
  if (arguments.json) print_json(all);
  return 0;
}

}  // namespace shoal::cli
