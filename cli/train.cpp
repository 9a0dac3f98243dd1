#include <algorithm>
#include <chrono>
#include <utility>

#include "commands.h"
#include "output.h"
#include "progress.h"
#include "scores.h"
#include "signals.h"

namespace shoal::cli {
namespace {

namespace fs = std::filesystem;
using IfTaken = RunOptions::IfTaken;

RunOptions folder_for(const Arguments& arguments) {
  const IfTaken unless_resumed = arguments.overwrite ? IfTaken::kOverwrite : IfTaken::kRefuse;
  if (!arguments.out.empty()) return {arguments.out, arguments.resume ? IfTaken::kResume : unless_resumed};
  const fs::path config = fs::absolute(arguments.target).lexically_normal();
  const fs::path name = config.stem() == "config" ? config.parent_path().filename() : config.stem();
  const fs::path folder = "runs" / (name.empty() ? "run" : name);
  if (!arguments.resume) return {folder, IfTaken::kRenumber};
  const bool is_a_runs_own = config.stem() == "config" && (fs::exists(config.parent_path() / "metrics.jsonl") ||
                                                           fs::exists(config.parent_path() / "checkpoints"));
  if (is_a_runs_own) return {fs::proximate(config.parent_path()), IfTaken::kResume};
  return {folder, IfTaken::kResumeLatest};
}

/// Reports the runs' progress on standard error, from rank 0.
class Narrator {
 public:
  explicit Narrator(fs::path folder) : folder_(std::move(folder)) {}

  void start(const Run& run, const Trainer& trainer) {
    if (run.rank != 0) return add_notes(run);
    tell("Training {}\n{} iterations, into {}\n", trainer.description(), trainer.iterations(),
         printable_path(run.folder));
    if (run.resumed_from_iteration > 0) tell("Resumed from iteration {}\n", run.resumed_from_iteration);
    add_notes(run);
    const bool is_one_of_several = run.folder != folder_ && run.folder.filename() == fmt::format("seed-{}", run.seed);
    const std::string label = fmt::format("{}{}seed {}: ", run.variant, run.variant.empty() ? "" : ", ", run.seed);
    stages_[id_of(run)] = run.metrics.stage;
    progress_.try_emplace(id_of(run), is_one_of_several ? label : "", run.metrics, trainer.iterations());
  }

  void update(const Run& run, const Trainer& trainer) {
    if (run.rank != 0) return;
    Progress& progress = progress_.at(id_of(run));
    if (run.metrics.stage != std::exchange(stages_[id_of(run)], run.metrics.stage))
      progress.interject(fmt::format("From iteration {} on: {}", run.metrics.iteration, trainer.description()));
    progress.update(run.metrics, run.finished || stop_requested());
  }

  /// The narrator must outlive the options' use.
  void follow(RunOptions& options) {
    options.on_start = [this](const Run& run, const Trainer& trainer) {
      catch_stop_signals();
      start(run, trainer);
    };
    options.on_iteration = [this](const Run& run, const Trainer& trainer) {
      update(run, trainer);
      return true;
    };
    options.stop = &stop_requested();
    ignore_signal(SIGPIPE);
  }

  /// Prints the run's notes that have not been shown yet.
  void add_notes(const Run& run) {
    for (std::size_t& shown = notes_shown_[id_of(run)]; shown < run.notes.size(); ++shown) {
      // Other ranks print only notes about their own checkpoint files; the rest would repeat rank 0's.
      const std::string& note = run.notes[shown];
      if (run.rank == 0 || note.starts_with(run.folder.string())) tell("  note: {}\n", printable(note, false));
    }
  }

 private:
  using RunId = std::pair<std::string, std::uint64_t>;
  static RunId id_of(const Run& run) { return {run.variant, run.seed}; }

