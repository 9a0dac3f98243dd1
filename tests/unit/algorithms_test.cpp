// Each algorithm and option, through the trainer.
#include "engine/base/files.h"
#include "support/trained.h"

namespace shoal::test {
namespace {

/// Two policies with continuous actions, in sizes that nothing divides.
const char* const kGame = R"(
num_envs: 7
env: {name: mpe_adversary, max_cycles: 4, continuous_actions: true}
train: {rollout_steps: 6}
policies:
  adversary: {hidden: [8], epochs: 1, minibatches: 1})";

std::vector<std::string> variants() {
  return {
      "{epochs: 1}",
      "{algorithm: a2c, shared_layers: true, normalize_values: true}",
      "{algorithm: mappo, agent_id: true, epochs: 1}",
      "{algorithm: mappo, gru_size: 16, hidden: [9], epochs: 1}",
      ("{algorithm: mappo, state_only_critic: true, network: [{lstm: 8}, {dense: 9}], epochs: 1, bptt_steps: 4, "
       "value_clip: 0.1, separate_gradient_clips: true}"),
      "{algorithm: ddpg, noise: ornstein_uhlenbeck, warmup_steps: 1, updates: 2, batch_size: 140, replay_size: 150}",
      ("{algorithm: maddpg, twin_critics: true, smoothing_std: 0.1, warmup_steps: 1, updates: 2, batch_size: 141, "
       "replay_size: 150}"),
      "{algorithm: sac, central_critic: true, warmup_steps: 0, updates: 2, batch_size: 140, replay_size: 999}",
      "{algorithm: td3, agent_id: true, warmup_steps: 0, updates: 2, batch_size: 140}"};
}

class Algorithms : public OnDevice {};

/// With enough samples that every loop and every sum is split between the threads.
TEST_P(Algorithms, GiveTheSameBytesWhateverTheThreadsOrGraphs) {
  for (const std::string& variant : variants()) {
    const Config config =
        configure(kGame).set("policies.agent", variant).set("shards", 2).set("num_envs", on_gpu() ? 7 : 1500);
    const Trained trained(config, 3);
    EXPECT_TRUE(Trained(Config(config).set("threads", 1).set("cuda_graphs", false), 3).bytes() == trained.bytes())
        << variant;
    EXPECT_NE(Trained(config, 2).weights("agent").parameters, trained.weights("agent").parameters) << variant;
  }
}

TEST_P(Algorithms, SaveWhatLoadsFrozenOrToTrainOn) {
  for (const std::string& variant : variants()) {
    SCOPED_TRACE(variant);
    const Trained first(configure(kGame).set("policies.agent", variant), 2);
    const Config loading = configure(kGame).set("policies.agent.load", first.file.string());
    const Trained frozen(Config(loading).set("policies.agent.mode", "frozen"), 1);
    EXPECT_EQ(engine::hash_of(frozen.weights("agent")), engine::hash_of(first.weights("agent")));
    EXPECT_EQ(frozen.weights("agent").values.variance, first.weights("agent").values.variance);
    const Trained resumed(
        configure(kGame).set("policies.agent", variant).set("policies.agent.load", first.file.string()), 1);
    EXPECT_EQ(resumed.weights("agent").moments.back().count, 1.5 * first.weights("agent").moments.back().count);
  }
}

TEST_P(Algorithms, ACentralCriticSeesTheGlobalState) {
  const Trained trained(configure("num_envs: 6\ntrain: {rollout_steps: 7}\nenv: {name: test_clock}\n"
                                  "policies: {walker: {mode: random}, sitter: {algorithm: mappo}}"),
                        1);
  const std::vector<kernels::Moments> moments = trained.weights("sitter").moments;
  ASSERT_EQ(moments.size(), 3 + 3);
  EXPECT_NEAR(moments[3 + 1].mean, moments[1].mean, 1e-6);  // its own ticket
  EXPECT_NEAR(moments[3 + 1].variance, moments[1].variance, 1e-6);
}

TEST_P(Algorithms, ACentralCriticSeesAllObservationsWhereThereIsNoGlobalState) {
  const Trained trained(configure(kGame).set("policies.agent", "{algorithm: mappo}"), 1);
  const std::vector<kernels::Moments> seen = trained.weights("agent").moments;
  ASSERT_EQ(seen.size(), 10 + (8 + 2 * 10));
  for (int i = 0; i < 8; ++i) EXPECT_NEAR(seen[10 + i].mean, trained.weights("adversary").moments[i].mean, 1e-6);
  for (int i = 0; i < 10; ++i) EXPECT_NEAR((seen[18 + i].mean + seen[28 + i].mean) / 2, seen[i].mean, 1e-6);
}

TEST_P(Algorithms, AnUpdateStartsEachSequenceFromTheStateThatActed) {
  // The second iteration's weights are those that one huge step left, so the hidden state matters to the actions.
  const Trained trained(
      configure(kGame)
          .set("precision", "fp32")
          .set("policies.agent",
               "{gru_size: 8, hidden: [], bptt_steps: 2, epochs: 1, minibatches: 1, learning_rate: 0.5}"),
      2);
  EXPECT_LT(std::abs(*trained.metrics.policies.back().update->approx_kl), 1e-6);
}

TEST_P(Algorithms, SeparateClipsKeepTheCriticsGradientFromScalingTheActors) {
  const auto actor = [](bool separate, int value_weight) {
    const Config config = configure(kGame)
                              .set("policies.agent", "{epochs: 1, minibatches: 1, max_gradient_norm: 0.001}")
                              .set("policies.agent.separate_gradient_clips", separate)
                              .set("policies.agent.value_weight", value_weight);
    engine::PolicyWeights weights = Trained(config, 1).weights("agent");
    weights.parameters.resize(kernels::NetworkShape(weights.architecture).nets[kernels::kActor].parameters.end);
    return weights.parameters;
  };
  EXPECT_EQ(actor(true, 1), actor(true, 100));
  EXPECT_NE(actor(false, 1), actor(false, 100));
}

TEST_P(Algorithms, CriticsLearnTheValueOfAnEndlessReward) {
  // The sitter earns 1 a step, plus its action, which it learns to raise. The time limit must not cut the sum short.
  for (const std::string variant :
       {"algorithm: td3, warmup_steps: 32, updates: 6, batch_size: 32, tau: 0.5, noise_std: 0.1, n_step: 1",
        "normalize_values: true, epochs: 3, minibatches: 1, gae_lambda: 0"}) {
    const Trained trained(
        configure("num_envs: 8\ntrain: {rollout_steps: 4}\nenv: {name: test_clock, limit: 2, shows_time: false, "
                  "continuous: true}\n"
                  "policies: {walker: {mode: random}, sitter: {hidden: [], gamma: 0.5, learning_rate: 0.05, " +
                  variant + "}}"),
        150);
    const PolicyMetrics& sitter = trained.metrics.policies[1];
    EXPECT_GT(*sitter.return_mean / 2, 1.6) << variant;
    EXPECT_NEAR(sitter.update->value_target, *sitter.return_mean / 2 / (1 - 0.5), 0.2) << variant;
  }
}

TEST_P(Algorithms, KeepTheLastGoodWeightsWhenALossIsNotFinite) {
  for (const std::string variant : {"{}", "{gru_size: 8}", "{algorithm: td3, warmup_steps: 0, updates: 2}"}) {
    const Config config =
        configure(
            "num_envs: 2\ntrain: {rollout_steps: 2, check: never}\nenv: {name: test_clock, limit: 9, breaks_at: 5, "
            "continuous: true}\n"
            "policies: {walker: {mode: random}}")
            .set("policies.sitter", variant);
    const Trained good(config, 1);
    Trainer trainer(config);
    trainer.iterate();
    trainer.iterate();
    for (int attempt = 0; attempt < 2; ++attempt) {
      EXPECT_THAT([&] { trainer.iterate(); },
                  refuses<std::runtime_error>("loss of the policy sitter is not finite in iteration 3"));
    }
    trainer.save(good.folder / "kept");
    EXPECT_TRUE(read_bytes(good.folder / "kept") == good.bytes()) << variant;
  }
}

TEST_P(Algorithms, ExplainedVarianceDoesNotCancelFarFromZero) {
  // An untrained critic foresees none of the variance, whether the rewards lie near 0 or not.
  for (const std::string variant : {"{gamma: 0}", "{algorithm: td3, gamma: 0, warmup_steps: 0, updates: 2}"}) {
    const auto explained = [&](int pay) {
      Trainer trainer(configure("env: {name: test_clock, continuous: true}\npolicies: {walker: {mode: random}}")
                          .set("policies.sitter", variant)
                          .set("policies.sitter.learning_rate", 0)
                          .set("env.pay", pay));
      return trainer.iterate().policies.back().update->explained_variance;
    };
    EXPECT_NEAR(explained(30'000), explained(1), 0.02) << variant;
  }
}

TEST_P(Algorithms, ThinningKeepsEverySuccessAndAShareOfTheFailures) {
  const TemporaryFolder folder;
  std::string pool = R"([{"state": [0.49, 0.07]})";  // at the goal's door
  for (int i = 0; i < 19; ++i) pool += R"(, {"state": [-0.5, 0]})";
  engine::replace_file(folder / "pool.json", pool + "]");
  const Config config = configure(
                            "num_envs: 1000\ntrain: {rollout_steps: 1}\nenv: {name: mountain_car}\n"
                            "policies: {agent: {hidden: [8], epochs: 1, failures_per_success: 4}}")
                            .set("env.start_states", folder / "pool.json");
  const PolicyMetrics whole = Trainer(config).iterate().policies[0];
  ASSERT_GT(whole.episodes, 25);
  EXPECT_NEAR(static_cast<double>(whole.update->samples), 5.0 * static_cast<double>(whole.episodes), 50);  // 4 sigma
  EXPECT_EQ(Trainer(Config(config).set("shards", 3)).iterate().policies[0].update->samples, whole.update->samples);
}

TEST_P(Algorithms, StopWhenOnlyAStatisticIsNotFinite) {
  const TemporaryFolder folder;
  engine::replace_file(folder / "pool.json", R"([{"state": [1e30, 0, 0, 0]}, {"state": [-1e30, 0, 0, 0]}])");
  Trainer trainer(
      configure("num_envs: 2\nenv: {name: cartpole}").set("env.start_states", (folder / "pool.json").string()));
  EXPECT_THAT([&] { trainer.iterate(); },
              refuses<std::runtime_error>("variance of the policy agent is not finite in iteration 1"));
}

SHOAL_TEST_ON(Algorithms, "cpu", "cuda");

TEST_F(WithGpu, EveryAlgorithmOn_cuda_AgreesWithTheCpu) {
  for (const std::string& variant : variants()) {
    const Config config =
        Config::parse(kGame).set("policies.agent", variant).set("precision", "fp32").set("device", "cpu");
    const std::vector<float> before = Trained(config, 0).weights("agent").parameters;
    const auto change = [&](const char* device) {
      std::vector<float> values = Trained(Config(config).set("device", device), 2).weights("agent").parameters;
      std::ranges::transform(values, before, values.begin(), std::minus());
      return values;
    };
    EXPECT_LT(relative_error(change("cuda:0"), change("cpu"), {0, static_cast<int>(before.size())}), 1e-3) << variant;
  }
}

TEST(Memory, AGruRecallsWhatAnMlpCannot) {
  const Config config =
      Config::load(source_file("examples/recall/config.yaml")).set("env.plugin", "null").set("device", "cpu");
  const auto score = [&](const Trained& trained) {
    const Config playing =
        Config::parse("env: {name: recall}\ndevice: cpu").set("policies.agent.load", trained.file.string());
    return evaluate(playing).policies[0].return_mean;
  };
  constexpr int kWholeRun = 25;  // iterations, by which the learning rate has come down to 0
  EXPECT_NEAR(score(Trained(Config(config).set("policies.agent.gru_size", 0), kWholeRun)), 0.25, 0.06);
  const Trained recurrent(config, kWholeRun);
  EXPECT_GT(score(recurrent), 0.95);

  Policy policy = Policy::load(recurrent.file);
  Batch batch(Config(config).set("num_envs", 20));
  std::vector<int> actions(20);
  std::vector<float> memory(actions.size() * policy.memory_size());
  EXPECT_THAT([&] { policy.act(batch.observations(0).to_host(), actions); }, refuses<std::invalid_argument>("memory"));
  for (int step = 0; step < batch.spec().time_limit; ++step) {
    policy.act(batch.observations(0).to_host(), actions, {.greedy = true, .memory = memory});
    batch.set_actions(0, actions);
    batch.step();
  }
  EXPECT_THAT(batch.rewards(0).to_host(), testing::Each(1));
}

TEST(AlgorithmKeys, DoNotMatterToAFrozenPolicy) {
  const Trained td3(Config::parse(kGame).set("device", "cpu").set("policies.agent", variants().back()), 0);
  const Config config =
      Config::parse(kGame).set("policies.agent", "{mode: frozen, epochs: 3, load: " + td3.file.string() + "}");
  EXPECT_THAT(config.resolved(), testing::HasSubstr("twin_critics: true"));
}

TEST(Minibatches, AreAllUsedByShardsOfOneRow) {
  const Config config = Config::parse(
      "device: cpu\nnum_envs: 4\nshards: 4\nenv: {name: cartpole}\npolicies: {agent: {gru_size: 8, epochs: 1}}");
  EXPECT_GT(*Trained(config, 1).metrics.policies[0].update->approx_kl, 1e-7);  // as it is only after a first update
}

TEST(AlgorithmKeys, ThatDoNotFitAreRefusedByName) {
  const Trained td3(Config::parse(kGame).set("device", "cpu").set("policies.agent", variants().back()), 0);
  const std::string load = "load: " + td3.file.string();
  for (const auto& [keys, fault] : std::map<std::string, std::string>{
           {"algorithm: a2c, epochs: 2", "epochs is for ppo, mappo and pqn, and the algorithm is a2c"},
           {"algorithm: td3, gru_size: 8", "cannot train a recurrent layer"},
           {"tau: 0.1", "tau is for ddpg, td3, maddpg, sac, iql, vdn and qmix"},
           {"algorithm: td3, updates: 3", "multiple of policy_delay"},
           {"algorithm: ddpg, noise_theta: 0.1", "ornstein_uhlenbeck"},
           {"algorithm: mappo, shared_layers: true", "central_critic"},
           {"state_only_critic: true", "needs central_critic"},
           {"shared_layers: true, separate_gradient_clips: true", "turn one of them off"},
           {"gru_size: 12", "multiple of 8"},
           {load + ", algorithm: ppo", "choose ddpg, td3 or maddpg"},
           {"algorithm: td3, epochs: 1, clip: 1", "set to null: epochs, clip"},
           {load + ", twin_critics: false", "differs from the loaded policy's"}}) {
    const Config config = Config::parse(kGame).set("policies.agent", "{" + keys + "}");
    EXPECT_THAT([&] { config.resolved(); }, refuses(fault)) << keys;
  }
  EXPECT_THAT([] { Config::parse("env: {name: cartpole}\npolicies: {agent: {algorithm: td3}}").resolved(); },
              refuses("needs continuous actions"));
}

}  // namespace
}  // namespace shoal::test
