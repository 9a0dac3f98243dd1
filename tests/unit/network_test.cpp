// Each back end's networks against the double-precision reference.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

#include "learn/model.h"
#include "support/fixtures.h"
#include "support/reference.h"

namespace shoal::test {
namespace {

using kernels::Activation;
using kernels::Buffer;
using learn::Architecture;

constexpr reference::Coefficients kCoefficients{0.2, 0.05, 0.7};

/// Every instantiation of the fused kernels, and shapes that only the general paths take.
std::vector<Architecture> architectures() {
  return {{18, {5}, {64, 64}, Activation::kTanh},
          {3, {11, 11}, {20, 7}, Activation::kRelu},
          {50, {3, 5}, {64, 33}, Activation::kTanh},
          {64, {2, 29, 1}, {48, 64}, Activation::kRelu},
          {7, {4}, {}, Activation::kTanh},
          {70, {40, 3}, {100}, Activation::kRelu},
          {9, {6}, {17, 130, 24}, Activation::kTanh},
          {12, {4}, {160, 128}, Activation::kTanh}};
}

std::string describe(const Architecture& architecture) {
  return fmt::format("{} -> {} -> {}", architecture.observation_size, architecture.hidden, architecture.choices);
}

/// Random weights and samples. The probability ratios fall on both sides of the clip range, but not on its edges.
struct Problem {
  Problem(const Architecture& architecture, int count)
      : weights(learn::initial_weights(architecture, 1, 0)), network{architecture.shape(), {}} {
    for (const auto& layers : network.shape.layers) {
      for (const kernels::Layer& layer : layers) disturb(layer);
    }
    network.parameters.assign(weights.parameters.begin(), weights.parameters.end());
    for (kernels::Moments& moments : weights.moments) moments = {100, dice.real(-1, 1), dice.real(0.5f, 4)};
    for (int i = 0; i < count; ++i) samples.push_back(make_sample(architecture));
  }

  void disturb(const kernels::Layer& layer) {
    for (int out = 0; out < layer.outputs; ++out) {
      weights.parameters[layer.biases + out] = dice.real(-0.3f, 0.3f);
      for (int in = 0; in < layer.inputs; ++in) {
        weights.parameters[layer.weights + out * layer.stride() + in] +=
            dice.real(-1, 1) / std::sqrt(to_float(layer.inputs));
      }
    }
  }

  reference::Sample make_sample(const Architecture& architecture) {
    reference::Sample sample;
    for (const kernels::Moments& moments : weights.moments) {
      observations.push_back(dice.below(500) == 0 ? 50 : dice.real(-2, 2));
      sample.inputs.push_back(
          std::clamp((observations.back() - moments.mean) / std::sqrt(moments.variance), -10.0, 10.0));
    }
    for (const int size : architecture.choices) {
      sample.action.push_back(dice.below(size));
      for (int k = 0; k < size && architecture.choices.size() > 1; ++k) {
        sample.mask.push_back(k == sample.action.back() || dice.below(4) > 0 ? 1 : 0);
      }
    }
    sample.old_log_prob = network.log_prob(sample) - std::log(std::array{0.5, 0.95, 1.0, 1.05, 1.7}[dice.below(5)]);
    sample.advantage = dice.real(-1, 2);
    sample.value_target = dice.real(-2, 3);
    return sample;
  }

  Dice dice{7};
  learn::Weights weights;
  reference::Network network;
  std::vector<float> observations;
  std::vector<reference::Sample> samples;
};

/// A problem on a device, as a rollout of one step.
struct Loaded {
  Loaded(kernels::Backend& backend, const Problem& problem, int minibatch_size)
      : count(static_cast<int>(problem.samples.size())), model(backend, problem.weights) {
    std::vector<std::uint8_t> all_masks;
    std::vector<int> all_actions;
    std::vector<kernels::Sample> all_samples;
    for (const reference::Sample& sample : problem.samples) {
      all_masks.insert(all_masks.end(), sample.mask.begin(), sample.mask.end());
      all_actions.insert(all_actions.end(), sample.action.begin(), sample.action.end());
      all_samples.push_back({static_cast<float>(sample.old_log_prob), static_cast<float>(sample.advantage),
                             static_cast<float>(sample.value_target)});
    }
    const kernels::RolloutFrames frames{1, 1};
    const std::size_t rows = static_cast<std::size_t>(frames.count()) * count;
    observations = {backend, frames.count() * problem.observations.size()};
    observations.upload(backend, problem.observations);
    active = {backend, rows};
    active.upload(backend, std::vector<std::uint8_t>(count, 1));
    masks = {backend, all_masks};
    actions = {backend, all_actions};
    samples = {backend, all_samples};
    values = {backend, rows};
    rollout.frames = frames;
    rollout.rows = count;
    rollout.agents = 1;
    rollout.observation_size = model.shape().observation_size;
    rollout.observations = observations.data();
    rollout.active = active.data();
    rollout.masks = masks.data();
    rollout.actions = actions.data();
    rollout.values = values.data();
    rollout.samples = samples.data();
    network = model.make_network({count, static_cast<int>(rows), minibatch_size});
  }

