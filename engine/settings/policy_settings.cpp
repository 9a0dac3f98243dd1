#include "engine/settings/policy_settings.h"

#include <fmt/format.h>
#include <shoal/error.h>

#include <set>

#include "engine/base/run_files.h"
#include "engine/base/scalars.h"
#include "engine/base/wording.h"

namespace shoal::engine {
namespace {

constexpr int kMaxNetworks = 256;  // in one policy

std::vector<std::string> group_names(const EnvSpec& env) {
  std::vector<std::string> names;
  for (const GroupSpec& group : env.groups) names.push_back(group.name);
  return names;
}

/// A run may be played with fewer groups than it was trained with, as when a script takes over an enemy. Returns the
/// groups that the run's own config gives a policy, less those that are gone; or nothing in any other case.
std::optional<std::vector<std::string>> remaining_groups(const Value* policy, const PolicyContext& context) {
  const Value* given = policy != nullptr ? policy->find("groups") : nullptr;
  if (context.run.empty() || given == nullptr || given->origin.empty() || given->items.empty()) return {};
  const std::vector<std::string> known = group_names(context.env);
  std::vector<std::string> names;
  for (const Value& group : given->items) {
    if (group.text == "*" || std::ranges::count(known, group.text) > 0) names.push_back(group.text);
  }
  return names;
}

/// `drivers` holds, by group, the policy that has claimed it.
AgentSet read_agent_set(Section& policy, const std::string& name, const EnvSpec& env,
                        const std::vector<std::string>& remaining, std::vector<std::string>& drivers) {
  const std::vector<std::string> known = group_names(env);
  const Key key =
      Key("groups", "The groups of agents that it drives, which must have the same spaces; `\"*\"` is all of them.")
          .by_default("the policy's name, or the only group");
  std::vector<std::string> names = policy.texts(key, known.size() == 1 ? known : std::vector{name});
  if (!remaining.empty()) names = remaining;
  if (names == std::vector<std::string>{"*"}) policy.record("groups", to_value(names = known));
  policy.require(!names.empty(), "groups", "must name at least one of " + list_words(known));
  std::vector<int> groups;
  for (const std::string& group_name : names) {
    const auto group = static_cast<int>(std::find(known.begin(), known.end(), group_name) - known.begin());
    if (group == std::ssize(known)) {
      policy.refuse("groups",
                    fmt::format("{} {}, which is no group of {}; {}", policy.has("groups") ? "names" : "defaults to",
                                quote(group_name), env.name, suggest(group_name, known)));
    }
    policy.require(drivers[group].empty(), "groups",
                   fmt::format("claims {}, which the policy {} drives already", group_name, drivers[group]));
    drivers[group] = name;
    groups.push_back(group);
    const GroupSpec &first = env.groups[groups.front()], &own = env.groups[group];
    policy.require(
        own.observation_shape == first.observation_shape && own.entity_sets == first.entity_sets &&
            own.actions == first.actions,
        "groups",
        fmt::format("joins {} and {}, whose observations or actions differ; give each a policy", first.name, own.name));
  }
  return {env, groups};
}

std::set<std::string> policies_in(const WeightsByName& file) {
  std::set<std::string> names;
  for (const auto& entry : file) names.insert(policy_of(entry.first));
  return names;
}

/// Picks the policy to load. A file's only policy serves under any name, unless its own name is one of `sides`.
std::string default_source(const WeightsByName& file, const std::string& name, const std::vector<std::string>& sides) {
  const std::set<std::string> names = policies_in(file);
  return names.size() == 1 && std::ranges::count(sides, *names.begin()) == 0 ? *names.begin() : name;
}

std::vector<std::shared_ptr<const PolicyWeights>> sets_in(const WeightsByName& file, const std::string& name) {
  std::vector<std::shared_ptr<const PolicyWeights>> sets;
  for (int slot = 0; file.contains(name_of_agent(name, slot)); ++slot) {
    sets.push_back(std::make_shared<PolicyWeights>(file.at(name_of_agent(name, slot))));
    if (sets.back()->architecture != sets.front()->architecture)
      throw ConfigError("the networks of the policy " + quote(name) + " differ from each other");
  }
  return sets.empty() ? decltype(sets){std::make_shared<PolicyWeights>(pick_weights(file, name))} : sets;
}

void read_sharing(Section& section, PolicySettings& policy) {
  const int agents = policy.agent_set.agents;
  const bool loads_several = policy.loaded.size() > 1;
  const char* key = "network_per_agent";
  const bool is_asked = section.flag(
      {key, "Gives [each agent a network of its own](experiments.md#a-network-for-each-agent)."}, loads_several);
  policy.has_network_per_agent = is_asked && policy.has_weights() && agents > 1;
  section.require(is_asked || !loads_several, key, "differs from the loaded policy's; leave it out");
  section.require(
      !loads_several || std::ssize(policy.loaded) == agents, "load",
      fmt::format("holds networks for {} agents, but there are {}; use the env keys that it was trained with",
                  policy.loaded.size(), agents));
  section.require(policy.sets() <= kMaxNetworks, key,
                  fmt::format("takes up to {} agents, not {}; try agent_id in its place", kMaxNetworks, agents));
}

/// Throws a ConfigError that continues the words "script ...".
Script find_script(const std::string& name, const AgentSet& agents, const EnvSpec& env) {
  std::vector<std::string> names;
  for (int index = 0; const ScriptSpec& script : env.scripts) {
    const auto is_played = [&](int group) { return std::ranges::count(script.groups, group) > 0; };
    if (std::ranges::all_of(agents.groups, is_played)) {
      if (script.name == name) return {index};
      names.push_back(script.name);
    }
    ++index;
  }
  if (names.empty())
    throw ConfigError(fmt::format("cannot be used, since {} has no script for these agents", env.name));
  throw ConfigError(name.empty() ? "is needed; choose " + list_words(names)
                                 : fmt::format("cannot be {}; {}", quote(name), suggest(name, names)));
}

void read_script(Section& section, const EnvSpec& env, PolicySettings& policy) {
  const std::string name = section.text({"script", "One of the environment's [scripts](economies.md#scripts)."}, "");
  if (policy.mode != PolicySettings::Mode::kScripted)
    return section.require(name.empty(), "script", "needs the mode scripted; set it to null, or change `mode`");
  try {
    policy.script = find_script(name, policy.agent_set, env);
  } catch (const ConfigError& error) {
    section.refuse("script", error.what());
  }
  policy.source = "the script " + name;
}

/// Where `path` is a sweep's folder, the folder of its seeds that goes with the context's variant; or else empty.
std::filesystem::path seeds_to_pair_with(const std::filesystem::path& path, const PolicyContext& context) {
  std::set<std::filesystem::path> folders;
  for (const auto& run : RunFiles::holds_results(path) ? decltype(context.resumed)() : RunFiles::runs_of_sweep(path))
    folders.insert(run.parent_path());
  if (folders.size() <= 1) return folders.empty() ? "" : *folders.begin();
  const auto is_shared = [&, own = split_list(context.variant)](const std::string& setting) {
    return std::ranges::count(own, setting) > 0;
  };
  for (const std::filesystem::path& folder : folders) {
    if (std::ranges::all_of(split_list(folder.filename()), is_shared)) return folder;
  }
  throw ConfigError(fmt::format("{} holds several variants; sweep over the same values, or name one, such as {}",
                                path.string(), folders.begin()->string()));
}

void read_mode(Section& section, const PolicyContext& context, bool is_in_run, PolicySettings& policy) {
  using Mode = PolicySettings::Mode;
  const Mode fallback = section.has("script")              ? Mode::kScripted
                        : context.run.empty()              ? Mode::kTrain
                        : is_in_run || section.has("load") ? Mode::kFrozen
                                                           : Mode::kRandom;
  const Key key{"mode",
                "A `frozen` policy needs `load`, and a `scripted` one `script`; a `random` one is uniform over the "
                "legal actions."};
  policy.mode =
      static_cast<Mode>(section.choice(key, static_cast<int>(fallback), {"train", "frozen", "random", "scripted"}));
  policy.source = policy.has_network() ? "untrained" : "random";
  read_script(section, context.env, policy);
  policy.greedy = section.flag(
      {"greedy", "Whether it takes the likeliest action wherever it plays without learning.", Key::kNoted}, false);
}

void carry_over(const PolicyContext& context, PolicySettings& policy) {
  const auto earlier = std::ranges::find(context.earlier, policy.name, &PolicySettings::name);
  if (earlier == context.earlier.end() || !earlier->has_weights()) return;
  policy.is_carried = true;
  policy.loaded.assign(earlier->sets(), std::make_shared<PolicyWeights>(earlier->starting_weights(0, 0)));
  if (policy.has_network()) policy.source = "the stage before";
}

/// Reads `mode` and the keys that go with it. `sides` names the config's policies and the environment's groups.
void read_source(Section& section, const PolicyContext& context, const std::vector<std::string>& sides,
                 PolicySettings& policy) {
  const bool in_run = !context.run.empty() &&
                      (section.has("load_policy") || policies_in(load_weights(context.run)).contains(policy.name));
  read_mode(section, context, in_run, policy);
  std::string path = section.path({"load",
                                   "A run's folder, a weights file or a checkpoint to start from, or [a "
                                   "sweep](experiments.md#loading-a-sweep). It also fixes the keys of the network.",
                                   Key::kUnused});
  if (path.empty() && in_run && policy.has_network()) path = context.run;
  const char* help =
      "Which policy of that file to take. A file's only policy is taken under any name, unless its own is that of "
      "another policy or group here.";
  std::string name = section.text(Key("load_policy", help, Key::kUnused).by_default("the policy's name"), "");
  if (path.empty()) carry_over(context, policy);
  section.require(name.empty() || !path.empty(), "load_policy", "needs `load` beside it");
  section.require(policy.mode != PolicySettings::Mode::kFrozen || !path.empty() || policy.is_carried, "mode",
                  "is frozen, so set `load` to a run's folder or a weights file");
  section.require(policy.has_network() || path.empty(), "load",
                  fmt::format("has no effect on a {} policy; set it to null, or change `mode`",
                              policy.script ? "scripted" : "random"));
  if (path.empty()) return;

  std::filesystem::path seeds;
  try {
    seeds = seeds_to_pair_with(path, context);
  } catch (const ConfigError& error) {
    section.refuse("load", std::string("failed: ") + error.what());
  }
  policy.is_paired = !seeds.empty();
  if (policy.is_paired) path = seeds / fmt::format("seed-{}", context.seed);
  section.require(
      !policy.is_paired || RunFiles::holds_run(path), "load",
      fmt::format("names a sweep without the seed {}; use its seeds, or name one of its runs", context.seed));
  std::error_code unreadable;
  policy.source_is_gone = !context.resumed.empty() && !std::filesystem::exists(weights_file(path), unreadable);
  if (policy.source_is_gone) policy.is_paired = !load_remark(context.resumed.front(), kPairedRemark).empty();
  const std::string source = policy.source_is_gone ? context.resumed.front().string() : path;
  if (policy.source_is_gone) name = policy.name;
  try {
    const WeightsByName file = load_weights(source);
    if (name.empty()) name = default_source(file, policy.name, sides);
    if (!file.empty() && !file.contains(name) && !policies_in(file).contains(name)) {
      throw ConfigError(fmt::format("{} has no policy {}; set load_policy to one that it has, such as {}", source,
                                    quote(name), policy_of(file.begin()->first)));
    }
    policy.loaded = sets_in(file, name);
  } catch (const ConfigError& error) {
    section.refuse("load", std::string("failed: ") + error.what());
  }
  policy.loaded_from = std::filesystem::absolute(path).lexically_normal();
  policy.source =
      fmt::format("{} of {}", name, section.has("load") && seeds.empty() ? section.find("load")->text : path);
  // The runs of a sweep record the same path, and so differ only in their seed.
  section.record("load",
                 Value::quoted((seeds.empty() ? policy.loaded_from : policy.loaded_from.parent_path()).string()));
}

}  // namespace

std::vector<PolicySettings> read_policies(Section& section, const PolicyContext& context) {
  const EnvSpec& env = context.env;
  std::vector<std::string> sides = group_names(env);
  std::ranges::copy(section.keys(), std::back_inserter(sides));
  std::vector<PolicySettings> policies;
  std::vector<std::string> drivers(env.groups.size());
  const auto read = [&](const std::string& name) {
    section.require_name(name);
    const auto remaining = remaining_groups(section.find(name), context);
    if (remaining && remaining->empty() && !policies.empty()) return section.ignore(name);
    section.section(name, [&](Section& keys) {
      PolicySettings& policy = policies.emplace_back();
      policy.name = name;
      policy.agent_set = read_agent_set(keys, name, env, remaining.value_or(std::vector<std::string>()), drivers);
      read_source(keys, context, sides, policy);
      read_sharing(keys, policy);
      read_algorithm(keys, context, policy);
    });
  };
  for (const std::string& name : section.keys()) read(name);
  for (std::size_t group = 0; group < drivers.size(); ++group) {
    if (!drivers[group].empty()) continue;
    const std::string& name = env.groups[group].name;
    section.require(!section.has(name), name,
                    fmt::format("leaves the group {} without a policy; add one for it", name));
    read(name);
  }
  return policies;
}

PolicySettings saved_in(const std::filesystem::path& path, const PolicySettings& policy,
                        const std::vector<PolicySettings>& policies, const EnvSpec& env) {
  std::vector<std::string> sides = group_names(env);
  for (const PolicySettings& each : policies) sides.push_back(each.name);
  const WeightsByName file = load_weights(path);
  if (!policies_in(file).contains(default_source(file, policy.name, sides)))
    throw ConfigError(
        fmt::format("it has no weights for the policy {}, whose side it would have to play", policy.name));
  Value keys = Value::map();
  keys.put("mode", Value::quoted("frozen"));
  keys.put("load", Value::quoted(path.string()));
  PolicySettings saved;
  saved.name = policy.name;
  saved.agent_set = policy.agent_set;
  Section::read(&keys, "policies." + policy.name, [&](Section& section) {
    const PolicyContext context{env, 1, 1, {}, {}};
    read_source(section, context, sides, saved);
    read_sharing(section, saved);
    read_algorithm(section, context, saved);
  });
  return saved;
}

PolicySettings scripted_as(const std::string& script, const PolicySettings& policy, const EnvSpec& env) {
  PolicySettings scripted;
  scripted.name = policy.name;
  scripted.mode = PolicySettings::Mode::kScripted;
  scripted.agent_set = policy.agent_set;
  try {
    scripted.script = find_script(script, policy.agent_set, env);
  } catch (const ConfigError& error) {
    throw ConfigError(fmt::format("the script of the policy {} {}", policy.name, error.what()));
  }
  return scripted;
}

}  // namespace shoal::engine
