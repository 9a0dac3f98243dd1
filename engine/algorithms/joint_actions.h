// The actions of all agents of all policies, for a central critic: [draw][column], by group and then by agent. An agent
// that has left gives zeros.
#pragma once

#include <shoal/error.h>

#include "engine/algorithms/learner.h"
#include "engine/algorithms/transitions.h"
#include "kernels/fused/networks.h"

namespace shoal::engine {

/// Where one draw of a joint batch lies. All policies' buffers have the same frames.
struct JointTransition {
  int env = -1;  // for an empty draw
  int frame = 0, step = 0, next_frame = 0;
};

struct FindJointTransitions {
  const Transition* transitions;  // [draw][agent]
  int agents, rows;
  JointTransition* joint;

  /// Agents whose episode goes on share their next frame.
  SHOAL_FN void operator()(int draw) const {
    JointTransition found;
    for (int agent = 0; agent < agents; ++agent) {
      const Transition& own = transitions[draw * agents + agent];
      if (own.sample >= 0 && (found.env < 0 || own.discount > 0))
        found = {own.sample % rows / agents, own.observation / rows, own.sample / rows, own.next / rows};
    }
    joint[draw] = found;
  }
};

/// One policy's columns of the joint actions. A row is one of its agents in one draw.
struct PolicyColumns {
  kernels::Experience ring;
  const JointTransition* joint;
  const int* first_column;  // [agent]
  int width;                // of the joint actions

  SHOAL_FN int action_width() const { return ring.heads.count > 0 ? ring.heads.total : ring.action_size; }
  SHOAL_FN float* of(float* actions, int row) const {
    return actions + std::size_t{1} * (row / ring.agents) * width + first_column[row % ring.agents];
  }
  /// The row's index in the buffer at one of its draw's frames or steps, or -1 for an empty draw.
  SHOAL_FN int index(int row, int JointTransition::*time) const {
    const JointTransition& draw = joint[row / ring.agents];
    return draw.env >= 0 ? draw.*time * ring.rows + draw.env * ring.agents + row % ring.agents : -1;
  }
  SHOAL_FN bool is_active(int row, int JointTransition::*frame) const {
    return index(row, frame) >= 0 && ring.active[index(row, frame)] != 0;
  }
};

struct PutStoredJointActions {
  PolicyColumns columns;
  const kernels::Bounds* bounds;
  float* stored;

  SHOAL_FN void operator()(int row) const {
    const kernels::Experience& ring = columns.ring;
    const bool is_active = columns.is_active(row, &JointTransition::frame);
    const std::size_t sample = shoal::max(columns.index(row, &JointTransition::step), 0);
    encode_action(ring.actions + sample * ring.action_size, ring.action_size, ring.heads, bounds,
                  [&](int i, float value) { columns.of(stored, row)[i] = is_active ? value : 0; });
  }
};

/// Copies what another policy's agents observed next, for its network to act on.
struct CopyNextObservations {
  PolicyColumns columns;
  float* observations;
  std::uint8_t *active, *masks;

  SHOAL_FN void operator()(int row) const {
    const kernels::Experience& ring = columns.ring;
    active[row] = columns.is_active(row, &JointTransition::next_frame) ? 1 : 0;
    const int from = shoal::max(columns.index(row, &JointTransition::next_frame), 0);
    const kernels::EncodedRows observed = ring.observations.from(from, ring.observation_size);
    for (int i = 0; i < ring.observation_size; ++i)
      observations[std::size_t{1} * row * ring.observation_size + i] = observed[i];
    if (masks != nullptr) StoreTransitions::copy(ring.masks, from, masks, row, ring.heads.total);
  }
};

/// TD3's noise on a target actor's continuous action.
struct Smoothing {
  float deviation = 0, clip = 0;

  SHOAL_FN float applied(float action, kernels::RandomStream<int>& random) const {
    const float noise = deviation > 0 ? deviation * random.normal() : 0;
    return shoal::clamp(action + shoal::clamp(noise, -clip, clip), -1.f, 1.f);
  }
};

struct PutNextJointActions {
  PolicyColumns columns;
  kernels::ActBatch batch;
  ReplayDraws draws;
  Smoothing smoothing;
  float* next;

  SHOAL_FN void operator()(int row) const {
    auto random = draws.stream(kernels::Purpose::kSmoothing, row);
    encode_action(&batch.action<int>(row, 0), batch.action_size, batch.heads, batch.bounds, [&](int i, float value) {
      if (batch.heads.count == 0) value = smoothing.applied(value, random);
      columns.of(next, row)[i] = batch.active[row] != 0 ? value : 0;
    });
  }
};

/// For one shard of one learner. It keeps a buffer of each other policy's experience beside the learner's own.
template <kernels::Device D>
class JointActions {
 public:
  JointActions(const LearnerContext& context, int shard, const kernels::Experience& own_ring, int draws)
      : device_(context.peers.backend),
        draws_(draws),
        width_(context.model.shape().joint_actions),
        joint_(device_.backend(), draws),
        stored_(device_.backend(), std::size_t{1} * draws * width_),
        next_(device_.backend(), stored_.size()),
        own_(columns_of(context.actors[shard], own_ring)) {
    for (const PolicyView& policy : context.policies) {
      if (policy.model != &context.model) add_other(policy, policy.actors[shard], own_ring.frames.steps);
    }
  }

