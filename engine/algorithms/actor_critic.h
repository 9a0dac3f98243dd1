// The frame of a learner with Q critics and a replay buffer. A subclass acts, and makes one update.
#pragma once

#include <deque>

#include "engine/algorithms/actor_critic_settings.h"
#include "engine/algorithms/off_policy.h"
#include "engine/algorithms/q_critics.h"

namespace shoal::engine {

template <kernels::Device D>
class ActorCritic : public Learner {
 public:
  void start() override { context_.model.reset_target(); }

  void update(UpdateReport& storage) override {
    Report& report = storage.as<Report>();
    for (const ShardReplay& shard : shards_) {
      shard.buffer.store(device_, plan_.device_clock());
      if (shard.joint) shard.joint->store(plan_.device_clock());
    }
    inputs_.update();
    if (plan_.skips_updates()) return;
    for (int update = 0; update < settings_.updates; ++update) take_step(update, report);
    sum_fits_(&report.fit, [&](int shard, ValueFit* part) { shards_[shard].critics.take_fit(part); });
  }

  UpdateMetrics metrics(UpdateReport storage) const override {
    const auto& [fit, actor, critics] = storage.as<Report>();
    return {.samples = static_cast<std::int64_t>(fit.count),
            .policy_loss = actor.mean(kActorLoss),
            .value_loss = critics.mean(kernels::kCriticTerm) / context_.model.shape().q_critics,
            .value_target = fit.target_moments().mean,
            .explained_variance = fit.explained_variance(),
            .gradient_norm = std::hypot(actor.mean_gradient_norm(), critics.mean_gradient_norm()),
            .learning_rate = actor_.learning_rate(),
            .others = {{"critic_learning_rate", critics_.learning_rate()}}};
  }

  void add_to(StateDict& state_dict, const std::string& name, std::int64_t iterations) const override {
    actor_.add_to(state_dict, name);
    critics_.add_to(state_dict, name);
    context_.model.add_target_to(state_dict, name);
    const std::optional<std::int64_t> steps = plan_.steps_to_save(iterations);
    for (const ShardReplay& shard : shards_) {
      if (steps) shard.buffer.add_to(state_dict, name, shard.actor.shard().envs(), *steps);
      if (steps && shard.joint) shard.joint->add_to(state_dict, name, *steps);
    }
  }

 protected:
  struct Report {
    ValueFit fit;
    kernels::UpdateSums actor, critics;
  };

  struct ShardReplay {
    ShardReplay(const LearnerContext& context, const ReplayPlan& plan, int index, bool is_central)
        : actor(context.actors[index]),
          buffer(actor.shard(), actor.experience(), plan.ring_steps(), is_central),
          batch_size(kernels::round_up(plan.share(actor), is_central ? buffer.ring().agents : 1)),
          joint(is_central ? std::make_unique<JointActions<D>>(context, index, buffer.ring(),
                                                               batch_size / buffer.ring().agents)
                           : nullptr),
          critics(context.peers.backend, context.model, batch_size, joint.get()) {}

    const Actor& actor;
    ReplayBuffer buffer;
    int batch_size;
    std::unique_ptr<JointActions<D>> joint;
    QCritics<D> critics;
  };

  ActorCritic(const LearnerContext& context, const ActorCriticSettings& settings)
      : context_(context),
        device_(context.peers.backend),
        plan_(context, settings),
        actor_(context, settings.adam, context.model.shape().nets[kernels::kActor].parameters),
        critics_(context, settings.adam,
                 {context.model.shape().nets[kernels::kCritic].parameters.begin, context.model.shape().parameters()}),
        settings_(settings),
        inputs_(context),
        sum_fits_(context.peers) {
    for (int index = 0; index < std::ssize(context.actors); ++index)
      shards_.emplace_back(context, plan_, index, context.model.shape().joint_actions > 0);
  }

  virtual void take_step(int update, Report& report) = 0;

  /// The actor learns in every `policy_delay`th update.
  void set_schedules(std::int64_t iterations, float noise, int policy_delay) {
    const RunPlan& run = context_.run;
    plan_.prepare(iterations, noise);
    actor_.prepare(run.scheduled(settings_.adam.learning_rate, iterations), plan_.updates_done() / policy_delay);
    critics_.prepare(run.scheduled(settings_.critic_learning_rate, iterations), plan_.updates_done());
  }

  /// Draws a shard's batch for one update.
  QCritics<D>& draw(int index, int update, Smoothing smoothing = {}) {
    ShardReplay& shard = shards_[index];
    shard.critics.draw({plan_.draws(shard.actor, shard.buffer, update), settings_.n_step, settings_.gamma}, smoothing);
    return shard.critics;
  }

  void move_targets() { polyak_update(device_, context_.model, settings_.tau, &plan_.device_clock()->moves_targets); }

  LearnerContext context_;
  D device_;
  ReplayPlan plan_;
  Optimizer actor_, critics_;
  std::deque<ShardReplay> shards_;

 private:
  const ActorCriticSettings& settings_;
  InputStatistics inputs_;
  ShardSum<ValueFit> sum_fits_;
};

}  // namespace shoal::engine