  int count;
  learn::Model model;
  Buffer<float> observations, values;
  Buffer<std::uint8_t> active, masks;
  Buffer<int> actions;
  Buffer<kernels::Sample> samples;
  kernels::RolloutView rollout{};
  std::unique_ptr<kernels::Network> network;
};

kernels::Schedule schedule_with(float learning_rate) {
  return {0, 0, learning_rate, kCoefficients.clip, kCoefficients.entropy_weight, kCoefficients.value_weight};
}

bool rounds(const kernels::Network& network) { return network.description().ends_with("bf16"); }

TEST(Reference, GradientMatchesFiniteDifferences) {
  for (const Architecture& architecture :
       {Architecture{5, {3, 4}, {6, 7}, Activation::kTanh}, Architecture{4, {5}, {9}, Activation::kRelu}}) {
    Problem problem(architecture, 20);
    const reference::Vector gradient = problem.network.loss(problem.samples, kCoefficients).gradient;
    for (int i = 0; i < problem.network.shape.parameters; ++i) {
      const auto loss_at = [&](double shift) {
        reference::Network shifted = problem.network;
        shifted.parameters[i] += shift;
        return shifted.loss(problem.samples, kCoefficients).total;
      };
      EXPECT_NEAR(gradient[i], (loss_at(1e-6) - loss_at(-1e-6)) / 2e-6, 1e-6) << "parameter " << i;
    }
  }
}

class Networks : public OnDevice {
 protected:
  /// Checks the last of `minibatches` over a shuffled part of the samples, with normalised advantages.
  static void expect_gradient(const Architecture& architecture, int count, int live, int minibatches) {
    SCOPED_TRACE(describe(architecture));
    Problem problem(architecture, count);
    const auto backend = make_backend();
    const Loaded loaded(*backend, problem, kernels::divide_up(count, minibatches));
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), problem.dice.engine());
    std::vector<reference::Sample> chosen;
    for (int i = live * (minibatches - 1) / minibatches; i < live; ++i) {
      chosen.push_back(problem.samples[order[i]]);
      chosen.back().advantage = (chosen.back().advantage - 0.25) / 2;
    }
    const reference::Vector expected = problem.network.loss(chosen, kCoefficients).gradient;

    const Buffer<int> device_order(*backend, order);
    const Buffer<int> live_count(*backend, std::vector{live});
    const Buffer<kernels::Schedule> schedule(*backend, std::vector{schedule_with(0)});
    const Buffer<kernels::AdvantageSums> mean_and_spread(*backend, {{4, 4 * 0.25, 4 * (4 + 0.25 * 0.25), 0, 0}});
    const Buffer<float> gradient(*backend, expected.size());
    loaded.network->estimate_values(loaded.rollout);
    for (const int index : {0, minibatches - 1}) {  // the first must leave no trace in the second
      loaded.network->compute_gradient(
          loaded.rollout,
          {device_order.data(), live_count.data(), index, minibatches, schedule.data(), mean_and_spread.data()},
          gradient.data());
    }
    const std::vector<float> actual = gradient.download(*backend);

    // Rounding to bf16 flips a few ReLUs, each of which changes a sample's gradient outright.
    const double tolerance = !rounds(*loaded.network)                       ? 1e-4
                             : architecture.activation == Activation::kTanh ? 2e-2
                                                                            : 8e-2;
    for (const auto& layers : problem.network.shape.layers) {
      for (const kernels::Layer& layer : layers) {
        const int end = layer.biases + kernels::padded(layer.outputs);
        EXPECT_LT(relative_error(actual, expected, {layer.weights, layer.biases}), tolerance) << layer.weights;
        EXPECT_LT(relative_error(actual, expected, {layer.biases, end}), tolerance) << layer.biases;
      }
    }
    for (std::size_t term = problem.network.shape.parameters; term < expected.size(); ++term) {
      EXPECT_NEAR(actual[term], expected[term], tolerance / 4 * static_cast<double>(chosen.size()));
    }
  }
};

TEST_P(Networks, GradientsMatchTheReference) {
  for (const Architecture& architecture : architectures()) expect_gradient(architecture, 640, 610, 2);
}

TEST_P(Networks, GradientsHoldForAnyMinibatchSize) {
  for (const int count : {1, 17, 128, 1700}) expect_gradient(architectures().front(), count, count, 1);
  expect_gradient(architectures().front(), 300, 0, 3);
}

TEST_P(Networks, GradientsHoldOverSeveralChunksOfAWideNetwork) {
  expect_gradient({2, {2}, {learn::kMaxWidth}, Activation::kTanh}, on_gpu() ? 1030 : 50, on_gpu() ? 1030 : 50, 1);
}

