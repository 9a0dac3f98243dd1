// DDPG's and TD3's kernels against the double-precision reference.
#include <set>

#include "support/device_calls.h"
#include "support/problem.h"

namespace shoal::test {
namespace {

namespace ddpg = engine::ddpg;
using engine::Architecture;
using kernels::Activation;

constexpr int kRows = 6, kSteps = 5, kSlots = 12, kRollouts = 3, kNStep = 3, kBatch = 150, kTimeLimit = 3;
constexpr float kGamma = 0.9f;

Architecture deterministic(kernels::LayerList hidden, Activation activation, int actions, int critics, int ids) {
  return {.observation_size = 5,
          .actor = std::move(hidden),
          .activation = activation,
          .continuous_size = actions,
          .low = {1},
          .high = {5},
          .agent_ids = ids,
          .q_critics = critics};
}

engine::ReplayClock clock_at(std::int64_t steps_before, std::int64_t first_step, float noise = 0,
                             bool warming_up = false) {
  return {steps_before, first_step, 0, noise, warming_up, true, true};
}

/// One step of one agent, as it happened.
struct Experienced {
  reference::Vector inputs, action, next_inputs;
  double reward;
  int outcome;
  bool active;
};

/// A ring on the host, in which every step counts and ends its episode.
struct BlankRing {
  BlankRing() {
    ring.frames = kernels::Frames::of_ring(kSlots, kTimeLimit);
    ring.rows = kRows;
    ring.rewards = rewards.data();
    ring.active = ring.outcomes = ones.data();
  }

  std::vector<float> rewards = std::vector<float>(std::size_t{kSlots} * kRows);
  std::vector<std::uint8_t> ones = std::vector<std::uint8_t>(2 * rewards.size(), 1);
  kernels::Experience ring{};
};

/// Rollouts that wrap around a replay buffer, and the same history kept plainly.
struct History {
  History(kernels::Backend backend, const Architecture& architecture)
      : arrays(backend),
        weights(random_weights(architecture, dice)),
        target(random_weights(architecture, dice)),
        model(backend, architecture),
        calls(calls_on(backend)),
        rollout{.frames = kernels::Frames::of_rollout(kSteps, kTimeLimit),
                .rows = kRows,
                .agents = 1,
                .observation_size = 5,
                .state_size = 0,
                .action_size = architecture.continuous_size,
                .heads = {},
                .observations = nullptr,
                .states = nullptr,
                .active = nullptr,
                .masks = nullptr,
                .actions = nullptr,
                .rewards = nullptr,
                .outcomes = nullptr},
        buffer(backend, rollout, kSlots, engine::ReplayBuffer::States::kNone) {
    model.upload(weights);
    backend.queue.upload(model.target().values, target.parameters.data(), sizeof(float) * target.parameters.size());
    gradients = calls->ddpg(model, kBatch);
    for (int number = 0; number < kRollouts; ++number) add_rollout(number);
  }

  void add_rollout(int number) {
    constexpr std::size_t kFrame = std::size_t{5} * kRows;
    const int size = rollout.action_size;
    std::vector<float> observations = dice.reals(kFrame * rollout.frames.count(), -2, 2);
    std::ranges::copy(last_frame, observations.begin());
    last_frame.assign(&observations[kFrame * kSteps], &observations[kFrame * (kSteps + 1)]);
    const std::vector<float> actions = dice.reals(std::size_t{kSteps} * kRows * size, -1, 1);
    const std::vector<float> rewards = dice.reals(std::size_t{kSteps} * kRows, -1, 2);
    std::vector<std::uint8_t> outcomes;
    std::vector<std::uint8_t> active;
    for (int sample = 0; sample < kSteps * kRows; ++sample) {
      const int row = sample % kRows;
      const bool may_be_gone = steps.size() >= kRows && steps[steps.size() - kRows].outcome == detail::kTerminated;
      active.push_back(may_be_gone ? dice.below(2) : 1);
      const bool is_late = ++ages[row] == kTimeLimit;
      outcomes.push_back(active.back() == 0 || dice.below(6) == 0 ? detail::kTerminated
                         : is_late                                ? detail::kTruncated
                                                                  : 0);
      if (outcomes.back() != 0) ages[row] = 0;
      const int next = outcomes.back() == detail::kTruncated ? rollout.frames.final_frame(sample / kRows) * kRows + row
                                                             : sample + kRows;
      const auto action = actions.begin() + std::ptrdiff_t{sample} * size;
      steps.push_back({inputs_for(weights, &observations[std::size_t{5} * sample], row),
                       {action, action + size},
                       inputs_for(weights, &observations[std::size_t{5} * next], row),
                       rewards[sample],
                       outcomes.back(),
                       active.back() != 0});
    }
    active.resize(rollout.observation_count());
    rollout.observations = arrays.put(observations);
    rollout.actions = reinterpret_cast<int*>(arrays.put(actions));
    rollout.rewards = arrays.put(rewards);
    rollout.outcomes = arrays.put(outcomes);
    rollout.active = arrays.put(active);
    clock.steps_before = std::int64_t{number} * kSteps;
    const engine::StoreTransitions store{rollout, buffer.ring(), arrays.put<engine::ReplayClock>({clock})};
    calls->for_each(store.count(), store);
  }

