// What this process is doing, as far as it tells a slow job from a hung one.
#pragma once

#include <cstdint>
#include <functional>

namespace shoal::distributed {

/// A thread or a GPU that takes part in collectives, for as long as this lives.
class Activity {
 public:
  struct State {
    bool waiting = false;        // for other ranks or devices
    std::uint64_t progress = 0;  // differs whenever a step has been made
  };

  /// The calling thread, which is waiting.
  Activity();
  /// Any thread may call `probe`, which must not block.
  explicit Activity(std::function<State()> probe);
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;
  ~Activity();

  /// The process is waiting if it has activities, and all of them are.
  static State of_process();

 private:
  std::function<State()> probe_;
};

}  // namespace shoal::distributed
