// The parts of `train`: a single run, a sweep, and the search for a run to resume.
#pragma once

#include <shoal/run.h>

#include "engine/train/best_weights.h"
#include "engine/train/run_folder.h"
#include "engine/train/run_log.h"
#include "engine/train/screening.h"
#include "engine/train/training.h"

namespace shoal::engine {

/// Throws where a run in that folder would replace a user's file or weights that it loads, or needs weights whose
/// source is gone.
void expect_sources(const Settings& settings, const std::filesystem::path& folder, bool has_checkpoint);

/// Whether the run's log shows that the evaluation of that iteration reached `eval.target`.
bool has_reached_target(const Settings& settings, const std::filesystem::path& folder, std::int64_t iteration);

/// One training run and its folder.
class SingleRun {
 public:
  /// Claims the folder, allocates and resumes, but writes nothing yet.
  SingleRun(Settings settings, Fingerprints fingerprints, RunOptions options, std::shared_ptr<World> world);

  Run train();

 private:
  void begin();
  bool went_further() const;
  void set_aside_later_files();
  void iterate();
  void evaluate_if_due();
  void keep_weights_if_due() const;
  void save_checkpoint();
  void save_weights() const;
  void write_report();

  Fingerprints fingerprints_;
  RunOptions options_;
  Run run_;
  bool wrote_config_ = false;
  std::optional<Folder> folder_;
  std::optional<RunFolder> claim_;   // on rank 0
  std::optional<RunLog> log_;        // on rank 0
  std::optional<BestWeights> best_;  // on rank 0
  std::shared_ptr<Training> training_;
};

/// The runs of a sweep that differ only in their seed.
struct SweepVariant {
  std::string name;  // empty in a sweep of seeds alone
  Settings settings;
  Fingerprints fingerprints = {};
  std::map<int, Settings> paired = {};  // by seed, where a policy loads the run of another sweep that has that seed
};

/// A config without `sweep` has one variant. `resumed` are runs that go on from checkpoints.
std::vector<SweepVariant> read_variants(const Config& config, const std::vector<std::filesystem::path>& resumed);

/// An independent run for each seed of each variant. The runs are divided among the ranks, and then among each rank's
/// devices.
std::vector<Run> train_sweep(std::vector<SweepVariant> variants, const RunOptions& options, World& world);

/// Among NAME, NAME-2, NAME-3 and so on, the folder of the run of this config that began last; or NAME where none of
/// them holds a run. Throws a ConfigError that lists the runs where all are of other configs.
std::filesystem::path find_latest_run(const Config& config, const std::filesystem::path& name);

}  // namespace shoal::engine
