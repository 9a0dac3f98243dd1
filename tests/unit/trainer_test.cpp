#include "support/problem.h"
#include "support/trained.h"

namespace shoal::test {
namespace {

/// Two policies, exits, several heads, and sizes that nothing divides.
const char* const kSmallTag = R"(
num_envs: 7
env: {name: tag_continuous, num_taggers: 2, num_runners: 5, episode_length: 6, tagging_distance: 0.15,
      random_starts: true, egocentric_observation: true}
train: {rollout_steps: 13}
policies:
  tagger: {epochs: 2, minibatches: 3, hidden: [24], activation: relu}
  runner: {epochs: 2, minibatches: 1})";

class Training : public OnDevice {
 protected:
  /// The sitter earns 1 a step and cannot tell the time.
  static double learned_value(const std::string& ending, bool bootstraps = true) {
    const Trained trained(configure("num_envs: 8\ntrain: {rollout_steps: 4}\n"
                                    "env: {name: test_clock, shows_time: false, " +
                                    ending +
                                    "}\n"
                                    "policies:\n  walker: {mode: random}\n"
                                    "  sitter: {hidden: [], gamma: 0.75, gae_lambda: 0, minibatches: 1, adam_beta1: 0, "
                                    "learning_rate: [[0, 0.1], [1600, 0]]}")
                              .set("policies.sitter.bootstrap_time_limit", bootstraps),
                          50);
    const engine::PolicyWeights weights = trained.weights("sitter");
    return reference::Network(weights.architecture, weights.parameters).run(reference::Sample{{0, 0, 0}}).value;
  }
};

TEST_P(Training, BootstrapsAtATruncationButNotAtATermination) {
  EXPECT_NEAR(learned_value("limit: 2"), 1 / (1 - 0.75), 0.2);
  EXPECT_NEAR(learned_value("ends_at: 2"), 1 / (1 - 0.75 / 2), 0.1);  // half of its steps are the last
  EXPECT_NEAR(learned_value("limit: 2", false), 1 / (1 - 0.75 / 2), 0.1);
}

TEST_P(Training, CountsOnlyAgentsInTheGameAndObeysMasks) {
  const Trained trained(
      configure("num_envs: 6\ntrain: {rollout_steps: 10}\nenv: {name: test_clock, limit: 5, leaves_at: 2}"), 2);
  const PolicyMetrics& walkers = trained.metrics.policies[0];
  EXPECT_EQ(trained.metrics.agent_steps, 2 * 6 * 10 * 3);
  EXPECT_EQ(walkers.episodes, 12);
  EXPECT_EQ(walkers.return_mean, (2 + 5) / 2.0);
  EXPECT_EQ(walkers.episode_length, 5);
  EXPECT_EQ(walkers.update->samples, 12 * (2 + 5));
  EXPECT_NEAR(*walkers.update->entropy, std::log(2), 0.02);
  const kernels::Moments time = trained.weights("walker").moments[0];
  EXPECT_NEAR(time.mean, (0 + 1 + 0 + 1 + 2 + 3 + 4) / 7.0, 1e-6);
}

TEST_P(Training, TakesAnyBatchSize) {
  const Trained trained(configure("num_envs: 1\ntrain: {rollout_steps: 1}\nenv: {name: mpe_spread}\n"
                                  "policies: {agent: {epochs: 1, minibatches: 5}}"),
                        2);
  EXPECT_EQ(trained.metrics.policies[0].update->samples, 3);
  EXPECT_EQ(trained.metrics.policies[0].return_mean, std::nullopt);
}

TEST_P(Training, OnePolicyCanDriveSeveralGroups) {
  const Trained trained(configure("num_envs: 4\ntrain: {rollout_steps: 3}\nenv: {name: tag_gridworld, num_taggers: 2, "
                                  "episode_length: 3, wall_hit_penalty: 0, step_cost_for_tagger: 1}\n"
                                  "policies: {both: {groups: [runner, tagger]}}"),
                        1);
  EXPECT_EQ(trained.metrics.policies[0].update->samples, 4 * 3 * 3);
  EXPECT_EQ(trained.metrics.policies[0].return_mean, (3 - 3 - 3) / 3.0);
}

TEST_P(Training, LeavesAFrozenPolicyAlone) {
  const Trained first(configure(kSmallTag), 1);
  const Trained second(configure(kSmallTag)
                           .set("policies.runner.mode", "frozen")
                           .set("policies.runner.load", first.file.string())
                           .set("policies.tagger.load", first.file.string()),
                       1);
  EXPECT_EQ(second.weights("runner").parameters, first.weights("runner").parameters);
  EXPECT_EQ(second.weights("runner").moments[0].count, first.weights("runner").moments[0].count);
  EXPECT_NE(second.weights("tagger").parameters, first.weights("tagger").parameters);
  EXPECT_FALSE(second.metrics.policies[1].update.has_value());
}

TEST_P(Training, GivesTheSameBytesWhateverTheThreadsOrGraphs) {
  const Config config = configure(kSmallTag).set("num_envs", on_gpu() ? 7 : 150);
  const std::string bytes = Trained(config, 3).bytes();
  EXPECT_TRUE(Trained(Config(config).set("threads", 1).set("cuda_graphs", false), 3).bytes() == bytes);
  EXPECT_TRUE(Trained(Config(config).set("threads", 3), 3).bytes() == bytes);
  EXPECT_FALSE(Trained(Config(config).set("seed", 1), 3).bytes() == bytes);
}

TEST_P(Training, EvaluationPlaysWholeEpisodes) {
  const Evaluation result = evaluate(configure("env: {name: test_clock, limit: 5, leaves_at: 2}"), {.episodes = 9});
  EXPECT_EQ(result.episode_length, 5);
  EXPECT_EQ(result.policies[0].return_mean, (2 + 5) / 2.0);
  EXPECT_EQ(result.policies[0].exit_rate, 0.5);
  EXPECT_EQ(result.policies[1].return_stderr, 0);
}

TEST_P(Training, RandomContinuousActionsAreUniform) {
  Config config = configure("env: {name: test_clock, limit: 3, continuous: true}");

  const PolicyScore sitter = evaluate(config.set("policies.sitter.mode", "random"), {.episodes = 2500}).policies[0];
  EXPECT_NEAR(sitter.return_stderr, 1 / std::sqrt(2500), 0.002);  // three draws from [-1, 1] have variance 1
  EXPECT_NEAR(sitter.return_mean, 3, 4 * sitter.return_stderr);
}

SHOAL_TEST_ON(Training, "cpu", "cuda");

// A fresh actor is so nearly uniform that both back ends draw the same actions, and so learn from the same batch.
TEST_F(WithGpu, OneUpdateOn_cuda_AgreesWithTheCpu) {
  const Config config = Config::parse(kSmallTag).set("device", "cpu").set("precision", "fp32");
  const Trained before(config, 0);
  const Trained cpu(config, 1);
  for (const std::string precision : {"fp32", "bf16"}) {
    const Trained gpu(Config(config).set("device", "cuda:0").set("precision", precision), 1);
    for (const PolicyMetrics& policy : gpu.metrics.policies) {
      const auto change = [&](const Trained& after) {
        std::vector<float> values = after.weights(policy.name).parameters;
        std::ranges::transform(values, before.weights(policy.name).parameters, values.begin(), std::minus());
        return values;
      };
      ASSERT_EQ(policy.return_mean, cpu.metrics.policies[&policy - gpu.metrics.policies.data()].return_mean);
      const std::vector<float> expected = change(cpu);
      const double error = relative_error(change(gpu), expected, {0, static_cast<int>(expected.size())});
      RecordProperty(policy.name + "_" + precision, std::to_string(error));
      EXPECT_LT(error, precision == "fp32" ? 1e-4 : 0.05) << policy.name << " in " << precision;
    }
  }
}

TEST(Policies, ActAsTheirWeightsSay) {
  const Trained trained(Config::parse(kSmallTag).set("device", "cpu"), 2);
  Policy policy = Policy::load(trained.file, "runner");
  const engine::PolicyWeights weights = trained.weights("runner");
  const reference::Network network(weights.architecture, weights.parameters);
  const std::vector<float> observation = Dice(1).reals(policy.observation_size(), -1, 1);
  const auto act = [&](const std::vector<float>& observed, const ActOptions& options) {
    std::vector<int> actions(2);
    policy.act(observed, actions, options);
    return actions;
  };
  const reference::Vector p = network.run(reference::Sample{inputs_for(weights, observation.data(), 0)}).probabilities;
  EXPECT_THAT(act(observation, {.greedy = true}),
              testing::ElementsAre(std::max_element(p.begin(), p.begin() + 11) - p.begin(),
                                   std::max_element(p.begin() + 11, p.end()) - p.begin() - 11));

  std::vector<std::uint8_t> mask(22);
  mask[4] = 1;
  EXPECT_THAT([&] { act(observation, {.masks = mask}); }, refuses<std::invalid_argument>("no choice for head 1"));
  mask[11 + 9] = 1;
  EXPECT_THAT(act(observation, {.masks = mask}), testing::ElementsAre(4, 9));
  EXPECT_THAT([&] { act(std::vector<float>(3), {}); }, refuses<std::invalid_argument>("but got 3"));
  EXPECT_THAT([&] { Policy::load(trained.file); }, refuses("choose from runner or tagger"));
}

TEST(Policies, GiveContinuousActionsAndTellAgentsApart) {
  const Trained trained(
      Config::parse(
          "device: cpu\nenv: {name: mpe_spread, continuous_actions: true}\npolicies: {agent: {agent_id: true}}"),
      2);
  Policy policy = Policy::load(trained.file);
  EXPECT_EQ(policy.action_space(), ActionSpace::continuous(5, 0, 1));
  const engine::PolicyWeights weights = trained.weights("agent");
  const std::vector<float> observations(std::size_t{3} * 18);
  std::vector<float> actions(std::size_t{3} * 5);
  policy.act(observations, actions, {.greedy = true});
  for (int i = 0; i < 3 * 5; ++i) {
    const reference::Sample sample{inputs_for(weights, observations.data(), i / 5)};
    EXPECT_NEAR(actions[i],
                0.5 + 0.5 * reference::Network(weights.architecture, weights.parameters).run(sample).outputs[i % 5],
                1e-5);
  }
  std::vector<int> choices(actions.size());
  EXPECT_THAT([&] { policy.act(observations, choices); }, refuses<std::invalid_argument>("of type float"));
  EXPECT_THAT([&] { policy.act(std::span(observations).first(18), std::span(actions).first(5)); },
              refuses<std::invalid_argument>("3 agents apart"));
}

}  // namespace
}  // namespace shoal::test
