// The expected values are worked out from what WarpDrive's keys mean.
#include "engine/algorithms/ddpg/settings.h"
#include "engine/algorithms/ppo/settings.h"
#include "engine/settings/settings.h"
#include "support/fixtures.h"

namespace shoal::test {
namespace {

const engine::ppo::Settings& ppo_of(const engine::PolicySettings& policy) {
  return dynamic_cast<const engine::ppo::Settings&>(*policy.learner);
}

using testing::ElementsAre;
using testing::HasSubstr;

engine::Settings read(const std::string& yaml) { return engine::read_settings(Config::parse(yaml)); }

TEST(WarpDrive, ARunKeepsItsSizesAndItsLearner) {
  const engine::Settings run = read(R"(
name: single_acrobot
env: {episode_length: 300}
trainer: {num_envs: 30, num_gpus: 2, train_batch_size: 1000, num_episodes: 25, seed: 9}
policy:
  shared:
    to_train: True
    gamma: 0.9
    lr: [[100, 0.5], [300, 0.25]]
    vf_loss_coeff: 0.25
    clip_grad_norm: False
    normalize_advantage: True
    model: {fc_dims: [24, 8]}
saving: {model_params_save_freq: 3}
)");
  EXPECT_EQ(run.environment->spec.name, "acrobot");
  EXPECT_EQ(run.environment->spec.time_limit, 300);
  EXPECT_EQ(run.num_envs, 60);
  EXPECT_EQ(run.rollout_steps, 33);
  EXPECT_EQ(run.iterations(), 7);
  EXPECT_EQ(run.seed, 9);
  EXPECT_EQ(run.checkpoint_every, 3);
  const engine::PolicySettings& policy = run.policies.at(0);
  EXPECT_TRUE(policy.learns());
  EXPECT_STREQ(policy.algorithm->name, "a2c");
  EXPECT_EQ(policy.learner->gamma, 0.9f);
  EXPECT_EQ(policy.learner->adam.learning_rate.at(400, 0), 0.375f);  // step 200 of each of two GPUs
  EXPECT_EQ(policy.learner->adam.options.max_gradient_norm, 0);
  EXPECT_EQ(ppo_of(policy).value_weight.at(0, 0), 0.5f);
  EXPECT_TRUE(ppo_of(policy).normalize_advantages);
  EXPECT_THAT(short_form_of(policy.architecture).value().hidden, ElementsAre(24, 8));
  EXPECT_TRUE(policy.architecture.shared_layers);
  EXPECT_EQ(policy.architecture.activation, kernels::Activation::kRelu);
}

TEST(WarpDrive, MissingKeysTakeItsDefaults) {
  const engine::Settings run =
      read("name: tag_continuous\npolicy: {tagger: {to_train: yes, algorithm: PPO}, runner: }");
  EXPECT_EQ(run.num_envs, 10);
  EXPECT_EQ(run.rollout_steps, 1000);
  EXPECT_EQ(run.iterations(), 100);
  const engine::PolicySettings& tagger = run.policies.at(0);
  EXPECT_STREQ(tagger.algorithm->name, "ppo");
  EXPECT_EQ(ppo_of(tagger).epochs * ppo_of(tagger).minibatches, 1);
  EXPECT_EQ(ppo_of(tagger).lambda, 1);
  EXPECT_EQ(tagger.learner->gamma, 0.98f);
  EXPECT_EQ(tagger.learner->adam.learning_rate.at(0, 0), 1e-4f);
  EXPECT_EQ(tagger.learner->adam.options.max_gradient_norm, 0.5f);
  EXPECT_EQ(ppo_of(tagger).entropy_weight.at(0, 0), 0.05f);
  EXPECT_FALSE(run.policies.at(1).learns());
}

TEST(WarpDrive, TheSharedPolicyDrivesAllAgents) {
  const engine::Settings run = read("name: tag_gridworld_with_reset_pool\nenv: {num_taggers: 2}\npolicy: {shared: }");
  ASSERT_EQ(run.policies.size(), 1);
  EXPECT_EQ(run.policies[0].agent_set.agents, 3);
  EXPECT_EQ(run.resolved.find("env")->find("random_starts")->text, "true");
}

TEST(WarpDrive, DdpgHasTwoRatesAndNoiseInTheActionsUnits) {
  const engine::Settings run = read(R"(
name: single_pendulum
trainer: {num_envs: 20, train_batch_size: 80, n_step: 3}
policy:
  shared: {to_train: true, algorithm: DDPG, tau: 0.125, lr: {actor: 0.5, critic: 0.25}, model: {actor: {fc_dims: [9]}}}
sampler:
  params: {damping: 0.75, stddev: 3, scale: [[0, 1], [10, 0.5]]}
)");
  const engine::PolicySettings& policy = run.policies.at(0);
  EXPECT_STREQ(policy.algorithm->name, "ddpg");
  EXPECT_THAT(short_form_of(policy.architecture).value().hidden, ElementsAre(9));
  EXPECT_EQ(policy.learner->adam.learning_rate.at(0, 0), 0.5f);
  const auto& ddpg = dynamic_cast<const engine::ddpg::Settings&>(*policy.learner);
  EXPECT_EQ(ddpg.critic_learning_rate.at(0, 0), 0.25f);
  EXPECT_EQ(ddpg.n_step, 3);
  EXPECT_EQ(ddpg.tau, 0.125f);
  EXPECT_EQ(ddpg.noise_theta, 0.75f);
  EXPECT_EQ(ddpg.noise_std.at(0, 0), 1.5f);  // torques reach 2
  EXPECT_EQ(ddpg.noise_std.at(10, 0), 0.75f);
}

TEST(WarpDrive, ALonePolicyDrivesAllAgentsAndASchedulesTimeMayRepeat) {
  const engine::Settings run = read(R"(
name: tag_gridworld
policy: {tagger: {to_train: True, vf_loss_coeff: [[0, 1], [10, 1], [10, 0.25], [20, 0.75]]}}
)");
  ASSERT_EQ(run.policies.size(), 1);
  EXPECT_EQ(run.policies[0].agent_set.agents, run.environment->spec.agents);
  const engine::Schedule& weight = ppo_of(run.policies[0]).value_weight;
  EXPECT_THAT((std::array{weight.at(9, 0), weight.at(10, 0), weight.at(15, 0)}), ElementsAre(2, 0.5, 1));
}

TEST(WarpDrive, NotesNameEachKeyWithNoEffect) {
  const Config config = Config::parse(R"(name: single_cartpole
env: {reset_pool_size: 5}
trainer: {evaluator: True, n_step: 2}
policy: {shared: {tau: 1}}
sampler: {params: {stddev: 1}}
saving: {basedir: /somewhere, model_params_save_freq: 1}
)");
  EXPECT_THAT(config.notes(),
              testing::UnorderedElementsAre(HasSubstr("config:2: env.reset_pool_size has no effect"),
                                            HasSubstr("config:3: trainer.evaluator has no effect"),
                                            HasSubstr("config:3: trainer.n_step has no effect"),
                                            HasSubstr("config:4: policy.shared.tau has no effect"),
                                            HasSubstr("config:4: policy.shared.to_train is not true"),
                                            HasSubstr("config:5: sampler.params.stddev has no effect"),
                                            HasSubstr("config:6: saving.basedir has no effect; --out")));
}

TEST(WarpDrive, MistakesAreNamedAsTheyWereWritten) {
  const std::vector<std::array<std::string, 2>> cases{
      {"trainer: {num_envs: 0}", "config:2: trainer.num_envs must be a whole number"},
      {"trainer: {num_envs: 8, train_batch_size: 7}", "trainer.train_batch_size must be at least num_envs"},
      {"trainer: {num_episodes: 1e12, train_batch_size: 10}", "trainer.num_episodes takes over"},
      {"policy:\n shared:\n  lr: 0,1", "config:4: policy.shared.lr must be a number"},
      {"policy: {shared: {algorithm: SAC}}", "policy.shared.algorithm cannot be 'SAC'"},
      {"policy:\n taggers: {}\n runner: {}", "config:3: policies.taggers.groups"},
      {"trainer: {num_env: 4}", "config:2: unknown key 'trainer.num_env'; did you mean num_envs?"},
      {"trainer: {evaluatr: True}", "did you mean evaluator?"},
      {"policy: {shared: {model: {fc_dim: [8]}}}", "did you mean fc_dims?"},
      {"saving:\nsampler: {params: {std_dev: 1}}", "did you mean stddev?"},
      {"policy: {shared: {model: {model_ckpt_filepath: /no/such.state_dict}}}", "cannot read /no/such.state_dict"},
      {"saving:\nenv: {num_tagger: 3}", "config:3: unknown key 'env.num_tagger'; did you mean num_taggers?"}};
  for (const auto& mistake : cases)
    EXPECT_THAT([&] { read("name: tag_gridworld\n" + mistake[0]); }, refuses(mistake[1])) << mistake[0];
  EXPECT_THAT([] { read("trainer: {}"); }, refuses("name is missing"));
  EXPECT_THAT([] { read("env: {name: cartpole}\npolicy: {}"); }, refuses("unknown key 'policy'", "policies"));
}

}  // namespace
}  // namespace shoal::test
