// What changes a network's weights: Adam, and the rescaling of values.
#include "kernels/nn/adam.h"
#include "support/device_calls.h"
#include "support/loaded_problem.h"

namespace shoal::test {
namespace {

namespace ppo = engine::ppo;
using engine::Architecture;

class Optimizer : public OnDeviceWithProblems {};

TEST_P(Optimizer, RescalingValuesKeepsWhatTheCriticPredicts) {
  const Problem problem(
      {.observation_size = 4, .choices = {3}, .actor = layers({9}), .shared_layers = true, .normalize_values = true},
      1);
  Loaded loaded(problem, 0);
  engine::Model& model = loaded.model;
  const engine::ValueFit targets{10, 0, 0, 10 * 50, 10 * (50 * 50 + 7 * 7)};
  calls_on(loaded.backend)
      ->for_each(1, ppo::RescaleValues{loaded.arrays.put<engine::ValueFit>({targets}), model.value_moments(),
                                       model.value_scale(), model.parameters().values, model.shape().nets[0].head});
  const engine::PolicyWeights after = model.download();
  EXPECT_EQ(after.values.mean, 50);
  EXPECT_EQ(after.values.variance, 49);
  const reference::Verdict before = problem.network.run(problem.sequences.front()).front();
  const reference::Verdict now =
      reference::Network(after.architecture, after.parameters).run(problem.sequences.front()).front();
  EXPECT_NEAR(50 + 7 * now.value, before.value, 1e-4);
  EXPECT_EQ(now.outputs, before.outputs);
}

TEST_P(Optimizer, AnUntrainedCriticStartsFromTargetsThatAreFarFromZero) {
  const Problem problem({.observation_size = 4, .choices = {3}, .normalize_values = true}, 1);
  Loaded loaded(problem, 0);
  engine::Model& model = loaded.model;
  calls_on(loaded.backend)
      ->for_each(1, ppo::RescaleValues{loaded.arrays.put<engine::ValueFit>({{10, 0, 0, 10 * 1e5, 10 * (1e10 + 1)}}),
                                       model.value_moments(), model.value_scale(), model.parameters().values,
                                       model.shape().nets[kernels::kCritic].head});
  EXPECT_EQ(model.download().values.mean, 1e5);
  EXPECT_EQ(model.download().parameters, problem.weights.parameters);
}

TEST_P(Optimizer, AdamMatchesTheReference) {
  for (const Architecture& architecture : {Architecture{18, {5}}, Architecture{12, {4}, layers({160, 128})}}) {
    Problem problem(architecture, 1);
    Loaded loaded(problem, 1);
    DeviceArrays& arrays = loaded.arrays;
    const int size = loaded.model.shape().parameters();
    float* first = arrays.put(std::vector<float>(size));
    float* second = arrays.put(std::vector<float>(size));
    auto* sums = arrays.put(std::vector<kernels::UpdateSums>(1));
    reference::Adam adam{0.01, 0.9, 0.99, 1e-5, 2};
    int update = 0;
    for (const float reach : {1.f, 0.01f, 0.1f}) {  // clipped, then not
      std::vector<float> summed = problem.dice.reals(size, -reach, reach);
      reference::Vector mean(summed.begin(), summed.end());
      for (double& value : mean) value /= 10;
      adam.step(problem.network.parameters, mean);
      summed.resize(size + kernels::kLossTerms);
      summed[size + kernels::kSampleCount] = 10;
      const kernels::AdamStep step{size,
                                   loaded.model.parameters().values,
                                   arrays.put(summed),
                                   first,
                                   second,
                                   {0.9f, 0.99f, 1e-5f, 2},
                                   arrays.put<kernels::AdamSchedule>({{0.01f, 0}}),
                                   update++,
                                   sums};
      SHOAL_DISPATCH(loaded.backend, kernels::take_adam_step)(loaded.backend, step, loaded.model.parameters());
      EXPECT_LT(relative_error(loaded.model.download().parameters, problem.network.parameters, {0, size}), 1e-6);
    }
    EXPECT_EQ(arrays.get(sums, 1).front().terms[kernels::kSampleCount], 30);
  }
}

SHOAL_TEST_ON(Optimizer, "cpu", "cuda", "cuda_fp32");

}  // namespace
}  // namespace shoal::test
