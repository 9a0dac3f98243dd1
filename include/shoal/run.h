// Training to the budget, into a run's folder.
#pragma once

#include <shoal/evaluate.h>
#include <shoal/trainer.h>

#include <atomic>
#include <functional>

namespace shoal {

struct Run {
  std::filesystem::path folder;
  std::uint64_t seed = 0;
  int rank = 0;
  int world_size = 1;
  int replicas = 1;  ///< Devices, over all ranks. At the end their weights are checked to be identical.
  Metrics metrics;   ///< Of the latest iteration. Only the counts are set until this process has run one.
  std::int64_t resumed_from_iteration = 0;
  bool finished = false;  ///< It has spent its budget, or reached `eval.target`.
  /// For people to read, such as that a checkpoint was damaged. The list only grows.
  std::vector<std::string> notes = {};
  /// Spent on its iterations and checkpoints, over all resumes. It is set on the rank that writes the run, once
  /// training has ended, unless the timing of an earlier part has been lost.
  std::optional<double> seconds = {};
  double earlier_seconds = 0;  ///< The part of `seconds` from before this resume.
  /// In a sweep over keys, the name of the folder that holds the runs with this one's values.
  std::string variant = {};
  /// Set on the rank that writes the run, if the latest iteration ended with an evaluation.
  std::optional<Evaluation> evaluation = {};
};

struct RunOptions {
  enum class IfTaken {
    kRefuse,
    kOverwrite,
    kRenumber,  ///< Take the first of FOLDER, FOLDER-2, FOLDER-3 and so on that does not exist.
    kResume,    ///< Go on from its latest intact checkpoint, or start afresh where there is none yet.
    /// As kResume, in whichever of FOLDER, FOLDER-2 and so on holds the latest run of this config. It is an error if
    /// they hold only runs of other configs.
    kResumeLatest,
  };

  std::filesystem::path folder;
  IfTaken if_taken = IfTaken::kRefuse;
  /// In a sweep the callbacks come from several threads, one at a time.
  std::function<void(const Run&, const Trainer&)> on_start = {};
  /// Return false, on any rank, to save and stop.
  std::function<bool(const Run&, const Trainer&)> on_iteration = {};
  /// Once it is set, on any rank, every run saves and stops after its iteration, and no further run starts. A signal
  /// handler may set it.
  const std::atomic<bool>* stop = nullptr;
};

/// Returns the one run, or in a sweep this process's runs; rank 0 adds the counts of the other ranks' runs.
std::vector<Run> train(const Config& config, const RunOptions& options);

/// The runs of a sweep's folder. Empty for any other path, a single run's folder included.
std::vector<std::filesystem::path> runs_of_sweep(const std::filesystem::path& folder);

}  // namespace shoal