TEST_P(Networks, ValuesAndLogProbabilitiesMatchTheReference) {
  for (const Architecture& architecture : architectures()) {
    SCOPED_TRACE(describe(architecture));
    Problem problem(architecture, 150);
    const auto backend = make_backend();
    const Loaded loaded(*backend, problem, 0);
    const kernels::Heads& heads = loaded.model.shape().heads;
    const Buffer<float> log_probs(*backend, loaded.count);
    loaded.network->estimate_values(loaded.rollout);
    loaded.network->act({loaded.count / 3,
                         3,
                         heads.count,
                         heads,
                         0,
                         0,
                         false,
                         {},
                         loaded.observations.data(),
                         loaded.active.data(),
                         loaded.masks.data(),
                         loaded.actions.data(),
                         log_probs.data()});

    const std::vector<int> actions = loaded.actions.download(*backend);
    reference::Vector expected_values;
    reference::Vector expected_log_probs;
    auto action = actions.begin();
    for (reference::Sample& sample : problem.samples) {
      for (int& choice : sample.action) choice = *action++;
      expected_values.push_back(problem.network.value(sample.inputs));
      expected_log_probs.push_back(problem.network.log_prob(sample));  // infinite for an illegal choice
    }
    const double tolerance = rounds(*loaded.network) ? 2e-2 : 1e-5;
    EXPECT_LT(relative_error(loaded.values.download(*backend), expected_values, {0, loaded.count}), tolerance);
    EXPECT_LT(relative_error(log_probs.download(*backend), expected_log_probs, {0, loaded.count}), tolerance);
  }
}

TEST_P(Networks, DrawsFollowTheProbabilities) {
  constexpr int kDraws = 4000;
  Problem problem({4, {3, 4}, {16, 16}, Activation::kTanh}, 1);
  const std::vector<float> observation = problem.observations;
  problem.samples.resize(kDraws, problem.samples.front());
  for (int i = 1; i < kDraws; ++i)
    problem.observations.insert(problem.observations.end(), observation.begin(), observation.end());
  const auto backend = make_backend();
  const Loaded loaded(*backend, problem, 0);
  const reference::Vector p = problem.network.probabilities(problem.samples.front());
  const auto shares = [&](bool greedy) {
    loaded.network->act({kDraws / 2,
                         2,
                         2,
                         loaded.model.shape().heads,
                         0,
                         0,
                         greedy,
                         {},
                         loaded.observations.data(),
                         loaded.active.data(),
                         loaded.masks.data(),
                         loaded.actions.data(),
                         nullptr});
    const std::vector<int> actions = loaded.actions.download(*backend);
    reference::Vector found(p.size());
    for (std::size_t i = 0; i < actions.size(); ++i) found.at(actions[i] + i % 2 * 3) += 1.0 / kDraws;
    return found;
  };
  const reference::Vector drawn = shares(false);
  for (std::size_t k = 0; k < p.size(); ++k)
    EXPECT_NEAR(drawn[k], p[k], 4 * std::sqrt(p[k] * (1 - p[k]) / kDraws) + 1e-9);
  const reference::Vector greedy = shares(true);
  EXPECT_NEAR(greedy[std::max_element(p.begin(), p.begin() + 3) - p.begin()], 1, 1e-9);
  EXPECT_NEAR(greedy[std::max_element(p.begin() + 3, p.end()) - p.begin()], 1, 1e-9);
}

TEST_P(Networks, AdamMatchesTheReference) {
  for (const Architecture& architecture : {architectures().front(), architectures().back()}) {
    Problem problem(architecture, 1);
    const auto backend = make_backend();
    const Loaded loaded(*backend, problem, 1);
    const int size = loaded.model.shape().parameters;
    const Buffer<float> first(*backend, size);
    const Buffer<float> second(*backend, size);
    const Buffer<kernels::Schedule> schedule(*backend, std::vector{schedule_with(0.01f)});
    const Buffer<kernels::UpdateSums> sums(*backend, 1);
    reference::Adam adam{0.01, 0.9, 0.99, 1e-5, 2};
    int update = 0;
    for (const float reach : {1.f, 0.01f, 0.1f}) {  // clipped, then not
      std::vector<float> summed = problem.dice.reals(size, -reach, reach);
      reference::Vector mean(summed.begin(), summed.end());
      for (double& value : mean) value /= 10;
      adam.step(problem.network.parameters, mean);
      summed.resize(size + kernels::kLossTerms);
      summed[size + kernels::kSampleCount] = 10;
      const Buffer<float> gradient(*backend, summed);
      loaded.network->optimize({size, loaded.model.view().parameters, gradient.data(), first.data(), second.data(),
                                0.9f, 0.99f, 1e-5f, 2, schedule.data(), update++, sums.data()});
      EXPECT_LT(relative_error(loaded.model.download().parameters, problem.network.parameters, {0, size}), 1e-6);
    }
    EXPECT_EQ(sums.download(*backend).front().terms[kernels::kSampleCount], 30);
  }
}

SHOAL_TEST_ON(Networks, "cpu", "cuda", "cuda_fp32");

}  // namespace
}  // namespace shoal::test
