#include <shoal/detail/ranks.h>
#include <shoal/run.h>

#include "engine/api/runs.h"
#include "engine/config/yaml.h"
#include "engine/train/screening.h"

namespace shoal {
namespace {

namespace fs = std::filesystem;
using IfTaken = RunOptions::IfTaken;

/// For ranks without MPI. Where the run's number is yet to be found, they meet in the folder above.
fs::path meeting_folder(const RunOptions& options) {
  if (options.folder.empty()) return ".";
  const bool is_numbered = options.if_taken == IfTaken::kRenumber || options.if_taken == IfTaken::kResumeLatest;
  const bool meets_above = is_numbered || fs::is_regular_file(options.folder);
  return meets_above ? fs::absolute(options.folder / "").parent_path().parent_path() : options.folder;
}

/// Screening a plug-in takes a while, so variants with the same environment share the result.
void screen_each(std::vector<engine::SweepVariant>& variants) {
  std::map<std::string, engine::Fingerprints> screened;
  for (engine::SweepVariant& variant : variants) {
    engine::Settings& settings = variant.settings;
    const auto text_of = [&](const char* key) { return engine::emit_yaml(*settings.resolved.find(key)); };
    const auto [entry, is_new] = screened.try_emplace(text_of("env") + text_of("stages"));
    if (is_new || settings.checking == engine::Settings::Checking::kAlways) engine::screen_for_training(settings);
    if (is_new) entry->second = engine::fingerprints_of(settings);
    variant.fingerprints = entry->second;
  }
}

std::vector<Run> train_in(const std::shared_ptr<engine::World>& world, const Config& config, RunOptions options) {
  if (options.folder.empty()) throw ConfigError("the run's folder has an empty name");
  if (options.if_taken == IfTaken::kResumeLatest) {
    options.folder = engine::find_latest_run(config, options.folder);
    options.if_taken = IfTaken::kResume;
  }
  std::vector<fs::path> resumed;
  if (options.if_taken == IfTaken::kResume) {
    resumed = engine::RunFolder::runs_of_sweep(options.folder);
    resumed.insert(resumed.begin(), options.folder);
  }
  std::vector<engine::SweepVariant> variants = engine::read_variants(config, resumed);
  screen_each(variants);
  engine::SweepVariant& first = variants.front();
  if (!first.settings.seeds.empty()) return engine::train_sweep(std::move(variants), options, *world);
  return {engine::SingleRun(std::move(first.settings), first.fingerprints, options, world).train()};
}

}  // namespace

std::vector<Run> train(const Config& config, const RunOptions& options) {
  const std::shared_ptr<engine::World> world = engine::World::join(config, meeting_folder(options));
  return world->guard([&] { return train_in(world, config, options); });
}

std::vector<fs::path> runs_of_sweep(const fs::path& folder) {
  return engine::RunFolder::holds_results(folder) ? std::vector<fs::path>() : engine::RunFolder::runs_of_sweep(folder);
}

void detail::tell_other_ranks(const std::exception& error, const Config& config, const RunOptions& options) noexcept {
  try {
    engine::MachineSettings settings = engine::readable_settings(config);
    settings.timeout = engine::Heartbeat::kNoticePeriod;
    engine::World(settings, meeting_folder(options)).heartbeat().fail(error);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the caller's own error says more
  }
}

}  // namespace shoal
