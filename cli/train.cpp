#include <chrono>

#include "commands.h"
#include "output.h"
#include "progress.h"

namespace shoal::cli {
namespace {

namespace fs = std::filesystem;

/// runs/NAME, or the first of runs/NAME-2, runs/NAME-3 and so on that does not exist.
fs::path unused_folder(const fs::path& config) {
  const std::string base = (fs::path("runs") / config.stem()).string();
  fs::path folder = base;
  for (int number = 2; fs::exists(folder); ++number) folder = fmt::format("{}-{}", base, number);
  return folder;
}

}  // namespace

int run_train(const Arguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  const Config config = arguments.configure(Config::load(arguments.target));
  RunOptions options{arguments.out.empty() ? unused_folder(arguments.target) : fs::path(arguments.out),
                     arguments.overwrite};
  std::optional<Progress> progress;
  options.on_start = [&](const Trainer& trainer) {
    fmt::print(stderr, "Training {}\n{} iterations, into {}\n", trainer.description(), trainer.iterations(),
               options.folder.string());
    progress.emplace();
  };
  options.on_iteration = [&](const Trainer& trainer, const Metrics& metrics) {
    progress->update(metrics, trainer.iterations());
    return true;
  };
  const Metrics last = train(config, options);
  progress.reset();

  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  if (arguments.json) {
    print_json({{"iterations", last.iteration},
                {"env_steps", last.env_steps},
                {"agent_steps", last.agent_steps},
                {"seconds", seconds},
                {"world_size", 1},
                {"resumed_from_iteration", 0},
                {"folder", options.folder.string()}});
  } else {
    fmt::print("Trained for {} env steps ({} agent steps) in {:.1f} s. Score it with: shoal eval {}\n",
               abbreviate(static_cast<double>(last.env_steps)), abbreviate(static_cast<double>(last.agent_steps)),
               seconds, options.folder.string());
  }
  return 0;
}

}  // namespace shoal::cli
