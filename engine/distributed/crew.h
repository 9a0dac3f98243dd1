#pragma once

#include <barrier>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace shoal::distributed {

/// A lasting host thread for each device. One thread that launched every GPU's graphs could block in the first launch,
/// whose collectives wait for the others. A crew of one is the calling thread.
class Crew {
 public:
  explicit Crew(int size);
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew();

  /// Runs `work(index)` on every thread, and waits. The first to throw calls `release_others`; its error is rethrown.
  void run(const std::function<void(int)>& work, const std::function<void()>& release_others);

 private:
  std::barrier<> turn_;
  std::function<void(int)> task_;  // empty ends the threads
  std::vector<std::thread> threads_;
};

}  // namespace shoal::distributed