  engine::TransitionDraws batch() {
    return {{buffer.ring(), arrays.put<engine::ReplayClock>({clock}), 3, 0, 0, kSteps, 0}, kNStep, kGamma};
  }

  /// Takes only where each draw starts, and its noise, from the kernels' code.
  std::vector<reference::Transition> drawn() {
    engine::TransitionDraws on_host = batch();
    const BlankRing blank;
    on_host.ring = blank.ring;
    on_host.clock = &clock;
    std::vector<reference::Transition> transitions;
    for (int index = 0; index < kBatch; ++index) {
      int at = on_host.draw(index).sample;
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
  engine::PolicyWeights weights, target;
  engine::Model model;
  std::unique_ptr<DeviceCalls> calls;
  kernels::Experience rollout;
  engine::ReplayBuffer buffer;
  DdpgGradients gradients;
  engine::ReplayClock clock = clock_at(0, 0);
  std::vector<float> last_frame;
  std::array<int, kRows> ages{};
  std::vector<Experienced> steps;  // [step][row]
};

class Ddpg : public OnDevice {};

TEST_P(Ddpg, GradientsMatchTheReference) {
  for (const Architecture& architecture :
       {deterministic(layers({20, 9}), Activation::kTanh, 1, 1, 0),
        deterministic(layers({64, 64}), Activation::kRelu, 11, 2, 3),
        deterministic(layers({}), Activation::kTanh, 3, 2, 0),
        deterministic({{"dense", {13}}, {"layer_norm"}, {"dense", {9}}}, Activation::kGelu, 2, 2, 0)}) {
    SCOPED_TRACE(describe(architecture));
    const auto backend = open_queue();
    History history(*backend, architecture);
    const reference::Network network(architecture, history.weights.parameters);
    const kernels::NetworkShape& shape = network.shape;
    const std::vector<reference::Transition> drawn = history.drawn();
    const double tolerance = gradient_tolerance(GetParam() == "cuda" ? "tf32" : "fp32", architecture);
    const auto expect = [&](const auto& compute, kernels::IndexRange part, const reference::Loss& loss, int term) {
      const int size = part.size();
      float* gradient = history.arrays.put(std::vector<float>(size + kernels::kLossTerms, 7));
      compute(gradient);
      const std::vector<float> actual = history.arrays.get(gradient, size + kernels::kLossTerms);
      expect_close_by_tensor(shape.table, part, actual, loss.gradient, tolerance);
      EXPECT_EQ(actual[size + kernels::kSampleCount], drawn.size());
      EXPECT_NEAR(actual[size + term], loss.total, tolerance * kBatch);
    };
    const engine::Smoothing smoothing{0.4f, 0.5f};
    history.gradients.draw(history.batch(), smoothing);
    expect([&](float* gradient) { history.gradients.of_critics(smoothing, gradient); },
           {shape.nets[kernels::kCritic].parameters.begin, shape.parameters()},
           network.critic_loss(drawn, {architecture, history.target.parameters}), kernels::kCriticTerm);
    expect(history.gradients.of_actor, shape.nets[kernels::kActor].parameters, network.actor_loss(drawn),
           engine::kActorLoss);
  }
}

TEST_P(Ddpg, TargetsFollow) {
  const auto backend = open_queue();
  History history(*backend, deterministic(layers({7}), Activation::kTanh, 2, 2, 0));
  const kernels::Parameters& targets = history.model.target();
  const engine::ReplayClock* clock = history.arrays.put<engine::ReplayClock>({history.clock});
  for (const bool* is_due : {&clock->warming_up, &clock->moves_targets})  // false, then true
    history.calls->each_value(targets.size, {targets.values, history.model.parameters().values, 0.25f, is_due});
  const std::vector<float> moved = history.arrays.get(targets.values, history.target.parameters.size());
  for (std::size_t i = 0; i < moved.size(); ++i) {
    ASSERT_NEAR(moved[i], 0.75 * history.target.parameters[i] + 0.25 * history.weights.parameters[i], 1e-6);
  }
}

TEST_P(Ddpg, ActsAsTheReferenceAndExploresWithTheStatedNoise) {
  constexpr int kAgents = 3000;
  const auto backend = open_queue();
  History history(*backend, deterministic(layers({64, 64}), Activation::kTanh, 1, 1, 0));
  DeviceArrays& arrays = history.arrays;
  const std::vector<float> observations = history.dice.reals(std::size_t{5} * kAgents, -2, 2);
  const std::vector<float> middle(kAgents, 3);
  kernels::ActBatch batch{kAgents,
                          1,
                          1,
                          {},
                          arrays.put<kernels::Bounds>({{1, 5}}),
                          false,
                          {},
                          arrays.put(observations),
                          arrays.put(std::vector<std::uint8_t>(kAgents, 1)),
                          nullptr,
                          arrays.put(middle)};
  const auto actions = [&] { return arrays.get(static_cast<float*>(batch.actions), kAgents); };
  const auto actor = history.model.make_network({.act_rows = kAgents});
  history.model.refresh();
  actor->act(batch);
  batch.raw_actions = arrays.put(middle);
  const reference::Network network(history.weights.architecture, history.weights.parameters);
  EXPECT_NEAR(actions()[0],
              3 + 2 * network.deterministic_action(inputs_for(history.weights, observations.data(), 0))[0],
              GetParam() == "cuda" ? 0.05 : 1e-4);

  float* noise = arrays.put(std::vector<float>(kAgents));
  const auto variance_after_step = [&](std::uint8_t ended, bool warming_up) {
    ++batch.noise.step;
    batch.actions = arrays.put(middle);
    batch.ended = arrays.put(std::vector(kAgents, ended));
    history.calls->for_each(
        kAgents,
        ddpg::Explore{batch, arrays.put<engine::ReplayClock>({clock_at(0, 0, 0.1f, warming_up)}), 0.25f, noise});
    EXPECT_NEAR(3 + 2 * arrays.get(batch.raw_actions, 1)[0], actions()[0], 1e-5);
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
  const Architecture architecture = deterministic(layers({6}), Activation::kTanh, 2, 2, 0);
  const reference::Network network(architecture, random_weights(architecture, dice).parameters);
  const reference::Network target(architecture, random_weights(architecture, dice).parameters);
  const std::vector<reference::Transition> drawn{
      {{1, 0, -1, 2, 0.5}, {0.3, -0.8}, {0, 1, 1, -2, 0}, {0.1, -0.2}, 1.5, 0.9}};
  expect_slopes(network, [&](const reference::Network& each) { return each.critic_loss(drawn, target); });
  expect_slopes(network, [&](const reference::Network& each) { return each.actor_loss(drawn); });
}

TEST(Replay, DrawsCoverWhatHasBeenWrittenAndNothingElse) {
  const BlankRing blank;
  for (const int before : {0, kSteps, 100}) {
    std::set<int> entries;
    const engine::ReplayClock clock = clock_at(before, 0);
    const engine::TransitionDraws draws{{blank.ring, &clock, 1, 0, 0, kSteps, 0}, 1, 1};
    for (int index = 0; index < 2000; ++index) entries.insert(draws.draw(index).sample);
    EXPECT_EQ(entries.size(), std::min(before + kSteps, kSlots) * kRows);
    EXPECT_EQ(*entries.rbegin() + 1, entries.size());
  }
}

TEST(Replay, DrawsLeaveOutWhatAResumeDidNotRestore) {
  const BlankRing blank;
  const engine::ReplayClock clock = clock_at(8 * kSlots + 2, 8 * kSlots + 2);
  const engine::TransitionDraws draws{{blank.ring, &clock, 1, 0, 0, kSteps, 0}, 1, 1};
  std::set<int> steps;
  for (int index = 0; index < 200; ++index) steps.insert(draws.draw(index).sample / kRows);
  EXPECT_THAT(steps, testing::ElementsAre(2, 3, 4, 5, 6));
}

}  // namespace
}  // namespace shoal::test
