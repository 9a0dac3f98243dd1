// DDPG's and TD3's kernels against the double-precision reference.
#include <set>

#include "support/problem.h"

namespace shoal::test {
namespace {

using kernels::Activation;
using learn::Architecture;

constexpr int kRows = 6, kSteps = 5, kSlots = 12, kRollouts = 3, kNStep = 3, kBatch = 150;
constexpr float kGamma = 0.9f;

Architecture deterministic(std::vector<int> hidden, Activation activation, int actions, int critics, int ids) {
  return {.observation_size = 5,
          .hidden = std::move(hidden),
          .activation = activation,
          .continuous_size = actions,
          .low = 1,
          .high = 5,
          .agent_ids = ids,
          .q_critics = critics};
}

/// One step of one agent, as it happened.
struct Experienced {
  reference::Vector inputs, action, next_inputs;
  double reward;
  int outcome;
  bool active;
};

/// Rollouts that wrap around a replay buffer, and the same history kept plainly.
struct History {
  History(kernels::Backend& backend, const Architecture& architecture)
      : arrays(backend),
        weights(random_weights(architecture, dice)),
        target(random_weights(architecture, dice)),
        model(backend, weights) {
    targets = arrays.put(target.parameters);
    ddpg = backend.make_ddpg_kernels(backend, model.shape(), {model.view(), targets, kBatch});
    const auto floats = [&](std::size_t each) { return arrays.put(std::vector<float>(each * kSlots * kRows)); };
    const auto flags = [&] { return arrays.put(std::vector<std::uint8_t>(std::size_t{kSlots} * kRows)); };
    replay = {kSlots, kRows, floats(5), floats(5), floats(architecture.continuous_size), floats(1), flags(), flags()};
    for (int rollout = 0; rollout < kRollouts; ++rollout) add_rollout(rollout);
  }

  void add_rollout(int number) {
    const int size = weights.architecture.continuous_size;
    kernels::RolloutView rollout{};
    rollout.frames = {kSteps, 1};
    const std::vector<float> observations = dice.reals(std::size_t{5} * kRows * rollout.frames.count(), -2, 2);
    const std::vector<float> actions = dice.reals(std::size_t{kSteps} * kRows * size, 1, 5);
    const std::vector<float> rewards = dice.reals(std::size_t{kSteps} * kRows, -1, 2);
    std::vector<std::uint8_t> outcomes;
    std::vector<std::uint8_t> active;
    for (int sample = 0; sample < kSteps * kRows; ++sample) {
      const int row = sample % kRows;
      const bool may_be_gone = steps.size() >= kRows && steps[steps.size() - kRows].outcome == detail::kTerminated;
      active.push_back(may_be_gone ? dice.below(2) : 1);
      outcomes.push_back(active.back() == 0 ? detail::kTerminated : std::max(dice.below(8) - 5, 0));
      const int next = outcomes.back() == detail::kTruncated ? rollout.frames.final_frame(sample / kRows) * kRows + row
                                                             : sample + kRows;
      reference::Vector action;
      for (int i = 0; i < size; ++i) action.push_back((actions[sample * size + i] - 3) / 2);
      steps.push_back({inputs_for(weights, &observations[std::size_t{5} * sample], row), action,
                       inputs_for(weights, &observations[std::size_t{5} * next], row), rewards[sample], outcomes.back(),
                       active.back() != 0});
    }
    rollout.rows = kRows;
    rollout.observation_size = 5;
    rollout.action_size = size;
    rollout.observations = arrays.put(observations);
    rollout.actions = reinterpret_cast<const int*>(arrays.put(actions));
    rollout.rewards = arrays.put(rewards);
    rollout.outcomes = arrays.put(outcomes);
    rollout.active = arrays.put(active);
    schedule = {std::int64_t{number} * kSteps, 0, 0, false};
    ddpg->remember({rollout, replay, {1, 5}, arrays.put<kernels::ReplaySchedule>({schedule})});
  }

  kernels::ReplayBatch batch() {
    return {replay, arrays.put<kernels::ReplaySchedule>({schedule}), 3, 0, 0, kSteps, 0, kNStep, kGamma, 0.4f, 0.5f};
  }

