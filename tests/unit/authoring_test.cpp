// The parts that an environment's author builds on.
#include <fmt/format.h>
#include <shoal/detail/exact_sum.h>
#include <shoal/detail/grid.h>

#include <numeric>

#include "engine/base/files.h"
#include "engine/base/table_file.h"
#include "support/fixtures.h"

namespace shoal::test {
namespace {

using testing::ElementsAre;
using testing::ElementsAreArray;

/// [agent][x, y], laid out in the ways that trouble a grid.
std::vector<float> scatter(int layout, int agents, Dice& dice) {
  std::vector<float> positions;
  for (int agent = 0; agent < agents; ++agent) {
    const Vec2 even{dice.real(-50, 50), dice.real(-50, 50)};
    const Vec2 lattice{to_float(dice.below(9)), to_float(dice.below(9))};  // many ties, and shared places
    const Vec2 position = std::array{even,
                                     lattice,
                                     even * 1e-3f + Vec2{to_float(agent % 3) * 40, 0},  // clusters
                                     Vec2{even.x, 7},                                   // a line
                                     agent == 5 ? Vec2{1e7f, -1e7f} : even,             // one far away
                                     lattice * 0.125f + Vec2{1e6f, 1e6f},               // at the limit of precision
                                     Vec2{3, 3}}[layout];
    positions.insert(positions.end(), {position.x, position.y});
  }
  return positions;
}

std::vector<float> nearest_by_brute_force(std::span<const float> positions, std::span<const int> visible, int self,
                                          int sought, float radius) {
  std::vector<std::pair<float, int>> others;
  for (int other = 0; other < std::ssize(visible); ++other) {
    const auto squared_gap = [&](std::size_t axis) {
      const float gap = positions[std::size_t{2} * other + axis] - positions[std::size_t{2} * self + axis];
      const volatile float square = gap * gap;  // keeps the compiler from fusing it with the sum
      return float{square};
    };
    const float distance = squared_gap(0) + squared_gap(1);
    if (other != self && visible[other] != 0 && distance < radius * radius) others.emplace_back(distance, other);
  }
  std::ranges::sort(others);
  std::vector<float> ids(sought, -1);
  for (std::size_t rank = 0; rank < std::min(ids.size(), others.size()); ++rank)
    ids[rank] = to_float(others[rank].second);
  return ids;
}

class Authoring : public OnDevice {
 protected:
  std::string write(const std::string& name, const std::string& text) const {
    engine::replace_file(folder_ / name, text);
    return folder_ / name;
  }

