// Waiting for other ranks, and showing it in enough detail to tell a slow job from a hung job.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

namespace shoal::engine {

using Seconds = std::chrono::duration<double>;

/// Paces a polling loop: it yields or spins at first, and sleeps once the wait has proved long.
class Backoff {
 public:
  void pause() const;
  Seconds waited() const { return Clock::now() - start_; }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_ = Clock::now();
};

/// "`what` within 120 s; ..." with possible fixes, for a rank that never arrived.
std::string describe_absence(const std::string& what, Seconds timeout);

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