  /// Takes only where each draw starts, and its noise, from the kernels' code.
  std::vector<reference::Transition> drawn() {
    kernels::ReplayBatch on_host = batch();
    std::vector<float> rewards(std::size_t{kSlots} * kRows);
    std::vector<std::uint8_t> ones(rewards.size(), 1);
    on_host.replay = {kSlots, kRows, nullptr, nullptr, nullptr, rewards.data(), ones.data(), ones.data()};
    on_host.schedule = &schedule;
    std::vector<reference::Transition> transitions;
    for (int index = 0; index < kBatch; ++index) {
      int at = on_host.draw(index).first;
      while (at + kSlots * kRows < std::ssize(steps)) at += kSlots * kRows;
      if (!steps[at].active) continue;
      reference::Transition& transition =
          transitions.emplace_back(reference::Transition{steps[at].inputs, steps[at].action, {}, {}, 0, 1});
      for (int n = 0; n < kNStep && at < std::ssize(steps); ++n, at += kRows) {
        transition.reward += std::pow(kGamma, n) * steps[at].reward;
        transition.discount = steps[at].outcome == detail::kTerminated ? 0 : std::pow(kGamma, n + 1);
        transition.next_inputs = steps[at].next_inputs;
        if (steps[at].outcome != 0) break;
      }
      auto random = on_host.stream(kernels::Purpose::kSmoothing, index);
      transition.smoothing.resize(transition.action.size());
      for (double& noise : transition.smoothing) noise = std::clamp(0.4 * random.normal(), -0.5, 0.5);
    }
    return transitions;
  }

