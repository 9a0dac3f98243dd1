// A batch beside a program's own use of CUDA. The emulator runs queued work as late as it may, so a missing wait shows.
#include <cuda_runtime.h>

#include "kernels/device/cuda/status.h"
#include "support/fixtures.h"

namespace shoal::test {
namespace {

void ok(cudaError_t status) { kernels::cuda::check(status, "serve the test"); }

class Streams_cuda : public WithGpu {
 protected:
  void SetUp() override {
    WithGpu::SetUp();
    if (!IsSkipped() && !HasFailure()) ok(cudaStreamCreateWithFlags(&own_, cudaStreamNonBlocking));
  }
  void TearDown() override {
    if (own_ != nullptr) ok(cudaStreamDestroy(own_));
  }

  static Config cars(const std::string& device) {
    return Config::parse("{env: {name: mountain_car}, num_envs: 70}").set("device", device);
  }

  template <class T>
  void write(const Array<T>& array, const std::vector<T>& values) const {
    ok(cudaMemcpyAsync(array.data(), values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice, own_));
  }

  std::vector<float> read(const Array<const float>& array) const {
    std::vector<float> values(array.size());
    ok(cudaMemcpyAsync(values.data(), array.data(), values.size() * sizeof(float), cudaMemcpyDeviceToHost, own_));
    ok(cudaStreamSynchronize(own_));
    return values;
  }

  cudaStream_t own_ = nullptr;
};

TEST_F(Streams_cuda, ABatchWorksOnItsCallersStream) {
  Batch expected(cars("cpu"));
  Batch batch(cars("cuda:0"), {.stream = own_});
  EXPECT_EQ(batch.stream(), own_);
  const std::vector<float> start = Dice(1).reals(140, -0.05f, 0.05f);
  const std::vector<int> actions(70, 2);
  std::vector<std::uint8_t> mask(70);
  mask[3] = 1;

  const Array<float> state = batch.state<float>("state");
  write(state, start);
  batch.set_state("state", state);
  write(batch.discrete_actions(0), actions);
  batch.step();
  write(batch.reset_mask(), mask);
  batch.reset(batch.reset_mask());

  expected.set_state("state", start);
  expected.set_actions(0, actions);
  expected.step();
  expected.reset(mask);
  EXPECT_EQ(read(batch.observations(0)), expected.observations(0).to_host());
  EXPECT_THAT([&] { state.span(); }, refuses<std::invalid_argument>("on a GPU"));
}

TEST_F(Streams_cuda, ABatchHandsItsResultsOver) {
  Batch expected(cars("cpu"));
  Batch batch(cars("cuda:0"));
  for (Batch* each : {&expected, &batch}) {
    each->sample_actions();
    each->step();
  }
  batch.hand_over(own_);
  const Array<const float> on_host = expected.observations(0);
  EXPECT_THAT(read(batch.observations(0)), testing::ElementsAreArray(on_host.span()));
}

TEST_F(Streams_cuda, TheCurrentDeviceIsLeftAsItWas) {
  int count = 0;
  ok(cudaGetDeviceCount(&count));
  if (count < 2) GTEST_SKIP() << "needs two GPUs";
  const auto expect_current = [](int expected) {
    int current = -1;
    ok(cudaGetDevice(&current));
    EXPECT_EQ(current, expected);
  };
  for (const int own : {1, 0}) {
    ok(cudaSetDevice(own));
    const Config config = cars("cuda:" + std::to_string(1 - own)).set("train.rollout_steps", 2);
    {
      Batch batch(config);
      batch.step();
      batch.set_state("state", batch.state<float>("state"));
      batch.observations(0).to_host();
      expect_current(own);
      Trainer trainer(config);
      trainer.iterate();
      trainer.policy();
      expect_current(own);
    }
    expect_current(own);
  }
}

}  // namespace
}  // namespace shoal::test
