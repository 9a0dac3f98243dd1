#pragma once

#include <chrono>
#include <string>

namespace shoal::distributed {

using Seconds = std::chrono::duration<double>;

/// The time by which other ranks must have answered.
class Deadline {
 public:
  explicit Deadline(Seconds timeout) : timeout_(timeout) {}

  bool has_passed() const { return waited() > timeout_; }
  /// For a polling loop: yields at first, and sleeps once the wait has proved long.
  void pause() const;
  /// "`what` within 120 s; ..." with the cure.
  std::string message(const std::string& what) const;

 private:
  Seconds waited() const { return std::chrono::steady_clock::now() - start_; }

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Seconds timeout_;
};

}  // namespace shoal::distributed
