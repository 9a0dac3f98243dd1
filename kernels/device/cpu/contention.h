#pragma once

#include <algorithm>
#include <chrono>

namespace shoal::kernels::cpu {

/// Decides when a thread should leave a pool's loops to the others.
///
/// A thread that is preempted in the middle of an item holds up its loop for a whole time slice. Where loops are much
/// shorter than that, it costs more than it gives. So it rests, and four times as long each time that it is preempted
/// again.
class Contention {
 public:
  using Clock = std::chrono::steady_clock;

  static constexpr std::chrono::milliseconds kWindow{12};  // a few time slices
  static constexpr std::chrono::milliseconds kShortestRest{5}, kLongestRest{640};

  /// A stretch of time in which the thread wanted to run.
  struct Stretch {
    Clock::duration wall{}, running{};
    std::int64_t loops = 0;
  };

  Clock::time_point rests_until() const { return rests_until_; }

  void add(Clock::time_point end, const Stretch& stretch) {
    window_ = {window_.wall + stretch.wall, window_.running + stretch.running, window_.loops + stretch.loops};
    if (window_.wall < kWindow) return;
    constexpr std::chrono::milliseconds kLongLoop{4};  // of running time, since stalls make any loop look long
    if (4 * window_.running < 3 * window_.wall && window_.loops * kLongLoop > window_.running) {
      rest_ = std::clamp<Clock::duration>(4 * rest_, kShortestRest, kLongestRest);
      rests_until_ = end + rest_;
    } else {
      rest_ /= 4;
    }
    window_ = {};
  }

 private:
  Stretch window_;
  Clock::duration rest_{};
  Clock::time_point rests_until_;
};

}  // namespace shoal::kernels::cpu