 private:
  TemporaryFolder folder_;
};

TEST_P(Authoring, NeighboursAreThoseOfBruteForceInItsOrder) {
  Dice dice(1);
  for (int trial = 0; trial < (on_gpu() ? 28 : 280); ++trial) {
    const int agents = trial % 4 == 0 ? 6 + dice.below(122) : 128 + dice.below(270);
    const int sought = std::array{1, 3, 8, 10, 19}[dice.below(5)];
    const float radius = std::array{1e18f, 1e18f, 12.f, 2.f}[dice.below(4)];
    const int one_in = std::array{1, 1, 3, 60}[dice.below(4)];
    const std::vector<float> positions = scatter(trial % 7, agents, dice);
    std::vector<int> visible(agents);
    for (int& seen : visible) seen = dice.below(one_in) == 0 ? 1 : 0;

    Batch batch(configure(fmt::format("num_envs: 1\nenv: {{name: test_crowd, agents: {}, sought: {}, radius: {}}}",
                                      agents, sought, radius)));
    batch.set_state("visible", visible);
    batch.set_state("position", positions);
    const std::vector<float> observed = batch.observations(0).to_host();
    for (int self = 0; self < agents; ++self) {
      const auto row = observed.begin() + static_cast<std::ptrdiff_t>(self) * (sought + 3);
      ASSERT_EQ(std::vector(row, row + sought), nearest_by_brute_force(positions, visible, self, sought, radius))
          << "trial " << trial << ", agent " << self;
    }
  }
}

TEST(NeighbourGrid, IsOneCellWhereACoordinateIsNeverFinite) {
  for (const float lost : {NAN, kInfinity}) {
    detail::Extent extent;
    for (int agent = 0; agent < 150; ++agent) extent.include({to_float(agent), lost}, {to_float(agent), lost}, 1);
    EXPECT_EQ(extent.frame(3).columns, 1);
    EXPECT_EQ(extent.frame(3).rows, 1);
  }
}

TEST_P(Authoring, SumsAndMinimaDoNotDependOnWhoGivesFirst) {
  constexpr int kAgents = 600;
  Dice dice(2);
  std::vector<float> gifts = dice.reals(kAgents, -1000, 1000);
  std::ranges::fill_n(gifts.begin(), 7, -0.75f);
  gifts[7] = gifts[8] = 1e-3f;
  std::array<double, 2> totals{};
  for (int agent = 0; agent < kAgents; ++agent) totals[agent % 2] += gifts[agent];
  const auto give = [&] {
    Batch batch(configure("num_envs: 1\nenv: {name: test_crowd, agents: 600}"));
    batch.set_state("gift", gifts);
    batch.step();
    return batch.observations(0).to_host();
  };

  const std::vector<float> first = give();
  EXPECT_FLOAT_EQ(first[0], static_cast<float>(totals[0]));
  EXPECT_FLOAT_EQ(first[3], static_cast<float>(totals[1]));
  EXPECT_THAT((std::array{first[1], first[4]}), ElementsAre(8, 7));
  std::ranges::reverse(gifts);  // which also swaps the two sums
  const std::vector<float> second = give();
  EXPECT_THAT((std::array{second[3], second[0]}), ElementsAre(first[0], first[3]));
}

TEST_P(Authoring, SumsHaveTheRangeOfAFloat) {
  Dice dice(3);
  for (const float size : {1e-42f, 1e-30f, 1e-11f, 1.f, 3e8f, 1e20f, 1e36f}) {
    std::vector<float> gifts = dice.reals(40, -size / 2, size);
    double total = 0;
    for (int agent = 4; agent < 40; agent += 2) total += gifts[agent];
    gifts[0] = -(gifts[2] = 3e38f);  // which would swallow the rest in any float or double
    Batch batch(configure("num_envs: 1\nenv: {name: test_crowd, agents: 40}"));
    batch.set_state("gift", gifts);
    batch.step();
    EXPECT_FLOAT_EQ(batch.observations(0).to_host()[0], static_cast<float>(total)) << size;
  }
}

TEST(ExactSums, LanesGiveTheDigitsOfOneValueInAnyOrder) {
  using detail::FloatLanes;
  using detail::IntLanes;
  Dice dice(4);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<FloatLanes> amounts(30);
    for (FloatLanes& amount : amounts) {
      amount = detail::per_lane(
          [&](int lane) { return std::ldexp(dice.real(-1, 1), trial - 100 + dice.below(4 * lane + 1) - 10); });
    }
    if (trial == 0) amounts[3][5] = kInfinity;
    std::array<IntLanes, Sum::kWords> lanes{};
    for (const FloatLanes amount : amounts) {
      detail::add_to_digits(amount, [&](int place, IntLanes digit) {
        return std::exchange(lanes[place], detail::wrapping_add(lanes[place], digit));
      });
    }
    const auto totals = detail::value_of_digits<FloatLanes>([&](int place) { return lanes[place]; });
    std::ranges::shuffle(amounts, dice.engine());
    for (int lane = 0; lane < detail::kLanes; ++lane) {
      std::array<int, Sum::kWords> digits{};
      double expected = 0;
      for (const FloatLanes amount : amounts) {
        expected += amount[lane];
        detail::add_to_digits(float{amount[lane]}, [&](int place, int digit) {
          return std::exchange(digits[place], detail::wrapping_add(digits[place], digit));
        });
      }
      for (int place = 0; place < Sum::kWords; ++place) ASSERT_EQ(digits[place], lanes[place][lane]);
      if (std::isfinite(expected)) {
        ASSERT_FLOAT_EQ(totals[lane], static_cast<float>(expected));
      } else {
        ASSERT_TRUE(std::isnan(totals[lane]));
      }
    }
  }
}

TEST_P(Authoring, AMetricIsTheEpisodesTotal) {
  const Config config = configure("num_envs: 3\nenv: {name: test_crowd, agents: 5}\ntrain: {rollout_steps: 3}");
  constexpr double kTotal = 2 * 5 * 0.25;  // steps, agents, gift
  Batch batch(config);
  for (int step = 1; step <= 4; ++step) {
    batch.step();
    EXPECT_THAT(batch.metric("given").to_host(), testing::Each(step % 2 == 0 ? kTotal : 0));
  }
  EXPECT_EQ(evaluate(config, {.episodes = 7}).environment.at("given"), kTotal);
  Trainer trainer(Config(config).set("shards", 2));
  for (int iteration = 0; iteration < 2; ++iteration) EXPECT_EQ(trainer.iterate().environment.at("given"), kTotal);
}

TEST_P(Authoring, PhasesReadAMatrixFromAFile) {
  Batch batch(
      configure("num_envs: 1\nenv: {name: test_crowd, agents: 2}").set("env.map", write("map.csv", "1,2,3\n4,5,6")));
  batch.set_state("position", std::vector<float>{2, 0, 0, 1});
  const std::vector<float> observed = batch.observations(0).to_host();
  EXPECT_THAT((std::array{observed[2], observed[5]}), ElementsAre(3, 4));
}

TEST_P(Authoring, EpisodesStartFromAPool) {
  const std::string pool =
      write("pool.json", R"([{"state": [1, 0, 0, 0]}, {"state": [0, 2, 0, 0]}, {"state": [0, 0, 0, 3]}])");
  const Config config =
      configure("num_envs: 900\nenv: {name: cartpole, max_episode_steps: 1}").set("env.start_states", pool);
  Batch batch(config);
  const std::vector<float> first = batch.state<float>("state").to_host();
  std::map<std::vector<float>, int> counts;
  for (auto start = first.begin(); start != first.end(); start += 4) ++counts[{start, start + 4}];
  const auto third = testing::AllOf(testing::Gt(250), testing::Lt(350));
  EXPECT_THAT(counts,
              ElementsAre(testing::Pair(ElementsAre(0, 0, 0, 3), third), testing::Pair(ElementsAre(0, 2, 0, 0), third),
                          testing::Pair(ElementsAre(1, 0, 0, 0), third)));
  batch.step();
  EXPECT_NE(batch.state<float>("state").to_host(), first);
  EXPECT_EQ(Batch(Config(config).set("device", "cpu")).state<float>("state").to_host(), first);
}

TEST_P(Authoring, APoolSetsVectorsAndLeavesTheRestToReset) {
  const Batch batch(
      configure("num_envs: 1\nenv: {name: test_crowd, agents: 2}")
          .set("env.start_states", write("pool.json", R"([{"position": [[1, 2], [3, 4]], "visible": [0, 1]}])")));
  EXPECT_THAT(batch.state<float>("position").to_host(), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(batch.state<int>("visible").to_host(), ElementsAre(0, 1));
  EXPECT_THAT(batch.state<float>("gift").to_host(), ElementsAre(0.25, 0.25));
}

TEST_P(Authoring, LockstepCodeSeesOnlyStatesThatItsRulesReach) {
  Batch batch(configure("num_envs: 11\nenv: {name: test_metronome}"));
  batch.set_state("period", std::vector<int>(11, 2));
  for (int step = 1; step <= 7; ++step) {
    batch.step();
    if (step <= 4) {
      EXPECT_THAT(batch.rewards(0).to_host(), testing::Each(step % 2 == 0 ? 5 : 0));
    }
  }
}

SHOAL_TEST_ON(Authoring, "cpu", "cuda");

TEST(StartPool, NamesWhatIsWrongWithItsFile) {
  const TemporaryFolder folder;
  for (const auto& [text, fault] :
       std::map<std::string, std::string>{{"[]", "must hold a list"},
                                          {R"([{"stat": [0, 0, 0, 0]}])", "did you mean"},
                                          {R"([{"state": [0, 0, 0]}])", "has 3 values, not 4"},
                                          {R"([{"state": [0, 0, 0, 0]}, {}])", "state 1 does not have the same names"},
                                          {R"([{"episode_step": [3]}])", "kept by shoal"},
                                          {R"([{"state": [0, 0, 0, 1e99]}])", "env.start_states"},
                                          {"[{", "env.start_states"}}) {
    engine::replace_file(folder / "pool.json", text);
    const Config config = Config().set("env.name", "cartpole").set("env.start_states", (folder / "pool.json").string());
    EXPECT_THAT([&] { config.environment(); }, refuses(fault)) << text;
  }
}

engine::NumberTable read_table(const std::string& bytes) {
  const TemporaryFolder folder;
  engine::replace_file(folder / "table", bytes);
  return engine::read_table_file(folder / "table");
}

TEST(TableFile, ReadsTextAsPeopleSaveIt) {
  for (const char* text : {"1 2.5 3\n-4 5 6e1",
                           "\xef\xbb\xbf"
                           "1,2.5,3\r\n-4, 5, 60\r\n",
                           "# x;y;z\n1;2.5;3\r-4;5;60 # end\n\n", "  1\t2.5\t3\n -4   5 60\t\n"}) {
    const engine::NumberTable table = read_table(text);
    EXPECT_EQ(table.columns, 3) << text;
    EXPECT_THAT(table.values, ElementsAreArray<float>({1, 2.5, 3, -4, 5, 60})) << text;
  }
}

TEST(TableFile, NamesTheLineThatIsWrong) {
  EXPECT_THAT([] { read_table("1 2\n\n3"); }, refuses("line 3 has 1 numbers"));
  EXPECT_THAT([] { read_table("1,5;2\n"); }, refuses("line 1", "decimal point"));
  EXPECT_THAT([] { read_table("1,2\n3,nan\n"); }, refuses("line 2", "not a finite number"));
  EXPECT_THAT([] { read_table("# nothing\n"); }, refuses("no numbers"));
  EXPECT_THAT([] { read_table("\x93NUMPY\x01"); }, refuses("cut short"));
}

}  // namespace
}  // namespace shoal::test
