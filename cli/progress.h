#pragma once

#include <shoal/metrics.h>

#include <chrono>
#include <deque>
#include <map>

namespace shoal::cli {

/// A display that is redrawn in place on a terminal; otherwise a line every ten seconds.
class Progress {
 public:
  /// `start` has the counts so far. A `label` means that several runs share the stream, so it prints lines.
  Progress(std::string label, const Metrics& start, std::int64_t iterations);

  /// `is_last` forces an update of the display, however recent the previous one.
  void update(const Metrics& metrics, bool is_last);
  /// Prints text that the next update leaves standing.
  void interject(const std::string& text);

 private:
  using Clock = std::chrono::steady_clock;

  struct Returns {
    std::string text() const;

    // Exponentially decaying sums, whose ratio is the recent mean return.
    double sum = 0;
    double episodes = 0;
    std::map<std::int64_t, double> curve;  // by cell of the sparkline
  };

  struct Mark {
    Clock::time_point time;
    std::int64_t iteration, env_steps;
  };

  void add_returns(const Metrics& metrics);
  std::string pace() const;
  std::string plain_line(const Metrics& metrics) const;
  std::vector<std::string> panel(const Metrics& metrics, std::size_t columns, std::size_t rows) const;
  void draw(const Metrics& metrics);

  std::string label_;
  std::int64_t first_iteration_, iterations_;
  bool on_terminal_;
  std::size_t lines_drawn_ = 0;
  std::deque<Mark> marks_;  // the display's updates in the last 30 seconds
  std::map<std::string, Returns> returns_;
};

}  // namespace shoal::cli
