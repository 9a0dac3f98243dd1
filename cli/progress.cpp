#include "progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>

#include "output.h"

namespace shoal::cli {
namespace {

std::string clock_time(double seconds) {
  const auto whole = std::llround(seconds);
  return whole >= 3600 ? fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60)
                       : fmt::format("{}:{:02}", whole / 60, whole % 60);
}

/// A line that wraps cannot be redrawn.
std::size_t usable_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col - 1 : 79;
}

/// A closed or full standard error must not end a run.
void show(const std::string& text) { static_cast<void>(std::fputs(text.c_str(), stderr)); }

}  // namespace

Progress::Progress(std::string label)
    : label_(std::move(label)), on_terminal_(label_.empty() && isatty(STDERR_FILENO) == 1) {}

Progress::~Progress() {
  if (line_open_) show("\n");
}

void Progress::update(const Metrics& metrics, std::int64_t iterations) {
  using namespace std::chrono_literals;
  const double kept = std::max(0.0, 1 - 100.0 / static_cast<double>(iterations));  // remembers 1% of the run
  for (const PolicyMetrics& policy : metrics.policies) {
    if (!policy.return_mean) continue;
    Returns& returns = returns_[policy.name];
    const auto episodes = static_cast<double>(policy.episodes);
    returns = {kept * returns.sum + *policy.return_mean * episodes, kept * returns.episodes + episodes};
  }
  const bool due = Clock::now() - shown_ >= (on_terminal_ ? 200ms : 10s);
  if (!due && metrics.iteration > 1 && metrics.iteration < iterations) return;
  shown_ = Clock::now();
  const std::string text = label_ + line(metrics, iterations);
  show(on_terminal_ ? "\r" + text.substr(0, usable_columns()) + "\x1b[K" : text + "\n");
  line_open_ = on_terminal_;
}

std::string Progress::line(const Metrics& metrics, std::int64_t iterations) {
  const double seconds = std::chrono::duration<double>(shown_ - start_).count();
  const double share = static_cast<double>(metrics.iteration) / static_cast<double>(iterations);
  std::string text =
      fmt::format("{:3.0f}%  {} left  {} env steps/s  return", std::floor(100 * share),
                  clock_time(seconds / share - seconds), abbreviate(static_cast<double>(metrics.env_steps) / seconds));
  for (const PolicyMetrics& policy : metrics.policies) {
    const Returns& returns = returns_[policy.name];
    text += fmt::format("  {} {}", policy.name,
                        returns.episodes > 0 ? fmt::format("{:.2f}", returns.sum / returns.episodes) : "-");
  }
  return text;
}

}  // namespace shoal::cli
