#include "engine/report/study.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "engine/base/scalars.h"
#include "engine/base/wording.h"
#include "engine/placement/machine_settings.h"
#include "engine/report/statistics.h"

namespace shoal::engine {
namespace {

using Keys = std::map<std::string, std::string>;

constexpr std::int64_t kFewestLogBytes = 2 << 20;  // to read of each run
constexpr std::size_t kMostCompared = 8;           // methods, each with each
constexpr std::size_t kLongestValue = 40;          // in a name

bool is_incidental(const std::string& key) {
  const std::string top = key.substr(0, key.find('.'));
  return top == "seed" || top == "seeds" || top == "shards" || std::ranges::count(local_keys(), top) > 0;
}

std::string last_part(const std::string& key) { return key.substr(key.rfind('.') + 1); }

/// Names each set of keys by as few of them as tell all the distinct sets apart. Empty where all are the same.
std::vector<std::string> distinguishing_names(const std::vector<Keys>& sets) {
  std::set<std::string> candidates;
  for (const Keys& keys : sets) {
    for (const auto& entry : keys) candidates.insert(entry.first);
  }
  const auto value_of = [](const Keys& keys, const std::string& key) {
    return keys.contains(key) ? keys.at(key) : "null";
  };
  std::erase_if(candidates, [&](const std::string& key) {
    return std::ranges::all_of(sets, [&](const Keys& keys) { return value_of(keys, key) == value_of(sets[0], key); });
  });
  const auto is_cause = [](const std::string& key) { return key == "env.name" || last_part(key) == "algorithm"; };
  std::vector<std::string> chosen;
  std::vector<std::vector<std::string>> values(sets.size());  // [set][chosen key]
  const auto distinct_with = [&](const std::string& key) {
    std::set<std::pair<std::vector<std::string>, std::string>> seen;
    for (std::size_t index = 0; index < sets.size(); ++index) seen.emplace(values[index], value_of(sets[index], key));
    return seen.size();
  };
  for (std::size_t distinct = 1; !candidates.empty();) {
    const std::string best = std::ranges::max(candidates, {}, [&](const std::string& key) {
      const std::size_t count = distinct_with(key);
      return std::pair(count > distinct && is_cause(key), count);
    });
    if (distinct_with(best) == distinct) break;
    distinct = distinct_with(best);
    chosen.push_back(best);
    for (std::size_t index = 0; index < sets.size(); ++index) values[index].push_back(value_of(sets[index], best));
  }

  std::vector<std::string> names;
  std::map<std::string, std::vector<std::vector<std::string>>> namesakes;  // where long values were cut
  for (const std::vector<std::string>& own : values) {
    std::vector<std::string> parts;
    for (std::size_t place = 0; place < chosen.size(); ++place) {
      const bool is_clear = std::ranges::count(chosen, last_part(chosen[place]), last_part) == 1;
      const std::string& value = own[place];
      parts.push_back(
          fmt::format("{}={}", is_clear ? last_part(chosen[place]) : chosen[place],
                      value.size() > kLongestValue ? fmt::format("{:.{}}...", value, kLongestValue) : value));
    }
    const std::string name = fmt::format("{}", fmt::join(parts, " "));
    std::vector<std::vector<std::string>>& others = namesakes[name];
    if (std::ranges::count(others, own) == 0) others.push_back(own);
    const std::ptrdiff_t number = std::ranges::find(others, own) - others.begin() + 1;
    names.push_back(number > 1 ? fmt::format("{} ({})", name, number) : name);
  }
  return names;
}

ScoreSummary summarize(const Scores& by_task) {
  ScoreSummary summary{{}, std::nan(""), std::nan(""), {std::nan(""), std::nan("")}};
  for (const std::vector<double>& runs : by_task) summary.scores.insert(summary.scores.end(), runs.begin(), runs.end());
  if (summary.scores.empty()) return summary;
  summary.mean =
      std::accumulate(summary.scores.begin(), summary.scores.end(), 0.0) / static_cast<double>(summary.scores.size());
  const Estimate iqm = interquartile_mean(by_task);
  summary.iqm = iqm.value;
  summary.interval = iqm.interval;
  return summary;
}

std::string first_learner(const RunHistory& run) {
  for (const auto& [key, value] : run.config) {
    if (key.starts_with("policies.") && key.ends_with(".mode") && value == "train")
      return last_part(key.substr(0, key.rfind('.')));
  }
  return "";
}

std::string in_words(const std::string& path) {
  return path.starts_with("environment.") ? last_part(path)
                                          : "the return of " + last_part(path.substr(0, path.rfind('.')));
}

}  // namespace

Study::Study(const std::vector<std::filesystem::path>& folders, std::string metric, std::int64_t log_bytes)
    : metric_(std::move(metric)) {
  group(find_runs(folders), log_bytes);
  name_groups();
  score_groups();
  compare_methods();
}

std::string Study::path_of(const RunHistory& run) const {
  std::string name = metric_.empty() ? run.setting("eval.metric") : metric_;
  if (name.empty() || name == "null") name = first_learner(run);
  const bool is_policy =
      !run.setting("policies." + name + ".mode").empty() || run.curves.contains("policies." + name + ".return_mean");
  const bool is_metric = run.curves.contains("environment." + name) || run.curves.contains("eval.environment." + name);
  return is_policy && !is_metric ? "policies." + name + ".return_mean" : "environment." + name;
}

const Curve* Study::curve_of(const RunHistory& run) const {
  const auto curve = run.curves.find((comparison_.evaluated ? "eval." : "") + path_of(run));
  return curve != run.curves.end() ? &curve->second : nullptr;
}

void Study::group(const std::vector<std::filesystem::path>& runs, std::int64_t log_bytes) {
  std::map<Keys, std::size_t> places;
  for (const std::filesystem::path& folder : runs) {
    RunHistory run(folder, std::max(log_bytes / std::ssize(runs), kFewestLogBytes));
    Keys keys(run.config.begin(), run.config.end());
    std::erase_if(keys, [](const auto& entry) { return is_incidental(entry.first) || entry.second == "null"; });
    const auto [place, is_new] = places.try_emplace(keys, groups_.size());
    if (is_new) {
      groups_.emplace_back();
      comparison_.groups.emplace_back().keys = std::move(keys);
    }
    RunGroup& group = comparison_.groups[place->second];
    group.folders.push_back(folder);
    group.seeds.push_back(parse_integer(run.setting("seed")).value_or(0));
    groups_[place->second].push_back(std::move(run));
  }
}

void Study::name_groups() {
  std::vector<Keys> tasks, methods;
  for (const RunGroup& group : comparison_.groups) {
    tasks.emplace_back();
    methods.emplace_back();
    for (const auto& entry : group.keys) (entry.first.starts_with("env.") ? tasks : methods).back().insert(entry);
  }
  const std::vector<std::string> task_names = distinguishing_names(tasks), method_names = distinguishing_names(methods);
  for (std::size_t index = 0; index < groups_.size(); ++index) {
    const RunHistory& run = groups_[index].front();
    RunGroup& group = comparison_.groups[index];
    const std::string &task = task_names[index], &method = method_names[index];
    group.task = task.empty() ? run.setting("env.name") : task;
    group.method = method.empty() ? run.setting("policies." + first_learner(run) + ".algorithm") : method;
    group.name = task.empty() == method.empty() ? group.task + " " + group.method : task + method;
  }
}

void Study::score_groups() {
  const auto has_curve = [](const RunHistory& run, std::string_view start) {
    return std::ranges::any_of(run.curves, [&](const auto& curve) { return curve.first.starts_with(start); });
  };
  bool some_evaluated = false, all_evaluate = true;
  std::set<std::string> meanings, known;
  for (const std::vector<RunHistory>& runs : groups_) {
    for (const RunHistory& run : runs) {
      some_evaluated = some_evaluated || has_curve(run, "eval.");
      all_evaluate =
          all_evaluate && (has_curve(run, "eval.") || parse_integer(run.setting("eval.every")).value_or(0) > 0);
      meanings.insert(in_words(path_of(run)));
      for (const auto& [path, curve] : run.curves) {
        if (path.starts_with("environment.") || path.starts_with("eval.environment.")) known.insert(last_part(path));
        if (path.ends_with(".return_mean")) known.insert(last_part(path.substr(0, path.rfind('.'))));
      }
    }
  }
  comparison_.evaluated = some_evaluated && all_evaluate;
  comparison_.metric = list_words({meanings.begin(), meanings.end()});
  bool some_scored = false;
  for (std::size_t index = 0; index < groups_.size(); ++index) {
    std::vector<double> scores;
    for (const RunHistory& run : groups_[index]) {
      if (const Curve* curve = curve_of(run))
        scores.push_back(comparison_.evaluated ? curve->points.back().y : curve->final_value());
    }
    some_scored = some_scored || !scores.empty();
    comparison_.groups[index].summary = summarize({scores});
  }
  if (!some_scored && !metric_.empty() && !known.empty())
    throw ConfigError(
        fmt::format("no run has a score named {}; {}", quote(metric_), suggest(metric_, {known.begin(), known.end()})));
}

void Study::compare_methods() {
  std::map<std::string, std::map<std::string, std::vector<double>>> scores;  // [method][task][run]
  std::map<std::string, std::vector<double>> by_task;
  for (std::size_t index = 0; index < groups_.size(); ++index) {
    const RunGroup& group = comparison_.groups[index];
    if (group.summary.scores.empty()) continue;
    scores[group.method][group.task] = group.summary.scores;
    std::ranges::copy(group.summary.scores, std::back_inserter(by_task[group.task]));
    comparison_.normalized = comparison_.normalized || path_of(groups_[index].front()).starts_with("policies.");
  }
  // The returns of two tasks have no common scale, as their win rates do.
  comparison_.normalized = comparison_.normalized && by_task.size() > 1;

  std::vector<std::pair<double, std::string>> ranking;  // by the IQM, negated
  for (const auto& [method, tasks] : scores) {
    Scores own;
    for (const auto& [task, runs] : tasks) {
      const auto [low, high] = std::ranges::minmax(by_task[task]);
      for (double& score : own.emplace_back(runs)) {
        if (comparison_.normalized) score = high > low ? (score - low) / (high - low) : 1;
      }
    }
    ranking.emplace_back(-interquartile_mean(own, 1).value, method);
    if (by_task.size() > 1 && tasks.size() == by_task.size()) comparison_.methods.push_back({method, summarize(own)});
  }
  std::ranges::sort(ranking);
  ranking.resize(std::min(ranking.size(), kMostCompared));
  for (auto first = ranking.begin(); first != ranking.end(); ++first) {
    for (auto second = first + 1; second != ranking.end(); ++second) {
      Scores ours, theirs;
      for (const auto& [task, runs] : scores[first->second]) {
        if (!scores[second->second].contains(task)) continue;
        ours.push_back(runs);
        theirs.push_back(scores[second->second][task]);
      }
      if (ours.empty()) continue;
      const Estimate estimate = probability_of_improvement(ours, theirs);
      comparison_.improvements.push_back({first->second, second->second, estimate.value, estimate.interval});
    }
  }
}

}  // namespace shoal::engine
