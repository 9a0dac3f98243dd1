#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <iostream>
#include <sstream>

#include "commands.h"
#include "completion.h"
#include "output.h"
#include "signals.h"

namespace shoal::cli {
namespace {

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", fmt::format("shoal {} (CPU{}{})", version(), features().empty() ? "" : ", ",
                                                   fmt::join(features(), ", ")));
    app_.require_subcommand(0, 1);

    CLI::App* train = add("train", "Train a config's policies", run_train, "CONFIG", "A YAML file");
    train->add_option("--out", arguments_.out, "The run's folder (default: a new one in runs/)")->type_name("DIR");
    train->add_flag("--overwrite", arguments_.overwrite, "Replace the run that the folder holds")->needs("--out");
    train->add_flag("--resume", arguments_.resume, "Go on from the folder's latest checkpoint, if it has one")
        ->excludes("--overwrite");

    CLI::App* eval =
        add("eval", "Score a run's policies", run_eval, "DIR", "A run's or a sweep's folder, or a checkpoint");
    eval->add_option("--episodes", arguments_.eval.episodes, "Whole episodes to play")->capture_default_str();
    eval->add_flag("--greedy", arguments_.eval.greedy, "Take the likeliest action, or the mean, in place of a draw");
    eval->add_option("--against", arguments_.against,
                     "Compare with another run, or with overrides, on the same episodes")
        ->type_name("DIR|KEY=VALUE")
        ->allow_extra_args(false);

    CLI::App* exploit = add("exploit", "Retrain one policy against the others, and score the change", run_exploit,
                            "DIR", "A run's folder, or a checkpoint");
    exploit->add_option("--policy", arguments_.policy, "The policy to retrain")->type_name("NAME")->required();
    exploit->add_option("--out", arguments_.out, "The new run's folder (default: a new one in runs/)")
        ->type_name("DIR");
    for (const auto& [name, flag] : {std::pair("--overwrite", &arguments_.overwrite), {"--resume", &arguments_.resume}})
      exploit->add_flag(name, *flag, train->get_option(name)->get_description())->needs("--out");
    exploit->get_option("--resume")->excludes("--overwrite");
    exploit->add_option("--episodes", arguments_.eval.episodes, "Whole episodes to score")->capture_default_str();
    exploit->add_flag("--greedy", arguments_.eval.greedy, eval->get_option("--greedy")->get_description());

    CLI::App* replay =
        add("replay", "Draw episodes of a run's policies", run_replay, "DIR", "A run's folder, or a checkpoint");
    replay
        ->add_option("--out", arguments_.out,
                     "A player (.html), an animation (.gif, .mp4), frames (.png) or data (.npz, .json)")
        ->type_name("FILE")
        ->required();
    replay->add_option("--episodes", arguments_.replay.episodes, "Episodes to play")->capture_default_str();
    replay->add_flag("--greedy", arguments_.replay.greedy, eval->get_option("--greedy")->get_description());
    replay->add_option("--fields", arguments_.replay.fields, "The arrays of an .npz (default: all but observations)")
        ->type_name("NAME,...")
        ->delimiter(',')
        ->allow_extra_args(false);
    replay->add_option("--size", arguments_.replay.size, "A picture's width in pixels")->capture_default_str();
    replay->add_option("--speed", arguments_.replay.speed, "Steps per second (default: to suit the episodes)");
    replay->add_flag("--light", arguments_.replay.light, "Draw on white");
    replay->add_flag("!--no-status-bar", arguments_.replay.status_bar, "Leave out the step and the returns");

    CLI::App* exporting =
        add("export", "Write a policy for other programs", run_export, "DIR", "A run's folder, or a checkpoint");
    exporting->remove_option(exporting->get_option("--device"));
    exporting->add_option("--onnx", arguments_.out, "The model to write")->type_name("FILE")->required();
    exporting->add_option("--policy", arguments_.policy, "Which policy, if there are several")->type_name("NAME");

    CLI::App* report = add("report", "Plot and compare runs", run_report, "DIR", "");
    for (const char* option : {"DIR", "OVERRIDES", "--device"}) report->remove_option(report->get_option(option));
    report->add_option("DIR", arguments_.folders, "Folders of runs or of sweeps")->required();
    report
        ->add_option("--out", arguments_.out,
                     "A page (.html), a figure (.svg), a table (.csv) or marl-eval's data (.json)")
        ->type_name("FILE");
    report
        ->add_option("--metric", arguments_.metric,
                     "The score: a metric of the environment, or a policy's name for its return")
        ->type_name("NAME");

    CLI::App* tournament = add("tournament", "Play runs against each other, and rate them", run_tournament, "DIR", "");
    for (const char* option : {"DIR", "OVERRIDES"}) tournament->remove_option(tournament->get_option(option));
    tournament
        ->add_option("PLAYER", arguments_.folders,
                     "Runs, sweeps, weights, checkpoints, `script:NAME` or `random`; and any KEY=VALUE")
        ->required();
    tournament->add_option("--episodes", arguments_.eval.episodes, "Episodes of each pair, on each side")
        ->capture_default_str();
    tournament->add_flag("--greedy", arguments_.eval.greedy, eval->get_option("--greedy")->get_description());
    tournament->add_option("--out", arguments_.out, "A page (.html) with a heat map")->type_name("FILE");

    CLI::App* play =
        add("play", "Play a game of turns against a run", run_play, "DIR", "A run's folder, or a checkpoint");
    play->remove_option(play->get_option("--json"));
    play->add_option("--agent", arguments_.play.agent, "The id of your agent")->capture_default_str();
    play->add_flag("--greedy", arguments_.play.greedy, eval->get_option("--greedy")->get_description());

    CLI::App* bench = add("bench", "Measure throughput", run_bench, "CONFIG", "A YAML file");
    bench->add_option("--mode", arguments_.mode, "Random actions alone, or training")
        ->check(CLI::IsMember({"sim", "train"}))
        ->capture_default_str();
    bench->add_option("--seconds", arguments_.seconds, "How long, unless train.iterations is set")
        ->check(CLI::Range(0.0, 86'400.0))
        ->capture_default_str();

    CLI::App* check = add("check", "Check an environment", run_check, "CONFIG", "A YAML file");
    check->get_option("CONFIG")->required(false);
    check->add_option("--steps", arguments_.check.steps, "Steps of random actions (default: two episodes, up to 1000)");
    check->add_option("--trace", arguments_.trace, "Compare with a recorded episode, in place of a config")
        ->type_name("FILE");

    add("devices", "Explain where a run would go, starting nothing", run_devices, "CONFIG", "A YAML file")
        ->get_option("CONFIG")
        ->required(false);

    CLI::App* envs = add("envs", "List the environments, or describe one", run_envs, "NAME",
                         "An environment, a plug-in, a config, or a folder with one");
    envs->get_option("NAME")->required(false);
    envs->remove_option(envs->get_option("--device"));

    CLI::App* project =
        add("new", "Write the project of a new environment", run_new, "NAME", "Its name, and the folder to make");
    for (const char* option : {"OVERRIDES", "--device", "--trust-plugin"})
      project->remove_option(project->get_option(option));

    CLI::App* build = add("build", "Compile an environment into a plug-in", run_build, "SOURCE",
                          "A .cpp file, or a folder with one (default: this folder)");
    build->get_option("SOURCE")->required(false);
    for (const char* option : {"OVERRIDES", "--device", "--trust-plugin"})
      build->remove_option(build->get_option(option));
    build->add_flag("--cpu-only", arguments_.cpu_only, "Leave out the GPU kernel, which is slow to compile");

    CLI::App* completion =
        add("completion", "Print a script that completes commands in a shell", run_completion, "SHELL", "");
    completion->get_option("SHELL")->check(CLI::IsMember({"bash", "zsh", "fish"}));
    for (const char* option : {"OVERRIDES", "--device", "--json", "--trust-plugin"})
      completion->remove_option(completion->get_option(option));
  }

  int run(int count, char** words) {
    if (count > 2 && std::string_view(words[1]) == "--complete") {  // as those scripts ask
      for (const std::string& word : completions(app_, {words + 2, words + count})) print("{}\n", word);
      return 0;
    }
    try {
      app_.parse(count, words);
    } catch (const CLI::ParseError& error) {
      std::ostringstream complaint;
      const int status = app_.exit(error, std::cout, complaint);
      tell("{}", complaint.str());
      return status == 0 ? 0 : kMistake;
    }
    if (command_ != nullptr) return command_(arguments_);
    std::cerr << app_.help();
    return kMistake;
  }

 private:
  using Command = int (*)(const Arguments&);

  CLI::App* add(const char* name, const char* summary, Command command, const char* target, const char* target_help) {
    CLI::App* app = app_.add_subcommand(name, summary);
    app->add_option(target, arguments_.target, target_help)->required();
    app->add_option("OVERRIDES", arguments_.overrides, "Config keys by their dotted path")->type_name("KEY=VALUE");
    app->add_option("--device", arguments_.device, "auto, cpu, cuda or cuda:N[,M...]");
    app->add_flag("--json", arguments_.json, "Print the result as one JSON object");
    app->add_flag("--trust-plugin", arguments_.trust_plugin, "Load a plug-in that came with a run's folder");
    app->callback([this, command] { command_ = command; });
    return app;
  }

  CLI::App app_{"Multi-agent reinforcement learning on GPUs and CPUs.", "shoal"};
  Arguments arguments_;
  Command command_ = nullptr;
};

