// A study's learning curves as an SVG for a paper.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/base/json.h"
#include "engine/report/statistics.h"
#include "engine/report/study.h"

namespace shoal::engine {
namespace {

constexpr int kMostPoints = 60, kResamples = 1000;
constexpr std::size_t kMostLines = 12, kMostPanels = 36, kColumns = 3;
// In points. A panel is its plot and the margins around it.
constexpr double kPlotWidth = 230, kPlotHeight = 160, kLeft = 58, kTop = 26, kPanelWidth = 304, kPanelHeight = 226;
constexpr double kLegendRow = 16;
// Okabe and Ito's colours, which most colour-blind readers can tell apart. Further lines are dashed.
constexpr std::array kColours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"};

struct Line {
  std::size_t method;
  std::vector<std::pair<double, Estimate>> points;  // by env steps
};

std::string escaped(const std::string& text) {
  std::string xml;
  // The round trip replaces what is not UTF-8.
  for (const char c : nlohmann::json::parse(dump_json(text)).get<std::string>()) {
    const bool is_control = static_cast<unsigned char>(c) < ' ';
    xml += c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '&' ? "&amp;" : std::string(1, is_control ? ' ' : c);
  }
  return xml;
}

std::string label(double x, double y, const char* anchor, const std::string& text, const std::string& more = "") {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}' {}>{}</text>\n", x, y, anchor, more, escaped(text));
}

std::string stroke_of(std::size_t method) {
  return fmt::format("fill='none' stroke='{}' stroke-width='1.5'{}", kColours[method % kColours.size()],
                     method >= kColours.size() ? " stroke-dasharray='5 3'" : "");
}

std::string in_short(double value) {
  const int thousands = std::abs(value) < 1e4 ? 0 : std::min(static_cast<int>(std::log10(std::abs(value)) / 3), 4);
  return fmt::format("{:g}{}", value / std::pow(1e3, thousands), std::array{"", "k", "M", "G", "T"}[thousands]);
}

/// About five round numbers within the range.
std::vector<double> ticks(double low, double high) {
  const double rough = (high - low) / 5, power = std::pow(10.0, std::floor(std::log10(rough)));
  const double step = power * (rough > 7 * power ? 10 : rough > 3 * power ? 5 : rough > 1.5 * power ? 2 : 1);
  std::vector<double> values;
  for (auto index = std::llround(std::ceil(low / step)); static_cast<double>(index) * step <= high; ++index)
    values.push_back(static_cast<double>(index) * step);
  return values;
}

/// Where all the runs have a score.
Line line_of(const std::vector<const Curve*>& curves, std::size_t method) {
  double first = 0, last = std::numeric_limits<double>::max();
  for (const Curve* curve : curves) {
    first = std::max(first, curve->points.front().x);
    last = std::min(last, curve->points.back().x);
  }
  Line line{method, {}};
  const std::vector<Curve::Point>& grid = curves.front()->points;
  const std::size_t stride = (grid.size() + kMostPoints - 1) / kMostPoints;
  for (std::size_t index = (grid.size() - 1) % stride; index < grid.size() && first <= last; index += stride) {
    const double x = std::clamp(grid[index].x, first, last);
    if (!line.points.empty() && line.points.back().first == x) continue;
    Scores scores(1);
    for (const Curve* curve : curves) scores[0].push_back(curve->at(x));
    line.points.emplace_back(x, interquartile_mean(scores, kResamples));
  }
  return line;
}

std::string panel_of(const std::string& task, const std::string& metric, const std::vector<Line>& lines) {
  double steps = 1, low = std::numeric_limits<double>::max(), high = -low;
  for (const Line& line : lines) {
    for (const auto& [x, estimate] : line.points) {
      steps = std::max(steps, x);
      low = std::min({low, estimate.value, estimate.interval[0]});
      high = std::max({high, estimate.value, estimate.interval[1]});
    }
  }
  const double margin = high - low > 1e-6 * std::abs(high) ? 0.05 * (high - low) : std::max(0.1 * std::abs(high), 0.1);
  low -= margin;
  high += margin;
  const auto across = [&](double x) { return kPlotWidth * x / steps; };
  const auto down = [&](double y) { return kPlotHeight * (high - y) / (high - low); };
  const auto at = [&](double x, double y) { return fmt::format("{:.1f},{:.1f} ", across(x), down(y)); };

  std::string svg = label(kPlotWidth / 2, -9, "middle", task, "font-weight='bold'") +
                    label(kPlotWidth / 2, kPlotHeight + 31, "middle", "env steps") +
                    label(-kPlotHeight / 2, 13 - kLeft, "middle", metric, "transform='rotate(-90)'");
  for (const double y : ticks(low, high))
    svg += fmt::format("<path d='M{}h{}' stroke='#e4e4e4'/>\n", at(0, y), kPlotWidth) +
           label(-6, down(y) + 4, "end", in_short(y));
  for (const double x : ticks(0, steps))
    svg += fmt::format("<path d='M{}v4' stroke='#444'/>\n", at(x, low)) +
           label(across(x), kPlotHeight + 16, "middle", in_short(x));
  for (const Line& line : lines) {
    std::string middle, lower, upper;
    for (const auto& [x, estimate] : line.points) {
      middle += at(x, estimate.value);
      lower += at(x, estimate.interval[0]);
      upper.insert(0, at(x, estimate.interval[1]));
    }
    svg += fmt::format("<polygon points='{}{}' fill='{}' fill-opacity='0.18'/>\n", lower, upper,
                       kColours[line.method % kColours.size()]);
    const auto& [x, estimate] = line.points.back();
    svg += fmt::format("<polyline points='{0}' {1}/>\n<circle cx='{2:.1f}' cy='{3:.1f}' r='1' {1}/>\n", middle,
                       stroke_of(line.method), across(x), down(estimate.value));
  }
  return svg + fmt::format("<path d='M0,0V{}H{}' fill='none' stroke='#444'/>\n", kPlotHeight, kPlotWidth);
}

}  // namespace

