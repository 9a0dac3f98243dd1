#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/base/wording.h"
#include "engine/settings/policy_settings.h"

namespace shoal::engine {
namespace {

Architecture default_network(const Algorithm& algorithm, const AgentSet& agents, int central_state_size) {
  Architecture network{
      .observation_size = agents.observation_size,
      .observation_shape = agents.observation_shape.size() > 1 ? agents.observation_shape : std::vector<int>{},
      .entity_sets = agents.entity_sets};
  network.set_actions(agents.actions);
  algorithm.set_defaults(network, central_state_size);
  return network;
}

/// A placeholder network of one observed value and one action, for which the algorithm reads all its keys.
Architecture blank_network(const Algorithm& algorithm) {
  Architecture network{.observation_size = 1, .continuous_size = 1, .low = {-1}, .high = {1}};
  if (algorithm.unmet_need(network) != nullptr) network = {.observation_size = 1, .choices = {1}};
  algorithm.set_defaults(network, 1);
  return network;
}

/// Whether the algorithm can go on training networks of this kind.
bool can_train(const Algorithm& algorithm, const Architecture& network) {
  const auto kind_of = [](const Architecture& each) {
    return std::tuple(each.q_critics > 0, each.maximum_entropy, each.action_values, each.mixer_width > 0);
  };
  return kind_of(blank_network(algorithm)) == kind_of(network) && algorithm.unmet_need(network) == nullptr;
}

/// An algorithm's keys, as they are where a config gives none.
struct Blank {
  explicit Blank(const Algorithm& algorithm) {
    Architecture network = blank_network(algorithm);
    resolved = Section::read(nullptr, "", [&](Section& section) {
      const PolicyKeys keys{section, network};
      read_network_keys(keys);
      algorithm.read(keys);
      known_keys = section.known_keys();
    });
  }

