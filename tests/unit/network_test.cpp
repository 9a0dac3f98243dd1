// Each back end's stochastic policies against the double-precision reference.
#include <numeric>

#include "kernels/fused/networks.h"
#include "support/loaded_problem.h"
#include "support/reference_layers.h"

namespace shoal::test {
namespace {

namespace ppo = engine::ppo;
using engine::Architecture;
using kernels::Activation;

constexpr reference::Coefficients kCoefficients{0.2, 0.05, 0.7};

/// Every instantiation of the fused kernels, and shapes that only the general paths take.
std::vector<Architecture> feed_forward() {
  return {{18, {5}, layers({64, 64}), Activation::kTanh},
          {3, {11, 11}, layers({20, 7}), Activation::kRelu},
          {50, {3, 5}, layers({64, 33}), Activation::kTanh},
          {64, {2, 29, 1}, layers({48, 64}), Activation::kRelu},
          {128, {9}, layers({64, 50}), Activation::kTanh},
          {18, {5}, layers({128, 128}), Activation::kTanh},
          {33, {16, 3}, layers({65, 20}), Activation::kRelu},
          {121, {2, 30}, layers({128, 100}), Activation::kTanh},
          {90, {7}, layers({40, 64}), Activation::kRelu},
          {71, {21, 21}, layers({256, 256}), Activation::kRelu},
          {128, {60, 4}, layers({37, 201}), Activation::kTanh},
          {.observation_size = 9, .actor = layers({130, 9}), .continuous_size = 20, .low = {0}, .high = {1}},
          {.observation_size = 18, .choices = {5}, .actor = layers({144, 70}), .agent_ids = 5, .state_size = 54},
          {5, {100}, layers({300, 260}), Activation::kTanh},
          {7, {4}, layers({}), Activation::kTanh},
          {70, {40, 3}, layers({100}), Activation::kRelu},
          {9, {6}, layers({17, 130, 24}), Activation::kTanh},
          {.observation_size = 3, .continuous_size = 1, .low = {-2}, .high = {2}},
          {.observation_size = 21, .actor = layers({30, 40}), .continuous_size = 15, .low = {0}, .high = {1}},
          {.observation_size = 5,
           .actor = layers({19}),
           .continuous_size = 3,
           .low = {0},
           .high = {1},
           .shared_layers = true},
          {.observation_size = 11, .choices = {3, 4}, .agent_ids = 5, .shared_layers = true},
          {.observation_size = 8, .choices = {3, 4}, .continuous_size = 2, .low = {-1, 0}, .high = {1, 9}},
          {.observation_size = 8, .choices = {5}, .actor = layers({24}), .continuous_size = 3, .low = {0}, .high = {1}},
          {.observation_size = 6, .choices = {5}, .agent_ids = 5, .state_size = 30},
          {.observation_size = 18, .choices = {5}, .actor = layers({}), .state_size = 3},
          {.observation_size = 18, .choices = {5}, .state_size = 54},
          {.observation_size = 7, .choices = {5}, .agent_ids = 5},
          {.observation_size = 30, .choices = {5}, .state_size = 11, .critic_ids = 5},
          {12, {4}, layers({160, 128}), Activation::kTanh}};
}

std::vector<Architecture> recurrent() {
  return {{.observation_size = 9, .choices = {3, 4}, .actor = layers({20}, 24)},
          {.observation_size = 4,
           .actor = layers({}, 8),
           .continuous_size = 2,
           .low = {-1},
           .high = {3},
           .shared_layers = true},
          {.observation_size = 6,
           .choices = {5},
           .actor = layers({12, 9}, 16),
           .activation = Activation::kRelu,
           .agent_ids = 5,
           .state_size = 13},
          {.observation_size = 41,
           .choices = {2, 18},
           .actor = {{"dense", {35}}, {"lstm", {16}}, {"gru", {8}}, {"dense", {21}}},
           .state_size = 9,
           .critic_ids = 5}};
}

/// More units than the warps of a block take at once, and more than the fused kernels take at all.
std::vector<Architecture> wide_recurrent() { return {{3, {4}, layers({}, 136)}, {3, {4}, layers({}, 264)}}; }

struct UpdateOptions {
  int sequence_steps = 0;  // 0 for the whole rollout
  int forced_percent = 0;
  double value_clip = 0;
};

/// Cuts the problem's sequences into shorter ones, in the order that NetworkLoad gives them.
std::vector<reference::Sequence> cut(const Problem& problem, int length) {
  std::vector<reference::Sequence> parts;
  for (int first = 0; first < problem.frames.steps; first += length) {
    for (const reference::Sequence& whole : problem.sequences) {
      const auto samples = whole.samples.begin();
      parts.push_back(
          {{samples + first, samples + std::min(first + length, problem.frames.steps)}, whole.hidden_state});
      if (first == 0) continue;
      parts.back().hidden_state = problem.network.run(whole)[first - 1].hidden_state;
      for (reference::Vector& state : parts.back().hidden_state) {
        if (samples[first - 1].ends) std::ranges::fill(state, 0);
      }
    }
  }
  return parts;
}

/// The layer alone, twice with another between, and in only one of the nets, with each activation and with widths that
/// need padding. A layer that reads the observation's structure stands first, beside ids and a state.
std::vector<Architecture> networks_around(const kernels::LayerKind& kind) {
  const auto sized = [&](int size) {
    kernels::LayerSpec layer{kind.name};
    for (const kernels::LayerOption& option : kind.options)
      layer.options.push_back(option.fallback > 0 ? option.fallback : kernels::round_up(size, option.multiple));
    return layer;
  };
  const kernels::LayerSpec dense{"dense", {11}};
  if (kind.reads == kernels::LayerKind::kImage) {
    const kernels::LayerSpec strided{kind.name, {9, 4, 2}};
    return {{.observation_size = 12, .choices = {3}, .actor = {sized(2)}, .observation_shape = {3, 2, 2}},
            {.observation_size = 35,
             .choices = {2, 3},
             .actor = {sized(19), strided, dense},
             .activation = Activation::kGelu,
             .agent_ids = 5,
             .observation_shape = {5, 7}},
            {.observation_size = 60,
             .choices = {4},
             .actor = {strided, {"layer_norm"}, sized(8), {"gru", {8}}},
             .activation = Activation::kRelu,
             .agent_ids = 5,
             .state_size = 6,
             .observation_shape = {4, 5, 3}}};
  }
  if (kind.reads == kernels::LayerKind::kEntities) {
    return {{.observation_size = 8, .choices = {3}, .actor = {sized(7)}, .entity_sets = {{1, 3, 2, 1}}},
            {.observation_size = 18, .choices = {2, 3}, .actor = {sized(19), dense}, .entity_sets = {{0, 2, 9}}},
            {.observation_size = 40,
             .choices = {4},
             .actor = {sized(16), {"gru", {8}}},
             .agent_ids = 5,
             .state_size = 6,
             .entity_sets = {{2, 4, 3, 0}, {17, 2, 10, 9}}}};
  }
  return {{5, {3}, {sized(7)}, Activation::kTanh},
          {6, {2, 3}, {sized(19), dense, sized(5)}, Activation::kGelu},
          {9, {4}, {dense, sized(40), {"relu"}, dense}, Activation::kElu, {dense}},
          {3, {4}, {{"elu"}, dense, {"linear"}}, Activation::kTanh, {dense, {"gelu"}, sized(13), sized(9), {"tanh"}}}};
}

TEST(Reference, GradientMatchesFiniteDifferences) {
  for (const Architecture& architecture :
       {Architecture{5, {3, 4}, layers({6, 7}), Activation::kTanh},
        Architecture{4, {5}, layers({9}), Activation::kRelu}, recurrent()[1],
        Architecture{
            .observation_size = 2, .choices = {3}, .actor = layers({3}, 8), .agent_ids = 2, .state_size = 3}}) {
    SCOPED_TRACE(describe(architecture));
    const Problem problem(architecture, 4, 5);
    expect_slopes(problem.network,
                  [&](const reference::Network& network) { return network.loss(problem.sequences, kCoefficients); });
  }
}

TEST(Reference, EveryLayersGradientMatchesFiniteDifferences) {
  for (const kernels::LayerKind& kind : kernels::layer_kinds()) {
    ASSERT_TRUE(reference::layer_formulas().contains(kind.name))
        << "add " << kind.name << " to support/reference_layers.cpp";
    const Problem problem(networks_around(kind).front(), 2, 3);
    expect_slopes(problem.network,
                  [&](const reference::Network& network) { return network.loss(problem.sequences, kCoefficients); });
  }
}

class Networks : public OnDeviceWithProblems {
 protected:
  /// Checks the last of `minibatches` over a shuffled part of the rows, with normalised advantages and values.
  static void expect_gradient(const Architecture& architecture, int rows, int live, int minibatches, int steps = 1,
                              UpdateOptions options = {}) {
    SCOPED_TRACE(describe(architecture));
    Problem problem(architecture, rows, steps, options.forced_percent);
    const std::vector<reference::Sequence> sequences =
        cut(problem, options.sequence_steps > 0 ? options.sequence_steps : steps);
    Loaded loaded(problem, kernels::divide_up(static_cast<int>(sequences.size()), minibatches), options.sequence_steps);
    std::vector<int> order(sequences.size());
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), problem.dice.engine());
    std::vector<reference::Sequence> chosen;
    for (int i = live * (minibatches - 1) / minibatches; i < live; ++i) {
      for (reference::Sample& sample : chosen.emplace_back(sequences[order[i]]).samples) {
        sample.old_value = (sample.value_target - sample.advantage + 1) / 1.5;
        sample.advantage = (sample.advantage - 0.25) / 2;
        sample.value_target = (sample.value_target + 1) / 1.5;
      }
    }
    reference::Coefficients coefficients = kCoefficients;
    coefficients.value_clip = options.value_clip;
    reference::Vector expected = problem.network.loss(chosen, coefficients).gradient;
    std::ranges::replace_if(
        expected, [](double value) { return std::abs(value) < 1e-12; }, 0);  // the tape's rounding

