#include "kernels/device/cpu/cpu_queue.h"
#include "kernels/sim/simulator.h"

namespace shoal::kernels {
namespace {

/// State is [chunk][word][lane], where a chunk is one environment or a vector of them.
class CpuSimulator final : public Simulator {
 public:
  CpuSimulator(Backend backend, const detail::EnvKernels& kernels, const void* objects, const detail::SimShape& shape)
      : threads_(cpu::threads_of(backend)),
        kernels_(kernels),
        objects_(objects),
        state_words_(shape.state_words),
        workspace_(round_up(detail::workspace_words(shape), cpu::kCacheLine / sizeof(float))),
        workspaces_(backend, workspace_ * threads_) {}

  int tile() const override { return kernels_.lanes; }

  std::size_t state_index(const StateAddress& at) const override {
    const std::size_t chunk = at.env / tile();
    return (chunk * state_words_ + at.offset + at.index) * tile() + at.env % tile();
  }

  void run(const detail::SimArgs& args) const override {
    cpu::parallel_ranges(threads_, divide_up(args.envs, tile()), grain(args.shape), [&](IndexRange chunks, int thread) {
      kernels_.cpu(objects_, args, chunks.begin, chunks.end, workspaces_.data() + thread * workspace_);
    });
  }

  void act_uniformly(const ActBatch& batch) const override {
    cpu::parallel_ranges(threads_, batch.rows(), 512, [&](IndexRange rows, int) { cpu::act_uniformly(batch, rows); });
  }

 private:
  /// The fewest chunks that are worth waking a thread for, by their agents or by the values that those observe.
  int grain(const detail::SimShape& shape) const {
    constexpr int kAgents = 64, kValues = 16384;
    const int agents = std::min(kAgents, divide_up(kValues, tile() * std::max(shape.largest_observation, 1)));
    return divide_up(agents, shape.agents);
  }

  int threads_;
  detail::EnvKernels kernels_;
  const void* objects_;
  int state_words_;
  std::size_t workspace_;
  Buffer<float> workspaces_;  // by thread
};

}  // namespace

template <>
std::unique_ptr<Simulator> make_simulator<CpuDevice>(Backend backend, const detail::EnvKernels& kernels,
                                                     const void* objects, const detail::SimShape& shape, int /*envs*/) {
  return std::make_unique<CpuSimulator>(backend, kernels, objects, shape);
}

}  // namespace shoal::kernels