  const PolicyColumns& own() const { return own_; }
  float* stored() const { return stored_.data(); }
  /// The learner fills in its own agents' columns.
  float* next() const { return next_.data(); }

  void store(const ReplayClock* clock) const {
    for (const Other& other : others_) other.buffer.store(device_, clock);
  }

  /// Finds the stored actions at the transitions, and what the other policies would do next.
  void gather(const Transition* transitions, ReplayDraws draws, Smoothing smoothing) const {
    device_.for_each(draws_, FindJointTransitions{transitions, own_.ring.agents, own_.ring.rows, joint_.data()});
    device_.for_each(draws_ * own_.ring.agents, PutStoredJointActions{own_, nullptr, stored()});
    const int own_group = draws.first_group;
    const std::uint64_t own_seed = draws.seed;
    for (const Other& other : others_) {
      const AgentSet& agents = other.actor.arrays().agent_set;
      const int rows = draws_ * agents.agents;
      device_.for_each(rows, PutStoredJointActions{other.columns, other.actor.arrays().bounds.data(), stored()});
      device_.for_each(rows, CopyNextObservations{other.columns, other.observations.data(), other.active.data(),
                                                  other.masks.data()});
      draws.first_group = (own_group + 1) * detail::kMaxGroups + agents.groups.front();  // no policy's own streams
      draws.seed = agents.seed_for(own_seed);
      const kernels::ActBatch batch{.envs = draws_,
                                    .agents = agents.agents,
                                    .action_size = agents.actions.size,
                                    .heads = other.columns.ring.heads,
                                    .bounds = other.actor.arrays().bounds.data(),
                                    .greedy = other.has_target_actor,
                                    .noise = {draws.seed, draws.first_env, draws.first_group,
                                              &draws.clock->draws_before, static_cast<std::uint32_t>(draws.update)},
                                    .observations = other.observations.data(),
                                    .active = other.active.data(),
                                    .masks = other.masks.data(),
                                    .actions = other.actions.data()};
      other.network ? other.network->act(batch) : other.actor.shard().simulator().act_uniformly(batch);
      device_.for_each(rows, PutNextJointActions{other.columns, batch, draws, smoothing, next()});
    }
  }

  void add_to(StateDict& state_dict, const std::string& name, std::int64_t steps) const {
    for (const Other& other : others_)
      other.buffer.add_to(state_dict, name + ".others." + other.name, other.actor.shard().envs(), steps);
  }

 private:
  struct Other {
    std::string name;
    const Actor& actor;
    ReplayBuffer buffer;
    PolicyColumns columns = {};
    bool has_target_actor = false;
    std::unique_ptr<kernels::Network> network = {};  // null for a random policy
    kernels::Buffer<float> observations = {};
    kernels::Buffer<std::uint8_t> active = {}, masks = {};
    kernels::Buffer<int> actions = {};
  };

  PolicyColumns columns_of(const Actor& actor, const kernels::Experience& ring) {
    const EnvSpec& env = actor.shard().environment().spec;
    std::vector<int> first;
    for (const int group : actor.arrays().agent_set.groups) {
      for (std::size_t agent = 0; agent < env.groups[group].agents.size(); ++agent)
        first.push_back(joint_action_size(env, group) +
                        static_cast<int>(agent) * encoded_size(env.groups[group].actions));
    }
    if (const auto& part = actor.arrays().agent_set.part) first = {first[part->member]};
    return {ring, joint_.data(), first_columns_.emplace_back(device_.backend(), first).data(), width_};
  }

  void add_other(const PolicyView& policy, const Actor& actor, int steps) {
    const kernels::Backend backend = device_.backend();
    const AgentSet& agents = actor.arrays().agent_set;
    const std::size_t rows = std::size_t{1} * draws_ * agents.agents;
    Other& other = others_.emplace_back(
        Other{policy.name, actor, {actor.shard(), actor.shard().experience(actor.agent_set()), steps, false}});
    other.columns = columns_of(actor, other.buffer.ring());
    other.observations = {backend, rows * agents.observation_size};
    other.active = {backend, rows};
    other.masks = {backend, rows * agents.mask_size()};
    other.actions = {backend, rows * agents.actions.size};
    if (policy.model == nullptr) return;
    const kernels::NetworkShape& shape = policy.model->shape();
    if (shape.nets[kernels::kActor].hidden_state_size > 0) {
      throw ConfigError(
          "a central critic of actions cannot work out the next action of the recurrent policy " + policy.name +
          "; leave out that policy's recurrent layer, or set central_critic to false in the other policies");
    }
    other.has_target_actor = policy.learns && shape.q_critics > 0 && !shape.maximum_entropy;
    const kernels::ModelView view{shape, other.has_target_actor ? policy.model->target() : policy.model->parameters(),
                                  policy.model->normalizer()};
    other.network = SHOAL_DISPATCH(backend, kernels::make_network)(backend, view, {.act_rows = static_cast<int>(rows)});
  }

  D device_;
  int draws_, width_;
  kernels::Buffer<JointTransition> joint_;
  kernels::Buffer<float> stored_, next_;
  std::vector<kernels::Buffer<int>> first_columns_;
  PolicyColumns own_;
  std::vector<Other> others_;
};

}  // namespace shoal::engine
