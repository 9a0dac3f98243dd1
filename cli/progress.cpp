#include "progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "output.h"

namespace shoal::cli {
namespace {

using namespace std::chrono_literals;

constexpr int kCells = 24;  // of the bar, and of a curve

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// The characters of a bar or a sparkline, from empty to full.
const std::vector<std::string>& levels() {
  static const std::vector<std::string> kBlocks{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  static const std::vector<std::string> kAscii{"_", ".", "-", "=", "*", "#"};
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    const std::string_view locale = variable(name);
    if (!locale.empty()) return locale.ends_with("UTF-8") || locale.ends_with("utf8") ? kBlocks : kAscii;
  }
  return kAscii;
}

std::string clock_time(double seconds) {
  const auto whole = std::llround(seconds);
  return whole >= 3600 ? fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60)
                       : fmt::format("{}:{:02}", whole / 60, whole % 60);
}

std::string bar(std::int64_t done, std::int64_t total) {
  std::string text;
  for (int cell = 0; cell < kCells; ++cell) text += cell < done * kCells / total ? levels().back() : levels().front();
  return text;
}

std::string sparkline(const std::map<std::int64_t, double>& curve) {
  if (curve.empty()) return "";
  const auto [lowest, highest] = std::ranges::minmax_element(curve, {}, [](const auto& point) { return point.second; });
  const double low = lowest->second;
  const double high = highest->second;
  const auto top = static_cast<double>(levels().size() - 1);
  std::string text;
  for (std::int64_t cell = 0; cell <= curve.rbegin()->first; ++cell) {
    const auto point = curve.find(cell);
    const double height = point != curve.end() ? (point->second - low) / (high - low) : 0;
    text += point == curve.end() ? " " : levels()[std::isfinite(height) ? std::lround(height * top) : 0];
  }
  return text;
}

}  // namespace

Progress::Progress(std::string label, const Metrics& start, std::int64_t iterations)
    : label_(std::move(label)),
      first_iteration_(start.iteration + 1),
      iterations_(iterations),
      on_terminal_(label_.empty() && isatty(STDERR_FILENO) == 1 && variable("TERM") != "dumb"),
      marks_{{Clock::now(), start.iteration, start.env_steps}} {}

std::string Progress::Returns::text() const { return episodes > 0 ? figure(sum / episodes, 2) : "-"; }

void Progress::update(const Metrics& metrics, bool is_last) {
  add_returns(metrics);
  const Clock::time_point now = Clock::now();
  if (now - marks_.back().time < (on_terminal_ ? 200ms : 10s) && metrics.iteration > first_iteration_ && !is_last)
    return;
  while (marks_.size() > 1 && now - marks_.front().time > 30s) marks_.pop_front();
  marks_.push_back({now, metrics.iteration, metrics.env_steps});
  on_terminal_ ? draw(metrics) : tell("{}{}\n", label_, plain_line(metrics));
}

void Progress::interject(const std::string& text) {
  tell("{}{}\n", label_, text);
  lines_drawn_ = 0;
}

void Progress::add_returns(const Metrics& metrics) {
  const double kept = std::clamp(1 - 100.0 / static_cast<double>(iterations_), 0.0, 0.98);  // averages 1% of the run
  for (const PolicyMetrics& policy : metrics.policies) {
    Returns& returns = returns_[policy.name];
    if (!policy.return_mean) continue;
    const auto episodes = static_cast<double>(policy.episodes);
    returns.sum = kept * returns.sum + *policy.return_mean * episodes;
    returns.episodes = kept * returns.episodes + episodes;
    returns.curve[(metrics.iteration - 1) * kCells / iterations_] = returns.sum / returns.episodes;
  }
}

std::string Progress::pace() const {
  const Mark& from = marks_.front();
  const Mark& to = marks_.back();
  const double seconds = std::chrono::duration<double>(to.time - from.time).count();
  const double left =
      static_cast<double>(iterations_ - to.iteration) / static_cast<double>(to.iteration - from.iteration);
  return fmt::format("{:3}%  {} left  {} env steps/s", 100 * to.iteration / iterations_, clock_time(seconds * left),
                     abbreviate(static_cast<double>(to.env_steps - from.env_steps) / seconds));
}

std::string Progress::plain_line(const Metrics& metrics) const {
  std::string text = pace() + "  return";
  for (const PolicyMetrics& policy : metrics.policies)
    text += fmt::format("  {} {}", policy.name, returns_.at(policy.name).text());
  return text;
}

/// A line that wraps, or scrolls off the screen, cannot be redrawn.
std::vector<std::string> Progress::panel(const Metrics& metrics, std::size_t columns, std::size_t rows) const {
  static constexpr std::size_t kTextColumns = 44;
  if (columns < kTextColumns + kCells || rows <= metrics.policies.size() + 1)
    return {plain_line(metrics).substr(0, columns)};
  const auto line = [](const std::string& text, const std::string& picture) {
    return fmt::format("{0:<{1}.{1}}{2}", text, kTextColumns, picture);
  };
  std::vector<std::string> lines{line(pace(), bar(metrics.iteration, iterations_))};
  for (const PolicyMetrics& policy : metrics.policies) {
    const Returns& returns = returns_.at(policy.name);
    lines.push_back(
        line(fmt::format("      {:.20}: return {}", policy.name, returns.text()), sparkline(returns.curve)));
  }
  return lines;
}

void Progress::draw(const Metrics& metrics) {
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0) size = {24, 80, 0, 0};
  const std::vector<std::string> lines = panel(metrics, size.ws_col - 1, size.ws_row);
  std::string text = lines_drawn_ > 0 ? fmt::format("\x1b[{}A", lines_drawn_) : "";
  for (const std::string& line : lines) text += "\r" + line + "\x1b[K\n";
  static_cast<void>(std::fputs((text + "\x1b[J").c_str(), stderr));
  lines_drawn_ = lines.size();
}

}  // namespace shoal::cli
