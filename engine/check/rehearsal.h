#pragma once

#include <map>

#include "check/state_auditor.h"
#include "sim/shard.h"

namespace shoal::checking {

/// An environment uses its state as indices, unchecked, so state from a file is first played under the auditor.
class Rehearsal {
 public:
  /// Words, by the index in `spec.state`, each of the right size.
  using State = std::map<int, std::vector<int>>;

  explicit Rehearsal(const std::shared_ptr<const sim::Environment>& env);

  /// Throws a ConfigError where observing or stepping from that state takes an index out of range.
  void expect_in_range(const State& state);

 private:
  std::vector<std::string> problems_;  // of other kinds, which are for `shoal check` to report
  StateAuditor auditor_;
  std::unique_ptr<kernels::Backend> one_thread_;
  sim::Shard shard_;
};

}  // namespace shoal::checking
