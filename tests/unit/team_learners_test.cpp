// The learners of action values, SAC and MADDPG, through the trainer. tests/full checks their updates against PyTorch.
#include "support/problem.h"
#include "support/trained.h"

namespace shoal::test {
namespace {

/// Masks, a global state and truncations, in sizes that nothing divides.
Config battle(const std::string& keys) {
  return Config::parse(
             "num_envs: 7\nenv: {name: smax, scenario: 3m, max_steps: 3, map_width: 7}\n"
             "train: {rollout_steps: 6}\ndevice: cpu")
      .set("policies.agent", "{" + keys + "}");
}

std::vector<std::string> variants() {
  const std::string few = ", hidden: [12], warmup_steps: 0, updates: 2, batch_size: 37, replay_size: 300";
  return {"algorithm: iql, double_q: false" + few,
          "algorithm: vdn, sequence_steps: 3, q_lambda: 0.5, tau: 0.5, target_period: 1" + few,
          "algorithm: qmix, gru_size: 8, mixer_width: 8, hypernet_width: 8" + few,
          "algorithm: pqn, hidden: [12], epochs: 1",
          "algorithm: pqn, network: [{lstm: 8}], sequence_steps: 2, epochs: 1",
          "algorithm: sac, central_critic: true" + few,
          "algorithm: maddpg" + few};
}

TEST(TeamLearners, DoNotDependOnTheThreads) {
  for (const std::string& variant : variants())
    EXPECT_TRUE(Trained(battle(variant).set("threads", 1), 3).bytes() ==
                Trained(battle(variant).set("threads", 2), 3).bytes())
        << variant;
}

TEST_F(WithGpu, EveryTeamLearnerOn_cuda_AgreesWithTheCpu) {
  for (const std::string& variant : variants()) {
    const Config config = battle(variant).set("precision", "fp32");
    const std::vector<float> before = Trained(config, 0).weights("agent").parameters;
    const auto change = [&](const char* device) {
      std::vector<float> values = Trained(Config(config).set("device", device), 2).weights("agent").parameters;
      std::ranges::transform(values, before, values.begin(), std::minus());
      return values;
    };
    EXPECT_LT(relative_error(change("cuda:0"), change("cpu"), {0, static_cast<int>(before.size())}), 1e-3) << variant;
  }
}

TEST(TeamLearners, GoOnFromTheirOwnWeightsAndPlayThem) {
  for (const std::string& variant : variants()) {
    SCOPED_TRACE(variant);
    const Trained trained(battle(variant), 1);
    EXPECT_EQ(Trained(battle(variant).set("policies.agent.load", trained.file), 0).bytes(), trained.bytes());

    Policy policy = Policy::load(trained.file);
    std::vector<float> observation(policy.observation_size()), memory(policy.memory_size());
    std::vector<int> action(1);
    const std::vector<std::uint8_t> mask{0, 0, 0, 0, 0, 0, 1, 0};
    policy.act(observation, action, {.masks = mask, .memory = memory});
    EXPECT_EQ(action[0], 6);
  }
}

class ActionValues : public OnDevice {};

TEST_P(ActionValues, LearnTheValueOfAnEndlessReward) {
  // The sitter earns 1 a step, and the time limit must not cut the sum short.
  for (const std::string variant :
       {"algorithm: iql, warmup_steps: 0, replay_size: 999, updates: 2, target_period: 2",
        "algorithm: qmix, warmup_steps: 0, replay_size: 999, updates: 2, target_period: 2, sequence_steps: "
        "4, batch_size: 4, mixer_width: 8, hypernet_width: 8",
        "algorithm: pqn, epochs: 1, minibatches: 2"}) {
    const Trained trained(
        configure("num_envs: 4\ntrain: {rollout_steps: 4}\nenv: {name: test_clock, limit: 3, shows_time: false}\n"
                  "policies: {walker: {mode: random}, sitter: {hidden: [], gamma: 0.5, adam_beta1: 0, "
                  "learning_rate: [[0, 0.1], [1000, 0]], " +
                  variant + "}}"),
        60);
    EXPECT_NEAR(trained.metrics.policies[1].update->value_target, 1 / (1 - 0.5), 0.1) << variant;
  }
}

TEST_P(ActionValues, ExploreAmongTheLegalActionsWithProbabilityEpsilon) {
  // Only the first agent has a choice. At random it earns 1 on average, and greedily 0 or 2.
  const auto mean_return = [&](double epsilon) {
    const Config config = configure(
        "num_envs: 500\ntrain: {rollout_steps: 4}\nenv: {name: matrix_game, payoffs: [[0], [2]]}\n"
        "policies: {agent: {algorithm: pqn, hidden: [], epochs: 1, minibatches: 1}}");
    return *Trained(Config(config).set("policies.agent.epsilon", epsilon), 1).metrics.policies[0].return_mean;
  };
  EXPECT_EQ(std::abs(mean_return(0) - 1), 1);
  EXPECT_NEAR(std::abs(mean_return(0.4) - 1), 0.6, 0.08);  // 4 standard errors
  EXPECT_NEAR(mean_return(1), 1, 0.09);
}

SHOAL_TEST_ON(ActionValues, "cpu", "cuda");

TEST(TeamLearners, RefuseWhatTheyCannotDoByName) {
  const Trained qmix(battle("algorithm: qmix"), 0), vdn(battle("algorithm: vdn"), 0);
  EXPECT_THAT(battle("load: " + qmix.file.string()).resolved(), testing::HasSubstr("qmix"));
  for (const auto& each : std::map<std::string, std::string>{
           {"algorithm: td3", "so choose ppo, mappo, a2c, maddpg, sac, iql, vdn, qmix or pqn"},
           {"algorithm: vdn, sequence_steps: 4", "must divide train.rollout_steps, which is 6"},
           {"algorithm: vdn, q_lambda: 0.5", "needs sequence_steps above 1"},
           {"algorithm: vdn, critic_network: [{dense: 3}]", "has no critic"},
           {"algorithm: vdn, mixer_width: 8", "is for qmix"},
           {"algorithm: iql, team_reward: sum", "is for vdn, qmix and pqn"},
           {"algorithm: qmix, mixer_width: 12", "multiple of 8"},
           {"algorithm: sac, target_entropy: -1", "must be a share"},
           {"algorithm: maddpg, noise_std: 1", "is for continuous actions"},
           {"load: " + vdn.file.string(), "set `algorithm` to iql, vdn or pqn"},
           {"algorithm: vdn, load: " + qmix.file.string(), "choose qmix"}})
    EXPECT_THAT([&] { battle(each.first).resolved(); }, refuses(each.second)) << each.first;
  EXPECT_THAT(
      [] { Config::parse("env: {name: pendulum}\npolicies: {agent: {algorithm: sac, target_entropy: 1}}").resolved(); },
      refuses("at most 0.6"));
  EXPECT_THAT([] { Config::parse("env: {name: pendulum}\npolicies: {agent: {algorithm: qmix}}").resolved(); },
              refuses("needs discrete actions", "choose ppo, mappo, a2c, ddpg, td3, maddpg or sac"));
  EXPECT_THAT(
      [] {
        Trainer(
            Config::parse("device: cpu\nenv: {name: mpe_adversary}\n"
                          "policies: {agent: {algorithm: maddpg}, adversary: {gru_size: 8}}"));
      },
      refuses("recurrent policy adversary"));
}

TEST(TeamLearners, CountOnlyTheStepsOfAgentsInTheirEpisode) {
  // One of the two walkers leaves with the second of five steps.
  const Config config = Config::parse(
      "device: cpu\nnum_envs: 3\ntrain: {rollout_steps: 5}\nenv: {name: test_clock, leaves_at: 2}\n"
      "policies: {walker: {algorithm: pqn}, sitter: {mode: random}}");
  EXPECT_EQ(Trained(config, 1).metrics.policies[0].update->samples, 3 * (2 + 5));
}

TEST(MatrixGame, PaysItsTables) {
  const auto play = [](const std::string& parameters, const std::vector<std::vector<int>>& steps) {
    Batch batch(Config::parse("device: cpu\nnum_envs: 1\nenv: {name: matrix_game, " + parameters + "}"));
    float total = 0;
    for (const std::vector<int>& actions : steps) {
      batch.set_actions(0, actions);
      batch.step();
      EXPECT_EQ(batch.terminated().to_host()[0], &actions == &steps.back());
      total += batch.rewards(0).to_host()[1];
    }
    return total;
  };
  EXPECT_EQ(play("game: climbing", {{0, 0}}), 11);
  EXPECT_EQ(play("game: climbing", {{1, 2}}), 6);
  EXPECT_EQ(play("game: penalty, penalty: -25", {{2, 0}}), -25);
  EXPECT_EQ(play("game: two_step", {{0, 1}, {1, 0}}), 7);
  EXPECT_EQ(play("game: two_step", {{1, 0}, {0, 1}}), 1);
  EXPECT_EQ(play("game: two_step", {{1, 0}, {1, 1}}), 8);
  EXPECT_EQ(play("payoffs: [[1, 2, 3], [4, 5, 6]]", {{1, 2}}), 6);
}

TEST(MatrixGame, RefusesABadTable) {
  for (const auto& each : std::map<std::string, std::string>{{"[[1, 2], [3]]", "2 numbers in row 1, but 1 in row 2"},
                                                             {"[1, 2]", "a list of rows"},
                                                             {"[]", "no rows"},
                                                             {"[[1, x]]", "'x'"},
                                                             {"[[1]], penalty: -1", "needs `game: penalty`"},
                                                             {"[[1]], game: penalty", "no effect"}})
    EXPECT_THAT([&] { Config::parse("env: {name: matrix_game, payoffs: " + each.first + "}").environment(); },
                refuses(each.second));
}

}  // namespace
}  // namespace shoal::test
