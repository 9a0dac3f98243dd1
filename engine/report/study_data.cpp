// A study for other programs: a spreadsheet, and marl-eval.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "engine/report/study.h"

namespace shoal::engine {
namespace {

/// An apostrophe keeps a spreadsheet from taking the text for a formula or a number.
std::string text_cell(const std::string& text) {
  const bool is_risky = text.find_first_of("=+-@0123456789 \t\r\n") == 0;
  std::string cell = is_risky ? "\"'" : "\"";
  for (const char character : text) cell.append(character == '"' ? 2 : 1, character);
  return cell + '"';
}

std::string number_cell(double value) { return std::isfinite(value) ? fmt::format("{:.8g}", value) : ""; }

double nearest_value(const Curve& curve, double x) {
  return std::ranges::min(curve.points, {}, [&](const Curve::Point& point) { return std::abs(point.x - x); }).y;
}

}  // namespace

std::string table_of(const Study& study) {
  const Comparison& comparison = study.comparison();
  // The byte-order mark tells Excel that the text is UTF-8.
  std::string table = "\ufeffgroup,task,method,metric,runs,mean,iqm,iqm_low,iqm_high\r\n";
  const auto add = [&](std::initializer_list<std::string> names, const ScoreSummary& summary) {
    for (const std::string& name : names) table += text_cell(name) + ",";
    table += fmt::format("{},{},{},{},{}\r\n", summary.scores.size(), number_cell(summary.mean),
                         number_cell(summary.iqm), number_cell(summary.interval[0]), number_cell(summary.interval[1]));
  };
  for (const RunGroup& group : comparison.groups)
    add({group.name, group.task, group.method, comparison.metric}, group.summary);
  const std::string metric = comparison.metric + (comparison.normalized ? ", scaled to [0, 1] in each task" : "");
  for (const MethodSummary& method : comparison.methods) add({method.name, "all", method.name, metric}, method.summary);
  return table;
}

std::string marl_eval_data_of(const Study& study) {
  using Json = nlohmann::ordered_json;
  const Curve* sparsest = nullptr;
  for (const std::vector<RunHistory>& runs : study.groups()) {
    for (const RunHistory& run : runs) {
      const Curve* curve = study.curve_of(run);
      if (curve == nullptr || !study.comparison().evaluated)
        throw ConfigError("marl-eval's data are evaluations, which some of these runs lack; train with eval.every");
      if (sparsest == nullptr || curve->points.size() < sparsest->points.size()) sparsest = curve;
    }
  }
  Json data;
  for (std::size_t index = 0; index < study.groups().size(); ++index) {
    const RunGroup& group = study.comparison().groups[index];
    std::string method = group.method;
    std::erase(method, ',');  // marl-eval refuses commas
    for (int number = 1; const RunHistory& run : study.groups()[index]) {
      const std::string path = study.path_of(run);
      const std::string metric = path.starts_with("policies.") ? "return" : path.substr(path.find('.') + 1);
      const Curve& curve = *study.curve_of(run);
      // It wants all runs to have the same names and the same steps.
      Json& steps = data[run.setting("env.name")][group.task][method][fmt::format("shoal-run-{}", number++)];
      for (int step = 1; const Curve::Point& point : sparsest->points) {
        steps[fmt::format("step_{}", step++)] = {{"step_count", std::llround(point.x)},
                                                 {metric, Json::array({nearest_value(curve, point.x)})}};
      }
      steps["absolute_metrics"][metric] = Json::array({curve.points.back().y});
    }
  }
  return data.dump(1, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace shoal::engine
