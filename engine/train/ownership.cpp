#include "engine/train/ownership.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <regex>

#include "engine/base/files.h"
#include "engine/base/scalars.h"
#include "engine/base/wording.h"
#include "engine/config/yaml.h"
#include "engine/train/best_weights.h"
#include "engine/train/run_folder.h"

namespace shoal::engine {
namespace {

namespace fs = std::filesystem;

std::string head_of(const fs::path& file) {
  if (!fs::is_regular_file(file)) return "";  // opening a pipe would wait for a writer
  std::string head(1 << 16, '\0');
  head.resize(std::ifstream(file, std::ios::binary).read(head.data(), std::ssize(head)).gcount());
  return head;
}

bool mentions(const fs::path& file, std::string_view mark) { return head_of(file).find(mark) != std::string::npos; }

/// A safetensors header is JSON near the start of the file.
bool has_format(const fs::path& file, const std::string& format) { return mentions(file, '"' + format + '"'); }

/// `third_key` follows the two keys that every line of a log starts with.
bool is_log(const fs::path& file, const std::string& third_key) {
  return std::regex_search(head_of(file),
                           std::regex(R"(\{"iteration": ?\d{1,19}, ?"env_steps": ?\d{1,19}, ?")" + third_key + '"'));
}

bool is_blank(const fs::path& file) { return fs::is_regular_file(file) && fs::is_empty(file); }

/// Users may edit a run's config, so any that names an environment counts.
bool is_config(const fs::path& file) {
  try {
    const Value tree = parse_yaml(read_file(file, kMaxYamlBytes), "");
    const Value* env = tree.find("env");
    return env != nullptr && (env->find("name") != nullptr || env->find("plugin") != nullptr);
  } catch (const ConfigError&) {
    return mentions(file, "keep_checkpoints:");
  }
}

/// Whether the file is absent or empty, or else a report or a replay of the kind that its extension names.
bool may_replace_output(const fs::path& file, const std::string& extension) {
  if (!fs::exists(file) || is_blank(file)) return true;
  if (extension == ".html") return mentions(file, "<title>shoal</title>");
  if (extension == ".svg") return mentions(file, "<desc>shoal</desc>");
  if (extension == ".npz") return mentions(file, "shoal_rollouts.npy");
  if (extension == ".onnx") return mentions(file, "\x12\x05shoal");  // as its producer
  if (extension == ".mp4") return mentions(file, "made by shoal");
  if (extension == ".png") return true;  // it only gives the frames their names
  if (extension == ".csv") return mentions(file, "group,task,method,metric,runs,mean,iqm,");
  if (extension == ".json" && mentions(file, "\"shoal-run-1\"")) return true;
  return head_of(file).starts_with(extension == ".gif" ? "GIF89a" : R"({"format":"shoal-replay")");
}

}  // namespace

std::string checked_extension(const fs::path& file, const std::vector<std::string>& extensions) {
  std::string extension = lower_case(file.extension().string());
  if (std::ranges::count(extensions, extension) == 0) {
    throw ConfigError(fmt::format("cannot tell what to write to {}; end its name with {}", quote(file.string()),
                                  list_words(extensions)));
  }
  std::error_code unreadable;
  if (fs::is_directory(file, unreadable)) {
    throw ConfigError(fmt::format("{} is a folder; name a file to write", file.string()));
  }
  if (file.has_parent_path() && !fs::is_directory(file.parent_path(), unreadable)) {
    throw ConfigError(fmt::format("cannot write {}: there is no folder {}; create it first", file.string(),
                                  file.parent_path().string()));
  }
  if (!may_replace_output(file, extension))
    throw ConfigError(
        fmt::format("{} exists, and shoal did not write it; move it, or choose another name", file.string()));
  return extension;
}

bool is_evaluation_log(const fs::path& file) { return is_log(file, "episodes"); }

bool is_weights_file(const fs::path& file) { return has_format(file, "shoal-policy"); }

void expect_free_names(const fs::path& folder, const Settings& settings) {
  const auto expect = [&](const fs::path& file, bool is_ours) {
    if (!is_ours && fs::exists(file))
      throw ConfigError(fmt::format("this run would write {}, which shoal did not write; move it", file.string()));
  };
  if (const fs::path log = folder / RunFolder::kEvaluations; settings.eval.every > 0) {
    expect(log, is_blank(log) || is_evaluation_log(log));
    expect(folder / RunFolder::kBestWeights, !settings.eval.keeps_best || BestWeights::is_at(folder));
  }
  if (settings.weights_every > 0)
    expect(folder / RunFolder::kKeptWeights, fs::is_directory(folder / RunFolder::kKeptWeights));
}

FolderContents inspect_folder(const fs::path& folder) {
  const fs::path config = folder / RunFolder::kConfig;
  const fs::path metrics = folder / RunFolder::kMetrics;
  const fs::path weights = folder / RunFolder::kWeights;
  const CheckpointList checkpoints = list_checkpoints(folder);
  const bool has_checkpoint = std::ranges::any_of(checkpoints, [](const auto& saved) {
    return std::ranges::any_of(saved.second, [](const fs::path& file) { return has_format(file, "shoal-checkpoint"); });
  });
  // A run creates its metrics and then its config, so a config without metrics is the user's own file.
  const bool has_only_begun = is_blank(metrics) && mentions(config, "keep_checkpoints:");

  FolderContents contents;
  contents.has_run = has_checkpoint || has_only_begun || is_log(metrics, "agent_steps") || is_weights_file(weights);
  const auto check = [&](const std::string& name, bool is_ours) {
    if (!is_ours && contents.foreign_file.empty() && fs::exists(folder / name)) contents.foreign_file = name;
  };
  // Within a run, weights and checkpoints that are damaged beyond recognition are still its own.
  check(RunFolder::kWeights, is_weights_file(weights) || (contents.has_run && !mentions(weights, "\"dtype\"")));
  if (!checkpoints.empty())
    check(RunFolder::kCheckpoints / checkpoints.begin()->second.front().filename(), contents.has_run);
  check(RunFolder::kCheckpoints, fs::is_directory(folder / RunFolder::kCheckpoints));
  check(RunFolder::kMetrics, is_blank(metrics) || is_log(metrics, "agent_steps"));
  check(RunFolder::kTiming, is_blank(folder / RunFolder::kTiming) || is_log(folder / RunFolder::kTiming, "seconds"));
  check(RunFolder::kConfig, contents.has_run && fs::is_regular_file(config) && is_config(config));
  check(RunFolder::kReport, contents.has_run && may_replace_output(folder / RunFolder::kReport, ".html"));
  return contents;
}

}  // namespace shoal::engine