std::string figure_of(const Study& study) {
  std::vector<std::string> methods;
  std::map<std::string, std::vector<Line>> panels;  // by task
  for (std::size_t index = 0; index < study.groups().size(); ++index) {
    const RunGroup& group = study.comparison().groups[index];
    std::vector<const Curve*> curves;
    for (const RunHistory& run : study.groups()[index]) {
      if (const Curve* curve = study.curve_of(run)) curves.push_back(curve);
    }
    if (curves.empty()) continue;
    if (std::ranges::count(methods, group.method) == 0) methods.push_back(group.method);
    Line line = line_of(curves, std::ranges::find(methods, group.method) - methods.begin());
    if (!line.points.empty()) panels[group.task].push_back(std::move(line));
  }
  if (panels.empty()) throw ConfigError("no run has a score yet, so there is nothing to draw");
  if (methods.size() > kMostLines || panels.size() > kMostPanels) {
    throw ConfigError(fmt::format("a figure has room for {} methods and {} tasks, not {} and {}; name fewer folders",
                                  kMostLines, kMostPanels, methods.size(), panels.size()));
  }

  std::string svg;
  const auto whole = [](std::size_t count) { return static_cast<double>(count); };
  for (std::size_t place = 0; const auto& [task, lines] : panels) {
    svg += fmt::format("<g transform='translate({} {})'>\n{}</g>\n", kLeft + kPanelWidth * whole(place % kColumns),
                       kTop + kPanelHeight * whole(place / kColumns), panel_of(task, study.comparison().metric, lines));
    ++place;
  }
  double y = kPanelHeight * whole((panels.size() + kColumns - 1) / kColumns) + kLegendRow / 2;
  double width = kPanelWidth * whole(std::min(panels.size(), kColumns));
  for (std::size_t method = 0; method < methods.size(); ++method, y += kLegendRow) {
    constexpr double kCharacterWidth = 6.5;
    svg += fmt::format("<path d='M{},{}h22' {}/>\n", kLeft, y, stroke_of(method)) +
           label(kLeft + 28, y + 4, "start", methods[method]);
    width = std::max(width, kLeft + 36 + kCharacterWidth * whole(methods[method].size()));
  }
  return fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0}pt' height='{1}pt' viewBox='0 0 {0} {1}' "
      "font-family='Helvetica, Arial, sans-serif' font-size='11'>\n<desc>shoal</desc>\n"
      "<rect width='100%' height='100%' fill='white'/>\n{2}</svg>\n",
      width, y, svg);
}

}  // namespace shoal::engine
