#pragma once

#include <shoal/config.h>
#include <shoal/metrics.h>
#include <shoal/policy.h>

namespace shoal {

namespace engine {
class Training;
}

/// Trains a config's policies an iteration at a time, on every device that `placement` gives. It prints nothing. One
/// thread at a time may use it.
///
/// Under a launcher it joins the other ranks, which must all construct it and call `iterate` alike. Without MPI they
/// meet through short-lived files in the working directory.
class Trainer {
 public:
  explicit Trainer(const Config& config);
  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  ~Trainer();

  /// Collects one rollout and learns from it, also beyond the budget. If a loss or a weight stops being finite, it
  /// throws from then on, and `policy` and `save` give the last good weights.
  Metrics iterate();

  std::int64_t iteration() const;
  /// The config's budget.
  std::int64_t iterations() const;
  bool done() const { return iteration() >= iterations(); }

  /// What runs where, and why, for people to read.
  std::string description() const;

  /// A copy of the current weights. `name` may be left out if only one policy has weights.
  Policy policy(const std::string& name = "") const;
  /// Writes all policies' weights as safetensors. The file is replaced whole or not at all.
  void save(const std::filesystem::path& file) const;

 private:
  friend class engine::Training;

  explicit Trainer(std::shared_ptr<engine::Training> training);

  std::shared_ptr<engine::Training> training_;
};

}  // namespace shoal