/// Opens /dev/null on any closed standard stream, or the next file opened would take its descriptor and its text.
void fill_closed_streams() {
  int descriptor = 0;
  do {
    descriptor = open("/dev/null", O_RDWR);
  } while (descriptor >= 0 && descriptor <= STDERR_FILENO);
  if (descriptor >= 0) close(descriptor);
}

/// The memory plan cannot foresee the 64 MB of address space that glibc reserves for each thread that calls malloc, or
/// the large blocks that it keeps once they are freed.
void spare_limited_address_space() {
  const auto is_limited = [](auto resource) {
    rlimit limit{};
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  };
  if (!is_limited(RLIMIT_AS) && !is_limited(RLIMIT_DATA)) return;
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_THRESHOLD, 128 << 10);
}

int fail(const std::exception& error, int status) {
  tell("shoal: {}\n", printable(error.what(), false));
  return status;
}

}  // namespace

}  // namespace shoal::cli

int main(int count, char** words) {
  using namespace shoal::cli;
  fill_closed_streams();
  spare_limited_address_space();
  try {
    ignore_signal(SIGXFSZ);
    const int status = CommandLine().run(count, words);
    if (std::fflush(stdout) != 0) throw std::system_error(errno, std::generic_category(), "cannot print the result");
    return status;
  } catch (const shoal::ConfigError& error) {
    return fail(error, kMistake);
  } catch (const std::bad_alloc&) {
    return fail(std::runtime_error("out of memory; make the job smaller, or raise the limit that `ulimit -v` shows"),
                kFailure);
  } catch (const std::exception& error) {
    return fail(error, kFailure);
  }
}
