#pragma once

#include <shoal/config.h>
#include <shoal/metrics.h>
#include <shoal/policy.h>

#include <functional>

namespace shoal {

/// Trains a config's policies an iteration at a time. It writes and prints nothing. One thread at a time may use it.
class Trainer {
 public:
  explicit Trainer(const Config& config);
  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  ~Trainer();

  /// Collects one rollout and learns from it, also beyond the budget. Throws if a loss stops being finite.
  Metrics iterate();

  std::int64_t iteration() const;
  /// The config's budget.
  std::int64_t iterations() const;
  bool done() const { return iteration() >= iterations(); }

  /// What runs where, and why, for people to read.
  std::string description() const;

  /// A copy of the current weights. `name` may be left out where only one policy has any.
  Policy policy(const std::string& name = "") const;
  /// Writes all policies' weights as safetensors. The file is replaced whole or not at all.
  void save(const std::filesystem::path& file) const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

struct RunOptions {
  std::filesystem::path folder;
  /// Replace the run that the folder holds.
  bool overwrite = false;
  std::function<void(const Trainer&)> on_start = {};
  /// Return false to save and stop.
  std::function<bool(const Trainer&, const Metrics&)> on_iteration = {};
};

/// Trains to the budget, keeping a run's folder. Returns the last iteration's metrics.
Metrics train(const Config& config, const RunOptions& options);

}  // namespace shoal
