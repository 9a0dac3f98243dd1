#include "config/network_settings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace shoal::config {
namespace {

using learn::Architecture;

constexpr int kMaxRecurrentSteps = 4096;

Architecture default_architecture(const PolicySettings& policy, const EnvSpec& env) {
  const sim::Team& team = policy.team;
  const bool is_mappo = policy.algorithm == Algorithm::kMappo;
  return {.observation_size = team.observation_size,
          .choices = team.actions.choices,
          .activation = uses_replay(policy.algorithm) ? kernels::Activation::kRelu : kernels::Activation::kTanh,
          .continuous_size = team.actions.is_continuous() ? team.actions.size : 0,
          .low = team.bounds().low,
          .high = team.bounds().high,
          .state_size = is_mappo ? sim::central_state_size(env) : 0,
          .normalize_values = is_mappo,
          .q_critics = policy.algorithm == Algorithm::kTd3 ? 2
                       : uses_replay(policy.algorithm)     ? 1
                                                           : 0};
}

std::string describe_spaces(const Architecture& architecture) {
  return fmt::format("{} observed values and {}", architecture.observation_size,
                     architecture.choices.empty()
                         ? fmt::format("{} action values in [{}, {}]", architecture.continuous_size, architecture.low,
                                       architecture.high)
                         : fmt::format("choices [{}]", fmt::join(architecture.choices, ", ")));
}

void expect_loaded_fits(const Section& section, const PolicySettings& policy, const EnvSpec& env) {
  const Architecture& found = policy.loaded->architecture;
  const auto expect_equal = [&](const std::string& theirs, const std::string& ours) {
    section.require(
        theirs == ours, "load",
        fmt::format("holds a policy for {}, but these agents have {}; use the env keys that it was trained with",
                    theirs, ours));
  };
  expect_equal(describe_spaces(found), describe_spaces(default_architecture(policy, env)));
  if (found.agent_ids > 0)
    expect_equal(fmt::format("{} ids", found.agent_ids), fmt::format("{} ids", policy.team.agents));
  if (!policy.learns()) return;
  if (found.state_size > 0) {
    expect_equal(fmt::format("a state of {} values", found.state_size),
                 fmt::format("a state of {} values", sim::central_state_size(env)));
  }
  section.require(policy.algorithm != Algorithm::kMappo || found.state_size > 0 || section.has("central_critic"),
                  "algorithm", "is mappo, but the loaded policy has no central critic; choose ppo");
  section.require(found.deterministic() == uses_replay(policy.algorithm), "algorithm",
                  fmt::format("cannot go on training the loaded policy; choose {}",
                              found.deterministic() ? "ddpg or td3" : "ppo, mappo or a2c"));
}

}  // namespace

Architecture read_architecture(Section& section, const PolicySettings& policy, const PolicyContext& context) {
  if (policy.loaded) expect_loaded_fits(section, policy, context.env);
  Architecture chosen = policy.loaded ? policy.loaded->architecture : default_architecture(policy, context.env);
  const auto settle = [&]<class T>(const char* key, T& field, const T& value) {
    section.require(!policy.loaded || value == field, key, "differs from the loaded policy's; leave it out");
    field = value;
  };
  const auto read_flag = [&](const char* key, bool& field) { settle(key, field, section.flag(key, field)); };
  const auto read_size = [&](const char* key, int& field, int off, int on) {
    const bool was_on = field > off;
    if (section.flag(key, was_on) != was_on) settle(key, field, was_on ? off : on);
  };

  settle("hidden", chosen.hidden, section.integers("hidden", chosen.hidden, {1, learn::kMaxWidth}));
  settle("activation", chosen.activation,
         static_cast<kernels::Activation>(
             section.choice("activation", static_cast<int>(chosen.activation), learn::activation_names())));
  read_flag("normalize_observations", chosen.normalize_observations);
  read_size("agent_id", chosen.agent_ids, 0, policy.team.agents);
  if (uses_replay(policy.algorithm)) {
    section.require(chosen.choices.empty() || !policy.learns(), "algorithm",
                    fmt::format("is {}, which needs continuous actions; these agents have {}",
                                name_of(policy.algorithm), describe_spaces(chosen)));
    read_size("twin_critics", chosen.q_critics, 1, 2);
  } else {
    read_size("central_critic", chosen.state_size, 0, sim::central_state_size(context.env));
    read_flag("normalize_values", chosen.normalize_values);
    read_flag("shared_layers", chosen.shared_layers);
    settle("gru_size", chosen.gru_size, section.integer("gru_size", chosen.gru_size, {0, learn::kMaxWidth}));
  }

  section.require(!chosen.shared_layers || chosen.state_size == 0, "shared_layers",
                  "would show the actor a central critic's inputs; turn it or central_critic off");
  section.require(chosen.gru_size % kernels::kRowPadding == 0, "gru_size", "must be a multiple of 8");
  section.require(chosen.gru_size == 0 || !policy.learns() || context.rollout_steps <= kMaxRecurrentSteps, "gru_size",
                  fmt::format("needs train.rollout_steps of at most {}", kMaxRecurrentSteps));
  const std::string fault = learn::fault_of(chosen);
  section.require(fault.empty() || !policy.has_network(),
                  chosen.gru_size > 0 && !section.has("hidden") ? "gru_size" : "hidden",
                  "gives a network with " + fault);
  return chosen;
}

}  // namespace shoal::config
