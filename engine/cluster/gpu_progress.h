// Only cuda_nccl.cpp may include this, since a build may have no CUDA.
#pragma once

#include <atomic>
#include <numeric>

#include "engine/cluster/waiting.h"
#include "kernels/device/backend.h"
#include "kernels/device/cuda/cuda_queue.h"

namespace shoal::engine {

/// Shows the host whether a GPU is computing or waiting in a sum, even in the middle of a graph. The GPU copies a mark
/// to pinned memory, so reading it takes no call to CUDA, which might block on the very hang that is looked for.
class GpuProgress {
 public:
  explicit GpuProgress(kernels::Backend backend)
      : backend_(backend),
        marks_(backend, all_marks()),
        latest_(std::static_pointer_cast<int>(kernels::cuda::CudaQueue::of(backend).allocate_pinned(sizeof(int)))) {
    *latest_ = 0;
  }

  void queue_mark(bool waiting) {
    next_ = (next_ + 2) % kMarks;
    backend_.queue.copy({latest_.get(), marks_.data() + next_ + (waiting ? 1 : 0), 1});
  }

  /// Call it from the host, only while no mark is queued.
  void set_waiting() { std::atomic_ref(*latest_).store(1); }

  /// Safe from any thread.
  Activity::State state() const {
    const int mark = std::atomic_ref(*latest_).load();
    return {.waiting = mark % 2 == 1, .progress = static_cast<std::uint64_t>(mark)};
  }

 private:
  static constexpr int kMarks = 1024;  // odd marks mean waiting; marks are used in turn, so that progress shows

  static std::vector<int> all_marks() {
    std::vector<int> marks(kMarks);
    std::iota(marks.begin(), marks.end(), 0);
    return marks;
  }

  kernels::Backend backend_;
  kernels::Buffer<int> marks_;
  std::shared_ptr<int> latest_;
  int next_ = 0;
};

}  // namespace shoal::engine
