#include "cuda/cuda_backend.h"

#include <fmt/format.h>

#include <stdexcept>

#if __has_include(<nvtx3/nvToolsExt.h>)  // a package of its own in conda
#include <nvtx3/nvToolsExt.h>
#endif

#include "cuda/capture_lock.h"
#include "cuda/elementwise.h"
#include "cuda/launch_shapes.h"
#include "cuda/networks.h"
#include "cuda/rollout_kernels.h"

namespace shoal::kernels::cuda {
namespace {

constexpr std::size_t kStagingBytes = 1 << 20;

class CudaBackend final : public Backend {
 public:
  CudaBackend(int ordinal, const Options& options)
      : options_(options), stream_(ordinal, options.stream), staging_(stream_.allocate_pinned(kStagingBytes)) {
    check(cudaDeviceGetAttribute(&reads_host_pages_, cudaDevAttrPageableMemoryAccessUsesHostPageTables, ordinal),
          "describe the GPU");
  }

  int ordinal() const override { return stream_.ordinal(); }
  void* stream() const override { return stream_.handle(); }

  std::shared_ptr<void> allocate(std::size_t bytes) override {
    const DeviceScope scope(ordinal());
    void* start = nullptr;
    const cudaError_t status = cudaMalloc(&start, bytes);
    if (status == cudaErrorMemoryAllocation) {
      check_quietly(status);
      throw std::runtime_error(
          fmt::format("cuda:{} is out of memory, with {} MB more to allocate; lower num_envs or "
                      "train.rollout_steps",
                      ordinal(), divide_up(bytes, 1 << 20)));
    }
    check(status, "allocate memory");
    std::shared_ptr<void> memory(
        start, [ordinal = ordinal()](void* own) { release_between_captures(ordinal, [&] { return cudaFree(own); }); });
    zero(start, bytes);
    return memory;
  }

  void zero(void* memory, std::size_t bytes) override { stream_.zero(memory, bytes); }

  void upload(void* to, const void* from, std::size_t bytes) override {
    const DeviceScope scope(ordinal());
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream_.handle()), "copy to the GPU");
    // By now CUDA has copied aside whatever the GPU cannot reach, but it would read anything else later.
    cudaPointerAttributes source{};
    check(cudaPointerGetAttributes(&source, from), "inspect a pointer");
    if (reads_host_pages_ != 0 || source.type != cudaMemoryTypeUnregistered) wait();
  }

  void download(void* to, const void* from, std::size_t bytes) override {
    const DeviceScope scope(ordinal());
    for (std::size_t done = 0; done < bytes; done += kStagingBytes) {
      const std::size_t part = std::min(kStagingBytes, bytes - done);
      check(cudaMemcpyAsync(staging_.get(), static_cast<const char*>(from) + done, part, cudaMemcpyDeviceToHost,
                            stream_.handle()),
            "copy from the GPU");
      wait();
      std::memcpy(static_cast<char*>(to) + done, staging_.get(), part);
    }
  }

  void wait() override { stream_.wait(); }
  void hand_over(void* stream) override { stream_.hand_over(static_cast<cudaStream_t>(stream)); }
  void copy(const RowCopy& copy) override { copy_rows(stream_, copy); }
  void copy_words(const WordCopy& copy) override { cuda::copy_words(stream_, copy); }
  void find_not_finite(const ObservedRows& rows, int* found) override { cuda::find_not_finite(stream_, rows, found); }
  void add(float* total, const float* more, int size) override { cuda::add(stream_, total, more, size); }
  void add(double* total, const double* more, int size) override { cuda::add(stream_, total, more, size); }

  std::function<void()> record(std::function<void()> work) override {
    return options_.graphs ? stream_.capture(work) : work;
  }

  void switch_stage(StageClock* clock, Stage stage) override { cuda::switch_stage(stream_, clock, stage); }

#ifdef NVTX_VERSION
  void push_label(const char* name) override { nvtxRangePushA(name); }
  void pop_label() override { nvtxRangePop(); }
#endif

  int state_tile(const detail::EnvKernels&, const detail::SimShape& shape, int envs) const override {
    const detail::SimLaunch launch = plan_simulation(envs, shape);
    return launch.staged_words > 0 ? launch.envs_per_block : envs;
  }

  std::size_t state_index(const StateAddress& at) const override {
    const std::size_t tile = at.env / at.tile;
    return (tile * at.state_words + at.offset) * at.tile + static_cast<std::size_t>(at.env % at.tile) * at.count +
           at.index;
  }

  void simulate(const detail::EnvKernels& kernels, const void* env, const detail::SimArgs& args) override {
    const DeviceScope scope(ordinal());
    const detail::SimLaunch launch = plan_simulation(args.envs, args.shape);
    check(static_cast<cudaError_t>(kernels.cuda(env, args, launch, stream_.handle())),
          "launch the environment's kernel");
  }

  void act_uniformly(const ActBatch& batch) override { cuda::act_uniformly(stream_, batch); }

  std::unique_ptr<Network> make_network(Backend& memory, const NetworkShape& shape, ModelView model,
                                        NetworkLoad load) override {
    if (shape.gru_size > 0) return make_recurrent_network(memory, stream_, blas(), may_round(), shape, model, load);
    if (auto fused = may_round() ? make_fused_network(memory, stream_, shape, model, load) : nullptr) return fused;
    return make_blas_network(memory, stream_, blas(), may_round(), shape, model, load);
  }

  std::unique_ptr<DdpgKernels> make_ddpg_kernels(Backend& memory, const NetworkShape& shape,
                                                 const DdpgView& view) override {
    return cuda::make_ddpg_kernels(memory, stream_, blas(), may_round(), shape, view);
  }

  std::unique_ptr<RolloutKernels> make_rollout_kernels(Backend& memory, int rows, int steps, int widest) override {
    return cuda::make_rollout_kernels(memory, stream_, rows, steps, widest);
  }

 private:
  bool may_round() const { return options_.bf16 && stream_.capability() >= 80; }
  const Blas& blas() { return blas_ ? *blas_ : blas_.emplace(*this, stream_); }

  Options options_;
  Stream stream_;
  int reads_host_pages_ = 0;
  std::shared_ptr<void> staging_;  // pinned, so that a download blocks once
  std::optional<Blas> blas_;       // starting cuBLAS is slow, and the fused path does without
};

}  // namespace

std::unique_ptr<Backend> make_backend(int ordinal, const Options& options) {
  return std::make_unique<CudaBackend>(ordinal, options);
}

}  // namespace shoal::kernels::cuda
