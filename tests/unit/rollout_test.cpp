// The scans over a rollout, against their definitions.
#include <numeric>

#include "kernels/sim/episodes.h"
#include "support/device_calls.h"
#include "support/problem.h"

namespace shoal::test {
namespace {

namespace ppo = engine::ppo;
using kernels::Buffer;

constexpr float kGamma = 0.9f;
constexpr float kLambda = 0.8f;

/// Random episodes of one agent per environment, which terminate, are truncated, or are left early.
struct Episodes {
  Episodes(int rows, int size) : rows(rows), size(size) {
    for (int row = 0; row < rows; ++row) {
      int age = dice.below(frames.time_limit);
      bool present = true;
      for (int step = 0; step < frames.steps; ++step) {
        const int sample = step * rows + row;
        active[sample] = present ? 1 : 0;
        rewards[sample] = present ? dice.real(-1, 1) : 0;
        terminated[sample] = dice.below(10) == 0 ? 1 : 0;
        truncated[sample] = ++age == frames.time_limit ? 1 : 0;
        present = present && dice.below(10) != 0;
        outcomes[sample] =
            !present || terminated[sample] != 0 ? detail::kTerminated : truncated[sample] * detail::kTruncated;
        if (!ends(sample)) continue;
        age = 0;
        present = true;
      }
    }
  }

  bool ends(int sample) const { return terminated[sample] + truncated[sample] > 0; }

  /// The discounted sum of temporal differences up to the end of the agent's episode.
  double advantage(int first_step, int row) const {
    double sum = 0;
    for (int step = first_step; step < frames.steps; ++step) {
      const int sample = step * rows + row;
      const int next_frame = outcomes[sample] == detail::kTruncated ? frames.final_frame(step) : step + 1;
      const double next = outcomes[sample] == detail::kTerminated ? 0 : values[next_frame * rows + row];
      sum += std::pow(kGamma * kLambda, step - first_step) * (rewards[sample] + kGamma * next - values[sample]);
      if (outcomes[sample] != 0) break;
    }
    return sum;
  }

  kernels::Rollout load(DeviceArrays& arrays) const {
    kernels::Rollout rollout{};
    rollout.frames = frames;
    rollout.rows = rows;
    rollout.agents = rollout.action_size = 1;
    rollout.active = arrays.put(active);
    rollout.actions = arrays.put(std::vector<int>(samples));
    rollout.rewards = arrays.put(rewards);
    rollout.outcomes = arrays.put(outcomes);
    rollout.values = arrays.put(values);
    rollout.records = {arrays.put(std::vector<kernels::Records::Unit>(samples))};
    return rollout;
  }

