#pragma once

#include <barrier>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace shoal::engine {

/// A persistent host thread for each device. A single thread launching every GPU's graph could block in the first
/// launch, whose collectives wait for the other GPUs. With one device, the calling thread is used.
class DeviceThreads {
 public:
  explicit DeviceThreads(int size);
  DeviceThreads(const DeviceThreads&) = delete;
  DeviceThreads& operator=(const DeviceThreads&) = delete;
  ~DeviceThreads();

  /// Runs `work(index)` on every thread, and waits. The first to throw calls `release_others`; its error is rethrown.
  void run(const std::function<void(int)>& work, const std::function<void()>& release_others);

 private:
  std::barrier<> turn_;
  std::function<void(int)> task_;  // empty ends the threads
  std::vector<std::thread> threads_;
};

}  // namespace shoal::engine
