#include "kernels/device/cuda/launch.cuh"
#include "kernels/sim/launch_plan.h"
#include "kernels/sim/simulator.h"

namespace shoal::kernels {
namespace {

using namespace cuda;

struct UniformActionsKernel {
  ActBatch batch;

  __device__ __forceinline__ void operator()() const {
    for_each_index(batch.rows(), [&](int row) {
      auto random = batch.noise.stream(row / batch.agents, row % batch.agents);
#pragma unroll 1
      for (int index = 0, first_choice = 0; index < batch.action_size; ++index) {
        batch.set_uniform(row, index, first_choice, random.uniform());
        if (index < batch.heads.count) first_choice += batch.heads.sizes[index];
      }
    });
  }
};

/// State is [tile][run][env][word]. If a block's environments fit in shared memory, they are a tile, and the runs are
/// those of KeptWords. Otherwise the batch is one tile, and each field is a run.
class CudaSimulator final : public Simulator {
 public:
  CudaSimulator(Backend backend, const detail::EnvKernels& kernels, const void* objects, const detail::SimShape& shape,
                int envs)
      : queue_(CudaQueue::of(backend)),
        kernel_(kernels.cuda),
        objects_(objects),
        variants_(backend, kernels.object_bytes * shape.variants.count, static_cast<const std::byte*>(objects)),
        lone_call_(backend, shape.variants.count > 1 ? 1 : 0),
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

  void run(const detail::SimArgs& args) const override {
    const bool has_variants = args.shape.variants.count > 1;
    const auto issue = [this, has_variants](const Command::Table& table) {
      const auto& first = *reinterpret_cast<const detail::SimCall*>(table.first);
      const auto* calls = reinterpret_cast<const detail::SimCall*>(table.on_device);
      if (calls == nullptr && has_variants) {
        lone_call_.upload(queue_, first);
        calls = lone_call_.data();
      }
      check(static_cast<cudaError_t>(kernel_(objects_, first, calls, table.copies, queue_.handle())),
            "launch the environment's kernel");
    };
    queue_.submit({.issue = issue,
                   .signature = {reinterpret_cast<std::intptr_t>(kernel_), plan_.blocks, plan_.threads,
                                 plan_.staged_words, plan_.shared_words()},
                   .arguments = Command::bytes_of(detail::SimCall{variants_.data(), args, plan_}),
                   .needs_table = has_variants});
  }

  void act_uniformly(const ActBatch& batch) const override {
    launch(queue_, grid_for(queue_, batch.rows()), UniformActionsKernel{batch});
  }

 private:
  CudaQueue& queue_;
  detail::CudaKernel* kernel_;
  const void* objects_;
  Buffer<std::byte> variants_;
  Buffer<detail::SimCall> lone_call_;  // for a launch outside any graph
  detail::SimLaunch plan_;
  int state_words_;
  detail::KeptWords kept_;
  int tile_;
};

}  // namespace

template <>
std::unique_ptr<Simulator> make_simulator<CudaDevice<float>>(Backend backend, const detail::EnvKernels& kernels,
                                                             const void* objects, const detail::SimShape& shape,
                                                             int envs) {
  return std::make_unique<CudaSimulator>(backend, kernels, objects, shape, envs);
}
SHOAL_OFFER(make_simulator)

}  // namespace shoal::kernels
