// Deep deterministic policy gradients (Lillicrap et al., 2016), with the options of TD3 (Fujimoto et al., 2018).
#include <deque>

#include "engine/algorithms/ddpg/explore.h"
#include "engine/algorithms/ddpg/gradients.h"
#include "engine/algorithms/ddpg/settings.h"
#include "kernels/device/compiled.h"

namespace shoal::engine::ddpg {
namespace {

struct Report {
  ValueFit fit;
  UpdateSums actor, critics;
};

/// One shard's replay buffer. Every shard keeps the same number of steps, and draws its share of each batch.
template <Device D>
struct ShardReplay {
  ShardReplay(const Actor& actor, Model& model, Parameters& targets, int steps, int batch_size)
      : actor(actor),
        buffer(actor.shard().backend(), actor.experience(), steps),
        noise(actor.shard().backend(), actor.arrays().rows * model.shape().continuous_size),
        gradients(actor.shard().backend(), model.view(), targets, batch_size) {}

  const Actor& actor;
  ReplayBuffer buffer;
  Buffer<float> noise;
  Gradients<D> gradients;
};

template <Device D>
class Ddpg final : public Learner {
 public:
  Ddpg(const LearnerContext& context, const Settings& settings)
      : context_(context),
        settings_(settings),
        shape_(context.model.shape()),
        device_(context.peers.backend),
        actor_(context, settings.adam, shape_.nets[kActor].parameters),
        critics_(context, settings.adam, {shape_.nets[kCritic].parameters.begin, shape_.parameters()}),
        inputs_(context),
        sum_fits_(context.peers),
        target_values_(device_.backend(), shape_.parameters()),
        targets_{target_values_.data(), shape_.parameters(), shape_.table.linears},
        scheduled_(device_.backend(), 1) {
    const std::int64_t envs = context.run.num_envs;
    for (const Actor& actor : context.actors) {
      const auto steps = divide_up<std::int64_t>(settings.replay_size, envs * actor.experience().agents);
      const auto share = divide_up(std::int64_t{settings.batch_size} * actor.shard().envs().size(), envs);
      shards_.emplace_back(actor, context.model, targets_, std::max<int>(steps, context.run.rollout_steps), share);
    }
  }

  void start() override {
    device_.backend().queue.copy({targets_.values, context_.model.parameters().values, target_values_.size()});
  }

  void prepare(std::int64_t iterations) override {
    const RunPlan& run = context_.run;
    const std::int64_t warmup = divide_up(settings_.warmup_steps, run.env_steps_per_iteration());
    const std::int64_t updates = std::max<std::int64_t>(iterations - warmup, 0) * settings_.updates;
    warming_up_ = iterations < warmup;
    scheduled_.upload(device_.backend(), Scheduled{.steps_before = iterations * run.rollout_steps,
                                                   .draws_before = static_cast<std::uint32_t>(updates),
                                                   .noise_std = run.scheduled(settings_.noise_std, iterations),
                                                   .warming_up = warming_up_});
    actor_.prepare(run.scheduled(settings_.adam.learning_rate, iterations), updates / settings_.policy_delay);
    critics_.prepare(run.scheduled(settings_.critic_learning_rate, iterations), updates);
  }

  void act(int shard, ActBatch batch) override {
    shards_[shard].actor.act(batch);
    device_.for_each(batch.rows(),
                     Explore{batch, scheduled_.data(), settings_.noise_theta, shards_[shard].noise.data()});
  }

  void update(UpdateReport& storage) override {
    Report& report = storage.as<Report>();
    for (const ShardReplay<D>& shard : shards_) {
      const StoreTransitions store{shard.actor.experience(), shard.buffer.ring(), &scheduled_.data()->steps_before};
      device_.for_each(store.count(), store);
    }
    inputs_.update();
    // A GPU replays the same graph in every iteration, so during warm-up its updates run, but on empty batches.
    if (warming_up_ && !device_.backend().is_gpu()) return;
    for (int update = 0; update < settings_.updates; ++update) {
      if (update % settings_.policy_delay == 0) device_.refresh(targets_, {0, targets_.size});
      critics_.step(update, report.critics, [&](int shard, float* gradient) {
        shards_[shard].gradients.of_critics(batch(shard, update), gradient);
      });
      if ((update + 1) % settings_.policy_delay != 0) continue;
      actor_.step(update / settings_.policy_delay, report.actor, [&](int shard, float* gradient) {
        shards_[shard].gradients.of_actor(batch(shard, update), gradient);
      });
      device_.each_value(1, targets_.size,
                         PolyakUpdate{targets_.values, context_.model.parameters().values, settings_.tau});
    }
    sum_fits_(&report.fit, [&](int shard, ValueFit* part) { shards_[shard].gradients.take_fit(part); });
  }

  UpdateMetrics metrics(UpdateReport storage) const override {
    const auto& [fit, actor, critics] = storage.as<Report>();
    return {.samples = static_cast<std::int64_t>(fit.count),
            .policy_loss = actor.mean(kPolicyLoss),
            .value_loss = critics.mean(kCriticTerm) / shape_.q_critics,
            .value_target = fit.target_moments().mean,
            .explained_variance = fit.explained_variance(),
            .gradient_norm = std::hypot(actor.mean_gradient_norm(), critics.mean_gradient_norm()),
            .learning_rate = actor_.learning_rate(),
            .others = {{"critic_learning_rate", critics_.learning_rate()}}};
  }

  void add_to(StateDict& state_dict, const std::string& name, std::int64_t iterations) const override {
    actor_.add_to(state_dict, name);
    critics_.add_to(state_dict, name);
    state_dict.add_parameters(name + ".target", targets_.values, shape_.table, {0, targets_.size});
    for (const ShardReplay<D>& shard : shards_) {
      const IndexRange envs = shard.actor.shard().envs();
      shard.buffer.add_to(state_dict, name, envs, iterations * context_.run.rollout_steps);
      state_dict.add_per_env(name + ".noise", shard.noise, envs);
    }
  }

 private:
  ReplayBatch batch(int index, int update) const {
    const ShardReplay<D>& shard = shards_[index];
    return {.ring = shard.buffer.ring(),
            .scheduled = scheduled_.data(),
            .seed = context_.run.seed,
            .first_env = shard.actor.shard().envs().begin,
            .first_group = shard.actor.arrays().agent_set.groups.front(),
            .rollout_steps = context_.run.rollout_steps,
            .update = update,
            .n_step = settings_.n_step,
            .gamma = settings_.gamma,
            .smoothing_std = settings_.smoothing_std,
            .smoothing_clip = settings_.smoothing_clip};
  }

  LearnerContext context_;
  const Settings& settings_;
  const NetworkShape& shape_;
  D device_;
  Optimizer actor_, critics_;
  InputStatistics inputs_;
  ShardSum<ValueFit> sum_fits_;
  bool warming_up_ = false;
  Buffer<float> target_values_;
  Parameters targets_;  // of the target networks
  Buffer<Scheduled> scheduled_;
  std::deque<ShardReplay<D>> shards_;
};

}  // namespace

template <>
std::unique_ptr<Learner> make_learner_on<CompiledDevice>(const LearnerContext& context, const Settings& settings) {
  return std::make_unique<Ddpg<CompiledDevice>>(context, settings);
}

}  // namespace shoal::engine::ddpg
