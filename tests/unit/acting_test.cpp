// The actions that a network draws from its outputs.
#include "support/loaded_problem.h"

namespace shoal::test {
namespace {

using engine::Architecture;
using kernels::Activation;

/// Every row is a copy of the first.
Problem repeated(const Architecture& architecture, int rows) {
  Problem problem(architecture, rows);
  std::ranges::fill(problem.sequences, reference::Sequence(problem.sequences.front()));
  for (std::size_t i = 0; i < problem.observations.size(); ++i)
    problem.observations[i] = problem.observations[i % architecture.observation_size];
  return problem;
}

class Acting : public OnDeviceWithProblems {};

TEST_P(Acting, AnAgentWithOneLegalActionTakesIt) {
  const Problem problem({7, {3, 4}}, 200, 1, 50);
  Loaded loaded(problem, 0);
  const kernels::ActBatch batch = loaded.act_batch(0);
  loaded.network->act(batch);
  const reference::Vector taken = loaded.taken(batch);
  const std::vector<float> log_probs = loaded.arrays.get(batch.log_probs, 200);
  for (std::size_t row = 0; row < 200; ++row) {
    const reference::Sample& sample = problem.sequences[row].samples[0];
    const bool is_forced = std::ranges::count(sample.mask, 1) == 2;
    EXPECT_EQ(std::abs(log_probs[row]) < 1e-6, is_forced);
    if (!is_forced) continue;
    EXPECT_THAT(sample.action, testing::ElementsAre(taken[2 * row], taken[2 * row + 1]));
  }
}

constexpr int kDraws = 4000;

TEST_P(Acting, ChoicesFollowTheProbabilities) {
  const Problem problem = repeated({4, {3, 4}, layers({16, 16}), Activation::kTanh}, kDraws);
  Loaded loaded(problem, 0);
  const reference::Vector p = problem.network.run(problem.sequences.front()).front().probabilities;
  const auto shares = [&](bool greedy) {
    kernels::ActBatch batch = loaded.act_batch(0);
    batch.greedy = greedy;
    loaded.network->act(batch);
    const reference::Vector actions = loaded.taken(batch);
    reference::Vector found(p.size());
    for (std::size_t i = 0; i < actions.size(); ++i) found.at(static_cast<int>(actions[i]) + i % 2 * 3) += 1.0 / kDraws;
    return found;
  };
  const reference::Vector drawn = shares(false);
  for (std::size_t k = 0; k < p.size(); ++k)
    EXPECT_NEAR(drawn[k], p[k], 4 * std::sqrt(p[k] * (1 - p[k]) / kDraws) + 1e-9);
  const reference::Vector greedy = shares(true);
  EXPECT_NEAR(greedy[std::max_element(p.begin(), p.begin() + 3) - p.begin()], 1, 1e-9);
  EXPECT_NEAR(greedy[std::max_element(p.begin() + 3, p.end()) - p.begin()], 1, 1e-9);
}

TEST_P(Acting, DrawsFollowTheGaussianAndActionsKeepTheirBounds) {
  const Problem problem = repeated({.observation_size = 4, .continuous_size = 1, .low = {2}, .high = {6}}, kDraws);
  Loaded loaded(problem, 0);
  const reference::Vector outputs = problem.network.run(problem.sequences.front()).front().outputs;
  kernels::ActBatch batch = loaded.act_batch(0);
  loaded.network->act(batch);
  const reference::Vector draws = loaded.taken(batch);
  const std::vector<float> actions = loaded.arrays.get(static_cast<float*>(batch.actions), kDraws);
  double mean = 0;
  double squares = 0;
  for (int i = 0; i < kDraws; ++i) {
    ASSERT_NEAR(actions[i], std::clamp(4 + 2 * draws[i], 2.0, 6.0), 1e-6);
    mean += (draws[i] - outputs[0]) / std::exp(outputs[1]) / kDraws;
    squares += std::pow((draws[i] - outputs[0]) / std::exp(outputs[1]), 2) / kDraws;
  }
  EXPECT_NEAR(mean, 0, 0.07);
  EXPECT_NEAR(squares, 1, 0.1);
  EXPECT_THAT(actions, testing::IsSupersetOf({2.f, 6.f}));
  batch.greedy = true;
  loaded.network->act(batch);
  EXPECT_NEAR(loaded.taken(batch).back(), outputs[0], loaded.tolerance());
}

SHOAL_TEST_ON(Acting, "cpu", "cuda", "cuda_fp32");

}  // namespace
}  // namespace shoal::test
