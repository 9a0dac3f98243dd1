#include <numbers>

#include "engine/base/files.h"
#include "support/fixtures.h"

namespace shoal::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

/// Small and large teams, with resets, masks and exits, in counts that fill neither a vector nor a block.
std::vector<Config> varied_configs() {
  std::vector<Config> configs;
  for (const std::string env : {
           "mpe_spread, max_cycles: 6",
           "mpe_spread, max_cycles: 6, N: 7, continuous_actions: true, terminate_on_success: true",
           "mpe_tag, max_cycles: 6, num_good: 3, num_adversaries: 9, terminate_on_success: true",
           "mpe_adversary, max_cycles: 3, N: 4",
           "mpe_reference, max_cycles: 3, continuous_actions: true",
           "mpe_speaker_listener, max_cycles: 3",
           "recall, delay: 3",
           "foraging, task: 2s-10x10-3p-3f, max_episode_steps: 9",
           "foraging, field_size: [5, 6], players: 7, max_num_food: 4, max_episode_steps: 20, penalty: 0.5",
           "warehouse, n_agents: 14, request_queue_size: 3, column_height: 1, max_steps: 40, reward_type: two_stage",
           "overcooked, layout: coord_ring, random_reset: true, max_steps: 45",
           "hanabi",
           "hanabi, num_agents: 4, num_colors: 3, num_ranks: 4, max_life_tokens: 9, shuffle_player_order: true",
           "matrix_game, game: two_step",
           "matrix_game, payoffs: [[1, 2, 3], [4, 5, 6]]",
           "smax, scenario: 2s3z, map_width: 16, max_steps: 12",
           "smax, scenario: smacv2_5_units, attack_mode: random, max_steps: 6",
           "smax, scenario: 5m_vs_6m, enemy: agents, map_width: 12, max_steps: 5",
           "smax, scenario: 3m, max_steps: {integers: [1, 3]}, world_steps_per_env_step: {integers: [1, 3]}",
           "mpe_spread, max_cycles: 3, local_ratio: {uniform: [0, 1]}",
           "connect_four",
           "kuhn_poker",
           "leduc_poker",
           "cartpole, max_episode_steps: 20",
           "pendulum, max_episode_steps: 9",
           "acrobot, max_episode_steps: 9",
           "mountain_car, max_episode_steps: 9",
           "mountain_car_continuous, max_episode_steps: 9",
           ("tag_gridworld, episode_length: 9, grid_length: 4, num_taggers: 2, random_starts: true, mask_wall_moves: "
            "true"),
           "tag_gridworld, episode_length: 5, num_taggers: 40, use_full_observation: false, random_starts: true",
           "tag_continuous, episode_length: 8, num_taggers: 3, num_runners: 4, tagging_distance: 0.15",
           ("tag_continuous, episode_length: 6, num_taggers: 5, num_runners: 30, tagging_distance: 0.05, "
            "random_starts: "
            "true, use_full_observation: false, num_other_agents_observed: 10, egocentric_observation: true"),
       }) {
    configs.push_back(Config::parse("num_envs: 43\nseed: 4\ndevice: cpu\nthreads: 1\nenv: {name: " + env + "}"));
  }
  return configs;
}

std::uint64_t hash_of(const Config& config, int steps = 0) {
  const CheckResult result = check(config, {steps});
  EXPECT_THAT(result.problems, IsEmpty());
  return result.trajectory_hash;
}

class Environments : public OnDevice {};

TEST_P(Environments, MatchTheRecordedTraces) {
  int traces = 0;
  for (const auto& file : std::filesystem::directory_iterator(source_file("tests/data/traces"))) {
    if (file.path().extension() != ".json") continue;
    EXPECT_THAT(check_trace(file, configure("")).problems, IsEmpty()) << file;
    ++traces;
  }
  EXPECT_GE(traces, 39);
}

TEST_P(Environments, DifferFromATraceOfOtherRules) {
  const TraceResult result =
      check_trace(source_file("tests/data/traces/mpe_spread_discrete.json"), configure("env: {local_ratio: 0.499}"));
  EXPECT_THAT(result.problems, Contains(HasSubstr("step 1: reward of agent 0")));
  EXPECT_GT(result.max_error, 1e-3);
}