    DeviceArrays& arrays = loaded.arrays;
    for (const int net : {kernels::kActor, kernels::kCritic}) {
      std::vector<float> states;
      for (const reference::Sequence& sequence : sequences)
        std::ranges::copy(sequence.hidden_state[net], std::back_inserter(states));
      if (net == kernels::kCritic) std::ranges::fill(states, 9);  // the network must find these itself
      loaded.rollout.first_hidden_state[net] = arrays.put(states);
    }
    float* gradient = arrays.put(std::vector<float>(expected.size()));
    loaded.record();
    const auto compute_gradient =
        SHOAL_DISPATCH(loaded.backend, kernels::make_gradient, ppo::Loss)(loaded.backend, *loaded.network);
    const ppo::Loss loss{
        .scheduled = arrays.put<ppo::Scheduled>({{0, kCoefficients.clip, kCoefficients.entropy_weight,
                                                  kCoefficients.value_weight, static_cast<float>(options.value_clip)}}),
        .advantages = arrays.put<engine::ValueFit>({{4, 4 * 0.25, 4 * (4 + 0.25 * 0.25), 0, 0}}),
        .value_scale = arrays.put<engine::ValueScale>({{-1, 1.5}})};
    for (const int index : {0, minibatches - 1})  // the first must leave no trace in the second
      compute_gradient(loaded.rollout, {arrays.put(order), arrays.put<int>({live}), index, minibatches}, loss,
                       gradient);
    const std::vector<float> actual = arrays.get(gradient, expected.size());
    const double tolerance = gradient_tolerance(loaded.network->description(), architecture);
    const kernels::NetworkShape& shape = problem.network.shape;
    expect_close_by_tensor(shape.table, {0, shape.parameters()}, actual, expected, tolerance);
    for (std::size_t term = shape.parameters(); term < expected.size(); ++term) {
      EXPECT_NEAR(actual[term], expected[term],
                  tolerance / 4 * std::max(std::abs(expected[term]), static_cast<double>(chosen.size() * steps)));
    }
  }

