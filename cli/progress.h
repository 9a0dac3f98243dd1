#pragma once

#include <shoal/metrics.h>

#include <chrono>
#include <map>

namespace shoal::cli {

/// A line on standard error: redrawn in place on a terminal, otherwise printed every ten seconds.
class Progress {
 public:
  /// With a `label`, several share the stream, and so none redraws.
  explicit Progress(std::string label);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void update(const Metrics& metrics, std::int64_t iterations);

 private:
  using Clock = std::chrono::steady_clock;

  /// Sums in which older episodes fade.
  struct Returns {
    double sum = 0;
    double episodes = 0;
  };

  std::string line(const Metrics& metrics, std::int64_t iterations);

  std::string label_;
  bool on_terminal_;
  bool line_open_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point shown_ = start_;
  std::map<std::string, Returns> returns_;
};

}  // namespace shoal::cli
