#include <chrono>

#include "commands.h"
#include "output.h"
#include "progress.h"

namespace shoal::cli {
namespace {

namespace fs = std::filesystem;
using IfTaken = RunOptions::IfTaken;

RunOptions folder_for(const Arguments& arguments) {
  if (!arguments.out.empty()) return {arguments.out, arguments.overwrite ? IfTaken::kOverwrite : IfTaken::kRefuse};
  const fs::path config = fs::absolute(arguments.target).lexically_normal();
  const fs::path name = config.stem() == "config" ? config.parent_path().filename() : config.stem();
  return {"runs" / (name.empty() ? "run" : name), IfTaken::kRenumber};
}

Json to_json(const std::vector<Run>& runs, double seconds) {
  Json json{{"iterations", runs.front().metrics.iteration},
            {"env_steps", 0},
            {"agent_steps", 0},
            {"seconds", seconds},
            {"world_size", runs.front().world_size},
            {"replicas", runs.front().replicas},
            {"resumed_from_iteration", 0}};
  for (const Run& run : runs) {
    json["env_steps"] = json["env_steps"].get<std::int64_t>() + run.metrics.env_steps;
    json["agent_steps"] = json["agent_steps"].get<std::int64_t>() + run.metrics.agent_steps;
    json["runs"].push_back(
        {{"seed", run.seed}, {"folder", run.folder.string()}, {"iterations", run.metrics.iteration}});
  }
  return json;
}

}  // namespace

int run_train(const Arguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  const Config config = arguments.configure(Config::load(arguments.target));
  RunOptions options = folder_for(arguments);
  std::map<std::uint64_t, Progress> progress;  // by seed
  options.on_start = [&](const Run& run, const Trainer& trainer) {
    if (run.rank != 0) return;
    fmt::print(stderr, "Training {}\n{} iterations, into {}\n", trainer.description(), trainer.iterations(),
               run.folder.string());
    const bool is_one_of_several =
        run.folder != options.folder && run.folder.filename() == fmt::format("seed-{}", run.seed);
    progress.try_emplace(run.seed, is_one_of_several ? fmt::format("seed {}: ", run.seed) : "");
  };
  options.on_iteration = [&](const Run& run, const Trainer& trainer) {
    if (run.rank == 0) progress.at(run.seed).update(run.metrics, trainer.iterations());
    return true;
  };
  const std::vector<Run> runs = train(config, options);
  progress.clear();
  if (runs.empty() || runs.front().rank != 0) return 0;

  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  if (arguments.json) {
    print_json(to_json(runs, seconds));
    return 0;
  }
  for (const Run& run : runs) {
    fmt::print("Trained for {} env steps ({} agent steps) in {:.1f} s. Score it with: shoal eval {}\n",
               abbreviate(static_cast<double>(run.metrics.env_steps)),
               abbreviate(static_cast<double>(run.metrics.agent_steps)), seconds, run.folder.string());
  }
  return 0;
}

}  // namespace shoal::cli