  /// Acts through the rollout, and then values it.
  static void expect_outputs(const Architecture& architecture, int rows, int steps) {
    SCOPED_TRACE(describe(architecture));
    Problem problem(architecture, rows, steps);
    Loaded loaded(problem, 0);
    std::vector<float> log_probs;
    for (int step = 0; step < steps; ++step) {
      const kernels::ActBatch batch = loaded.act_batch(step);
      loaded.network->act(batch);
      std::ranges::copy(loaded.arrays.get(batch.log_probs, rows), std::back_inserter(log_probs));
      const reference::Vector taken = loaded.taken(batch);
      auto next = taken.begin();
      for (reference::Sequence& sequence : problem.sequences) {
        for (double& value : sequence.samples[step].action) value = *next++;
      }
    }
    loaded.network->estimate_values(loaded.rollout);
    const std::vector<float> values = loaded.arrays.get(loaded.rollout.values, loaded.rollout.observation_count());
    const kernels::NetworkShape& shape = problem.network.shape;
    const bool is_recurrent = shape.is_recurrent();
    std::vector<std::vector<float>> carried;  // by net
    carried.reserve(shape.net_count());
    for (int net = 0; net < shape.net_count(); ++net)
      carried.push_back(loaded.arrays.get(loaded.rollout.hidden_state[net],
                                          std::size_t{1} * rows * shape.nets[net].hidden_state_size));

    std::map<std::string, std::array<reference::Vector, 2>> pairs;
    const auto compare = [&](const std::string& what, double actual, double expected) {
      pairs[what][0].push_back(actual);
      pairs[what][1].push_back(expected);
    };
    for (int row = 0; row < rows; ++row) {
      reference::Sequence sequence = problem.sequences[row];
      sequence.samples.push_back(problem.observed(steps, row));
      const std::vector<reference::Verdict> verdicts = problem.network.run(sequence);
      for (int step = 0; step < steps; ++step) {
        const int sample = step * rows + row;
        if (sequence.samples[step].live) compare("log-probabilities", log_probs[sample], verdicts[step].log_prob);
        compare("values", values[sample], verdicts[step].value);
        if (!is_recurrent || problem.outcomes[sample] != detail::kTruncated) continue;
        const int frame = problem.frames.final_frame(step);
        compare("final values", values[frame * rows + row],
                problem.network.run({{problem.observed(frame, row)}, verdicts[step].hidden_state}).front().value);
      }
      if (is_recurrent) compare("last values", values[steps * rows + row], verdicts[steps].value);
      for (int net = 0; net < shape.net_count(); ++net) {
        const reference::Vector& last = verdicts[steps - 1].hidden_state[net];
        for (std::size_t i = 0; i < last.size(); ++i)
          compare("carried state", carried[net][row * last.size() + i], sequence.samples[steps - 1].ends ? 0 : last[i]);
      }
    }
    EXPECT_EQ(pairs.size(), is_recurrent ? 5 : 2);
    for (const auto& [what, pair] : pairs) {
      EXPECT_LT(relative_error(pair[0], pair[1], {0, static_cast<int>(pair[0].size())}), loaded.tolerance()) << what;
    }
  }
};

