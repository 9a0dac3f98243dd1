#pragma once

#include "engine/cluster/device_threads.h"
#include "engine/placement/device_list.h"
#include "kernels/device/cuda/gpus.h"

namespace shoal::engine {

/// The devices that this process has opened, each with a host thread.
class DeviceSet {
 public:
  /// Takes the first `count` of the list. `threads` are for the CPU.
  DeviceSet(const DeviceList& list, int count, int threads, const kernels::cuda::Options& cuda);

  int size() const { return static_cast<int>(queues_.size()); }
  kernels::Backend operator[](int index) const { return *queues_[index]; }
  bool has_graphs() const { return has_graphs_; }
  DeviceThreads& threads() { return threads_; }

 private:
  bool has_graphs_;
  std::vector<std::unique_ptr<kernels::Queue>> queues_;
  DeviceThreads threads_;
};

}  // namespace shoal::engine