  Dice dice{5};
  DeviceArrays arrays;
  learn::Weights weights, target;
  learn::Model model;
  float* targets;
  std::unique_ptr<kernels::DdpgKernels> ddpg;
  kernels::ReplayView replay{};
  kernels::ReplaySchedule schedule{};
  std::vector<Experienced> steps;  // [step][row]
};

class Ddpg : public OnDevice {};

TEST_P(Ddpg, GradientsMatchTheReference) {
  for (const Architecture& architecture :
       {deterministic({20, 9}, Activation::kTanh, 1, 1, 0), deterministic({64, 64}, Activation::kRelu, 11, 2, 3),
        deterministic({}, Activation::kTanh, 3, 2, 0)}) {
    SCOPED_TRACE(describe(architecture));
    const auto backend = make_backend();
    History history(*backend, architecture);
    const reference::Network network(architecture, history.weights.parameters);
    const std::span towers(network.shape.towers);
    const std::vector<reference::Transition> drawn = history.drawn();
    const double tolerance = gradient_tolerance(GetParam() == "cuda" ? "tf32" : "fp32", architecture);
    const auto expect = [&](auto compute, std::span<const kernels::Tower> part, const reference::Loss& loss, int term) {
      const int size = part.back().parameters.end - part.front().parameters.begin;
      float* gradient = history.arrays.put(std::vector<float>(size + kernels::kLossTerms, 7));
      (*history.ddpg.*compute)(history.batch(), gradient);
      const std::vector<float> actual = history.arrays.get(gradient, size + kernels::kLossTerms);
      expect_close_by_layer(part, actual, loss.gradient, tolerance);
      EXPECT_EQ(actual[size + kernels::kSampleCount], drawn.size());
      EXPECT_NEAR(actual[size + term], loss.total, tolerance * kBatch);
    };
    expect(&kernels::DdpgKernels::compute_critic_gradient, towers.subspan(1),
           network.critic_loss(drawn, {architecture, history.target.parameters}), kernels::kValueLoss);
    expect(&kernels::DdpgKernels::compute_actor_gradient, towers.first(1), network.actor_loss(drawn),
           kernels::kPolicyLoss);
  }
}

TEST_P(Ddpg, TargetsFollow) {
  const auto backend = make_backend();
  History history(*backend, deterministic({7}, Activation::kTanh, 2, 2, 0));
  history.ddpg->follow(0.25f);
  const std::vector<float> moved = history.arrays.get(history.targets, history.target.parameters.size());
  for (std::size_t i = 0; i < moved.size(); ++i) {
    ASSERT_NEAR(moved[i], 0.75 * history.target.parameters[i] + 0.25 * history.weights.parameters[i], 1e-6);
  }
}

TEST_P(Ddpg, ActsAsTheReferenceAndExploresWithTheStatedNoise) {
  constexpr int kAgents = 3000;
  const auto backend = make_backend();
  History history(*backend, deterministic({64, 64}, Activation::kTanh, 1, 1, 0));
  DeviceArrays& arrays = history.arrays;
  const std::vector<float> observations = history.dice.reals(std::size_t{5} * kAgents, -2, 2);
  const std::vector<float> middle(kAgents, 3);
  kernels::ActBatch batch{kAgents,
                          1,
                          1,
                          {},
                          {1, 5},
                          false,
                          {},
                          arrays.put(observations),
                          arrays.put(std::vector<std::uint8_t>(kAgents, 1)),
                          nullptr,
                          arrays.put(middle)};
  const auto actions = [&] { return arrays.get(static_cast<float*>(batch.actions), kAgents); };
  history.model.make_network({.act_rows = kAgents})->act(batch);
  const reference::Network network(history.weights.architecture, history.weights.parameters);
  EXPECT_NEAR(actions()[0],
              3 + 2 * network.deterministic_action(inputs_for(history.weights, observations.data(), 0))[0],
              GetParam() == "cuda" ? 0.05 : 1e-4);

  float* noise = arrays.put(std::vector<float>(kAgents));
  const auto variance_after_step = [&](std::uint8_t ended, bool warming_up) {
    ++batch.noise.step;
    batch.actions = arrays.put(middle);
    batch.ended = arrays.put(std::vector(kAgents, ended));
    history.ddpg->explore({batch, arrays.put<kernels::ReplaySchedule>({{0, 0, 0.1f, warming_up}}), 0.25f, noise});
    double squares = 0;
    for (const float action : actions()) squares += std::pow((action - 3) / 2, 2) / kAgents;
    return squares;
  };
  EXPECT_NEAR(variance_after_step(0, true), 1.0 / 3, 0.02);
  EXPECT_NEAR(variance_after_step(0, false), 0.01, 0.001);
  EXPECT_NEAR(variance_after_step(0, false), 0.01 * (1 + 0.75 * 0.75), 0.0015);
  EXPECT_NEAR(variance_after_step(1, false), 0.01, 0.001);
}

SHOAL_TEST_ON(Ddpg, "cpu", "cuda", "cuda_fp32");

TEST(Reference, DdpgGradientsMatchFiniteDifferences) {
  Dice dice(1);
  const Architecture architecture = deterministic({6}, Activation::kTanh, 2, 2, 0);
  const reference::Network network(architecture, random_weights(architecture, dice).parameters);
  const reference::Network target(architecture, random_weights(architecture, dice).parameters);
  const std::vector<reference::Transition> drawn{
      {{1, 0, -1, 2, 0.5}, {0.3, -0.8}, {0, 1, 1, -2, 0}, {0.1, -0.2}, 1.5, 0.9}};
  expect_slopes(network, [&](const reference::Network& each) { return each.critic_loss(drawn, target); });
  expect_slopes(network, [&](const reference::Network& each) { return each.actor_loss(drawn); });
}

TEST(Replay, DrawsCoverWhatHasBeenWrittenAndNothingElse) {
  std::vector<float> rewards(std::size_t{kSlots} * kRows);
  std::vector<std::uint8_t> ones(rewards.size(), 1);
  for (const int before : {0, kSteps, 100}) {
    const kernels::ReplaySchedule schedule{before, 0, 0, false};
    const kernels::ReplayBatch batch{
        {kSlots, kRows, nullptr, nullptr, nullptr, rewards.data(), ones.data(), ones.data()},
        &schedule,
        1,
        0,
        0,
        kSteps,
        0,
        1,
        1,
        0,
        0};
    std::set<int> entries;
    for (int index = 0; index < 2000; ++index) entries.insert(batch.draw(index).first);
    EXPECT_EQ(entries.size(), std::min(before + kSteps, kSlots) * kRows);
    EXPECT_EQ(*entries.rbegin() + 1, entries.size());
  }
}

}  // namespace
}  // namespace shoal::test
