// A stream of work on one GPU, and what that GPU offers.
#pragma once

#include <mutex>
#include <shared_mutex>

#include "kernels/device/cuda/blas.h"
#include "kernels/device/cuda/gpus.h"
#include "kernels/device/cuda/launch_shapes.h"
#include "kernels/device/cuda/script.h"
#include "kernels/device/cuda/status.h"

namespace shoal::kernels::cuda {

/// CUDA forbids synchronising a GPU while any of its streams is being captured, and answers by invalidating the
/// capture. So each GPU has a lock, which captures hold shared, and calls that may synchronise hold exclusively.
std::shared_mutex& capture_mutex(int ordinal);

class CudaQueue final : public Queue, private Allocator {
 public:
  CudaQueue(int ordinal, const Options& options);

  static CudaQueue& of(Backend backend) { return static_cast<CudaQueue&>(backend.queue); }

  int ordinal() const override { return ordinal_; }
  void* stream() const override { return handle(); }
  Allocator& allocator() override { return *this; }

  void zero(void* memory, std::size_t bytes) override;
  void copy(const RowCopy& copy) override;
  void upload(void* to, const void* from, std::size_t bytes) override;
  void download(void* to, const void* from, std::size_t bytes) override;
  void wait() override;
  void hand_over(void* other) override;
  std::function<void()> record(std::function<void()> work) override;
  void share_launches(int count, const std::function<void(int)>& work) override;
  std::int64_t count_launches(const std::function<void()>& work) override;
  void switch_stage(Stage stage, StageClock* clock) override;

  /// Everything that becomes a graph's node goes through here.
  void submit(Command command) const;
  /// Returns the function that launches the script as a graph. The first copy of each node is this queue's own.
  std::function<void()> compile(const Script& script);

  /// Queues the work of `second` on another stream, to overlap with that of `first`. Later work waits for both.
  void side_by_side(const std::function<void()>& first, const std::function<void()>& second);
  /// 1 within that `second`, which needs scratch memory of its own, and otherwise 0.
  int branch() const { return branch_; }
  /// How many streams share the card now.
  int branches() const { return fork_ != 0 ? kBranches : 1; }
  int multiprocessors_for_branch() const { return divide_up(multiprocessors_, branches()); }

  cudaStream_t handle() const { return branch_ == 0 ? stream_.get() : side_stream_.get(); }
  int multiprocessors() const { return multiprocessors_; }
  int capability() const { return capability_; }
  /// The most shared memory that a block can ask for.
  std::size_t shared_bytes() const { return attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin); }
  /// Whether products may round their inputs for the tensor cores.
  bool may_round() const override { return options_.bf16 && capability_ >= 80; }

  /// Page-locked host memory, which this GPU's kernels can reach.
  std::shared_ptr<void> allocate_pinned(std::size_t bytes) const;
  /// Started on first use, since that is slow and the fused kernels do without.
  const Blas& blas() { return blas_ ? *blas_ : blas_.emplace(*this); }
  /// Room for the partial sums of one reduction at a time: kScratchTerms doubles for each block that `grid_for` can
  /// give, and at least 256 doubles.
  double* scratch() const { return scratch_[copy_].data() + scratch_[copy_].size() / kBranches * branch_; }

  static constexpr int kScratchTerms = 8;

  enum Release { kAnyTime, kBetweenCaptures };  // the second for a call that synchronises the GPU, as cudaFree does

  /// Frees one of the GPU's resources along with its last owner, on any thread.
  template <class T>
  std::shared_ptr<T> own(T* resource, cudaError_t (*release)(T*), Release when) const {
    const auto deleter = [release, when, ordinal = ordinal_](T* owned) {
      release_on(ordinal, [&] {
        std::unique_lock lock(capture_mutex(ordinal), std::defer_lock);
        if (when == kBetweenCaptures) lock.lock();
        return release(owned);
      });
    };
    return {resource, deleter};
  }

 private:
  std::shared_ptr<void> allocate(std::size_t bytes, const void* contents) override;
  std::shared_ptr<CUstream_st> create_stream() const;
  /// Makes what is queued on `later` from now on wait for what has been queued on `earlier`.
  void order(cudaStream_t earlier, cudaStream_t later) const;
  /// Moves to a branch of a `side_by_side`, or with a fork of 0 out of any.
  void enter(int fork, int branch);
  int attribute(cudaDeviceAttr name) const;
  void reserve_scratch(int copies);
  Script write_down(const std::function<void()>& work);
  /// Captures what `work` queues as a graph, and returns the function that launches it. `work` must free nothing.
  std::function<void()> capture(const std::function<void()>& work);

  int ordinal_;
  Options options_;
  int multiprocessors_ = 0, capability_ = 0;
  bool reads_host_pages_ = false;
  bool has_label_ = false;
  bool has_allocated_ = false;
  mutable std::optional<std::int64_t> counted_;
  Script* script_ = nullptr;  // that is being written
  int copy_ = 0;              // the index within `share_launches`
  int forks_ = 0;             // how many calls `side_by_side` has had
  int fork_ = 0, branch_ = 0;
  std::shared_ptr<CUstream_st> stream_, side_stream_;
  std::shared_ptr<void> staging_;        // pinned, so that a download blocks once
  std::vector<Buffer<double>> scratch_;  // by copy
  std::optional<Blas> blas_;
};

}  // namespace shoal::kernels::cuda
