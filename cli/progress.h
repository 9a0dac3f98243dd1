#pragma once

#include <shoal/metrics.h>

#include <chrono>
#include <deque>
#include <map>

namespace shoal::cli {

/// A display that is redrawn in place on a terminal; otherwise a line every ten seconds.
class Progress {
 public:
  /// `start` has the counts so far. With a `label`, several share the stream, and so none redraws.
  Progress(std::string label, const Metrics& start, std::int64_t iterations);

  /// `is_last` shows it whatever the time.
  void update(const Metrics& metrics, bool is_last);

 private:
  using Clock = std::chrono::steady_clock;

  struct Returns {
    std::string text() const;

    // Sums in which older episodes fade.
    double sum = 0;
    double episodes = 0;
    std::map<std::int64_t, double> curve;  // by which part of the run
  };

  struct Mark {
    Clock::time_point time;
    std::int64_t iteration, env_steps;
  };

  void remember(const Metrics& metrics);
  std::string pace() const;
  std::string plain_line(const Metrics& metrics) const;
  std::vector<std::string> panel(const Metrics& metrics, std::size_t columns, std::size_t rows) const;
  void draw(const Metrics& metrics);

  std::string label_;
  std::int64_t first_iteration_, iterations_;
  bool on_terminal_;
  std::size_t lines_drawn_ = 0;
  std::deque<Mark> marks_;  // of the last half minute's showings
  std::map<std::string, Returns> returns_;
};

}  // namespace shoal::cli
