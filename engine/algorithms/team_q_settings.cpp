#include "engine/algorithms/team_q_settings.h"

#include <fmt/format.h>

namespace shoal::engine {

void TeamQSettings::set_defaults(Architecture& network, int /*central_state_size*/) {
  network.activation = kernels::Activation::kRelu;
  network.action_values = true;
}

const char* TeamQSettings::unmet_need(const Architecture& network) {
  return network.continuous_size > 0 ? "discrete actions" : nullptr;
}

void TeamQSettings::read_q_keys(const PolicyKeys& keys, float gamma, float default_lambda, bool is_team) {
  Section& section = keys.section;
  section.require(!keys.learns || keys.network.critic == keys.network.actor, "critic_network",
                  "has no effect, since a network of action values has no critic; leave it out");
  epsilon = section.schedule(Key("epsilon", "The probability that an agent takes a random legal action.")
                                 .by_default("`[[0, 1], [10%, 0.05]]`"),
                             0, {0, 1}, keys.budget);
  if (!section.has("epsilon")) {
    epsilon = {{{0, 1}, {0, 0.05, 10}}};
    section.record("epsilon", {});
  }
  const int given =
      section.integer(Key("sequence_steps", "The steps in a sequence to learn from. They must divide a rollout's.")
                          .by_default("0, which is a rollout with a recurrent layer and otherwise 1"),
                      0, {0, 1'000'000});
  sequence_steps = given > 0 ? given : kernels::NetworkShape(keys.network).is_recurrent() ? keys.rollout_steps : 1;
  section.require(!keys.learns || keys.rollout_steps % sequence_steps == 0, "sequence_steps",
                  fmt::format("must divide train.rollout_steps, which is {}", keys.rollout_steps));
  td = {.gamma = gamma,
        .lambda = section.real({"q_lambda", "The λ of Q(λ) targets."}, default_lambda, {0, 1}),
        .reward_scale = section.real({"reward_scale", "What rewards are multiplied by for learning."}, 1, {0, 1e9f}),
        .is_team = is_team,
        .sums_rewards = is_team && section.choice({"team_reward", "How the agents' rewards make the team's."}, 0,
                                                  {"mean", "sum"}) == 1,
        .double_q = false};
}

std::string TeamQSettings::describe_team() const {
  return !td.is_team ? "" : td.sums_rewards ? ", the sum of the agents' rewards" : ", the mean of the agents' rewards";
}

UpdateMetrics TeamQSettings::metrics_of(const ValueFit& fit, const kernels::UpdateSums& sums, float learning_rate,
                                        float epsilon) {
  return {.samples = static_cast<std::int64_t>(sums.terms[kAgentSteps]),
          .value_loss = sums.mean(kernels::kCriticTerm),
          .value_target = fit.target_moments().mean,
          .explained_variance = fit.explained_variance(),
          .gradient_norm = sums.mean_gradient_norm(),
          .learning_rate = learning_rate,
          .others = {{"epsilon", epsilon}}};
}

}  // namespace shoal::engine
