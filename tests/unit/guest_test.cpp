// shoal within somebody else's program.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include "support/fixtures.h"

namespace shoal::test {
namespace {

class Guest : public OnDevice {
 protected:
  static Config spread(int seed) {
    Config config = configure("env: {name: mpe_spread}\nnum_envs: 24\nthreads: 2\ntrain: {rollout_steps: 3}");
    return config.set("policies.agent", "{epochs: 1, minibatches: 2}").set("train.iterations", 3).set("seed", seed);
  }

  static std::vector<double> losses(const Config& config) {
    std::vector<double> all;
    for (Trainer trainer(config); !trainer.done();)
      all.push_back(trainer.iterate().policies.front().update.value_or(UpdateMetrics{}).value_loss);
    return all;
  }
};

std::vector<void (*)(int)> signal_handlers() {
  std::vector<void (*)(int)> handlers;
  for (int number = 1; number < SIGRTMIN; ++number) {
    struct sigaction action {};
    if (sigaction(number, nullptr, &action) == 0) handlers.push_back(action.sa_handler);
  }
  return handlers;
}

TEST_P(Guest, PrintsNothingAndHandlesNoSignal) {
  const TemporaryFolder scratch;
  const auto handlers = signal_handlers();
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  RunOptions options{scratch / "run #2"};
  options.on_iteration = [&](const shoal::Run&, const Trainer&) { return signal_handlers() == handlers; };
  EXPECT_TRUE(train(spread(0), options).front().finished);
  EXPECT_THAT(spread(0).set("policies.agent.load", options.folder).resolved(), testing::HasSubstr("run #2"));
  evaluate(Config::from_run(options.folder).set("device", GetParam()), {.episodes = 2});
  EXPECT_THROW(Trainer(spread(0).set("num_envs", -1)), ConfigError);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "");
}

TEST_P(Guest, TwoEnginesOnTwoThreadsGiveWhatEachGivesAlone) {
  const std::vector alone{losses(spread(1)), losses(spread(2))};
  auto other = std::async(std::launch::async, losses, spread(2));
  EXPECT_EQ(losses(spread(1)), alone[0]);
  EXPECT_EQ(other.get(), alone[1]);
  EXPECT_NE(alone[0], alone[1]);
}

TEST_P(Guest, StateGoesBackFromAnArrayOfItsOwn) {
  Batch batch(spread(0));
  const std::vector<float> seen = batch.observations(0).to_host();
  std::map<std::string, Array<float>> saved;
  for (const StateSpec& state : batch.spec().state) {
    if (!state.is_integer) saved.emplace(state.name, batch.state<float>(state.name));
  }
  batch.sample_actions();
  batch.step();
  EXPECT_NE(batch.observations(0).to_host(), seen);
  for (const auto& [name, values] : saved) batch.set_state(name, values);
  EXPECT_EQ(batch.observations(0).to_host(), seen);
}

SHOAL_TEST_ON(Guest, "cpu", "cuda");

TEST(Guests, AForkedChildUsesThreadsAfterItsParentHas) {
  const Config config = Config::parse("{env: {name: mpe_spread}, device: cpu, threads: 2, pin_threads: true}");
  const auto first_return = [&] { return Trainer(config).iterate().policies.front().return_mean; };
  const std::optional<double> expected = first_return();
  const pid_t child = fork();
  if (child == 0) {
    alarm(300);
    _exit(first_return() == expected ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace shoal::test
