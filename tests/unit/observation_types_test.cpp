// Observations of bytes and bits, images, and sets of entities.
#include "support/trained.h"

namespace shoal::test {
namespace {

std::vector<std::string> learners() {
  return {"{epochs: 1}", "{network: [{conv: 5}, {dense: 8}], epochs: 1}",
          "{algorithm: mappo, hidden: [8], gru_size: 8, epochs: 1}",
          "{algorithm: qmix, hidden: [8], updates: 2, batch_size: 3, warmup_steps: 0, replay_size: 99}",
          "{algorithm: sac, central_critic: true, updates: 2, batch_size: 9, warmup_steps: 0, replay_size: 99}"};
}

class ObservationTypes : public OnDevice {
 protected:
  static Config relay(const std::string& name) {
    return configure("num_envs: 19\nprecision: fp32\ntrain: {rollout_steps: 7}").set("env.name", name);
  }
};

TEST_P(ObservationTypes, BitsReachABatchAsBytesInTheirShape) {
  const Batch bits(relay("test_relay")), floats(relay("test_relay_floats"));
  const Array<const std::uint8_t> observed = bits.observations<std::uint8_t>(0);
  EXPECT_THAT(observed.shape(), testing::ElementsAre(19, 3, 3, 4));
  EXPECT_THAT(observed.to_host(), testing::ElementsAreArray(floats.observations(0).to_host()));
  EXPECT_THAT([&] { bits.observations(0); }, refuses<std::invalid_argument>("uint8_t"));
  EXPECT_THAT(check(relay("test_relay").set("env.turns", true)).problems, testing::IsEmpty());
}

TEST_P(ObservationTypes, BitsTeachWhatFloatsDo) {
  for (const std::string& learner : learners()) {
    const auto trained = [&](const std::string& name, int iterations) {
      return Trained(relay(name).set("policies.agent", learner), iterations).weights("agent").parameters;
    };
    const auto change = [&](const std::string& name) {
      std::vector<float> values = trained(name, 3);
      std::ranges::transform(values, trained(name, 0), values.begin(), std::minus());
      return values;
    };
    const std::vector<float> expected = change("test_relay_floats");
    EXPECT_LT(relative_error(change("test_relay"), expected, {0, static_cast<int>(expected.size())}), 1e-3) << learner;
  }
}

TEST_P(ObservationTypes, ABufferOfBitsIsSmallAndResumesExactly) {
  const TemporaryFolder scratch;
  const auto train_for = [&](const std::string& name, const std::string& folder, int iterations) {
    Config config = relay(name).set("policies.agent", "{algorithm: vdn, hidden: [], updates: 1, warmup_steps: 0}");
    train(config.set("train.iterations", iterations).set("policies.agent.epsilon", 0.5),
          {.folder = scratch / folder, .if_taken = RunOptions::IfTaken::kResume});
    return std::filesystem::file_size(scratch / folder /
                                      ("checkpoints/000000000" + std::to_string(iterations) + ".safetensors"));
  };
  train_for("test_relay", "resumed", 2);
  train_for("test_relay", "resumed", 4);
  const std::uintmax_t saved = train_for("test_relay_floats", "floats", 4) - train_for("test_relay", "whole", 4);
  EXPECT_GE(saved, 4 * 7 * 19 * 3 * (12 * sizeof(float) - 2));
  EXPECT_TRUE(read_bytes(scratch / "resumed/policy.safetensors") == read_bytes(scratch / "whole/policy.safetensors"));
}

TEST_P(ObservationTypes, APolicyWithAttentionPlaysWithOtherNumbersOfAgents) {
  const Trained three(configure("num_envs: 5\ntrain: {rollout_steps: 4}\nenv: {name: mpe_spread}\n"
                                "policies: {agent: {network: [{attention: 8}], epochs: 1}}"),
                      2);
  Config six = configure("env: {name: mpe_spread, N: 6}\npolicies: {agent: {mode: frozen}}");
  six.set("policies.agent.load", three.file.string());
  const engine::PolicyWeights before = three.weights("agent"), after = Trained(six, 1).weights("agent");
  EXPECT_EQ(after.parameters, before.parameters);
  ASSERT_EQ(after.moments.size(), 36);
  EXPECT_EQ(after.moments[4 + 2 * 5 + 1].variance, before.moments[4 + 1].variance);  // of a landmark's y
  EXPECT_EQ(after.moments[16 + 2 * 4].variance, before.moments[10].variance);        // of another agent's x
}

SHOAL_TEST_ON(ObservationTypes, "cpu", "cuda");

TEST(Layers, ThatTheObservationDoesNotFitAreRefused) {
  const auto resolve = [](const std::string& env, const std::string& network) {
    return [=] { Config().set("env.name", env).set("policies.agent.network", network).resolved(); };
  };
  EXPECT_THAT(resolve("cartpole", "[{conv: 8}]"), refuses("conv", "no image"));
  EXPECT_THAT(resolve("overcooked", "[{dense: 8}, {conv: 8}]"), refuses("conv", "no image"));
  EXPECT_THAT(resolve("overcooked", "[{attention: 8}]"), refuses("attention", "no entities"));
  EXPECT_THAT(resolve("mpe_spread", "[{attention: {size: 8, heads: 3}}]"), refuses("multiple of its heads"));
}

}  // namespace
}  // namespace shoal::test
