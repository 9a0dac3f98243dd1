#pragma once

#include <shoal/spec.h>

#include <algorithm>
#include <optional>

#include "kernels/sim/actions.h"

namespace shoal::engine {

using kernels::heads_of;

/// What a central critic sees: the global state, or else all observations, concatenated by group.
inline int central_state_size(const EnvSpec& env) {
  std::int64_t joined = 0;
  for (const GroupSpec& group : env.groups) joined += std::ssize(group.agents) * group.observation_size;
  return env.global_state_size > 0 ? env.global_state_size : static_cast<int>(shoal::min(joined, 1 << 30));
}

/// How many values a critic sees of one action: its choices are one-hot.
inline int encoded_size(const ActionSpace& actions) {
  return actions.is_continuous() ? actions.size : heads_of(actions.choices).total;
}

/// The same for all agents of the first `groups` groups.
inline int joint_action_size(const EnvSpec& env, std::size_t groups) {
  std::int64_t size = 0;
  for (std::size_t group = 0; group < groups; ++group)
    size += std::ssize(env.groups[group].agents) * encoded_size(env.groups[group].actions);
  return static_cast<int>(shoal::min(size, 1 << 30));
}

/// Keeps apart the random streams of agents that have networks of their own.
inline std::uint64_t seed_of_agent(std::uint64_t seed, int slot) { return seed + 0x9E3779B97F4A7C15 * (slot + 1); }

/// Groups with the same spaces whose agents share one set of arrays, ordered by group within each environment.
struct AgentSet {
  AgentSet() = default;
  AgentSet(const EnvSpec& env, const std::vector<int>& groups)
      : groups(groups),
        observation_size(env.groups[groups.front()].observation_size),
        observation_shape(env.groups[groups.front()].observation_shape),
        observation_type(env.groups[groups.front()].observation_type),
        entity_sets(env.groups[groups.front()].entity_sets),
        actions(env.groups[groups.front()].actions),
        has_shaped_rewards(env.has_shaped_rewards) {
    for (const int group : groups) {
      first_slots.push_back(agents);
      const auto members = static_cast<int>(env.groups[group].agents.size());
      const int limit = env.groups[group].deciders;
      agents += members;
      deciders += limit > 0 ? shoal::min(limit, members) : members;
      takes_turns |= limit > 0;
    }
  }

  /// The agent in `slot` as a set of its own. This set is number `whole` of its shard.
  AgentSet single(const EnvSpec& env, int whole, int slot) const {
    const auto place = std::ranges::upper_bound(first_slots, slot) - first_slots.begin() - 1;
    AgentSet own(env, {groups[place]});
    own.agents = own.deciders = 1;
    own.takes_turns = takes_turns;
    own.keeps_history = keeps_history;
    own.part = {whole, slot, slot - first_slots[place]};
    return own;
  }

  /// The run's seed, as this set's random streams take it.
  std::uint64_t seed_for(std::uint64_t seed) const { return part ? seed_of_agent(seed, part->slot) : seed; }

  int mask_size() const { return actions.masked ? heads_of(actions.choices).total : 0; }

  /// A single agent's arrays are copies of its rows in a larger set, which the environment reads and writes.
  struct Part {
    int whole, slot;
    int member;  // its index within its group
  };

  std::vector<int> groups;
  std::vector<int> first_slots;  // for each of `groups`, the slot of its first agent
  int agents = 0;
  int deciders = 0;  // the most that decide on one step
  bool takes_turns = false;
  int observation_size = 0;
  std::vector<int> observation_shape;
  ObservationType observation_type = ObservationType::kFloat;
  std::vector<EntitySet> entity_sets;
  ActionSpace actions;
  bool has_shaped_rewards = false;
  bool keeps_history = false;  // whether a whole rollout's observations are kept, for a learner
  bool has_stand_ins = false;  // whether a league's opponents may take some of its rows
  std::optional<Part> part;
};

inline std::vector<AgentSet> agent_set_per_group(const EnvSpec& env) {
  std::vector<AgentSet> agent_sets;
  for (int group = 0; group < std::ssize(env.groups); ++group) agent_sets.emplace_back(env, std::vector{group});
  return agent_sets;
}

}  // namespace shoal::engine
