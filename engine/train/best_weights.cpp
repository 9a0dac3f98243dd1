#include "engine/train/best_weights.h"

#include <fmt/format.h>

#include "engine/base/files.h"
#include "engine/base/run_files.h"
#include "engine/base/scalars.h"

namespace shoal::engine {
namespace {

/// Empty where the file is missing or damaged.
std::map<std::string, std::string> metadata_in(const std::filesystem::path& folder) {
  const std::filesystem::path file = folder / RunFiles::kBestWeights;
  try {
    if (!std::filesystem::is_regular_file(file)) return {};
    return Safetensors::parse(MappedFile(file).bytes()).metadata;
  } catch (const ConfigError&) {
    return {};
  }
}

}  // namespace

bool BestWeights::is_at(const std::filesystem::path& folder) { return metadata_in(folder).contains("measure"); }

BestWeights::BestWeights(Folder folder, const EvalSettings& eval)
    : folder_(std::move(folder)),
      measure_(fmt::format("{} over {} {} episodes", eval.metric, eval.episodes, eval.greedy ? "greedy" : "sampled")) {
  if (auto metadata = metadata_in(folder_.path()); metadata["measure"] == measure_)
    score_ = parse_real(metadata["score"]);
}

void BestWeights::offer(double score, const Training& training) {
  if (score_ && score < *score_) return;
  score_ = score;
  folder_.replace(RunFiles::kBestWeights,
                  serialize_weights(training.weights(), {{"iteration", std::to_string(training.iteration())},
                                                         {"measure", measure_},
                                                         {"score", format_real(score)}}));
}

}  // namespace shoal::engine