TEST_P(Environments, StepToTheBitsOfOneCpuThread) {
  for (Config& config : varied_configs()) {
    // A thread may need 64 agents in each of a vector's lanes, so fewer could leave the second one idle.
    if (!on_gpu())
      config.set("num_envs", 3 + 2 * kernels::kLanes * kernels::divide_up(64, config.environment().agents));
    EXPECT_EQ(hash_of(Config(config).set("device", GetParam()).set("threads", 2)), hash_of(config))
        << config.resolved();
  }
}

TEST_P(Environments, TakeThousandsOfAgents) {
  const Config config = configure(
      "num_envs: 2\nenv: {name: tag_gridworld, num_taggers: 4999, grid_length: 300, episode_length: 2, random_starts: "
      "true, use_full_observation: false}");
  EXPECT_EQ(hash_of(config), hash_of(Config(config).set("device", "cpu").set("threads", 1)));
}

TEST_P(Environments, TheLargestBattleStepsToTheBitsOfOneCpuThread) {
  const Config config = configure("num_envs: 3\nenv: {name: smax, scenario: 27m_vs_30m, map_width: 16, max_steps: 2}");
  EXPECT_EQ(hash_of(config), hash_of(Config(config).set("device", "cpu").set("threads", 1)));
}

TEST_P(Environments, TagThroughTheGridStepsToTheBitsOfOneCpuThread) {
  const Config config = configure(
      "num_envs: 2\nenv: {name: tag_continuous, num_taggers: 60, num_runners: 240, episode_length: 3, "
      "tagging_distance: 0.02, "
      "random_starts: true, use_full_observation: false, num_other_agents_observed: 10}");
  EXPECT_EQ(hash_of(config), hash_of(Config(config).set("device", "cpu").set("threads", 1)));
}

TEST_P(Environments, TagSeesItsNearestNeighboursInOrder) {
  constexpr int kAgents = 300;
  constexpr int kSeen = 11;
  const Batch batch(configure(
      "num_envs: 1\nenv: {name: tag_continuous, num_runners: 299, random_starts: true, use_full_observation: false, "
      "num_other_agents_observed: 11, egocentric_observation: true}"));
  const std::vector<float> x = batch.state<float>("loc_x").to_host();
  const std::vector<float> y = batch.state<float>("loc_y").to_host();
  const std::vector<float> direction = batch.state<float>("direction").to_host();
  const std::vector<float> observations = batch.observations(1).to_host();
  const float* observed = observations.data();
  for (const int self : batch.spec().groups[1].agents) {
    std::vector<std::array<double, 3>> others;  // distance, ahead, left
    for (int other = 0; other < kAgents; ++other) {
      const double distance = std::hypot(x[other] - x[self], y[other] - y[self]) / (10 * std::numbers::sqrt2);
      const double bearing = std::atan2(y[other] - y[self], x[other] - x[self]) - direction[self];
      if (other != self) others.push_back({distance, distance * std::cos(bearing), distance * std::sin(bearing)});
    }
    std::sort(others.begin(), others.end());
    for (int slot = 0; slot < kSeen; ++slot) {
      ASSERT_NEAR(observed[slot], others[slot][1], 1e-5);
      ASSERT_NEAR(observed[kSeen + slot], others[slot][2], 1e-5);
      ASSERT_NEAR(observed[4 * kSeen + slot], others[slot][0], 1e-5);
    }
    observed += 7 * kSeen + 8;
  }
}

SHOAL_TEST_ON(Environments, "cpu", "cuda");

TEST(Check, TheHashFollowsTheSeedAndTheSteps) {
  const Config config = varied_configs().front();
  EXPECT_NE(hash_of(config, 5), hash_of(config, 6));
  EXPECT_NE(hash_of(config, 5), hash_of(Config(config).set("seed", 5), 5));
}

TEST(Check, RefusesAFileThatIsNoTrace) {
  const TemporaryFolder folder;
  for (const std::string& text : {std::string("{"), std::string(R"({"env": "mpe_spread"})"), std::string(9999, '[')}) {
    engine::replace_file(folder / "trace.json", text);
    EXPECT_THAT([&] { check_trace(folder / "trace.json"); }, refuses("cannot replay"));
  }
}

TEST(Spread, RandomPlayScoresWhatItDoesInMpe2) {
  const Evaluation result = evaluate(
      Config::parse("device: cpu\nenv: {name: mpe_spread}\npolicies: {agent: {mode: random}}"), {.episodes = 20'000});
  EXPECT_NEAR(result.policies[0].return_mean, -26.6, 0.7);  // measured there to within 0.35
}

}  // namespace
}  // namespace shoal::test
