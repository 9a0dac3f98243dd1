// What the recorded episodes of the games on grids leave out.
#include <set>

#include "engine/base/files.h"
#include "support/fixtures.h"

namespace shoal::test {
namespace {

using testing::ElementsAre;

class GridGames : public OnDevice {};

TEST_P(GridGames, FoodLiesSortedApartAndOffTheBorder) {
  constexpr int kFood = 4, kEnvs = 37;
  const Batch batch(configure("num_envs: 37\nenv: {name: foraging, field_size: [6, 7], players: 5, max_num_food: 4}"));
  const auto state = [&](const char* name) { return batch.state<int>(name).to_host(); };
  const std::vector<int> row = state("food_row"), column = state("food_col"), level = state("food_level");
  const std::vector<int> player_row = state("row"), player_column = state("col"), player_level = state("level");
  for (int env = 0; env < kEnvs; ++env) {
    std::set<std::pair<int, int>> cells;
    std::multiset<int> levels;
    for (int i = 5 * env; i < 5 * (env + 1); ++i) {
      ASSERT_TRUE(cells.emplace(player_row[i], player_column[i]).second);
      levels.insert(player_level[i]);
    }
    for (int i = kFood * env; i < kFood * (env + 1) && level[i] > 0; ++i) {
      ASSERT_TRUE(cells.emplace(row[i], column[i]).second);
      ASSERT_TRUE(row[i] >= 1 && row[i] <= 4 && column[i] >= 1 && column[i] <= 5);
      ASSERT_LE(level[i], *levels.begin() + *std::next(levels.begin()) + *std::next(levels.begin(), 2));
      for (int earlier = kFood * env; earlier < i; ++earlier) {
        ASSERT_LT(std::pair(row[earlier], column[earlier]), std::pair(row[i], column[i]));
        ASSERT_GT(row[i] - row[earlier] + std::abs(column[i] - column[earlier]), 2);
      }
    }
  }
}

TEST_P(GridGames, RobotsMoveByTheRulesOfTraffic) {
  enum { kUp, kDown, kLeft, kRight };
  const auto step = [&](const std::vector<int>& x, const std::vector<int>& y, const std::vector<int>& facing) {
    Batch batch(configure("num_envs: 1\nenv: {name: warehouse}").set("env.n_agents", x.size()));
    batch.set_state("x", x);
    batch.set_state("y", y);
    batch.set_state("facing", facing);
    batch.set_actions(0, std::vector<int>(x.size(), 1));
    batch.step();
    std::vector<int> moved = batch.state<int>("x").to_host();
    const std::vector<int> new_y = batch.state<int>("y").to_host();
    for (std::size_t i = 0; i < x.size(); ++i) moved[i] = moved[i] != x[i] || new_y[i] != y[i] ? 1 : 0;
    return moved;
  };
  EXPECT_THAT(step({1, 2}, {0, 0}, {kRight, kLeft}), ElementsAre(0, 0)) << "a swap";
  EXPECT_THAT(step({1, 3}, {0, 0}, {kRight, kLeft}), ElementsAre(1, 0)) << "a tie";
  EXPECT_THAT(step({1, 3, 4}, {0, 0, 0}, {kRight, kLeft, kLeft}), ElementsAre(0, 1, 1)) << "the longer line";
  EXPECT_THAT(step({0, 1}, {0, 0}, {kLeft, kLeft}), ElementsAre(0, 0)) << "a line at the wall";
  EXPECT_THAT(step({0, 1, 2, 2, 1}, {0, 0, 0, 1, 1}, {kRight, kRight, kDown, kLeft, kUp}), ElementsAre(0, 1, 1, 1, 1))
      << "a ring, and a robot that leads into it";
}

TEST_P(GridGames, CooksEarnShapedRewardsOnTheWayToASoup) {
  enum { kUp, kDown, kRight, kLeft, kStay, kInteract };
  Batch batch(configure("num_envs: 1\nenv: {name: overcooked, layout: ['#P##', 'O0D1', '#S##']}"));
  std::vector<int> plan;
  for (int onion = 0; onion < 3; ++onion) plan.insert(plan.end(), {kLeft, kInteract, kUp, kInteract});
  plan.insert(plan.end(), {kRight, kInteract, kUp});
  plan.insert(plan.end(), 17, kInteract);  // only the last finds the soup ready
  plan.insert(plan.end(), {kDown, kInteract});
  std::vector<float> shaped;
  for (const int action : plan) {
    EXPECT_THAT(batch.rewards(0).to_host(), ElementsAre(0, 0));
    batch.set_actions(0, std::vector{action, +kStay});
    batch.step();
    std::ranges::remove_copy(batch.shaped_rewards(0).to_host(), std::back_inserter(shaped), 0);
  }
  EXPECT_THAT(shaped, ElementsAre(3, 3, 3, 3, 5));
  EXPECT_THAT(batch.rewards(0).to_host(), ElementsAre(20, 20));
}

SHOAL_TEST_ON(GridGames, "cpu", "cuda");

Config kitchen(const std::string& layout) {
  return Config::parse("device: cpu\nnum_envs: 1\nenv:\n  name: overcooked\n  layout: " + layout);
}

TEST(Kitchens, AreTheSameHoweverTheirMapIsTyped) {
  const std::uint64_t expected = check(kitchen("cramped_room")).trajectory_hash;
  for (const std::string layout :
       {"|\n    ##P##\n    O0.1O\n    #...#\n    #D#S#\n",
        "|\r\n\r\n    ##P##  \r\n    O0.1O\t\r\n    #...#\r\n    #D#S#\r\n\r\n",
        "|2\n      ##P##\n      O0.1O\n      #...#\n      #D#S#\n", ">\n    ##P##\n    O0.1O\n    #...#\n    #D#S#\n",
        "['##P##', O0.1O, '#...#', '#D#S#']", "'##P## O0.1O #...# #D#S#'"}) {
    EXPECT_EQ(check(kitchen(layout)).trajectory_hash, expected) << layout;
    EXPECT_EQ(check(Config::parse(kitchen(layout).resolved())).trajectory_hash, expected) << layout;
  }
}

TEST(Kitchens, WithABadMapAreRefusedByRowAndColumn) {
  const auto build = [](const std::string& layout) { return [=] { kitchen(layout).environment(); }; };
  EXPECT_THAT(build("['##P##', 'O0X1O', '#D#S#']"), refuses("unknown character in row 2, column 3", "P for a pot"));
  EXPECT_THAT(build("['##P##', 'O0 1O', '#D#S#']"), refuses("space in row 2, column 3"));
  EXPECT_THAT(build("['##P##', 'O0.1O', '#DS#']"), refuses("lacks a cell in row 3, column 5"));
  EXPECT_THAT(build("['##P##', 'O0.1O#', '#D#S#']"), refuses("too many in row 2, column 6"));
  EXPECT_THAT(build("['##P##', 'O011O', '#D#S#']"), refuses("second start for cook 1 in row 2, column 4"));
  EXPECT_THAT(build("['##P##', 'O0..O', '#D#S#']"), refuses("write 1 on the floor"));
  EXPECT_THAT(build("['#####', 'O0.1O', '#D#S#']"), refuses("has no P"));
  EXPECT_THAT(build("crampd_room"), refuses("cramped_room", "counter_circuit"));
}

TEST(Kitchens, WhoseRowsBecameCommentsAreRefused) {
  for (const std::string rows :
       {"\n    ##P##\n    #0.1O\n    #D#S#", "\n    O#P##\n    O0.1O\n    #D#S#", "\n    ##P##\n    O0.1O\n    #D#S#"})
    EXPECT_THAT([&] { kitchen(rows).environment(); }, refuses("layout: |")) << rows;
}

TEST(DerivedDefaults, GoOnFollowingInAResolvedConfig) {
  const auto stored = [](const std::string& env) { return Config::parse(Config::parse("env: " + env).resolved()); };
  EXPECT_EQ(stored("{name: warehouse}").set("env.task", "small-4ag").environment().agents, 4);
  EXPECT_EQ(stored("{name: foraging}").set("env.task", "15x15-4p-3f").environment().agents, 4);
  EXPECT_EQ(stored("{name: foraging, players: 2}").set("env.task", "15x15-4p-3f").environment().agents, 2);
  EXPECT_EQ(stored("{name: hanabi}").set("env.num_agents", 4).environment().groups[0].observation_size, 1041);
}

TEST(StartStates, ThatLeadOutOfBoundsAreRefusedByNumber) {
  const TemporaryFolder folder;
  const auto start = [&](const std::string& pool) {
    engine::replace_file(folder / "pool.json", pool);
    Trainer(Config::parse("device: cpu\nnum_envs: 1\nenv: {name: overcooked}")
                .set("env.start_states", folder / "pool.json"));
  };
  EXPECT_NO_THROW(start(R"([{"x": [1, 3]}, {"x": [2, 3]}])"));
  EXPECT_THAT([&] { start(R"([{"x": [1, 3]}, {"x": [200000, 3]}])"); }, refuses("state 1 of env.start_states"));
}

}  // namespace
}  // namespace shoal::test
