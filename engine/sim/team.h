#pragma once

#include <shoal/detail/sim_args.h>
#include <shoal/spec.h>

namespace shoal::sim {

inline detail::Heads heads_of(const std::vector<int>& choices) {
  detail::Heads heads;
  for (const int size : choices) {
    heads.sizes[heads.count++] = size;
    heads.total += size;
  }
  return heads;
}

/// Groups with the same spaces whose agents share one set of arrays, a group after another within each environment.
struct Team {
  Team() = default;
  Team(const EnvSpec& env, const std::vector<int>& groups)
      : groups(groups),
        observation_size(env.groups[groups.front()].observation_size),
        actions(env.groups[groups.front()].actions) {
    for (const int group : groups) {
      first_slots.push_back(agents);
      agents += static_cast<int>(env.groups[group].agents.size());
    }
  }

  float low() const { return actions.is_continuous() ? actions.low.front() : 0; }
  float high() const { return actions.is_continuous() ? actions.high.front() : 0; }
  int mask_size() const { return actions.masked ? heads_of(actions.choices).total : 0; }

  std::vector<int> groups;
  std::vector<int> first_slots;  // beside `groups`
  int agents = 0;
  int observation_size = 0;
  ActionSpace actions;
  bool keeps_history = false;  // of a rollout's observations, for a learner
};

inline std::vector<Team> team_per_group(const EnvSpec& env) {
  std::vector<Team> teams;
  for (int group = 0; group < std::ssize(env.groups); ++group) teams.emplace_back(env, std::vector{group});
  return teams;
}

}  // namespace shoal::sim
