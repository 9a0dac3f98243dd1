#pragma once

#include "engine/settings/policy_settings.h"

namespace shoal::engine {

/// The agents that one player drives in a match.
struct Side {
  int policy;
  kernels::IndexRange slots;
};

/// Each policy is a side. Of a lone policy each group is, and of a lone group each agent. Throws a ConfigError, which
/// starts with `subject`, where there are too few or too many.
std::vector<Side> sides_of(const std::vector<PolicySettings>& policies, const std::string& subject);

struct SavedOpponent {
  std::filesystem::path path;
  std::map<int, std::shared_ptr<const PolicyWeights>> weights;  // by policy, for those that a learner can meet
  bool is_gone = false;  // a resumed run's file is no longer what it was, so `weights` have only the right shapes
};

struct LeagueSettings {
  enum class Sampling { kUniform, kLatest, kPrioritized };

  bool is_on() const { return snapshots > 0 || !saved.empty(); }

  int snapshots = 0;
  int snapshot_every = 0;  // iterations
  std::vector<SavedOpponent> saved;
  Sampling sampling = Sampling::kUniform;
  float self_play = 0;
  std::vector<Side> sides;
};

/// The networks of the saved opponents, for kOpponentsRemark.
std::map<std::string, Architecture> opponents_of(const LeagueSettings& league);

LeagueSettings read_league(Section& section, const PolicyContext& context, const std::vector<PolicySettings>& policies);

}  // namespace shoal::engine
