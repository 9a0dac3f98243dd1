// What a run's folder tells of it. Reading it loads no plug-in.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "engine/report/curve.h"

namespace shoal::engine {

struct RunHistory {
  /// Reads about `most_bytes` of each log. Only a config that cannot be read is an error.
  RunHistory(std::filesystem::path run_folder, std::int64_t most_bytes);

  /// Empty where the config lacks the key.
  std::string setting(const std::string& key) const;

  std::filesystem::path folder;
  std::vector<std::pair<std::string, std::string>> config;  // by dotted key, in the file's order
  /// By their dotted path in metrics.jsonl; and from timing.jsonl, `seconds` and `env_steps_per_second`. None is empty.
  std::map<std::string, Curve> curves;
  std::map<std::string, double> time_shares;  // by stage, with `checkpoints`; they add up to 1
  double iterations = 0, env_steps = 0, agent_steps = 0;
  std::vector<std::string> notes;
};

/// The runs that the folders are or hold as a sweep, each once. Refuses a folder with none.
std::vector<std::filesystem::path> find_runs(const std::vector<std::filesystem::path>& folders);

}  // namespace shoal::engine
