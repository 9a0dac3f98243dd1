#pragma once

#include "kernels/device/cuda/blas.h"
#include "kernels/device/cuda/gpus.h"

namespace shoal::kernels::cuda {

class CudaQueue final : public Queue, private Allocator {
 public:
  CudaQueue(int ordinal, const Options& options);

  static CudaQueue& of(Backend backend) { return static_cast<CudaQueue&>(backend.queue); }

  int ordinal() const override { return stream_.ordinal(); }
  void* stream() const override { return stream_.handle(); }
  Allocator& allocator() override { return *this; }

  void zero(void* memory, std::size_t bytes) override { stream_.zero(memory, bytes); }
  void copy(const RowCopy& copy) override;
  void upload(void* to, const void* from, std::size_t bytes) override;
  void download(void* to, const void* from, std::size_t bytes) override;
  void wait() override { stream_.wait(); }
  void hand_over(void* stream) override { stream_.hand_over(static_cast<cudaStream_t>(stream)); }
  std::function<void()> record(std::function<void()> work) override;
  std::int64_t count_launches(const std::function<void()>& work) override { return stream_.count_launches(work); }
  void switch_stage(Stage stage, StageClock* clock) override;

  const Stream& gpu() const { return stream_; }
  /// Whether products may round their inputs for the tensor cores.
  bool may_round() const { return options_.bf16 && stream_.capability() >= 80; }
  /// Started on first use, since that is slow and the fused kernels do without.
  const Blas& blas() { return blas_ ? *blas_ : blas_.emplace(*this, stream_); }
  /// Room for the partial sums of one reduction at a time: kScratchTerms doubles for each block that `grid_for` can
  /// give, and at least 256 doubles.
  double* scratch() const { return scratch_.data(); }

  static constexpr int kScratchTerms = 8;

 private:
  std::shared_ptr<void> allocate(std::size_t bytes, const void* contents) override;

  Options options_;
  Stream stream_;
  int reads_host_pages_ = 0;
  bool has_label_ = false;
  bool has_allocated_ = false;
  std::shared_ptr<void> staging_;  // pinned, so that a download blocks once
  Buffer<double> scratch_;
  std::optional<Blas> blas_;
};

}  // namespace shoal::kernels::cuda
