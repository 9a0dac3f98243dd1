#include "engine/train/run_log.h"

#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>
#include <utility>

#include "engine/train/ownership.h"
#include "engine/train/run_folder.h"

namespace shoal::engine {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr std::chrono::seconds kTimingPeriod{1};

Json or_null(std::optional<double> value) { return value ? Json(*value) : Json(); }

Json to_json(const PolicyMetrics& policy) {
  Json json{{"episodes", policy.episodes},
            {"return_mean", or_null(policy.return_mean)},
            {"episode_length", or_null(policy.episode_length)}};
  if (const auto& update = policy.update) {
    const auto measured = [&](std::optional<double> value) { return update->samples > 0 ? or_null(value) : Json(); };
    json.update({{"samples", update->samples},
                 {"policy_loss", measured(update->policy_loss)},
                 {"value_loss", measured(update->value_loss)},
                 {"value_target", measured(update->value_target)},
                 {"entropy", measured(update->entropy)},
                 {"approx_kl", measured(update->approx_kl)},
                 {"clip_fraction", measured(update->clip_fraction)},
                 {"explained_variance", measured(update->explained_variance)},
                 {"gradient_norm", measured(update->gradient_norm)},
                 {"learning_rate", update->learning_rate}});
    for (const auto& [name, value] : update->others) json[name] = value;
  }
  return json;
}

/// The text up to the end of the last whole line whose iteration is at most `last_iteration`. Lines that shoal did not
/// write are kept if they come before that line.
std::string_view through(std::string_view text, std::int64_t last_iteration) {
  constexpr std::string_view kStart = R"({"iteration":)";
  std::size_t kept = 0;
  for (std::size_t begin = 0, end = 0; (end = text.find('\n', begin)) != std::string_view::npos; begin = end + 1) {
    const std::string_view line = text.substr(begin, end - begin);
    if (!line.starts_with(kStart)) continue;
    std::int64_t iteration = 0;
    std::from_chars(&text[text.find_first_not_of(' ', begin + kStart.size())], &text[end], iteration);
    if (iteration > last_iteration) break;
    kept = end + 1;
  }
  return text.substr(0, kept);
}

/// Returns a function that gives, by its JSON pointer, a number of the last whole line up to that iteration.
auto last_line_of(const fs::path& path, std::optional<std::int64_t> last_iteration = {}) {
  constexpr std::size_t kTail = 1 << 16;  // bytes before the last whole line, in case that is damaged
  Json last = Json::object();
  if (fs::exists(path)) {
    const MappedFile file(path);
    const std::string_view text = last_iteration ? through(file.bytes(), *last_iteration) : file.bytes();
    const std::size_t within = text.substr(0, text.rfind('\n')).rfind('\n') + 1;
    std::istringstream tail(std::string(text.substr(within - std::min(within, kTail))));
    for (std::string line; std::getline(tail, line);) {
      if (Json json = Json::parse(line, nullptr, false); json.is_object()) last = std::move(json);
    }
  }
  return [last = std::move(last)]<class T>(const std::string& pointer, T otherwise) {
    const Json::json_pointer key("/" + pointer);
    return last.contains(key) && last[key].is_number() ? last[key].template get<T>() : otherwise;
  };
}

}  // namespace

RunLog::RunLog(const Folder& folder, const Metrics& start)
    : folder_(folder),
      metrics_(folder, RunFolder::kMetrics, OutputFile::kAppend),
      timing_(folder, RunFolder::kTiming, OutputFile::kAppend),
      events_(folder, start.env_steps),
      latest_(start),
      timed_env_steps_(start.env_steps),
      seconds_(seconds_to_reach(folder.path(), start.iteration)) {
  const auto cut = [&](OutputFile& file, const char* name) {
    file.truncate(through(MappedFile(folder.path() / name).bytes(), start.iteration).size());
  };
  cut(metrics_, RunFolder::kMetrics);
  cut(timing_, RunFolder::kTiming);
  if (is_evaluation_log(folder.path() / RunFolder::kEvaluations))
    cut(evaluations_.emplace(folder, RunFolder::kEvaluations, OutputFile::kAppend), RunFolder::kEvaluations);
  checkpoint_seconds_ = last_line_of(folder.path() / RunFolder::kTiming)("checkpoint_seconds", 0.0);
}

