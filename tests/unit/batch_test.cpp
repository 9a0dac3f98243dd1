#include "support/fixtures.h"

namespace shoal::test {
namespace {

using testing::Each;
using testing::ElementsAre;

constexpr int kWalker = 0;
constexpr int kSitter = 1;

void play(Batch& batch, int steps) {
  for (int step = 0; step < steps; ++step) {
    batch.sample_actions();
    batch.step();
  }
}

/// One value of each row.
std::vector<float> column(const Array<const float>& array, std::size_t index) {
  const std::vector<float> values = array.to_host();
  std::vector<float> picked;
  for (std::size_t i = index; i < values.size(); i += array.shape().back()) picked.push_back(values[i]);
  return picked;
}

class Batches : public OnDevice {
 protected:
  static Batch clock(const std::string& parameters, BatchOptions options = {}) {
    return Batch(configure("num_envs: 3\nenv: {name: test_clock, " + parameters + "}"), options);
  }
};

TEST_P(Batches, GroupsHaveTheirOwnSpacesAndAgents) {
  const Batch batch = clock("");
  EXPECT_EQ(batch.device(), on_gpu() ? 0 : -1);
  EXPECT_THAT(batch.spec().groups[kWalker].agents, ElementsAre(0, 2));
  EXPECT_THAT(batch.observations(kWalker).shape(), ElementsAre(3, 2, 2));
  EXPECT_THAT(batch.observations(kSitter).shape(), ElementsAre(3, 1, 3));
  EXPECT_THAT(batch.discrete_actions(kSitter).shape(), ElementsAre(3, 1, 2));
  const std::vector<float> t = batch.state<float>("ticket").to_host();
  EXPECT_THAT(column(batch.observations(kWalker), 1), ElementsAre(t[0], t[2], t[3], t[5], t[6], t[8]));
  EXPECT_EQ(batch.global_state().to_host(), t);
}

TEST_P(Batches, AnAutomaticResetKeepsTheFinalObservations) {
  Batch batch = clock("limit: 4");
  const std::vector<float> tickets = column(batch.observations(kSitter), 1);
  play(batch, 3);
  EXPECT_THAT(batch.truncated().to_host(), Each(0));
  play(batch, 1);
  EXPECT_THAT(batch.truncated().to_host(), Each(1));
  EXPECT_THAT(batch.terminated().to_host(), Each(0));
  EXPECT_THAT(column(batch.final_observations(kSitter), 0), Each(4));
  EXPECT_EQ(column(batch.final_observations(kSitter), 1), tickets);
  EXPECT_EQ(column(batch.final_global_state(), 1), tickets);
  EXPECT_THAT(column(batch.observations(kSitter), 0), Each(0));
  EXPECT_THAT(column(batch.observations(kSitter), 1), testing::Pointwise(testing::Ne(), tickets));
}

TEST_P(Batches, WithoutAutomaticResetAnEndedEnvironmentWaits) {
  Batch batch = clock("ends_at: 2", {.auto_reset = false});
  play(batch, 4);
  EXPECT_THAT(batch.terminated().to_host(), Each(1));
  EXPECT_THAT(batch.truncated().to_host(), Each(0));
  EXPECT_THAT(batch.rewards(kSitter).to_host(), Each(0));
  batch.reset(std::vector<std::uint8_t>{0, 1, 0});
  play(batch, 1);
  EXPECT_THAT(column(batch.observations(kSitter), 0), ElementsAre(2, 1, 2));
  EXPECT_THAT(batch.rewards(kSitter).to_host(), ElementsAre(0, 1, 0));
}

TEST_P(Batches, AnAgentThatLeftEarnsNothingUntilTheNextEpisode) {
  Batch batch = clock("leaves_at: 2, limit: 4");
  play(batch, 2);
  EXPECT_THAT(batch.rewards(kWalker).to_host(), Each(1));
  EXPECT_THAT(batch.active(kWalker).to_host(), ElementsAre(0, 1, 0, 1, 0, 1));
  play(batch, 2);
  EXPECT_THAT(batch.rewards(kWalker).to_host(), ElementsAre(0, 1, 0, 1, 0, 1));
  EXPECT_EQ(batch.endings(kWalker).to_host()[0], Ending::kTerminated);
  EXPECT_EQ(batch.endings(kWalker).to_host()[1], Ending::kTruncated);
  EXPECT_THAT(batch.active(kWalker).to_host(), Each(1));
}

TEST_P(Batches, SampledActionsAreUniformOverTheLegalOnes) {
  Batch batch(configure("num_envs: 1000\nenv: {name: test_clock}"));
  play(batch, 1);
  const std::vector<std::uint8_t> masks = batch.action_masks(kWalker).to_host();
  EXPECT_THAT(std::vector(masks.begin(), masks.begin() + 3), ElementsAre(1, 0, 1));
  batch.sample_actions();
  const std::vector<int> actions = batch.discrete_actions(kWalker).to_host();
  EXPECT_EQ(std::count(actions.begin(), actions.end(), 1), 0);
  EXPECT_NEAR(static_cast<double>(std::count(actions.begin(), actions.end(), 2)), 1000, 90);
}

TEST_P(Batches, ContinuousActionsAreHeldWithinTheirBounds) {
  Batch batch = clock("continuous: true");
  batch.set_actions(kSitter, std::vector{0.25f, 7.f, -7.f});
  batch.step();
  EXPECT_THAT(batch.rewards(kSitter).to_host(), ElementsAre(1.25f, 2, 0));
}

TEST_P(Batches, ReseedingGivesTheBatchOfThatSeed) {
  const Config config = configure("num_envs: 11\nenv: {name: mpe_spread, max_cycles: 4}");
  Batch fresh(Config(config).set("seed", 9));
  Batch used(config);
  EXPECT_NE(used.observations(0).to_host(), fresh.observations(0).to_host());
  play(used, 5);
  used.reseed(9);
  play(used, 6);
  play(fresh, 6);
  EXPECT_EQ(used.observations(0).to_host(), fresh.observations(0).to_host());
}

TEST_P(Batches, NamedStateIsAllThatAStepDependsOn) {
  for (const std::string name : {"mpe_spread", "tag_gridworld", "tag_continuous"}) {
    const Config config = configure("num_envs: 11\nenv: {name: " + name + "}");
    Batch original(config);
    Batch copy(config);
    play(original, 20);
    for (const StateSpec& state : original.spec().state) {
      if (state.is_integer) copy.set_state(state.name, original.state<int>(state.name));
      if (!state.is_integer) copy.set_state(state.name, original.state<float>(state.name));
    }
    for (int step = 0; step < 10; ++step) {
      ASSERT_EQ(copy.observations(0).to_host(), original.observations(0).to_host()) << name;
      play(original, 1);
      for (int group = 0; group < std::ssize(copy.spec().groups); ++group) {
        copy.set_actions(group, original.discrete_actions(group).to_host());
      }
      copy.step();
    }
  }
}

TEST_P(Batches, HoldAnActionThatIsNaNAtItsLowerBound) {
  const Config config = configure("env: {name: pendulum}\nnum_envs: 1");
  Batch wild(config);
  Batch tame(config);
  const float nan = std::numeric_limits<float>::quiet_NaN();
  const auto backend = open_queue();
  wild.wait();
  backend->upload(wild.continuous_actions(0).data(), &nan, sizeof nan);
  backend->wait();
  tame.set_actions(0, std::vector{-2.f});
  for (Batch* batch : {&wild, &tame}) batch->step();
  EXPECT_EQ(wild.observations(0).to_host(), tame.observations(0).to_host());
}

TEST_P(Batches, ArraysOutliveTheirBatch) {
  const Array<const float> observations = clock("").observations(kSitter);
  EXPECT_THAT(column(observations, 2), Each(-1));
}

TEST_P(Batches, RefuseWrongArguments) {
  using Error = std::invalid_argument;
  Batch batch = clock("");
  EXPECT_THAT([&] { batch.observations(2); }, refuses<Error>("groups 0 to 1, not 2"));
  EXPECT_THAT([&] { batch.set_actions(kWalker, std::vector{0}); }, refuses<Error>("takes 6 values, not 1"));
  EXPECT_THAT(
      [&] {
        batch.set_actions(kSitter, std::vector{0, 3, 2, 0, 0, 0});
      },
      refuses<Error>("value 2 is 2", "0 to 1"));
  EXPECT_THAT([&] { batch.set_actions(kWalker, std::vector<float>(6)); }, refuses<Error>("discrete"));
  EXPECT_THAT([&] { batch.state<float>("tickets"); }, refuses<Error>("did you mean ticket?"));
  EXPECT_THAT([&] { batch.state<int>("ticket"); }, refuses<Error>("holds float"));
  EXPECT_THAT([&] { batch.set_state("ticket", std::vector(9, kInfinity)); }, refuses<Error>("finite"));
  EXPECT_THAT([&] { batch.reset(std::vector<std::uint8_t>(2)); }, refuses<Error>("takes 3 values"));
  EXPECT_THAT([] { Batch(configure("num_envs: 1G\nenv: {name: mpe_spread}")); },
              refuses("a shard can index", "would fit"));
}

SHOAL_TEST_ON(Batches, "cpu", "cuda");

}  // namespace
}  // namespace shoal::test