TEST_P(Networks, GradientsMatchTheReference) {
  for (const Architecture& architecture : feed_forward()) expect_gradient(architecture, 640, 610, 2);
}

TEST_P(Networks, GradientsThroughTimeMatchTheReference) {
  for (const Architecture& architecture : recurrent()) expect_gradient(architecture, 45, 45, 2, 11);
  for (const int rows : {3, 13, 150}) expect_gradient(recurrent().front(), rows, rows, 1, rows == 3 ? 1 : 3);
  for (const Architecture& architecture : wide_recurrent()) expect_gradient(architecture, 3, 3, 1, 3);
}

TEST_P(Networks, GradientsThroughShorterSequencesMatchTheReference) {
  for (const Architecture& architecture : recurrent())
    expect_gradient(architecture, 20, 60, 2, 11, {.sequence_steps = 4});
  expect_gradient(recurrent().front(), 20, 60, 1, 3, {.sequence_steps = 1});
}

TEST_P(Networks, AgentsWithoutAChoiceChangeNoGradient) {
  for (const int percent : {60, 97, 100}) {
    for (const Activation activation : {Activation::kTanh, Activation::kGelu})
      expect_gradient({7, {3, 4}, layers({20, 9}), activation}, 500, 500, 1, 1, {.forced_percent = percent});
    expect_gradient({.observation_size = 4, .choices = {2, 3}, .continuous_size = 1, .low = {0}, .high = {1}}, 200, 200,
                    1, 1, {.forced_percent = percent});
    expect_gradient(recurrent().front(), 30, 30, 1, 15, {.forced_percent = percent});
    expect_gradient(recurrent().back(), 20, 60, 1, 11, {.sequence_steps = 4, .forced_percent = percent});
  }
}

