#include "kernels/device/cuda/launch.cuh"
#include "kernels/sim/launch_plan.h"
#include "kernels/sim/simulator.h"

namespace shoal::kernels {
namespace {

using namespace cuda;

__global__ void uniform_actions_kernel(const __grid_constant__ ActBatch batch) {
  for_each_index(batch.rows(), [&](int row) {
    auto random = batch.noise.stream(row / batch.agents, row % batch.agents);
#pragma unroll 1
    for (int index = 0, first_choice = 0; index < batch.action_size; ++index) {
      batch.set_uniform(row, index, first_choice, random.uniform());
      if (index < batch.heads.count) first_choice += batch.heads.sizes[index];
    }
  });
}

/// State is [tile][field][env][index]. A tile is one block's environments if they fit in shared memory, and else all.
class CudaSimulator final : public Simulator {
 public:
  CudaSimulator(Backend backend, const detail::EnvKernels& kernels, const detail::SimShape& shape, int envs)
      : queue_(CudaQueue::of(backend)),
        kernel_(kernels.cuda),
        plan_(plan_simulation(envs, shape)),
        state_words_(shape.state_words),
        tile_(plan_.staged_words > 0 ? plan_.envs_per_block : envs) {}

  int tile() const override { return tile_; }

  std::size_t state_index(const StateAddress& at) const override {
    const std::size_t tile = at.env / tile_;
    return (tile * state_words_ + at.offset) * tile_ + static_cast<std::size_t>(at.env % tile_) * at.count + at.index;
  }

  void run(const void* env, const detail::SimArgs& args) const override {
    if (queue_.skips_launch()) return;
    const DeviceScope scope(queue_.ordinal());
    check(static_cast<cudaError_t>(kernel_(env, args, plan_, queue_.handle())), "launch the environment's kernel");
  }

  void act_uniformly(const ActBatch& batch) const override {
    launch(queue_, uniform_actions_kernel, grid_for(queue_, batch.rows()), batch);
  }

 private:
  const CudaQueue& queue_;
  detail::CudaKernel* kernel_;
  detail::SimLaunch plan_;
  int state_words_, tile_;
};

}  // namespace

template <>
std::unique_ptr<Simulator> make_simulator<CudaDevice<float>>(Backend backend, const detail::EnvKernels& kernels,
                                                             const detail::SimShape& shape, int envs) {
  return std::make_unique<CudaSimulator>(backend, kernels, shape, envs);
}

}  // namespace shoal::kernels
