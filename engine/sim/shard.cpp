#include "engine/sim/shard.h"

#include <fmt/format.h>

#include <limits>

#include "kernels/device/vectors.h"
#include "kernels/sim/frames.h"

namespace shoal::engine {
namespace {

/// Kernels index the state and the rows of a rollout with 32 bits.
const Shard::Options& within_limits(const Environment& env, const std::vector<AgentSet>& agent_sets,
                                    const Shard::Options& options) {
  constexpr std::int64_t kMostItems = std::numeric_limits<int>::max() - (1 << 24);  // with room to round up
  const auto frames = kernels::Frames::of_rollout(options.steps, env.shortest_time_limit);
  std::int64_t per_env = env.shape.state_words;
  for (const AgentSet& agent_set : agent_sets) {
    const int packed = agent_set.observation_type == ObservationType::kBit ? agent_set.observation_size / 8 + 1 : 0;
    per_env = std::max(per_env, std::int64_t{agent_set.agents} * std::max(frames.count(), packed));
  }
  if (options.envs.size() > kMostItems / per_env) {
    throw ShardTooLarge(fmt::format(
        "a shard can hold {} of these environments, not {}; lower num_envs or train.rollout_steps, or raise shards",
        kMostItems / per_env, options.envs.size()));
  }
  return options;
}

}  // namespace

Shard::Shard(kernels::Backend backend, std::shared_ptr<const Environment> env, const std::vector<AgentSet>& agent_sets,
             const Options& options)
    : backend_(backend),
      env_(std::move(env)),
      options_(within_limits(*env_, agent_sets, options)),
      simulator_(SHOAL_DISPATCH(backend, kernels::make_simulator)(backend, env_->kernels, env_->object.get(),
                                                                  env_->shape, options.envs.size())),
      whole_sets_(std::ranges::count_if(agent_sets, [](const AgentSet& set) { return !set.part; })) {
  const std::size_t envs = options.envs.size();
  state_ = {backend, kernels::round_up(envs, simulator_->tile()) * env_->shape.state_words};
  constants_ = {backend, env_->constants};
  if (env_->shape.variants.count > 1) level_ = {backend, std::vector{options.level.value_or(env_->last_level())}};
  terminated_ = {backend, envs * options.steps};
  truncated_ = {backend, envs * options.steps};
  metrics_ = {backend, envs * options.steps * env_->metric_names.size()};
  const auto frames = kernels::Frames::of_rollout(options.steps, env_->shortest_time_limit);
  // The observations of a lone agent set are already joined, if its groups are in order and its rows unpadded.
  const bool is_joined =
      env_->spec.global_state_size == 0 && agent_sets.size() == 1 &&
      std::ranges::is_sorted(agent_sets.front().groups) &&
      (agent_sets.front().observation_type != ObservationType::kBit || agent_sets.front().observation_size % 8 == 0);
  if (options.keeps_states && !is_joined)
    global_state_ = {backend, frames.count() * envs * central_state_size(env_->spec)};
  if (!options.for_training) global_state_ = {backend, 2 * envs * env_->spec.global_state_size};
  for (const AgentSet& agent_set : agent_sets)
    agent_sets_.emplace_back(backend, agent_set, options.envs.size(), frames);
  if (!backend.allocator.only_counts()) reset();
}

void Shard::restart(std::uint64_t seed, int first_env) {
  options_.seed = seed;
  options_.envs = {first_env, first_env + options_.envs.size()};
  state_.zero(backend_);
  terminated_.zero(backend_);
  truncated_.zero(backend_);
  metrics_.zero(backend_);
  for (const AgentArrays& agent_set : agent_sets_) {
    agent_set.actions.zero(backend_);
    agent_set.rewards.zero(backend_);
    agent_set.shaped_rewards.zero(backend_);
    agent_set.outcomes.zero(backend_);
  }
  reset();
}

void Shard::observe() {
  for (const AgentArrays& agent_set : wholes()) {
    const std::size_t first = agent_set.final_frame(0) * agent_set.rows;
    if (agent_set.agent_set.keeps_history)
      backend_.queue.zero(agent_set.active.data() + first, agent_set.active.size() - first);
  }
  run(detail::Operation::kObserve, 0);
}

void Shard::finish_rollout() const {
  const kernels::Frames& frames = agent_sets_.front().frames;
  hand_out(frames.final_frame(0), frames.finals, std::nullopt);
  const auto keep_deciders = [&](const AgentArrays& arrays) {
    if (!arrays.agent_set.keeps_history || !arrays.agent_set.takes_turns || options_.steps == 1) return;
    std::uint8_t* active = arrays.active.data() + arrays.rows;
    kernels::apply(backend_, kernels::IntersectFlags{active, active, arrays.deciding.data() + arrays.rows,
                                                     static_cast<int>((options_.steps - 1) * arrays.rows)});
  };
  std::ranges::for_each(wholes(), keep_deciders);
  for_parts([&](const AgentArrays& part, const AgentArrays&, int) { keep_deciders(part); });
  join_observations();
}

void Shard::for_parts(const std::function<void(const AgentArrays&, const AgentArrays&, int)>& visit) const {
  backend_.queue.share_launches(static_cast<int>(agent_sets_.size() - whole_sets_), [&](int index) {
    const AgentArrays& part = agent_sets_[whole_sets_ + index];
    if (const auto& place = part.agent_set.part) visit(part, agent_sets_[place->whole], place->slot);
  });
}

void Shard::collect_actions(int step) const {
  for_parts([&](const AgentArrays& part, const AgentArrays& whole, int slot) {
    const int size = part.agent_set.actions.size;
    kernels::CopyAgentRows copy{options_.envs.size(), whole.agent_set.agents, 1};
    copy.add(whole.actions.data() + (step * whole.rows + slot) * size, part.actions.data() + step * part.rows * size,
             size * static_cast<int>(sizeof(int)));
    kernels::apply(backend_, copy);
  });
}

void Shard::hand_out(int first_frame, int frames, std::optional<int> step) const {
  for_parts([&](const AgentArrays& part, const AgentArrays& whole, int slot) {
    const AgentSet& agents = whole.agent_set;
    kernels::CopyAgentRows copy{(agents.keeps_history ? frames : 1) * options_.envs.size(), 1, agents.agents};
    const auto add = [&]<class T>(kernels::Buffer<T> AgentArrays::*array, std::size_t time, int size) {
      if ((part.*array).size() == 0) return;
      copy.add((part.*array).data() + time * part.rows * size,
               (whole.*array).data() + (time * whole.rows + slot) * size, size * static_cast<int>(sizeof(T)));
    };
    const std::size_t frame = part.frame(first_frame);
    add(&AgentArrays::observations, frame, kernels::EncodedRows::row_bytes(part.type, agents.observation_size));
    add(&AgentArrays::masks, frame, agents.mask_size());
    add(&AgentArrays::active, frame, 1);
    add(&AgentArrays::deciding, frame, 1);
    if (step) {
      add(&AgentArrays::rewards, *step, 1);
      add(&AgentArrays::shaped_rewards, *step, 1);
      add(&AgentArrays::outcomes, *step, 1);
    }
    kernels::apply(backend_, copy);
  });
}

void Shard::join_observations() const {
  if (global_state_.size() == 0 || env_->spec.global_state_size > 0) return;
  const std::size_t size = central_state_size(env_->spec);
  float* to = global_state_.data();
  for (int group = 0; group < std::ssize(env_->spec.groups); ++group) {
    for (const AgentArrays& arrays : wholes()) {
      const AgentSet& agent_set = arrays.agent_set;
      const auto place = std::ranges::find(agent_set.groups, group) - agent_set.groups.begin();
      if (place == std::ssize(agent_set.groups)) continue;
      const std::size_t observed = agent_set.observation_size, members = env_->spec.groups[group].agents.size();
      const std::size_t width = members * observed;
      const int envs = arrays.frames.count() * options_.envs.size();
      const kernels::EncodedRows from = arrays.observations_from(agent_set.first_slots[place]);
      if (from.are_floats()) {
        backend_.queue.copy({to, from.floats(), width, envs, size, agent_set.agents * observed});
      } else {
        kernels::apply(backend_, kernels::JoinObservations{.observations = from,
                                                           .size = agent_set.observation_size,
                                                           .agents = static_cast<int>(members),
                                                           .row_stride = agent_set.agents,
                                                           .joined = to,
                                                           .joined_size = size,
                                                           .count = envs * static_cast<int>(members)});
      }
      to += width;
    }
  }
}

detail::SimArgs Shard::arguments(detail::Operation operation, int step) const {
  const int envs = options_.envs.size();
  detail::SimArgs args{
      operation, envs, options_.envs.begin, options_.seed, env_->shape, state_.data(), constants_.data(), nullptr, {}};
  const int next_step = operation == detail::Operation::kStep ? step + 1 : 0;
  for (const AgentArrays& agent_set : wholes()) agent_set.connect(args.io, step, next_step);
  args.io.terminated = terminated_.data() + static_cast<std::size_t>(step) * envs;
  args.io.truncated = truncated_.data() + static_cast<std::size_t>(step) * envs;
  args.io.metrics = metrics_.size() > 0 ? metrics_.data() + static_cast<std::size_t>(step) * envs : nullptr;
  args.io.metric_stride = terminated_.size();
  if (const std::size_t frame = static_cast<std::size_t>(envs) * env_->spec.global_state_size;
      frame > 0 && global_state_.size() > 0) {
    args.io.global_state[detail::kCurrent] = global_state_.data() + frame * (options_.keeps_states ? next_step : 0);
    args.io.global_state[detail::kFinal] =
        global_state_.data() + frame * (options_.keeps_states ? agent_sets_.front().frames.final_frame(step) : 1);
  }
  args.io.auto_reset = options_.auto_reset;
  args.io.final_only_if_truncated = options_.for_training;
  args.level = level_.data();
  return args;
}

void Shard::run(detail::Operation operation, int step, const std::uint8_t* reset_mask) {
  detail::SimArgs args = arguments(operation, step);
  args.reset_mask = reset_mask;
  const bool steps = operation == detail::Operation::kStep;
  const int next_step = steps ? step + 1 : 0;
  if (steps) collect_actions(step);
  simulator_->run(args);
  for (const AgentArrays& arrays : wholes()) {
    pack_bits(arrays, detail::kCurrent, next_step, nullptr);
    if (steps) pack_bits(arrays, detail::kFinal, arrays.frames.final_frame(step), args.io.truncated);
  }
  hand_out(next_step, 1, steps ? std::optional(step) : std::nullopt);
}

void Shard::pack_bits(const AgentArrays& arrays, detail::Moment moment, int frame, const std::uint8_t* wanted) const {
  if (arrays.unpacked.size() == 0) return;
  const int size = arrays.agent_set.observation_size;
  kernels::apply(backend_, kernels::PackBits{.flags = arrays.unpacked.data() + moment * arrays.rows * size,
                                             .packed = arrays.observations_from(frame * arrays.rows).bytes(),
                                             .size = size,
                                             .agents = arrays.agent_set.agents,
                                             .wanted = wanted,
                                             .count = static_cast<int>(arrays.rows) * kernels::divide_up(size, 8)});
}

kernels::ActionNoise Shard::noise(int agent_set, const std::uint32_t* first_step, std::uint32_t step) const {
  const AgentSet& agents = agent_sets_[agent_set].agent_set;
  return {agents.seed_for(options_.seed), options_.envs.begin, agents.groups.front(), first_step, step};
}

void Shard::act_uniformly(int agent_set, std::uint32_t time) {
  simulator_->act_uniformly(agent_sets_[agent_set].act_batch(0, noise(agent_set, nullptr, time)));
}

void Shard::act_by_script(int agent_set, kernels::IndexRange slots, Script script, int step) const {
  const AgentSet& agents = agent_sets_[agent_set].agent_set;
  detail::SimArgs args = arguments(detail::Operation::kScript, step);
  for (std::size_t place = 0; place < agents.groups.size(); ++place) {
    const int group = agents.groups[place], first = agents.first_slots[place];
    args.script = {script, group, slots.begin - first, slots.end - first};
    if (slots.end > first && slots.begin < first + std::ssize(env_->spec.groups[group].agents)) simulator_->run(args);
  }
}

kernels::Experience Shard::experience(int agent_set) const {
  const AgentArrays& arrays = agent_sets_[agent_set];
  return {
      .frames = arrays.frames,
      .rows = static_cast<int>(arrays.rows),
      .agents = arrays.agent_set.agents,
      .observation_size = arrays.agent_set.observation_size,
      .state_size = options_.keeps_states ? central_state_size(env_->spec) : 0,
      .action_size = arrays.agent_set.actions.size,
      .heads = heads_of(arrays.agent_set.actions),
      .observations = arrays.observations_from(0),
      .states = options_.keeps_states && global_state_.size() == 0 ? arrays.observations_from(0) : global_state_.data(),
      .active = arrays.active.data(),
      .masks = arrays.masks.data(),
      .actions = arrays.actions.data(),
      .rewards = arrays.rewards.data(),
      .outcomes = arrays.outcomes.data(),
      .deciding = arrays.deciding.data()};
}

void Shard::for_each_word(int index, int envs, const auto& visit) const {
  const StateSpec& spec = env_->spec.state[index];
  kernels::StateAddress at{.offset = 0, .count = spec.count, .env = 0, .index = 0};
  for (at.env = 0; at.env < envs; ++at.env) {
    std::size_t position =
        static_cast<std::size_t>(std::min(at.env, options_.envs.size() - 1)) * spec.count * spec.components;
    for (at.index = 0; at.index < spec.count; ++at.index) {
      for (int component = 0; component < spec.components; ++component) {
        at.offset = env_->state_offsets[index] + component * spec.count;
        visit(position++, simulator_->state_index(at));
      }
    }
  }
}

std::vector<int> Shard::read_state(const std::vector<int>& downloaded, int index) const {
  std::vector<int> words;
  for_each_word(index, options_.envs.size(),
                [&](std::size_t, std::size_t in_state) { words.push_back(downloaded[in_state]); });
  return words;
}

void Shard::write_state(int index, std::span<const int> words) {
  std::vector<int> state = download_state();
  for_each_word(index, kernels::round_up(options_.envs.size(), simulator_->tile()),
                [&](std::size_t position, std::size_t in_state) { state[in_state] = words[position]; });
  state_.upload(backend_, state);
}

const Shard::WordIndices& Shard::word_indices_of(int index) {
  if (const auto known = word_indices_.find(index); known != word_indices_.end()) return known->second;
  std::vector<int> dense;
  std::vector<int> in_state;
  for_each_word(index, kernels::round_up(options_.envs.size(), simulator_->tile()),
                [&](std::size_t position, std::size_t place) {
                  dense.push_back(static_cast<int>(position));
                  in_state.push_back(static_cast<int>(place));
                });
  return word_indices_[index] = {{backend_, dense}, {backend_, in_state}};
}

kernels::Buffer<int> Shard::copy_state(int index) {
  const StateSpec& field = env_->spec.state[index];
  const int size = options_.envs.size() * field.count * field.components;
  const WordIndices& indices = word_indices_of(index);
  kernels::Buffer<int> words(backend_, size);
  kernels::apply(backend_,
                 kernels::CopyWords{words.data(), indices.dense.data(), state_.data(), indices.in_state.data(), size});
  return words;
}

void Shard::set_state(int index, const int* words) {
  const WordIndices& indices = word_indices_of(index);
  kernels::apply(backend_, kernels::CopyWords{state_.data(), indices.in_state.data(), words, indices.dense.data(),
                                              static_cast<int>(indices.dense.size())});
}

}  // namespace shoal::engine
