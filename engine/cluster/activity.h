// What this process is doing, in enough detail to tell a slow job from a hung job.
#pragma once

#include <cstdint>
#include <functional>

namespace shoal::engine {

/// A thread or a GPU that takes part in collectives, for as long as this lives.
class Activity {
 public:
  struct State {
    bool waiting = false;        // for other ranks or devices
    std::uint64_t progress = 0;  // differs whenever a step has been made
  };

  /// Registers the calling thread as waiting.
  Activity();
  /// Any thread may call `probe`, which must not block.
  explicit Activity(std::function<State()> probe);
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;
  ~Activity();

  /// The process is waiting if it has activities, and all of them are waiting.
  static State of_process();

 private:
  std::function<State()> probe_;
};

}  // namespace shoal::engine
