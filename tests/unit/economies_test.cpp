// Mixed actions, rankings, scripts, metric vectors and stages, on each back end.
#include <algorithm>
#include <numeric>
#include <set>

#include "support/fixtures.h"

namespace shoal::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;

class Economies : public OnDevice {
 protected:
  static Config bazaar(const std::string& more = "") {
    return configure("env: {name: test_bazaar}\nnum_envs: 11\ntrain: {rollout_steps: 4}\n" + more);
  }
  static Config economy(const std::string& more = "") {
    return configure("env: {name: tax_economy, num_workers: 4}\nnum_envs: 3\ntrain: {rollout_steps: 2}\n" + more)
        .set("policies.worker", "{hidden: [8], epochs: 1, minibatches: 1}")
        .set("policies.planner", "{hidden: [8], epochs: 1, minibatches: 1}");
  }

  static std::vector<float> fingerprint(const Trainer& trainer, const std::string& name) {
    Policy policy = trainer.policy(name);
    std::vector<float> actions(policy.action_space().size);
    policy.act(std::vector<float>(policy.observation_size(), 0.5f), actions, {.greedy = true});
    return actions;
  }
};

TEST_P(Economies, RanksAreThoseOfAStableSort) {
  Dice dice(5);
  for (const int count : {2, 32, 33, 300, 1100}) {
    constexpr int kEnvs = 3;
    Batch batch(bazaar().set("env.traders", count).set("num_envs", kEnvs));
    std::vector<float> wealth = dice.reals(std::size_t{kEnvs} * count, -1e3f, 1e3f);
    for (float& value : wealth) {
      const std::array<float, 7> kinds{value, value, std::round(value / 300), 0.f, -0.f, value * 1e-42f, value * 1e30f};
      value = kinds[dice.below(kinds.size())];
    }
    batch.set_state("wealth", wealth);
    batch.sample_actions();
    batch.step();
    const std::vector<int> ranks = batch.state<int>("rank").to_host(), order = batch.state<int>("by_rank").to_host();
    for (int first = 0; first < kEnvs * count; first += count) {
      std::vector<int> expected(count);
      std::iota(expected.begin(), expected.end(), 0);
      std::ranges::stable_sort(expected, {}, [&](int agent) { return wealth[first + agent]; });
      for (int rank = 0; rank < count; ++rank) {
        ASSERT_EQ(order[first + rank], expected[rank]) << count;
        ASSERT_EQ(ranks[first + expected[rank]], rank) << count;
      }
    }
  }
}

TEST_P(Economies, RandomMixedActionsKeepToTheirMasksAndBounds) {
  Batch batch(bazaar().set("num_envs", 200));
  batch.sample_actions();
  const std::vector<float> actions = batch.continuous_actions(0).to_host();
  std::array<std::vector<float>, 3> columns;
  for (std::size_t i = 0; i < actions.size(); ++i) columns[i % 3].push_back(actions[i]);
  EXPECT_EQ(std::set(columns[0].begin(), columns[0].end()), (std::set{0.f, 1.f}));
  for (const auto& [column, low, high] : {std::tuple(1, -1.f, 1.f), {2, 10.f, 30.f}}) {
    const auto [least, most] = std::ranges::minmax(columns[column]);
    EXPECT_TRUE(least >= low && least < low + (high - low) / 10) << least;
    EXPECT_TRUE(most <= high && most > high - (high - low) / 10) << most;
  }
  EXPECT_THAT([&] { batch.set_actions(0, std::vector<float>(600, 0.5f)); },
              refuses<std::invalid_argument>("choices run from 0 to 2"));
}

TEST_P(Economies, AScriptPlaysOnlyItsOwnPolicy) {
  const Evaluation result =
      evaluate(bazaar("policies: {buyer: {script: expert}, seller: {mode: random}}"), {.episodes = 40});
  EXPECT_EQ(result.policies[0].source, "the script expert");
  EXPECT_EQ(result.policies[0].return_mean, 2);
  EXPECT_LT(result.policies[1].return_mean, 0);
  EXPECT_EQ(result.environment.at("paid.2"), 2);
  EXPECT_NEAR(result.environment.at("paid.0"), result.policies[1].return_mean, 1e-6);
  EXPECT_NEAR(result.environment_stderr.at("paid.0"), result.policies[1].return_stderr, 1e-6);
}