  Value resolved;
  std::vector<std::string> known_keys;
};

std::vector<std::string> algorithm_names(const std::function<bool(const Algorithm&)>& is_wanted) {
  std::vector<std::string> names;
  for (const Algorithm& algorithm : algorithms()) {
    if (is_wanted(algorithm)) names.emplace_back(algorithm.name);
  }
  return names;
}

/// The index of the first algorithm whose new networks are most like those of the loaded weights, or 0.
int default_algorithm(const PolicyWeights* loaded) {
  if (loaded == nullptr) return 0;
  const Architecture& network = loaded->architecture;
  const auto likeness = [&](const Algorithm& algorithm) {
    const Architecture blank = blank_network(algorithm);
    return std::tuple(can_train(algorithm, network), (blank.state_size > 0) == (network.state_size > 0),
                      blank.q_critics == network.q_critics);
  };
  return static_cast<int>(std::ranges::max_element(algorithms(), {}, likeness) - algorithms().begin());
}

std::string describe_actions(const Architecture& network) {
  std::vector<std::string> parts, ranges(network.low.size());
  for (std::size_t i = 0; i < ranges.size(); ++i) ranges[i] = fmt::format("[{}, {}]", network.low[i], network.high[i]);
  if (!network.choices.empty()) parts.push_back(fmt::format("choices [{}]", fmt::join(network.choices, ", ")));
  if (network.continuous_size > 0)
    parts.push_back(fmt::format("{} action values in {}", network.continuous_size, fmt::join(ranges, ", ")));
  return fmt::format("{}", fmt::join(parts, " and "));
}

std::string describe_spaces(const Architecture& network) {
  return fmt::format("{} observed values and {}", network.observation_size, describe_actions(network));
}

/// `wanted` is the architecture that the policy would have without loaded weights.
void expect_loaded_fits(const Section& section, const PolicySettings& policy, const Architecture& wanted,
                        const EnvSpec& env) {
  const Architecture& found = policy.loaded.front()->architecture;
  const auto expect_equal = [&](const std::string& theirs, const std::string& ours) {
    section.require(
        theirs == ours, "load",
        fmt::format("holds a policy for {}, but these agents have {}; use the env keys that it was trained with",
                    theirs, ours));
  };
  expect_equal(describe_spaces(found), describe_spaces(wanted));
  if (found.reads(kernels::LayerKind::kImage) ||
      (found.observation_shape.size() > 1 && wanted.observation_shape.size() > 1))
    expect_equal(fmt::format("images of [{}]", fmt::join(found.observation_shape, ", ")),
                 fmt::format("images of [{}]", fmt::join(wanted.observation_shape, ", ")));
  section.require(found.entity_sets.empty() || found.entity_sets == wanted.entity_sets, "load",
                  "holds a policy that attends to other entities than these agents observe; use the env keys that it "
                  "was trained with");
  for (const int ids : {found.agent_ids, policy.learns() ? found.critic_ids : 0}) {
    if (ids > 0) expect_equal(fmt::format("{} ids", ids), fmt::format("{} ids", policy.agents_per_set()));
  }
  if (!policy.learns()) return;
  if (found.state_size > 0)
    expect_equal(fmt::format("a state of {} values", found.state_size),
                 fmt::format("a state of {} values", central_state_size(env)));
  if (found.joint_actions > 0)
    expect_equal(fmt::format("{} values of joint actions", found.joint_actions),
                 fmt::format("{} values of joint actions", joint_action_size(env, env.groups.size())));
  if (found.mixer_agents > 0)
    expect_equal(fmt::format("a team of {}", found.mixer_agents), fmt::format("a team of {}", policy.agents_per_set()));
  const auto fits = [&](const Algorithm& algorithm) { return can_train(algorithm, found); };
  section.require(fits(*policy.algorithm), "algorithm",
                  "cannot go on training the loaded policy; choose " + list_words(algorithm_names(fits), "or"));
}

void expect_actions_fit(const Section& section, const PolicySettings& policy) {
  const Architecture& network = policy.architecture;
  const char* need = policy.algorithm->unmet_need(network);
  if (need == nullptr) return;
  const auto fits = [&](const Algorithm& algorithm) { return algorithm.unmet_need(network) == nullptr; };
  section.refuse("algorithm",
                 fmt::format("is {}, which needs {}; these agents have {}, so choose {}", policy.algorithm->name, need,
                             network.choices.empty() ? "continuous actions" : describe_actions(network),
                             list_words(algorithm_names(fits), "or")));
}

/// A critic of all agents' actions needs them on every step, from the other policies too.
void expect_turns_fit(const Section& section, const PolicySettings& policy, const EnvSpec& env) {
  const bool anyone_waits = std::ranges::any_of(env.groups, [](const GroupSpec& group) { return group.deciders > 0; });
  const bool meets_turns = policy.architecture.joint_actions > 0 ? anyone_waits : policy.agent_set.takes_turns;
  section.require(!meets_turns || policy.algorithm->takes_turns, "algorithm",
                  fmt::format("is {}, which cannot learn where agents take turns; choose {}", policy.algorithm->name,
                              list_words(algorithm_names(&Algorithm::takes_turns), "or")));
  const auto mixed = std::ranges::find_if(env.groups, [](const GroupSpec& group) { return group.actions.is_mixed(); });
  if (policy.architecture.joint_actions > 0 && mixed != env.groups.end()) {
    section.refuse("central_critic",
                   fmt::format("cannot see the mixed actions of the group {}; turn it off", mixed->name));
  }
}

/// Ignores keys that belong to other algorithms. A policy that learns refuses such keys, unless they are null.
void ignore_keys_of_others(Section& section, const PolicySettings& policy) {
  std::vector<std::string> given;
  std::vector<std::string> first_owners;
  for (const std::string& key : section.unread_keys()) {
    const auto owners =
        algorithm_names([&](const Algorithm& other) { return std::ranges::count(Blank(other).known_keys, key) > 0; });
    if (owners.empty()) continue;
    section.ignore(key);
    if (!section.has(key)) continue;
    if (given.empty()) first_owners = owners;
    given.push_back(key);
  }
  if (given.empty() || !policy.learns()) return;
  section.refuse(given.front(),
                 fmt::format("is for {}, and the algorithm is {}; leave out, or set to null: {}",
                             list_words(first_owners, "and"), policy.algorithm->name, fmt::join(given, ", ")));
}

}  // namespace

void read_algorithm(Section& section, const PolicyContext& context, PolicySettings& policy) {
  const bool is_loaded = !policy.loaded.empty();
  const Key key{"algorithm",
                "One of the [learners](learners.md). With `load`, the default is the one that has those networks."};
  policy.algorithm =
      &algorithms()[section.choice(key, default_algorithm(is_loaded ? policy.loaded.front().get() : nullptr),
                                   algorithm_names([](const Algorithm&) { return true; }))];
  if (is_loaded && policy.learns() && !section.has("algorithm")) {
    const Architecture& loaded = policy.loaded.front()->architecture;
    const auto fits = [&](const Algorithm& algorithm) { return can_train(algorithm, loaded); };
    section.require(!loaded.action_values || loaded.mixer_width > 0, "load",
                    "holds action values, which may be an agent's own or its share of a team's; set `algorithm` to " +
                        list_words(algorithm_names(fits), "or"));
  }
  const int state_size = central_state_size(context.env);
  policy.architecture = default_network(*policy.algorithm, policy.agent_set, state_size);
  if (policy.learns()) expect_actions_fit(section, policy);
  section.require(!policy.learns() || !policy.has_network_per_agent || !policy.algorithm->learns_as_team,
                  "network_per_agent",
                  fmt::format("does not work with {}, which learns for a whole team; choose {}", policy.algorithm->name,
                              list_words(algorithm_names(std::not_fn(&Algorithm::learns_as_team)), "or")));
  if (is_loaded) {
    for (std::shared_ptr<const PolicyWeights>& set : policy.loaded) {
      if (std::optional<PolicyWeights> resized = with_entities(*set, policy.architecture, policy.learns()))
        set = std::make_shared<PolicyWeights>(std::move(*resized));
    }
    expect_loaded_fits(section, policy, policy.architecture, context.env);
    policy.architecture = policy.loaded.front()->architecture;
  }
  const PolicyKeys keys{.section = section,
                        .network = policy.architecture,
                        .is_loaded = is_loaded,
                        .learns = policy.learns(),
                        .agents = policy.agents_per_set(),
                        .central_state_size = state_size,
                        .joint_action_size = joint_action_size(context.env, context.env.groups.size()),
                        .rollout_steps = context.rollout_steps,
                        .normalizes_hidden_layers = policy.algorithm->normalizes_hidden_layers,
                        .budget = context.env_steps};
  read_network_keys(keys);
  policy.learner = policy.algorithm->read(keys);
  if (policy.learns()) expect_turns_fit(section, policy, context.env);
  ignore_keys_of_others(section, policy);
  if (policy.has_network()) expect_sound_network(keys, policy.learns() ? context.rollout_steps : 0);
}

std::vector<std::string> keys_in_weights() {
  std::vector<std::string> keys;
  for (const Algorithm& algorithm : algorithms()) {
    const Blank blank(algorithm);
    for (const Value& item : blank.resolved.items) {
      if (item.declaration->is_in_weights) keys.push_back(item.key);
    }
  }
  return keys;
}

}  // namespace shoal::engine
