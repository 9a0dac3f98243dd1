// What SMAX's recorded traces leave out: the scenarios, the starts, and the parameters that no trace sets.
#include <fmt/format.h>

#include "support/fixtures.h"

namespace shoal::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::ElementsAreArray;

Batch battles(const std::string& parameters, int count = 1) {
  return Batch(Config::parse(fmt::format("device: cpu\nnum_envs: {}\nenv: {{name: smax, {}}}", count, parameters)),
               {.auto_reset = false});
}

TEST(Smax, ScenariosHaveTheArmiesInTheirNames) {
  const std::vector<std::tuple<std::string, int, std::vector<std::pair<int, int>>>> scenarios{
      {"~", 5, {{10, 0}}},
      {"25m", 25, {{50, 0}}},
      {"3s5z", 8, {{3, 2}, {5, 3}, {3, 2}, {5, 3}}},
      {"10m_vs_11m", 10, {{21, 0}}},
      {"27m_vs_30m", 27, {{57, 0}}},
      {"3s5z_vs_3s6z", 8, {{3, 2}, {5, 3}, {3, 2}, {6, 3}}},
      {"6h_vs_8z", 6, {{6, 5}, {8, 3}}}};
  for (const auto& [name, allies, counts_and_types] : scenarios) {
    SCOPED_TRACE(name);
    std::vector<int> types;
    for (const auto& [count, type] : counts_and_types) types.insert(types.end(), count, type);
    const auto units = static_cast<int>(types.size());
    const Batch batch = battles("scenario: " + name);
    EXPECT_THAT(batch.state<int>("unit_type").to_host(), ElementsAreArray(types));
    EXPECT_EQ(batch.spec().agents, allies);
    EXPECT_EQ(batch.spec().groups[0].observation_size, 13 * (units - 1) + 10);
    EXPECT_THAT(batch.spec().groups[0].actions.choices, ElementsAre(5 + units - allies));
    EXPECT_EQ(batch.spec().global_state_size, 12 * units);
  }
}

TEST(Smax, ArmiesStartInTheirCampsAndEnemiesHeadAcrossTheMap) {
  constexpr int kCount = 2000;
  const Batch batch = battles("scenario: 3m, map_width: 40, map_height: 20", kCount);
  const std::vector<float> position = batch.state<float>("position").to_host();
  const std::vector<float> goal = batch.state<float>("enemy_goal").to_host();
  std::array<double, 12> mean{};
  double spread = 0;
  for (std::size_t i = 0; i < position.size(); ++i) {
    mean[i % 12] += position[i] / kCount;
    if (i % 2 == 1) spread += std::pow(position[i] - 10, 2) / (6 * kCount);
    if (i % 12 >= 6) {
      ASSERT_FLOAT_EQ(goal[i / 12 * 6 + i % 6], (i % 2 == 0 ? 40.f : 20.f) - position[i]);
    }
  }
  for (int i = 0; i < 12; ++i) EXPECT_NEAR(mean[i], i % 2 == 0 && i >= 6 ? 30 : 10, 0.1);
  EXPECT_NEAR(spread, 16.0 / 12, 0.08);  // of a uniform draw over a width of 4, which pushing hardly changes
}

TEST(Smax, RandomScenariosDrawTypesAndLayoutsEvenly) {
  constexpr int kCount = 4000, kSide = 5;
  const Batch batch = battles("scenario: smacv2_5_units", kCount);
  const std::vector<int> types = batch.state<int>("unit_type").to_host();
  const std::vector<float> position = batch.state<float>("position").to_host();
  std::array<double, 6> type_shares{};
  double mirrored = 0, allies_inside = 0, enemies_inside = 0;
  for (int env = 0; env < kCount; ++env) {
    std::array<float, 2> farthest{};  // from the centre, by side
    float asymmetry = 0;
    for (int ally = 2 * kSide * env; ally < 2 * kSide * env + kSide; ++ally) {
      ASSERT_EQ(types[ally], types[ally + kSide]);
      type_shares.at(types[ally]) += 1.0 / (kSide * kCount);
      const float* places[] = {&position[2 * ally], &position[2 * (ally + kSide)]};
      for (const int side : {0, 1})
        farthest[side] = std::max({farthest[side], std::abs(places[side][0] - 16), std::abs(places[side][1] - 16)});
      asymmetry += std::abs(places[0][0] + places[1][0] - 32) + std::abs(places[0][1] - places[1][1]);
    }
    (asymmetry < 1e-3f ? mirrored : farthest[0] < farthest[1] ? allies_inside : enemies_inside) += 1.0 / kCount;
  }
  EXPECT_THAT(type_shares, Each(testing::DoubleNear(1.0 / 6, 0.01)));
  EXPECT_NEAR(mirrored, 0.5, 0.03);
  EXPECT_NEAR(allies_inside, 0.25, 0.03);
  EXPECT_NEAR(enemies_inside, 0.25, 0.03);
}

/// In `3m`, only the first marine of each side lives, and they stand within each other's range.
Batch duel(const std::string& parameters, float ally_health, float enemy_health) {
  Batch batch = battles("scenario: 3m, " + parameters);
  batch.set_state("position", std::vector<float>{10, 10, 1, 1, 2, 2, 13, 10, 3, 3, 4, 4});
  batch.set_state("health", std::vector<float>{ally_health, 0, 0, enemy_health, 0, 0});
  batch.set_actions(0, std::vector{5, 4, 4});
  batch.step();
  return batch;
}

TEST(Smax, OnlyAWinPaysTheBonus) {
  struct Case {
    float ally_health, enemy_health, reward, self_play_reward, wins;
  };
  constexpr float kShot = 9.f / 45 / 3;
  for (const Case& each : {Case{10, 9, kShot + 3, 3, 1}, Case{9, 10, kShot, -3, 0}, Case{9, 9, kShot, 0, 0}}) {
    for (const bool self_play : {false, true}) {
      const Batch batch = duel(fmt::format("won_battle_bonus: 3, use_self_play_reward: {}", self_play),
                               each.ally_health, each.enemy_health);
      EXPECT_THAT(batch.rewards(0).to_host(), Each(testing::FloatEq(self_play ? each.self_play_reward : each.reward)));
      EXPECT_THAT(batch.metric("win_rate").to_host(), ElementsAre(each.wins));
      EXPECT_THAT(batch.terminated().to_host(), ElementsAre(1));
    }
  }
}

TEST(Smax, AnEnemyThatMayNotShootWalksAtItsTarget) {
  const Batch batch = duel("enemy_shoots: false", 45, 45);
  EXPECT_EQ(batch.state<float>("health").to_host()[0], 45);
  EXPECT_NEAR(batch.state<float>("position").to_host()[6], 13 - 3.15 / 2, 1e-5);
}

TEST(Smax, AUnitReloadsWithinALongStep) {
  // A marine fires every 10 to 13 ticks, so 3 times in 27.
  EXPECT_EQ(duel("world_steps_per_env_step: 27", 45, 45).state<float>("health").to_host()[3], 45 - 3 * 9);
}

}  // namespace
}  // namespace shoal::test
