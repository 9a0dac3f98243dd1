// Agents that wait for their turn, and shaped rewards.
#include "support/device_calls.h"
#include "support/problem.h"
#include "support/trained.h"

namespace shoal::test {
namespace {

namespace ppo = engine::ppo;
using testing::ElementsAre;

class Turns : public OnDevice {};

TEST_P(Turns, ADecisionEarnsAllRewardsUpToTheNextAndIsDiscountedOnce) {
  // One agent, over 8 steps. It decides on steps 1, 3, 4 and 6. The time limit ends an episode on step 4, while it
  // waits, and it still waits when the rollout ends. Frames 9 and 10 are the final ones.
  const auto backend = open_queue();
  DeviceArrays arrays(*backend);
  kernels::Rollout rollout{};
  rollout.frames = kernels::Frames::of_rollout(8, 5);
  rollout.rows = rollout.agents = rollout.action_size = 1;
  rollout.deciding = arrays.put<std::uint8_t>({0, 1, 0, 1, 1, 0, 1, 0, 0, 0, 0});
  rollout.active = arrays.put<std::uint8_t>({1, 1, 0, 1, 1, 0, 1, 0, 1, 1, 0});
  rollout.values = arrays.put<float>({3, 4, 99, 8, 2, 99, 6, 99, 10, 20, 99});
  rollout.rewards = arrays.put<float>({1, 2, 4, 8, 16, 32, 64, 128});
  rollout.outcomes = arrays.put<std::uint8_t>({0, 0, 0, 0, detail::kTruncated, 0, 0, 0});
  rollout.actions = arrays.put(std::vector<int>(8));
  rollout.records = {arrays.put(std::vector<kernels::Records::Unit>(8))};
  const kernels::Buffer<engine::ValueFit> sums(*backend, 1);
  calls_on(*backend)->sum(1, {rollout, rollout.rewards, 0.5f, 0.5f}, sums.data());

  const std::vector<ppo::Record> records = arrays.get(&rollout.records.at<ppo::Record>(0), 8);
  EXPECT_EQ(records[6].advantage, 64 + 128 + 10 - 6);  // a waiting agent's value already holds the discount
  EXPECT_EQ(records[4].advantage, 16 + 20 - 2);
  EXPECT_EQ(records[3].advantage, (8 + 0.5 * 2 - 8) + 0.25 * 34);
  EXPECT_EQ(records[1].advantage, (2 + 4 + 0.5 * 8 - 4) + 0.25 * 9.5);
  EXPECT_EQ(records[0].value_target, 1 + 0.5 * 4 + 0.25 * 8.375);  // which only the critic learns from
  EXPECT_EQ(sums.download(*backend).front().count, 4);
}

TEST_P(Turns, EveryLearnerThatTakesThemValuesAnEndlessGameByItsDecisions) {
  // Each decision earns 3, one for each step. Rollouts and episodes end at every stage of the waits.
  for (const std::string learner : {"algorithm: ppo, minibatches: 1", "algorithm: a2c, normalize_values: true",
                                    "algorithm: mappo, gru_size: 8, minibatches: 1"}) {
    const Trained trained(
        configure("num_envs: 4\ntrain: {rollout_steps: 8}\nenv: {name: test_relay, turns: true, prize: 0, limit: 13}\n"
                  "policies: {agent: {hidden: [], gamma: 0.5, learning_rate: 0.05, " +
                  learner + "}}"),
        200);
    const PolicyMetrics& agent = trained.metrics.policies[0];
    EXPECT_EQ(agent.update->samples, 4 * 8) << learner;
    EXPECT_NEAR(agent.update->value_target, 3 / (1 - 0.5), 0.25) << learner;
  }
}

TEST_P(Turns, AreLearnedFromTheObservationOfTheAgentThatDecided) {
  // A waiting agent's action is 0, which is its cue on a quarter of its steps.
  Trainer trainer(
      configure("num_envs: 64\ntrain: {rollout_steps: 7}\nenv: {name: test_relay, turns: true, limit: 6}\n"
                "policies: {agent: {hidden: [16], gamma: 0, epochs: 2, minibatches: 1, learning_rate: 0.05}}"));
  for (int iteration = 0; iteration < 20; ++iteration) trainer.iterate();
  EXPECT_NEAR(*trainer.iterate().policies[0].return_mean, 6 + 2 + 4 * 0.25, 0.25);
}

TEST_P(Turns, ShowInABatch) {
  Batch batch(configure("num_envs: 1\nenv: {name: test_relay, turns: true, bonus: 7}"));
  EXPECT_THAT(batch.deciding(0).to_host(), ElementsAre(1, 0, 0));
  batch.step();
  EXPECT_THAT(batch.deciding(0).to_host(), ElementsAre(0, 1, 0));
  EXPECT_THAT(batch.active(0).to_host(), ElementsAre(1, 1, 1));
  EXPECT_THAT(batch.shaped_rewards(0).to_host(), ElementsAre(7, 7, 7));
}

TEST_P(Turns, ShapedRewardsFadeFromTheTargetsAndCountInNoReturn) {
  for (const std::string learner : {"algorithm: ppo", "algorithm: pqn"}) {
    Trainer trainer(
        configure("num_envs: 2\nenv: {name: test_relay, prize: 0, bonus: 8}\n"
                  "train: {rollout_steps: 5, env_steps: 40, shaping_weight: [[0, 1], [50%, 0]]}\n"
                  "policies: {agent: {hidden: [], gamma: 0, " +
                  learner + "}}"));
    std::vector<double> targets;
    for (int iteration = 0; iteration < 4; ++iteration) {
      const PolicyMetrics agent = trainer.iterate().policies[0];
      EXPECT_EQ(agent.return_mean, 5) << learner;
      targets.push_back(agent.update->value_target);
    }
    EXPECT_THAT(targets, testing::Pointwise(testing::DoubleNear(1e-4), {1 + 8, 1 + 4, 1, 1})) << learner;
  }
}

SHOAL_TEST_ON(Turns, "cpu", "cuda");

TEST(LearnersThatCannotTakeTurns, AreRefusedWithThoseThatCan) {
  for (const std::string algorithm : {"iql", "vdn", "qmix", "pqn", "sac", "maddpg"}) {
    const Config config = Config::parse("env: {name: hanabi}").set("policies.agent.algorithm", algorithm);
    EXPECT_THAT([&] { config.resolved(); }, refuses(algorithm, "take turns", "ppo"));
  }
}

}  // namespace
}  // namespace shoal::test
