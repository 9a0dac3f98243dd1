#pragma once

#include <chrono>
#include <string>

namespace shoal::distributed {

using Seconds = std::chrono::duration<double>;

/// Paces a polling loop: it yields at first, and sleeps once the wait has proved long.
class Backoff {
 public:
  void pause() const;
  Seconds waited() const { return std::chrono::steady_clock::now() - start_; }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// "`what` within 120 s; ..." with the cures, for a rank that never came.
std::string describe_absence(const std::string& what, Seconds timeout);

}  // namespace shoal::distributed