  int rows, size;
  Dice dice{3};
  kernels::Frames frames = kernels::Frames::of_rollout(11, 4);
  std::size_t samples = static_cast<std::size_t>(frames.steps) * rows;
  std::vector<float> observations = dice.reals(samples * size, 99, 101);
  std::vector<float> values = dice.reals(static_cast<std::size_t>(frames.count()) * rows, -2, 2);
  std::vector<float> rewards = std::vector<float>(samples);
  std::vector<std::uint8_t> active = std::vector<std::uint8_t>(samples);
  std::vector<std::uint8_t> outcomes = active, terminated = active, truncated = active;
};

void observe(kernels::Backend backend, const kernels::ActiveRows& rows, kernels::Moments* moments,
             kernels::Normalizer normalizer) {
  const Buffer<kernels::ShiftedSums> sums(backend, rows.size);
  const auto columns = SHOAL_DISPATCH(backend, kernels::make_column_sums)(backend, rows.count, rows.size);
  columns(rows, normalizer.mean, sums.data());
  kernels::apply(backend, kernels::NormalizerUpdate{sums.data(), moments, normalizer, rows.size});
  backend.queue.wait();
}

class Rollouts : public OnDevice {};

TEST_P(Rollouts, AdvantagesFollowTheirDefinition) {
  for (const int rows : {1, 1300}) {
    const auto backend = open_queue();
    Episodes episodes(rows, 1);
    const Buffer<engine::ValueFit> sums(*backend, 1);
    DeviceArrays arrays(*backend);
    const kernels::Rollout rollout = episodes.load(arrays);
    calls_on(*backend)->sum(rows, {rollout, rollout.rewards, kGamma, kLambda}, sums.data());
    const std::vector<ppo::Record> samples = arrays.get(&rollout.records.at<ppo::Record>(0), episodes.samples);
    double count = 0;
    double squares = 0;
    for (int sample = 0; sample < std::ssize(samples); ++sample) {
      if (episodes.active[sample] == 0) continue;
      const double expected = episodes.advantage(sample / rows, sample % rows);
      ASSERT_NEAR(samples[sample].advantage, expected, 1e-5);
      ASSERT_NEAR(samples[sample].value_target, expected + episodes.values[sample], 1e-5);
      count += 1;
      squares += expected * expected;
    }
    EXPECT_EQ(sums.download(*backend).front().count, count);
    EXPECT_NEAR(sums.download(*backend).front().error_squares, squares, 1e-5 * squares);
  }
}

TEST_P(Rollouts, EpisodesAreSummedAcrossRollouts) {
  const auto backend = open_queue();
  Episodes episodes(700, 1);
  DeviceArrays arrays(*backend);
  const kernels::SumEpisodes scan{episodes.frames.steps,
                                  episodes.rows,
                                  1,
                                  arrays.put(episodes.rewards),
                                  arrays.put(episodes.terminated),
                                  arrays.put(episodes.truncated),
                                  arrays.put(std::vector<kernels::RunningEpisode>(episodes.rows))};
  const Buffer<kernels::EpisodeSums> sums(*backend, 1);
  std::vector<double> running(episodes.rows);
  for (int repeat = 0; repeat < 2; ++repeat) {
    SHOAL_DISPATCH(kernels::Backend(*backend), kernels::sum_episodes)(*backend, scan, sums.data());
    double count = 0;
    double reward = 0;
    for (int sample = 0; sample < std::ssize(episodes.rewards); ++sample) {
      running[sample % episodes.rows] += episodes.rewards[sample];
      if (!episodes.ends(sample)) continue;
      count += 1;
      reward += std::exchange(running[sample % episodes.rows], 0);
    }
    EXPECT_EQ(sums.download(*backend).front().count, count);
    EXPECT_NEAR(sums.download(*backend).front().reward, reward, 1e-3);
  }
}

TEST_P(Rollouts, EachEpochShufflesExactlyTheLiveSamples) {
  const auto backend = open_queue();
  Episodes episodes(1500, 1);
  std::vector<int> expected;
  for (int sample = 0; sample < std::ssize(episodes.active); ++sample) {
    if (episodes.active[sample] != 0) expected.push_back(sample);
  }
  const auto calls = calls_on(*backend);
  const Buffer<std::uint8_t> active(*backend, episodes.active);
  const Buffer<int> live(*backend, episodes.samples);
  const Buffer<int> count(*backend, 1);
  const Buffer<int> order(*backend, expected.size());
  const Buffer<int> iteration(*backend, 1);
  calls->select(static_cast<int>(active.size()), active.data(), live.data(), count.data());
  ASSERT_EQ(count.download(*backend).front(), std::ssize(expected));
  std::vector<int> previous = expected;
  for (int epoch = 0; epoch < 2; ++epoch) {
    calls->for_each(static_cast<int>(active.size()),
                    kernels::Shuffle{1, 0, 0, epoch, iteration.data(), live.data(), count.data(), order.data()});
    std::vector<int> shuffled = order.download(*backend);
    EXPECT_LT(std::inner_product(shuffled.begin(), shuffled.end(), previous.begin(), 0, std::plus(), std::equal_to()),
              10);
    previous = shuffled;
    std::sort(shuffled.begin(), shuffled.end());
    EXPECT_EQ(shuffled, expected);
  }
}

TEST_P(Rollouts, TheNormalizerTracksAllLiveObservationsSoFar) {
  for (const int size : {3, 300}) {
    const auto backend = open_queue();
    const Buffer<float> mean(*backend, size);
    const Buffer<float> scale(*backend, size);
    const Buffer<kernels::Moments> moments(*backend, std::vector<kernels::Moments>(size));
    std::vector<double> seen;  // of the observation's last value
    for (const int rows : {5, 200, 40}) {
      Episodes episodes(rows, size);

      for (std::size_t sample = 0; sample < episodes.samples; ++sample) {
        if (episodes.active[sample] != 0) seen.push_back(episodes.observations[(sample + 1) * size - 1]);
      }
      DeviceArrays arrays(*backend);
      observe(
          *backend,
          {static_cast<int>(episodes.samples), size, arrays.put(episodes.observations), arrays.put(episodes.active)},
          moments.data(), {mean.data(), scale.data(), 10});
    }
    const double expected_mean = std::accumulate(seen.begin(), seen.end(), 0.0) / static_cast<double>(seen.size());
    double variance = 0;
    for (const double value : seen) variance += std::pow(value - expected_mean, 2) / static_cast<double>(seen.size());
    EXPECT_NEAR(mean.download(*backend).back(), expected_mean, 1e-4);
    EXPECT_NEAR(scale.download(*backend).back(), 1 / std::sqrt(variance), 1e-3);
  }
}

TEST_P(Rollouts, TheNormalizerIsRightFarFromZeroAndSparesConstantsAndRareFlags) {
  constexpr int kRows = 20'000;
  Dice dice(5);
  std::vector<float> values;
  for (int row = 0; row < kRows; ++row) {
    values.insert(values.end(), {101'325.f + static_cast<float>(row % 7 % 2), 1e4f + dice.real(-1, 1), 101'325.3f, 0,
                                 row == 77 ? 1.f : 0.f, dice.real(-1e-3f, 1e-3f), dice.real(-1e-6f, 1e-6f)});
  }
  const std::vector<double> variances{12.0 / 49, 1.0 / 3, 1, 1, 1.0 / 25, 1e-6 / 3, 1e-12 / 3};
  const auto size = static_cast<int>(variances.size());
  const auto backend = open_queue();
  const Buffer<float> observed(*backend, values);
  const Buffer<float> mean(*backend, size);
  const Buffer<float> scale(*backend, size);
  const Buffer<kernels::Moments> moments(*backend, std::vector<kernels::Moments>(size));
  for (int rollout = 0; rollout < 2; ++rollout) {
    observe(*backend, {kRows, size, observed.data()}, moments.data(), {mean.data(), scale.data(), 10});
    for (int input = 0; input < size; ++input)
      EXPECT_NEAR(scale.download(*backend)[input] * std::sqrt(variances[input] + 1e-8), 1, 0.015) << input;
  }
}

SHOAL_TEST_ON(Rollouts, "cpu", "cuda");

}  // namespace
}  // namespace shoal::test
