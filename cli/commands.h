// The subcommands. Each prints its results to standard output, and returns the exit status.
#pragma once

#include <shoal/shoal.h>

#include <string>
#include <vector>

namespace shoal::cli {

inline constexpr int kFailure = 1;
inline constexpr int kMistake = 2;

/// `Config::load`, with the config's notes printed to standard error.
Config load_config(const std::filesystem::path& file);

struct Arguments {
  /// `base` with the overrides and --device applied.
  Config configure(Config base) const;
  /// Loads and configures the target, for a command that joins other ranks. They are told of any failure.
  Config configure_for_ranks(const RunOptions& options = {}) const;
  /// For a command whose config is optional: a first word with `=` in it is an override.
  Config configure_optional() const;

  /// Tells a KEY=VALUE from a path, which may have `=` in it too.
  static bool is_override(const std::string& word);

  std::string target;  // a config, a run's folder or an environment's name
  std::vector<std::string> overrides;
  std::string device;
  bool json = false;
  bool trust_plugin = false;

  std::string out;
  bool overwrite = false;
  bool resume = false;
  EvalOptions eval;
  std::vector<std::string> against;  // a run, and overrides of the baseline
  std::string policy;
  ReplayOptions replay;
  PlayOptions play;
  std::vector<std::string> folders;  // or a tournament's players
  std::string metric;
  std::string mode = "train";
  double seconds = BenchmarkOptions().seconds;
  CheckOptions check;
  std::string trace;
  bool cpu_only = false;
};

int run_train(const Arguments& arguments);
int run_exploit(const Arguments& arguments);
int run_eval(const Arguments& arguments);
int run_replay(const Arguments& arguments);
int run_report(const Arguments& arguments);
int run_tournament(const Arguments& arguments);
int run_play(const Arguments& arguments);
int run_bench(const Arguments& arguments);
int run_check(const Arguments& arguments);
int run_envs(const Arguments& arguments);
int run_devices(const Arguments& arguments);
int run_new(const Arguments& arguments);
int run_build(const Arguments& arguments);
int run_export(const Arguments& arguments);
int run_completion(const Arguments& arguments);

}  // namespace shoal::cli