void RunLog::add(const Metrics& metrics) {
  Json line{{"iteration", metrics.iteration}, {"env_steps", metrics.env_steps}, {"agent_steps", metrics.agent_steps}};
  if (metrics.stage > 0) line["stage"] = metrics.stage;
  EventFile::Scalars scalars;
  if (metrics.stage > 0) scalars.emplace_back("stage", metrics.stage);
  for (const PolicyMetrics& policy : metrics.policies) {
    const Json& values = line["policies"][policy.name] = to_json(policy);
    for (const auto& [key, value] : values.items()) {
      if (value.is_number()) scalars.emplace_back(policy.name + "/" + key, value);
    }
  }
  for (const auto& [name, mean] : metrics.environment) {
    line["environment"][name] = mean;
    scalars.emplace_back("environment/" + name, mean);
  }
  metrics_.write(line.dump() + "\n");
  events_.add(metrics.env_steps, scalars);
  latest_ = metrics;
  if (Clock::now() - timed_at_ >= kTimingPeriod) add_timing();
}

void RunLog::add(const Evaluation& evaluation) {
  Json line{{"iteration", latest_.iteration},        {"env_steps", latest_.env_steps},
            {"episodes", evaluation.episodes},       {"episode_length", evaluation.episode_length},
            {"environment", evaluation.environment}, {"environment_stderr", evaluation.environment_stderr}};
  EventFile::Scalars scalars{{"eval/episode_length", evaluation.episode_length}};
  for (const PolicyScore& policy : evaluation.policies) {
    line["policies"][policy.name] = {
        {"return_mean", policy.return_mean}, {"return_stderr", policy.return_stderr}, {"exit_rate", policy.exit_rate}};
    scalars.emplace_back("eval/" + policy.name + "/return_mean", policy.return_mean);
  }
  for (const auto& [name, mean] : evaluation.environment) scalars.emplace_back("eval/environment/" + name, mean);
  if (!evaluations_) evaluations_.emplace(folder_, RunFolder::kEvaluations, OutputFile::kAppend);
  evaluations_->write(line.dump() + "\n");
  events_.add(latest_.env_steps, scalars);
}

void RunLog::add_timing() {
  const std::int64_t steps = latest_.env_steps - std::exchange(timed_env_steps_, latest_.env_steps);
  if (steps == 0) return;
  const Clock::time_point now = Clock::now();
  const double took = std::chrono::duration<double>(now - std::exchange(timed_at_, now)).count();
  if (seconds_) *seconds_ += took;
  Json line{{"iteration", latest_.iteration},
            {"env_steps", latest_.env_steps},
            {"seconds", or_null(seconds_)},
            {"checkpoint_seconds", checkpoint_seconds_}};
  for (const StageShare& stage : stages_) line["stages"][stage.name] = stage.share;
  timing_.write(line.dump() + "\n");
  events_.add(latest_.env_steps, {{"speed/env_steps_per_second", static_cast<double>(steps) / took}});
}

void RunLog::flush_to_disk() {
  add_timing();
  metrics_.flush_to_disk();
  if (evaluations_) evaluations_->flush_to_disk();
}

Metrics latest_counts(const fs::path& folder) {
  const auto count = last_line_of(folder / RunFolder::kMetrics);
  constexpr std::int64_t kNone = 0;
  return {count("iteration", kNone), count("env_steps", kNone), count("agent_steps", kNone), {}, {}};
}

double score_of(const Evaluation& evaluation, const std::string& metric) {
  if (evaluation.environment.contains(metric)) return evaluation.environment.at(metric);
  return std::ranges::find(evaluation.policies, metric, &PolicyScore::name)->return_mean;
}

std::optional<double> logged_score(const fs::path& folder, std::int64_t iteration, const std::string& metric) {
  const auto number = last_line_of(folder / RunFolder::kEvaluations, iteration);
  const double score = number("environment/" + metric, number("policies/" + metric + "/return_mean", std::nan("")));
  return number("iteration", std::int64_t{0}) == iteration && !std::isnan(score) ? std::optional(score) : std::nullopt;
}

std::optional<double> seconds_to_reach(const fs::path& folder, std::int64_t iteration) {
  if (iteration == 0) return 0;
  const auto timing = last_line_of(folder / RunFolder::kTiming, iteration);
  const double seconds = timing("seconds", -1.0);
  return timing("iteration", std::int64_t{0}) == iteration && seconds >= 0 ? std::optional(seconds) : std::nullopt;
}

}  // namespace shoal::engine
