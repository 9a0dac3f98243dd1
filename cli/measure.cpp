// `shoal eval`, `shoal bench` and `shoal check`.
#include "commands.h"
#include "scores.h"

namespace shoal::cli {
namespace {

/// Returns the exit status.
int report(const std::vector<std::string>& problems) {
  for (const std::string& problem : problems) tell("shoal: {}\n", problem);
  return problems.empty() ? 0 : 1;
}

int run_trace_check(const Arguments& arguments) {
  const TraceResult result = check_trace(arguments.trace, arguments.configure_optional());
  tell("Ran on {}\n", result.device);
  if (arguments.json) {
    print_json({{"max_error", result.max_error}, {"steps", result.steps}, {"problems", result.problems}});
  } else {
    print("{} over {} steps; the largest error is {:.2g}\n",
          result.problems.empty() ? "Matches the trace" : "Differs from the trace", result.steps, result.max_error);
  }
  return report(result.problems);
}

struct Scored {
  std::string device;
  Json json;
  std::function<void()> print;
};

/// In a sweep, the run with the same seed as `run`, and of several the one of the same variant. Otherwise `baseline`.
std::filesystem::path counterpart_in(const std::filesystem::path& baseline, const std::filesystem::path& run) {
  std::vector<std::filesystem::path> runs = runs_of_sweep(baseline);
  std::erase_if(runs, [&](const auto& other) { return other.filename() != run.filename(); });
  if (runs.size() > 1)
    std::erase_if(runs,
                  [&](const auto& other) { return other.parent_path().filename() != run.parent_path().filename(); });
  return runs.size() == 1 ? runs.front() : baseline;
}

/// The baseline is the run itself unless --against names another, with all the overrides and then its own.
Config baseline_for(std::filesystem::path run, Arguments arguments) {
  int runs = 0;
  for (const std::string& word : arguments.against) {
    if (Arguments::is_override(word)) {
      arguments.overrides.push_back(word);
    } else {
      run = counterpart_in(word, run);
      ++runs;
    }
  }
  if (runs > 1) throw ConfigError("--against takes one run; `shoal report` and `shoal tournament` compare several");
  return arguments.configure(Config::from_run(run));
}

Scored score(const std::filesystem::path& run, const Arguments& arguments) {
  const Config config = arguments.configure(Config::from_run(run));
  if (arguments.against.empty()) {
    const Evaluation result = evaluate(config, arguments.eval);
    return {result.device, to_json(result), [result] { print_scores(result); }};
  }
  const PairedEvaluation result = evaluate_against(config, baseline_for(run, arguments), arguments.eval);
  return {result.scores.device, to_json(result), [result] { print_scores(result, "run", "baseline"); }};
}

/// A run that cannot be scored, such as one without weights yet, does not keep the others from it.
int run_sweep_eval(const std::vector<std::filesystem::path>& runs, const Arguments& arguments) {
  Json scored = Json::array();
  std::vector<std::string> problems;
  for (const std::filesystem::path& run : runs) {
    try {
      const Scored result = score(run, arguments);
      if (scored.empty()) tell("Ran on {}\n", result.device);
      scored.emplace_back(Json{{"folder", run.string()}}).update(result.json);
      if (arguments.json) continue;
      print("{}: ", printable_path(run));
      result.print();
    } catch (const ConfigError& error) {
      problems.push_back(fmt::format("{}: {}", printable_path(run), error.what()));
    }
  }
  if (scored.empty()) throw ConfigError(problems.front());
  if (arguments.json) print_json({{"runs", scored}});
  return report(problems);
}

}  // namespace

int run_eval(const Arguments& arguments) {
  if (const auto runs = runs_of_sweep(arguments.target); !runs.empty()) return run_sweep_eval(runs, arguments);
  const Scored result = score(arguments.target, arguments);
  tell("Ran on {}\n", result.device);
  arguments.json ? print_json(result.json) : result.print();
  return 0;
}

int run_bench(const Arguments& arguments) {
  const Throughput result = benchmark(
      arguments.configure_for_ranks(),
      {arguments.mode == "sim" ? BenchmarkOptions::Mode::kSim : BenchmarkOptions::Mode::kTrain, arguments.seconds});
  if (result.rank != 0) return 0;
  tell("Ran on {}\n", result.device);
  const double env_rate = static_cast<double>(result.env_steps) / result.seconds;
  const double agent_rate = static_cast<double>(result.agent_steps) / result.seconds;
  if (arguments.json) {
    Json stages = Json::object();
    for (const StageShare& stage : result.stages) stages[stage.name] = stage.share;
    print_json({{"env_steps_per_second", env_rate},
                {"agent_steps_per_second", agent_rate},
                {"env_steps", result.env_steps},
                {"agent_steps", result.agent_steps},
                {"seconds", result.seconds},
                {"mode", arguments.mode},
                {"stages", stages}});
  } else {
    print("{}: {} env steps/s, {} agent steps/s, over {:.1f} s\n", arguments.mode, abbreviate(env_rate),
          abbreviate(agent_rate), result.seconds);
    for (const StageShare& stage : result.stages) print("  {:<11}{:5.1f}%\n", stage.name, 100 * stage.share);
  }
  return 0;
}

int run_check(const Arguments& arguments) {
  if (!arguments.trace.empty()) return run_trace_check(arguments);
  if (arguments.target.empty()) throw ConfigError("check needs a config, or --trace FILE");
  const CheckResult result = check(arguments.configure(load_config(arguments.target)), arguments.check);
  tell("Ran on {}\n", result.device);
  const std::string hash = fmt::format("{:016x}", result.trajectory_hash);
  if (arguments.json) {
    print_json({{"trajectory_hash", hash}, {"steps", result.steps}, {"problems", result.problems}});
  } else if (result.problems.empty()) {
    print("No problem in {} steps; the trajectory's hash is {}\n", result.steps, hash);
  }
  return report(result.problems);
}

}  // namespace shoal::cli
