#include "cpu/cpu_backend.h"

#include <fmt/format.h>

#include <chrono>
#include <cstdlib>
#include <stdexcept>

#include "cpu/network.h"
#include "cpu/optimizer.h"
#include "cpu/parallel.h"
#include "cpu/rollout_kernels.h"
#include "cpu/uniform_actions.h"

namespace shoal::kernels::cpu {
namespace {

constexpr std::size_t kCacheLine = 64;

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(int threads) : threads_(threads) {}

  int ordinal() const override { return -1; }
  void* stream() const override { return nullptr; }

  std::shared_ptr<void> allocate(std::size_t bytes) override {
    std::size_t space = bytes + 2 * kCacheLine;
    void* start = std::calloc(space, 1);
    if (start == nullptr) {
      throw std::runtime_error(
          fmt::format("out of memory, with {} MB more to allocate; lower num_envs or train.rollout_steps",
                      divide_up(bytes, 1 << 20)));
    }
    std::shared_ptr<void> owner(start, &std::free);
    return {owner, std::align(kCacheLine, bytes, start, space)};
  }

  void zero(void* memory, std::size_t bytes) override { std::memset(memory, 0, bytes); }
  void upload(void* to, const void* from, std::size_t bytes) override { std::memcpy(to, from, bytes); }
  void download(void* to, const void* from, std::size_t bytes) override { std::memcpy(to, from, bytes); }
  void wait() override {}

  void copy(const RowCopy& copy) override {
    for (int row = 0; row < copy.rows; ++row) {
      std::memcpy(static_cast<int*>(copy.to) + row * copy.to_stride,
                  static_cast<const int*>(copy.from) + row * copy.from_stride, copy.width * sizeof(int));
    }
  }

  void copy_words(const WordCopy& copy) override {
    for (int i = 0; i < copy.count; ++i) copy.to[copy.to_index[i]] = copy.from[copy.from_index[i]];
  }

  void find_not_finite(const ObservedRows& rows, int* found) override {
    int any = 0;
    detail::vectorized([&] {
      for (int row = 0; row < rows.count; ++row) {
        if (!rows.counts(row)) continue;
        const float* values = rows.values + static_cast<std::size_t>(row) * rows.size;
        for (int i = 0; i < rows.size; ++i) any |= shoal::abs(values[i]) < kInfinity ? 0 : 1;
      }
    });
    *found |= any;
  }

  void add(float* total, const float* more, int size) override { add_slices(threads_, more, 1, 0, size, total); }
  void add(double* total, const double* more, int size) override {
    for (int i = 0; i < size; ++i) total[i] += more[i];
  }

  std::function<void()> record(std::function<void()> work) override {
    return [threads = threads_, work] { with_threads(threads, work); };
  }

  void switch_stage(StageClock* clock, Stage stage) override {
    clock->switch_to(stage, std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count());
  }

  int state_tile(const detail::EnvKernels& kernels, const detail::SimShape&, int) const override {
    return kernels.lanes;
  }

  std::size_t state_index(const StateAddress& at) const override {
    const std::size_t chunk = at.env / at.tile;
    return (chunk * at.state_words + at.offset + at.index) * at.tile + at.env % at.tile;
  }

  void simulate(const detail::EnvKernels& kernels, const void* env, const detail::SimArgs& args) override {
    const std::size_t workspace =
        round_up(detail::workspace_words(args.shape, kernels.lanes), kCacheLine / sizeof(float));
    if (workspaces_.size() < workspace * threads_) workspaces_ = Buffer<float>(*this, workspace * threads_);
    const int grain = divide_up(64, args.shape.agents);  // chunks that take longer than waking a thread
    parallel_ranges(threads_, divide_up(args.envs, kernels.lanes), grain, [&](IndexRange chunks, int thread) {
      kernels.cpu(env, args, chunks.begin, chunks.end, workspaces_.data() + thread * workspace);
    });
  }

  void act_uniformly(const ActBatch& batch) override {
    parallel_ranges(threads_, batch.rows(), 512, [&](IndexRange rows, int) { cpu::act_uniformly(batch, rows); });
  }

  std::unique_ptr<Network> make_network(Backend& memory, const NetworkShape& shape, ModelView model,
                                        NetworkLoad load) override {
    if (shape.gru_size > 0) return make_recurrent_network(memory, threads_, shape, model, load);
    return cpu::make_network(memory, threads_, shape, model, load);
  }

  std::unique_ptr<DdpgKernels> make_ddpg_kernels(Backend& memory, const NetworkShape& shape,
                                                 const DdpgView& view) override {
    return cpu::make_ddpg_kernels(memory, threads_, shape, view);
  }

  std::unique_ptr<RolloutKernels> make_rollout_kernels(Backend&, int, int, int widest) override {
    return cpu::make_rollout_kernels(threads_, widest);
  }

 private:
  int threads_;

  Buffer<float> workspaces_;  // by thread
};

}  // namespace

std::unique_ptr<Backend> make_backend(int threads) { return std::make_unique<CpuBackend>(threads); }

}  // namespace shoal::kernels::cpu
