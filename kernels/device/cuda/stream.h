#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "kernels/device/cuda/status.h"

namespace shoal::kernels::cuda {

/// A queue of work on one GPU, and what that GPU offers.
class Stream {
 public:
  /// Creates a stream unless it can borrow one.
  explicit Stream(int ordinal, std::optional<void*> borrowed = {});

  int ordinal() const { return ordinal_; }
  cudaStream_t handle() const { return stream_.get(); }
  int multiprocessors() const { return multiprocessors_; }
  int capability() const { return capability_; }
  /// The most shared memory that a block can ask for.
  std::size_t shared_bytes() const { return shared_bytes_; }

  void zero(void* memory, std::size_t bytes) const;
  void wait() const;
  /// Makes `other` wait for what is queued here.
  void hand_over(cudaStream_t other) const;
  /// Page-locked host memory, which this GPU's kernels can reach.
  std::shared_ptr<void> allocate_pinned(std::size_t bytes) const;
  /// Captures what `work` queues as a graph, and returns the function that launches it. `work` must free nothing.
  std::function<void()> capture(const std::function<void()>& work) const;
  /// Runs `work` with `skips_launch` in force, and returns how many launches it would have made.
  std::int64_t count_launches(const std::function<void()>& work);
  /// True within `count_launches`, where each call counts one launch. Call it before anything that adds a graph node.
  bool skips_launch() const { return counted_ && ++*counted_ > 0; }

 private:
  int ordinal_;
  int multiprocessors_ = 0;
  int capability_ = 0;
  int shared_bytes_ = 0;
  std::shared_ptr<CUstream_st> stream_;
  mutable std::optional<std::int64_t> counted_;
};

}  // namespace shoal::kernels::cuda
