#pragma once

#include <barrier>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "engine/placement/place.h"
#include "kernels/device/cuda/gpus.h"

namespace shoal::engine {

/// A persistent host thread for each device. A single thread launching every GPU's graph could block in the first
/// launch, whose collectives wait for the other GPUs. With one device, the calling thread is used.
class DeviceThreads {
 public:
  explicit DeviceThreads(int size);
  ~DeviceThreads();

  /// Runs `work(index)` on every thread, and waits. The first to throw calls `release_others`; its error is rethrown.
  void run(const std::function<void(int)>& work, const std::function<void()>& release_others);

 private:
  std::barrier<> turn_;
  std::function<void(int)> task_;  // empty ends the threads
  std::vector<std::thread> threads_;
};

/// The devices that this process has opened, each with a host thread.
class DeviceSet {
 public:
  struct CpuOptions {
    int threads;
    bool bf16;
  };

  /// Takes the first `count` of the list.
  DeviceSet(const DeviceList& list, int count, CpuOptions cpu, const kernels::cuda::Options& cuda);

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