TEST_P(Networks, AClippedValueLossMatchesTheReference) {
  for (const Architecture& architecture : {feed_forward().front(), feed_forward().back()})
    expect_gradient(architecture, 300, 300, 1, 1, {.value_clip = 0.3});
}

TEST_P(Networks, EveryLayerMatchesTheReferenceWhereverItStands) {
  for (const kernels::LayerKind& kind : kernels::layer_kinds()) {
    for (const Architecture& architecture : networks_around(kind)) {
      const int steps = kernels::NetworkShape(architecture).is_recurrent() ? 7 : 1;
      expect_gradient(architecture, 140 / steps, 140 / steps, 2, steps);
      expect_outputs(architecture, 140 / steps, steps);
    }
  }
}

/// These have the sizes of the fused kernels, which must pass over any that they cannot run.
TEST_P(Networks, NoLayerRunsAsAnother) {
  const kernels::LayerSpec dense{"dense", {64}};
  for (const Architecture& architecture :
       std::vector<Architecture>{{18, {5}, {dense, dense}, Activation::kGelu},
                                 {18, {5}, {dense, dense}, Activation::kElu},
                                 {18, {5}, {dense, {"relu"}, dense}, Activation::kTanh},
                                 {18, {5}, {dense, dense, {"linear"}}, Activation::kTanh},
                                 {18, {5}, {dense, {"layer_norm"}, dense}, Activation::kTanh},
                                 {18, {5}, {dense, dense}, Activation::kTanh, layers({100, 33})},
                                 {18, {5}, {dense, dense}, Activation::kRelu, {dense, {"tanh"}, dense, {"tanh"}}},
                                 {18, {5}, {dense, dense}, Activation::kTanh, layers({300})},
                                 {18, {5}, layers({9}), Activation::kTanh, {dense, dense, {"elu"}}}}) {
    expect_gradient(architecture, 640, 610, 1);
    expect_outputs(architecture, 100, 1);
  }
}

TEST_P(Networks, GradientsHoldForAnyMinibatchSize) {
  for (const Architecture& architecture : {feed_forward().front(), Architecture{3, {33}, layers({16, 8})}}) {
    for (const int count : {1, 17, 128, 1700}) expect_gradient(architecture, count, count, 1);
    expect_gradient(architecture, 300, 0, 3);
  }
}

TEST_P(Networks, GradientsHoldOverSeveralChunksOfAWideNetwork) {
  expect_gradient({2, {2}, layers({kernels::kMaxWidth}), Activation::kTanh}, on_gpu() ? 1030 : 50, on_gpu() ? 1030 : 50,
                  1);
}

TEST_P(Networks, ValuesAndLogProbabilitiesMatchTheReference) {
  for (const Architecture& architecture : feed_forward()) expect_outputs(architecture, 150, 1);
}

TEST_P(Networks, TheHiddenStateIsCarriedClearedAndUsedAtATruncation) {
  for (const Architecture& architecture : recurrent()) expect_outputs(architecture, 70, 11);
  expect_outputs(wide_recurrent().front(), 9, 5);
}

SHOAL_TEST_ON(Networks, "cpu", "cpu_bf16", "cuda", "cuda_fp32");

}  // namespace
}  // namespace shoal::test
