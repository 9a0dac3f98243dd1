#include "scores.h"

#include <algorithm>
#include <map>

namespace shoal::cli {
namespace {

std::string with_error(double mean, double error) {
  return std::isnan(error) ? figure(mean) : fmt::format("{} +/- {}", figure(mean), figure(error));
}

/// The metrics' names, with numbered entries in their order. Of a long vector it keeps the first, and says so.
std::vector<std::string> names_to_show(const Evaluation& result) {
  constexpr int kMostEntries = 20;
  const auto vector_of = [](const std::string& name) { return name.substr(0, name.find('.')); };
  std::vector<std::string> names;
  for (const auto& entry : result.environment) names.push_back(entry.first);
  std::ranges::stable_sort(names, {}, [&](const std::string& name) { return std::pair(vector_of(name), name.size()); });
  std::map<std::string, int> entries;
  std::erase_if(names, [&](const std::string& name) { return ++entries[vector_of(name)] > kMostEntries; });
  for (const auto& [name, count] : entries) {
    if (count > kMostEntries) tell("note: --json gives all {} entries of {}\n", count, name);
  }
  return names;
}

}  // namespace

Json to_json(const Evaluation& result) {
  Json json{{"episodes", result.episodes},
            {"episode_length", result.episode_length},
            {"environment", result.environment},
            {"environment_stderr", result.environment_stderr}};
  for (const PolicyScore& policy : result.policies) {
    json["policies"][policy.name] = {
        {"return_mean", policy.return_mean}, {"return_stderr", policy.return_stderr}, {"exit_rate", policy.exit_rate}};
  }
  return json;
}

Json to_json(const PairedEvaluation& result) {
  Json json = to_json(result.scores);
  json["baseline"] = to_json(result.baseline);
  json["difference"] = to_json(result.difference);
  return json;
}

void print_scores(const Evaluation& result) {
  print("{} episodes, of {:.1f} env steps on average\n", result.episodes, result.episode_length);
  for (const PolicyScore& policy : result.policies) {
    print("  {} ({}): return {}{}\n", policy.name, printable(policy.source, false),
          with_error(policy.return_mean, policy.return_stderr),
          policy.exit_rate > 0 ? fmt::format(", {:.1f}% put out of the game", 100 * policy.exit_rate) : "");
  }
  for (const std::string& name : names_to_show(result)) {
    print("  {}: {} in an episode\n", name,
          with_error(result.environment.at(name), result.environment_stderr.at(name)));
  }
}

void print_scores(const PairedEvaluation& result, const char* title, const char* baseline_title) {
  const std::vector<std::string> names = names_to_show(result.difference);
  const auto row = [](const std::string& name, const auto& own, const auto& baseline, const auto& difference) {
    print("  {:<24} {:>12} {:>12}   {}\n", name, own, baseline, difference);
  };
  print("{} episodes each, from the same seed\n", result.difference.episodes);
  row("", title, baseline_title, "difference");
  for (const PolicyScore& policy : result.difference.policies) {
    const auto return_in = [&](const Evaluation& scores) {
      return figure(std::ranges::find(scores.policies, policy.name, &PolicyScore::name)->return_mean);
    };
    row("return of " + policy.name, return_in(result.scores), return_in(result.baseline),
        with_error(policy.return_mean, policy.return_stderr));
  }
  for (const std::string& name : names) {
    row(name, figure(result.scores.environment.at(name)), figure(result.baseline.environment.at(name)),
        with_error(result.difference.environment.at(name), result.difference.environment_stderr.at(name)));
  }
}

}  // namespace shoal::cli
