// Schedules and ranges for an environment's parameters.
#include <numeric>

#include "support/fixtures.h"

namespace shoal::test {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::Pointwise;

class Variation : public OnDevice {};

/// The return of each iteration's episodes.
std::vector<double> returns_of(const Config& config) {
  Trainer trainer(config);
  std::vector<double> returns;
  while (trainer.iteration() < trainer.iterations()) returns.push_back(*trainer.iterate().policies[0].return_mean);
  return returns;
}

/// The sitter's, by environment.
std::vector<float> next_rewards(Batch& batch) {
  batch.sample_actions();
  batch.step();
  return batch.rewards(1).to_host();
}

TEST_P(Variation, AnEpisodeKeepsTheScheduledValueThatItStartedWith) {
  // An episode lasts one iteration, and starts at the end of the one before.
  const Config config = configure(
      "num_envs: 2\ntrain: {rollout_steps: 5, env_steps: 80}\n"
      "env: {name: test_clock, pay: [[0, 1], [50%, 5], [60, 5], [60, 9]]}\n"
      "policies: {walker: {mode: random}, sitter: {hidden: []}}");
  EXPECT_THAT(returns_of(config), Pointwise(DoubleNear(5 * 0.05), {5, 5, 10, 15, 20, 25, 25, 45}));
  EXPECT_EQ(evaluate(config, {3}).policies[0].return_mean, 45);
  EXPECT_EQ(evaluate(Config(config).set("env.pay", 2), {3}).policies[0].return_mean, 10);
}

TEST_P(Variation, EachEpisodeDrawsFromARange) {
  for (const bool is_logarithmic : {false, true}) {
    Batch batch(configure("num_envs: 2000\nenv: {name: test_clock, limit: 2}")
                    .set("env.pay", is_logarithmic ? "{log_uniform: [1, 100]}" : "{uniform: [1, 100]}"));
    const std::vector<float> first = next_rewards(batch);
    EXPECT_EQ(next_rewards(batch), first);
    const std::vector<float> second = next_rewards(batch);
    EXPECT_LT(std::inner_product(first.begin(), first.end(), second.begin(), 0, std::plus(), std::equal_to()), 30);
    EXPECT_THAT(first, Each(testing::AllOf(testing::Ge(1), testing::Le(100))));
    const auto low = std::ranges::count_if(first, [](float pay) { return pay < 10; });
    EXPECT_NEAR(static_cast<double>(low) / 2000, is_logarithmic ? 0.5 : 9 / 99.0, 0.04);
  }
}

TEST_P(Variation, TimeLimitsDifferBetweenEpisodes) {
  // Every step pays 1, so only a right final observation for each truncation gives the endless game's value.
  Trainer trainer(configure(
      "num_envs: 16\ntrain: {rollout_steps: 8}\nenv: {name: test_relay, prize: 0, limit: {integers: [1, 7]}}\n"
      "policies: {agent: {hidden: [], gamma: 0.5, epochs: 1, minibatches: 1, learning_rate: 0.05}}"));
  double length = 0;
  for (int iteration = 0; iteration < 100; ++iteration) length += *trainer.iterate().policies[0].episode_length / 100;
  EXPECT_NEAR(length, 4, 0.15);
  EXPECT_NEAR(trainer.iterate().policies[0].update->value_target, 1 / (1 - 0.5), 0.05);
}

TEST_P(Variation, ReachesAnEnvironmentsTables) {
  Batch batch(configure("num_envs: 500\nenv: {name: matrix_game, game: penalty, penalty: {uniform: [-3, -1]}}"));
  std::vector<int> corner(1000);
  for (std::size_t row = 1; row < corner.size(); row += 2) corner[row] = 2;
  batch.set_actions(0, corner);
  batch.step();
  const auto [least, most] = std::ranges::minmax(batch.rewards(0).to_host());
  EXPECT_THAT((std::vector<double>{least, most}), ElementsAre(DoubleNear(-3, 0.05), DoubleNear(-1, 0.05)));
}

TEST_P(Variation, ARangeOfOneValuePlaysAsThatValue) {
  Batch plain(configure("num_envs: 19\nenv: {name: mpe_spread, max_cycles: 3, local_ratio: 0.25}"));
  Batch varied(configure("num_envs: 19\nenv: {name: mpe_spread, max_cycles: 3, local_ratio: {uniform: [0.25, 0.25]}}"));
  for (int step = 0; step < 7; ++step) {
    for (Batch* batch : {&plain, &varied}) {
      batch->sample_actions();
      batch->step();
    }
    EXPECT_EQ(varied.observations(0).to_host(), plain.observations(0).to_host());
    EXPECT_EQ(varied.rewards(0).to_host(), plain.rewards(0).to_host());
  }
}

SHOAL_TEST_ON(Variation, "cpu", "cuda");

TEST(ParametersThatVary, AreRefusedWhereTheyCannot) {
  const auto reading = [](const std::string& keys) {
    return [=] { Config::parse("env: {name: mpe_spread, " + keys + "}").resolved(); };
  };
  EXPECT_THAT(reading("max_cycles: [[0, 5], [100%, 9]], N: {integers: [2, 4]}"), refuses("env.N", "size", "sweep"));
  EXPECT_THAT(reading("max_cycles: {uniform: [2, 4]}"), refuses("env.max_cycles.uniform", "integers"));
  EXPECT_THAT(reading("max_cycles: [[0, 2.5], [9, 4]]"), refuses("env.max_cycles", "whole numbers"));
  EXPECT_THAT(reading("local_ratio: {uniform: [0, 2]}"), refuses("env.local_ratio", "from 0 to 1"));
  EXPECT_THAT(reading("local_ratio: {uniform: [1, 0]}"), refuses("lower end first"));
  EXPECT_THAT(reading("local_ratio: {log_uniform: [0, 1]}"), refuses("above 0"));
  EXPECT_THAT(reading("local_ratio: {}"), refuses("[LOW, HIGH]"));
  EXPECT_THAT(reading("local_ratio: [0, 1]"), refuses("env.local_ratio", "{uniform: [0, 1]}"));
}

}  // namespace
}  // namespace shoal::test