  fs::path folder_;
  std::map<RunId, Progress> progress_;
  std::map<RunId, std::size_t> notes_shown_;
  std::map<RunId, int> stages_;
};

Json to_json(const std::vector<Run>& runs, double seconds) {
  Json json{{"iterations", runs.front().metrics.iteration},
            {"env_steps", 0},
            {"agent_steps", 0},
            {"seconds", seconds},
            {"world_size", runs.front().world_size},
            {"replicas", runs.front().replicas},
            {"resumed_from_iteration", runs.front().resumed_from_iteration},
            {"finished", std::ranges::all_of(runs, &Run::finished)}};
  for (const Run& run : runs) {
    json["env_steps"] = json["env_steps"].get<std::int64_t>() + run.metrics.env_steps;
    json["agent_steps"] = json["agent_steps"].get<std::int64_t>() + run.metrics.agent_steps;
    json["seconds"] = json["seconds"].get<double>() + run.earlier_seconds;
    json["runs"].push_back({{"seed", run.seed},
                            {"folder", run.folder.string()},
                            {"iterations", run.metrics.iteration},
                            {"resumed_from_iteration", run.resumed_from_iteration},
                            {"seconds", run.seconds ? Json(*run.seconds) : Json()},
                            {"finished", run.finished}});
  }
  const auto is_untimed = [](const Run& run) { return run.resumed_from_iteration > 0 && !run.seconds; };
  if (std::ranges::any_of(runs, is_untimed)) json["seconds"] = nullptr;
  return json;
}

void print_stop(const Run& run) {
  print("Stopped after iteration {} in {}. Pass --resume to go on.\n", run.metrics.iteration,
        printable_path(run.folder));
}

}  // namespace

int run_exploit(const Arguments& arguments) {
  RunOptions options = folder_for(arguments);
  if (arguments.out.empty()) options.folder = fs::path("runs") / fs::path("exploit-" + arguments.policy).filename();
  Narrator narrator(options.folder);
  narrator.follow(options);
  EvalOptions eval = arguments.eval;
  eval.stop = options.stop;
  const Exploit result =
      exploit(arguments.configure(Config::from_run(arguments.target)), arguments.policy, options, eval);
  narrator.add_notes(result.run);
  if (result.run.rank != 0) return 0;
  const std::vector<PolicyScore>& changes = result.outcome.difference.policies;
  const auto gain = std::ranges::find(changes, arguments.policy, &PolicyScore::name);
  Json json{{"policy", arguments.policy}, {"folder", result.run.folder.string()}, {"finished", gain != changes.end()}};
  if (gain == changes.end()) {
    arguments.json ? print_json(json) : print_stop(result.run);
  } else if (arguments.json) {
    json.update({{"gain", gain->return_mean}, {"gain_stderr", gain->return_stderr}});
    json.update(to_json(result.outcome));
    print_json(json);
  } else {
    print("Retraining {} gained it {} +/- {}. The new run is {}.\n", arguments.policy, figure(gain->return_mean),
          figure(gain->return_stderr), printable_path(result.run.folder));
    print_scores(result.outcome, "after", "before");
  }
  return 0;
}

int run_train(const Arguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  RunOptions options = folder_for(arguments);
  const Config config = arguments.configure_for_ranks(options);
  Narrator narrator(options.folder);
  narrator.follow(options);
  const std::vector<Run> runs = train(config, options);
  catch_stop_signals();  // a rank that had no seed to train may yet wait for the others to end MPI
  for (const Run& run : runs) narrator.add_notes(run);
  if (runs.empty() || runs.front().rank != 0) return 0;

  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  if (arguments.json) {
    print_json(to_json(runs, seconds));
    return 0;
  }
  for (const Run& run : runs) {
    if (!run.finished) {
      print_stop(run);
      continue;
    }
    print("Trained for {} env steps ({} agent steps){}. Score it with: shoal eval {}\n",
          abbreviate(static_cast<double>(run.metrics.env_steps)),
          abbreviate(static_cast<double>(run.metrics.agent_steps)),
          run.seconds ? fmt::format(" in {:.1f} s", *run.seconds) : "", shell_word(run.folder));
  }
  return 0;
}

}  // namespace shoal::cli
