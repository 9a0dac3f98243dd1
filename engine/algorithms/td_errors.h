// Q-learning's targets and errors over joint sequences. A team is the agents whose values add up to one: all of a
// policy's, or each agent alone. With several heads, an action's value is the sum of its choices' values.
#pragma once

#include "engine/algorithms/joint_sequences.h"
#include "engine/algorithms/value_fit.h"

namespace shoal::engine {

struct TdOptions {
  float gamma, lambda;
  float reward_scale;
  bool is_team;
  bool sums_rewards;  // or takes the mean over the team's agents that are in the episode
  bool double_q;
};

struct KeepOutputs {
  float* kept;
  int width;

  SHOAL_FN void operator()(int index, kernels::Outputs<float> outputs) const {
    for (int i = 0; i < width; ++i) kept[std::size_t{1} * index * width + i] = outputs[i];
  }
};

/// For each [slot][row], finds the value of the action taken and that of the best legal one. Both are 0 for no agent.
struct PickValues {
  JointSequences lists;
  float* target_q;  // [slot][row][choice]: the target network's outputs, or null where there is none
  bool double_q;
  float *taken, *best;

  SHOAL_FN void operator()(int index, kernels::Outputs<float> q) const {
    const kernels::Heads& heads = lists.ring.heads;
    const int slot = index / lists.rows(), row = index % lists.rows();
    taken[index] = best[index] = 0;
    if (!lists.is_active(slot, row)) return;
    const int sample = lists.sample(slot, row);
    for (int head = 0, first = 0; head < heads.count && sample >= 0; first += heads.sizes[head++])
      taken[index] += q[first + lists.ring.action(sample, head)];

    const auto valued =
        target_q != nullptr ? kernels::Outputs<float>{target_q + std::size_t{1} * index * heads.total} : q;
    const kernels::Outputs<float> judged = double_q ? q : valued;
    kernels::apply_mask(judged, heads, lists.ring.mask(lists.observations[index]));
    for (int head = 0, first = 0; head < heads.count; first += heads.sizes[head++])
      best[index] += valued[first + kernels::arg_max(judged.from(first), heads.sizes[head])];
  }
};

/// [slot][team][terms] values, whose terms add up to a team's.
struct TeamValues {
  const float* values;
  int terms;

  SHOAL_FN float operator[](int index) const {
    float sum = 0;
    for (int term = 0; term < terms; ++term) sum += values[index * terms + term];
    return sum;
  }
};

/// The teams of a chunk of sequences.
struct Teams {
  JointSequences lists;
  int size;        // agents in a team
  float* targets;  // [slot][team], or if `by_entry` [step][env] of a rollout, whose teams are whole environments
  bool by_entry;

  SHOAL_FN int count() const { return lists.rows() / size; }
  SHOAL_FN float& target(int slot, int team) const {
    return targets[by_entry ? lists.entries[slot * count() + team] : slot * count() + team];
  }

  struct Step {
    int agents = 0;  // that take it
    float reward = 0;
    bool goes_on = false, bootstraps = false;
  };
  SHOAL_FN Step step(int slot, int team) const {
    Step all;
    for (int row = team * size; row < (team + 1) * size; ++row) {
      const int sample = lists.sample(slot, row);
      if (sample < 0) continue;
      const int outcome = lists.ring.outcomes[sample];
      all = {all.agents + 1, all.reward + lists.ring.rewards[sample], all.goes_on || outcome == 0,
             all.bootstraps || outcome != detail::kTerminated};
    }
    return all;
  }
};

/// Peng's Q(lambda) for one team: G(t) = r(t) + gamma ((1 - lambda) V(t + 1) + lambda G(t + 1)), where V is the best
/// action's value. At a truncation and at the sequence's end, V stands in for G.
struct FindTargets {
  Teams teams;
  TeamValues best;
  TdOptions options;

  SHOAL_FN void operator()(int team) const {
    float later = 0;
    bool has_later = false;
    for (int slot = teams.lists.slots - 2; slot >= 0; --slot) {
      const Teams::Step step = teams.step(slot, team);
      if (step.agents > 0) {
        const float value = step.bootstraps ? best[(slot + 1) * teams.count() + team] : 0;
        const float tail = step.goes_on && has_later ? value + options.lambda * (later - value) : value;
        const float reward = options.sums_rewards ? step.reward : step.reward / to_float(step.agents);
        teams.target(slot, team) = later = options.reward_scale * reward + options.gamma * tail;
      }
      has_later = step.agents > 0;
    }
  }
};

inline constexpr int kAgentSteps = kernels::kSampleCount + 1;  // a loss term; the samples are the teams' steps

struct TdError {
  float error;
  int agents;  // that take the step; 0 where there is none
};

struct FindErrors {
  Teams teams;
  TeamValues taken;
  TdError* errors;  // [slot][team]
  ValueFit* fits;   // [team], to add to

  SHOAL_FN void operator()(int team) const {
    ValueFit fit = fits[team];
    for (int slot = 0; slot < teams.lists.slots; ++slot) {
      const int index = slot * teams.count() + team;
      errors[index] = {};
      const int agents = teams.step(slot, team).agents;
      if (agents == 0) continue;
      errors[index] = {taken[index] - teams.target(slot, team), agents};
      fit.add(errors[index].error, teams.target(slot, team));
    }
    fits[team] = fit;
  }
};

/// Replaces an agent's outputs by the gradient of half its team's squared error.
struct DifferentiateTdError {
  JointSequences lists;
  int team_size;
  const TdError* errors;
  const float* grad_taken;  // [slot][row], from a mixer; null where values simply add up

  SHOAL_FN void operator()(int index, kernels::Outputs<float> q, kernels::LossSums<float>& sums) const {
    const kernels::Heads& heads = lists.ring.heads;
    const TdError own = errors[index / team_size];
    if (index % team_size == 0) {
      sums.terms[kernels::kSampleCount] += own.agents > 0 ? 1 : 0;
      sums.terms[kAgentSteps] += to_float(own.agents);
      sums.terms[kernels::kCriticTerm] += 0.5f * own.error * own.error;
    }
    for (int i = 0; i < heads.total; ++i) q[i] = 0;
    const int sample = lists.sample(index / lists.rows(), index % lists.rows());
    for (int head = 0, first = 0; head < heads.count && sample >= 0; first += heads.sizes[head++])
      q[first + lists.ring.action(sample, head)] = grad_taken != nullptr ? grad_taken[index] : own.error;
  }
};

}  // namespace shoal::engine
