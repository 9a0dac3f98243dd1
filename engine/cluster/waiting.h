#pragma once

#include <chrono>
#include <string>

namespace shoal::engine {

using Seconds = std::chrono::duration<double>;

/// Paces a polling loop: it yields at first, and sleeps once the wait has proved long.
class Backoff {
 public:
  void pause() const;
  Seconds waited() const { return std::chrono::steady_clock::now() - start_; }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// "`what` within 120 s; ..." with possible fixes, for a rank that never arrived.
std::string describe_absence(const std::string& what, Seconds timeout);

}  // namespace shoal::engine
