#include "config/learner_settings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace shoal::config {
namespace {

AdamSettings read_adam(Section& section, Algorithm algorithm, std::int64_t budget) {
  return {.learning_rate = section.curve("learning_rate", 1e-3f, {0, 10}, budget),
          .beta1 = section.real("adam_beta1", 0.9f, {0, 0.9999f}),
          .beta2 = section.real("adam_beta2", 0.999f, {0, 0.99999f}),
          .epsilon = section.real("adam_epsilon", 1e-5f, {1e-12f, 1}),
          .max_gradient_norm = section.real("max_gradient_norm", uses_replay(algorithm) ? 0 : 0.5f, {0, 1e9f})};
}

PpoSettings read_ppo(Section& section, bool is_a2c, bool continuous, std::int64_t budget) {
  if (!continuous) section.rule_out("initial_std", "is for continuous actions");
  return {.epochs = is_a2c ? 1 : section.integer("epochs", 4, {1, 1000}),
          .minibatches = is_a2c ? 1 : section.integer("minibatches", 4, {1, 10'000}),
          .lambda = section.real("gae_lambda", is_a2c ? 1 : 0.95f, {0, 1}),
          .clip = is_a2c ? Curve{{{0, 1e30}}} : section.curve("clip", 0.2f, {0, 1e6f}, budget),
          .entropy_weight = section.curve("entropy_weight", continuous ? 0 : 0.01f, {0, 1000}, budget),
          .value_weight = section.curve("value_weight", 0.5f, {0, 1000}, budget),
          .normalize_advantages = section.flag("normalize_advantages", !is_a2c),
          .initial_std = continuous ? section.real("initial_std", 0.5f, {1e-3f, 100}) : 1,
          .failures_per_success = section.real("failures_per_success", 0, {0, 1e9f}),
          .bootstrap_time_limit = section.flag("bootstrap_time_limit", true)};
}

DdpgSettings read_ddpg(Section& section, bool is_td3, const AdamSettings& adam, std::int64_t budget) {
  const bool is_correlated = section.choice("noise", 0, {"gaussian", "ornstein_uhlenbeck"}) == 1;
  if (!is_correlated) section.rule_out("noise_theta", "needs `noise: ornstein_uhlenbeck`");
  DdpgSettings ddpg{.replay_size = section.integer("replay_size", 1'000'000, {1, 1'000'000'000}),
                    .batch_size = section.integer("batch_size", 256, {1, 1 << 24}),
                    .updates = section.integer("updates", 32, {1, 10'000}),
                    .warmup_steps = section.long_integer("warmup_steps", 10'000, {0, 1'000'000'000'000'000}),
                    .n_step = section.integer("n_step", 3, {1, 1000}),
                    .tau = section.real("tau", 0.005f, {0, 1}),
                    .critic_learning_rate = adam.learning_rate,
                    .noise_std = section.curve("noise_std", 0.2f, {0, 100}, budget),
                    .noise_theta = is_correlated ? section.real("noise_theta", 0.15f, {0, 1}) : 1,
                    .policy_delay = section.integer("policy_delay", is_td3 ? 2 : 1, {1, 10'000}),
                    .smoothing_std = section.real("smoothing_std", is_td3 ? 0.2f : 0, {0, 100}),
                    .smoothing_clip = section.real("smoothing_clip", 0.5f, {0, 100})};
  if (section.has("critic_learning_rate")) {
    ddpg.critic_learning_rate = section.curve("critic_learning_rate", 0, {0, 10}, budget);
  } else {
    section.record("critic_learning_rate", {});
  }
  section.require(ddpg.updates % ddpg.policy_delay == 0, "updates",
                  fmt::format("must be a multiple of policy_delay, which is {}", ddpg.policy_delay));
  return ddpg;
}

}  // namespace

Algorithm read_algorithm(Section& section, Algorithm fallback, bool learns) {
  const auto algorithm =
      static_cast<Algorithm>(section.choice("algorithm", static_cast<int>(fallback), algorithm_names()));
  const auto only_for = [&](bool applies, const char* owners, std::initializer_list<const char*> keys) {
    if (applies) return;
    std::vector<std::string> given;
    for (const char* key : keys) {
      section.ignore(key);
      if (section.has(key)) given.emplace_back(key);
    }
    if (given.empty() || !learns) return;
    section.refuse(given.front(), fmt::format("is for {}, and the algorithm is {}; leave out, or set to null: {}",
                                              owners, name_of(algorithm), fmt::join(given, ", ")));
  };
  only_for(algorithm == Algorithm::kPpo || algorithm == Algorithm::kMappo, "ppo and mappo",
           {"epochs", "minibatches", "clip"});
  only_for(!uses_replay(algorithm), "ppo, mappo and a2c",
           {"gae_lambda", "entropy_weight", "value_weight", "normalize_advantages", "initial_std", "central_critic",
            "normalize_values", "shared_layers", "gru_size", "failures_per_success", "bootstrap_time_limit"});
  only_for(uses_replay(algorithm), "ddpg and td3",
           {"replay_size", "batch_size", "updates", "warmup_steps", "n_step", "tau", "critic_learning_rate", "noise",
            "noise_std", "noise_theta", "twin_critics", "policy_delay", "smoothing_std", "smoothing_clip"});
  return algorithm;
}

LearnerSettings read_learner(Section& section, Algorithm algorithm, bool continuous, std::int64_t budget) {
  LearnerSettings learner{
      algorithm, section.real("gamma", 0.99f, {0, 1}), read_adam(section, algorithm, budget), {}, {}};
  if (uses_replay(algorithm)) {
    learner.ddpg = read_ddpg(section, algorithm == Algorithm::kTd3, learner.adam, budget);
  } else {
    learner.ppo = read_ppo(section, algorithm == Algorithm::kA2c, continuous, budget);
  }
  return learner;
}

}  // namespace shoal::config
