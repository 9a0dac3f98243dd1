// What all learners with a replay buffer share: their keys, and when they store, draw and learn.
#pragma once

#include "engine/algorithms/algorithm.h"
#include "engine/algorithms/replay_buffer.h"

namespace shoal::engine {

struct ReplaySettings : LearnerSettings {
  std::int64_t steps_before_learning() const override { return warmup_steps; }
  std::int64_t steps_before_learning_again() const override { return save_replay ? 0 : warmup_steps; }

  void read_replay_keys(Section& section, int default_batch_size, int default_updates, float default_tau) {
    replay_size = section.integer({"replay_size", "The agent steps that the buffer keeps, over all shards."}, 1'000'000,
                                  {1, 1'000'000'000});
    save_replay = section.flag(
        {"save_replay", "Whether checkpoints hold the buffer. If not, a resumed run refills it for `warmup_steps`."},
        true);
    batch_size = section.integer(
        {"batch_size", "What an update draws over all shards: transitions, or in Q-learning a team's sequences."},
        default_batch_size, {1, 1 << 24});
    updates = section.integer({"updates", "The updates in each iteration."}, default_updates, {1, 10'000});
    warmup_steps = section.long_integer(
        {"warmup_steps", "The env steps of random actions before any update, rounded up to whole iterations."}, 10'000,
        {0, 1'000'000'000'000'000});
    tau = section.real({"tau", "How far the target networks move towards the learned ones, each time that they move."},
                       default_tau, {0, 1});
  }

  int replay_size = 0, batch_size = 0, updates = 0;
  bool save_replay = true;
  std::int64_t warmup_steps = 0;
  float tau = 0;
};

class ReplayPlan {
 public:
  ReplayPlan(const LearnerContext& context, const ReplaySettings& settings)
      : context_(context), settings_(settings), on_device_(context.peers.backend, 1) {}

  /// Every shard keeps the same number of steps: at least a rollout, and a whole number of sequences.
  int ring_steps(int sequence_steps = 1) const {
    const std::int64_t rows = std::int64_t{context_.run.num_envs} * context_.actors.front().experience().agents;
    const auto steps = static_cast<int>(kernels::divide_up<std::int64_t>(settings_.replay_size, rows));
    return kernels::round_up(std::max(steps, context_.run.rollout_steps), sequence_steps);
  }
  /// A shard's part of a batch, rounded up.
  int share(const Actor& actor) const {
    return static_cast<int>(kernels::divide_up<std::int64_t>(
        std::int64_t{settings_.batch_size} * actor.shard().envs().size(), context_.run.num_envs));
  }

  /// Sets the clock for the next iteration. The targets may move in every `target_period`th iteration of learning.
  void prepare(std::int64_t iterations, float noise, int target_period = 1) {
    if (!first_iteration_) first_iteration_ = settings_.save_replay ? 0 : iterations;
    const RunPlan& run = context_.run;
    const std::int64_t warmup = kernels::divide_up(settings_.warmup_steps, run.env_steps_per_iteration());
    const std::int64_t learned = std::max<std::int64_t>(iterations - warmup, 0);
    const bool learns = iterations >= *first_iteration_ + warmup;
    updates_done_ = learned * settings_.updates;
    clock_ = {.steps_before = iterations * run.rollout_steps,
              .first_step = *first_iteration_ * run.rollout_steps,
              .draws_before = static_cast<std::uint32_t>(updates_done_),
              .noise = iterations < warmup ? 1 : noise,
              .warming_up = iterations < warmup,
              .learns = learns,
              .moves_targets = learns && (learned + 1) % target_period == 0};
    on_device_.upload(context_.peers.backend, clock_);
  }

  std::int64_t updates_done() const { return updates_done_; }
  const ReplayClock& clock() const { return clock_; }
  const ReplayClock* device_clock() const { return on_device_.data(); }
  /// A GPU replays the same graph in every iteration, so during warm-up its updates run, but on empty batches.
  bool skips_updates() const { return !clock_.learns && !context_.peers.backend.is_gpu(); }
  /// The steps of each environment that a checkpoint takes from the buffers; empty where it takes none.
  std::optional<std::int64_t> steps_to_save(std::int64_t iterations) const {
    return settings_.save_replay ? std::optional(iterations * context_.run.rollout_steps) : std::nullopt;
  }

  ReplayDraws draws(const Actor& actor, const ReplayBuffer& buffer, int update) const {
    return {.ring = buffer.ring(),
            .clock = device_clock(),
            .seed = context_.run.seed,
            .first_env = actor.shard().envs().begin,
            .first_group = actor.arrays().agent_set.groups.front(),
            .rollout_steps = context_.run.rollout_steps,
            .update = update};
  }

 private:
  LearnerContext context_;
  const ReplaySettings& settings_;
  std::optional<std::int64_t> first_iteration_;  // whose steps are in the buffers
  std::int64_t updates_done_ = 0;
  ReplayClock clock_{};
  kernels::Buffer<ReplayClock> on_device_;
};

}  // namespace shoal::engine