TEST_P(Economies, TrainingReportsEachEntryOfAMetric) {
  Trainer trainer(bazaar("shards: 2\npolicies: {buyer: {script: expert}, seller: {epochs: 1, minibatches: 1}}"));
  const Metrics metrics = trainer.iterate();
  EXPECT_EQ(metrics.policies[0].return_mean, 2);
  EXPECT_EQ(metrics.environment.at("trades.seller"), 2);
  EXPECT_EQ(metrics.environment.at("trades.buyer"), 4);
  EXPECT_EQ(metrics.environment.at("stall.shut"), 0);
  EXPECT_DOUBLE_EQ(metrics.environment.at("stall.fish") + metrics.environment.at("stall.fruit"), 6);
  EXPECT_THAT(metrics.policies[1].return_mean, testing::Optional(DoubleNear(metrics.environment.at("paid.0"), 1e-6)));
}

TEST_P(Economies, CheckRunsTheScripts) {
  EXPECT_THAT(check(bazaar().set("env.traders", 40)).problems, testing::IsEmpty());
  EXPECT_THAT(check(bazaar().set("env.meddles", true)).problems, ElementsAre(testing::HasSubstr("in a script")));
}

TEST_P(Economies, StagesSayWhoLearnsAndKeepTheOthersWeights) {
  Trainer trainer(economy(R"(stages:
  - {env_steps: 6}
  - {env_steps: 12, policies.planner.script: flat, env.flat_rate: 0.25, env.num_workers: 6}
  - {env_steps: 6, policies: {worker: {mode: frozen}}})"));
  ASSERT_EQ(trainer.iterations(), 4);
  const auto learners_of = [](const Metrics& metrics) {
    return std::tuple(metrics.stage, metrics.policies[0].update.has_value(), metrics.policies[1].update.has_value());
  };
  EXPECT_EQ(learners_of(trainer.iterate()), std::tuple(1, true, true));
  const std::vector<float> planner = fingerprint(trainer, "planner");
  for (int iteration = 0; iteration < 2; ++iteration) {
    const Metrics metrics = trainer.iterate();
    EXPECT_EQ(learners_of(metrics), std::tuple(2, true, false));
    EXPECT_EQ(metrics.environment.at("tax_rate.3"), 0.25);
  }
  EXPECT_EQ(fingerprint(trainer, "planner"), planner);
  const std::vector<float> worker = fingerprint(trainer, "worker");
  const Metrics last = trainer.iterate();
  EXPECT_EQ(learners_of(last), std::tuple(3, false, true));
  EXPECT_EQ(last.agent_steps, 6 * 5 + 12 * 7 + 6 * 5);
  EXPECT_EQ(fingerprint(trainer, "worker"), worker);
  EXPECT_NE(fingerprint(trainer, "planner"), planner);
}

TEST_P(Economies, InAlternationOnlyOnePolicyChanges) {
  Trainer trainer(economy().set("train.alternate_every", 2));
  for (const bool is_workers_turn : {true, true, false, false, true}) {
    const std::vector<float> worker = fingerprint(trainer, "worker"), planner = fingerprint(trainer, "planner");
    EXPECT_EQ(trainer.iterate().policies[0].update.has_value(), is_workers_turn);
    EXPECT_EQ(fingerprint(trainer, "worker") != worker, is_workers_turn);
    EXPECT_EQ(fingerprint(trainer, "planner") == planner, is_workers_turn);
  }
}

SHOAL_TEST_ON(Economies, "cpu", "cuda");

TEST(MixedActions, AreLearnedAndSaved) {
  const TemporaryFolder folder;
  const Config config = Config::parse(R"(
env: {name: test_bazaar}
device: cpu
train: {rollout_steps: 8, env_steps: 60k}
policies: {all: {groups: "*", hidden: [16], gamma: 0, learning_rate: [[0, 0.01], [100%, 0]]}})");
  train(config, {folder / "run"});
  Policy policy = Policy::load(folder / "run");
  EXPECT_EQ(policy.action_space(), ActionSpace::mixed({3}, {-1, 10}, {1, 30}));
  std::vector<float> actions(6);
  policy.act(std::vector{0.f, 1.f}, actions, {.greedy = true, .masks = std::vector<std::uint8_t>{1, 1, 0, 1, 1, 0}});
  using testing::FloatNear;
  EXPECT_THAT(actions,
              ElementsAre(0, FloatNear(-0.5, 0.05), FloatNear(25, 0.5), 1, FloatNear(0.5, 0.05), FloatNear(15, 0.5)));
  for (const char* algorithm : {"sac", "td3", "iql"}) {
    EXPECT_THAT([&] { Config(config).set("policies.all.algorithm", algorithm).resolved(); },
                refuses("2 action values in [-1, 1], [10, 30]", "choose ppo"));
  }
}

}  // namespace
}  // namespace shoal::test
