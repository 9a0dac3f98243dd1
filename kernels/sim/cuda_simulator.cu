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

/// State is [tile][run][env][word]. If a block's environments fit in shared memory, they are a tile, and the runs are
/// those of KeptWords. Otherwise the batch is one tile, and each field is a run.
class CudaSimulator final : public Simulator {
 public:
  CudaSimulator(Backend backend, const detail::EnvKernels& kernels, const detail::SimShape& shape, int envs)
      : queue_(CudaQueue::of(backend)),
        kernel_(kernels.cuda),
        plan_(plan_simulation(envs, shape)),
        state_words_(shape.state_words),
        kept_(plan_.staged_words > 0 ? shape.kept : detail::KeptWords{}),
        tile_(plan_.staged_words > 0 ? plan_.envs_per_block : envs) {}

  int tile() const override { return tile_; }

  std::size_t state_index(const StateAddress& at) const override {
    IndexRange run{at.offset, at.offset + at.count};
    for (int index = 0; index < kept_.runs; ++index) {
      if (kept_.begin[index] <= at.offset) run = {kept_.begin[index], kept_.end[index]};
    }
    const std::size_t tile = at.env / tile_, env = at.env % tile_;
    return (tile * state_words_ + run.begin) * tile_ + env * run.size() + (at.offset - run.begin) + at.index;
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
  int state_words_;
  detail::KeptWords kept_;
  int tile_;
};

}  // namespace

template <>
std::unique_ptr<Simulator> make_simulator<CudaDevice<float>>(Backend backend, const detail::EnvKernels& kernels,
                                                             const detail::SimShape& shape, int envs) {
  return std::make_unique<CudaSimulator>(backend, kernels, shape, envs);
}

}  // namespace shoal::kernels
