// An environment's mistakes give an error, and never a figure.
#include "support/fixtures.h"

namespace shoal::test {
namespace {

class Screening : public OnDevice {
 protected:
  static Config faulty(const std::string& fault) {
    return configure("num_envs: 3\ntrain: {rollout_steps: 4}\nenv: {name: test_faulty}").set("env.fault", fault);
  }
};

TEST_P(Screening, AnIndexOutOfRangeIsFoundBeforeTraining) {
  EXPECT_THAT([] { Trainer{faulty("field_index")}; },
              refuses<std::runtime_error>("reads spare at index", "train.check"));
  EXPECT_THAT([] { evaluate(faulty("field_index")); }, refuses<std::runtime_error>("reads spare at index"));
  EXPECT_THAT([] { benchmark(faulty("field_index")); }, refuses<std::runtime_error>("reads spare at index"));
}

TEST_P(Screening, ValuesThatAreNotFiniteEndAnEvaluationAndAReplay) {
  const TemporaryFolder folder;
  for (const auto& [fault, what] : {std::pair("nan_observation", "value 0 of an observation"),
                                    std::pair("negative_log", "a reward"), std::pair("nan_sum", "the metric warmth")}) {
    const Config config = faulty(fault).set("train.check", "never");
    EXPECT_THAT([&] { evaluate(config, {.episodes = 2}); }, refuses<std::runtime_error>(what, "not finite"));
    EXPECT_THAT([&] { write_replay(config, folder / "replay.json"); }, refuses<std::runtime_error>(what, "not finite"));
  }
  EXPECT_FALSE(std::filesystem::exists(folder / "replay.json"));
}

TEST_P(Screening, ValuesThatAreNotFiniteEndTrainingWhateverThePolicy) {
  const TemporaryFolder folder;
  Trainer(faulty("none")).save(folder / "weights");
  const std::string frozen = "{mode: frozen, load: " + (folder / "weights").string() + "}";
  const std::string hiding = "{normalize_observations: false, network: [relu, tanh]}";
  const std::string blind_critic = "{normalize_observations: false, algorithm: mappo, state_only_critic: true}";
  for (const auto& [fault, policy] :
       std::vector<std::pair<std::string, std::string>>{{"nan_observation", "{}"},
                                                        {"nan_observation", "{normalize_observations: false}"},
                                                        {"nan_observation", hiding},
                                                        {"nan_observation", blind_critic},
                                                        {"nan_observation", frozen},
                                                        {"negative_log", "{mode: random}"},
                                                        {"nan_sum", "{}"}}) {
    Trainer trainer(faulty(fault).set("policies.agent", policy).set("train", "{check: never, rollout_steps: 6}"));
    EXPECT_THAT([&] { trainer.iterate(); }, refuses<std::runtime_error>("not finite in iteration 1")) << policy;
  }
}

TEST_P(Screening, AMaskThatAllowsNothingGivesNoPolicyGradient) {
  // Elsewhere this game leaves one legal choice, so no sample at all has a gradient or any entropy.
  const UpdateMetrics update =
      Trainer(faulty("no_legal_action").set("policies.agent", "{algorithm: a2c, value_weight: 0}"))
          .iterate()
          .policies[0]
          .update.value();
  EXPECT_LT(update.gradient_norm, 1e-6);
  EXPECT_NEAR(update.entropy.value(), 0, 1e-6);
}

SHOAL_TEST_ON(Screening, "cpu", "cuda");

TEST(CheckedTraining, LearnsTheSameAndFindsWhatTheStartMisses) {
  const Config config =
      Config::parse("{env: {name: mpe_spread}, num_envs: 70, device: cpu, threads: 2, train: {rollout_steps: 3}}");
  EXPECT_EQ(Trainer(Config(config).set("train.check", "always")).iterate().policies[0].update->policy_loss,
            Trainer(config).iterate().policies[0].update->policy_loss);

  Trainer trainer(
      Config::parse("{env: {name: test_faulty, fault: field_index}, train: {check: always, rollout_steps: 2}}"));
  trainer.iterate();
  EXPECT_THAT([&] { trainer.iterate(); },
              refuses<std::runtime_error>("in iteration 2: step 3", "reads spare at index"));
}

TEST(Policies, RefuseInputsThatGiveNoFiniteAnswer) {
  const Config config = Config::parse(
      "{env: {name: pendulum}, device: cpu, policies: {agent: {activation: relu, hidden: [3], normalize_observations: "
      "false}}}");
  std::array<float, 1> action{};
  Policy plain = Trainer(config).policy();
  const auto act_on_huge_values = [&] {
    for (const float x : {3e38f, -3e38f}) {
      for (const float y : {3e38f, -3e38f}) plain.act(std::array{x, y, x}, action);
    }
  };
  EXPECT_THAT(act_on_huge_values, refuses<std::invalid_argument>("not finite"));
  std::array<float, 8> memory{std::nanf("")};
  Policy recurrent = Trainer(Config(config).set("policies.agent.gru_size", 8)).policy();
  EXPECT_THAT(
      [&] {
        recurrent.act(std::array{0.f, 0.f, 0.f}, action, {.memory = memory});
      },
      refuses<std::invalid_argument>("memory is not finite"));
}

}  // namespace
}  // namespace shoal::test
