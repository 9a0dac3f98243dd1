#include "kernels/device/cuda/cuda_queue.h"

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

#if __has_include(<nvtx3/nvToolsExt.h>)  // a package of its own in conda
#include <nvtx3/nvToolsExt.h>
#endif

#include "kernels/device/cuda/capture_lock.h"
#include "kernels/device/cuda/elementwise.h"
#include "kernels/device/cuda/launch_shapes.h"

namespace shoal::kernels::cuda {
namespace {

constexpr std::size_t kStagingBytes = 1 << 20;

}  // namespace

CudaQueue::CudaQueue(int ordinal, const Options& options)
    : options_(options), stream_(ordinal, options.stream), staging_(stream_.allocate_pinned(kStagingBytes)) {
  check(cudaDeviceGetAttribute(&reads_host_pages_, cudaDevAttrPageableMemoryAccessUsesHostPageTables, ordinal),
        "describe the GPU");
}

std::shared_ptr<void> CudaQueue::allocate(std::size_t bytes, const void* contents) {
  if (!std::exchange(has_allocated_, true)) {  // not before, so that a job that is refused takes no memory
    scratch_ = {*this, std::size_t{kScratchTerms} * kBlocksPerMultiprocessor * std::max(stream_.multiprocessors(), 4)};
  }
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
  contents != nullptr ? upload(start, contents, bytes) : zero(start, bytes);
  return memory;
}

void CudaQueue::upload(void* to, const void* from, std::size_t bytes) {
  const DeviceScope scope(ordinal());
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream_.handle()), "copy to the GPU");
  // CUDA has already staged memory that the GPU cannot reach. Any other source is read later, so wait for the copy.
  cudaPointerAttributes source{};
  check(cudaPointerGetAttributes(&source, from), "inspect a pointer");
  if (reads_host_pages_ != 0 || source.type != cudaMemoryTypeUnregistered) wait();
}

void CudaQueue::download(void* to, const void* from, std::size_t bytes) {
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

void CudaQueue::copy(const RowCopy& copy) { copy_rows(stream_, copy); }

std::function<void()> CudaQueue::record(std::function<void()> work) {
  return [replay = options_.graphs ? stream_.capture(work) : work] {
#ifdef NVTX_VERSION
    const std::shared_ptr<void> label(nullptr, [range = nvtxRangeStartA("iteration")](void*) { nvtxRangeEnd(range); });
#endif
    replay();
  };
}

void CudaQueue::switch_stage(Stage stage, StageClock* clock) {
#ifdef NVTX_VERSION
  if (std::exchange(has_label_, stage != kStages)) nvtxRangePop();
  if (has_label_) nvtxRangePushA(kStageNames[stage]);
#endif
  if (clock != nullptr) cuda::switch_stage(stream_, clock, stage);
}

std::unique_ptr<Queue> open_queue(int ordinal, const Options& options) {
  return std::make_unique<CudaQueue>(ordinal, options);
}

}  // namespace shoal::kernels::cuda
