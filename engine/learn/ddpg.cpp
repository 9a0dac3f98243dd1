// Deep deterministic policy gradients (Lillicrap et al., 2016), with the options of TD3 (Fujimoto et al., 2018).
#include "learn/learner.h"

namespace shoal::learn {
namespace {

using kernels::Buffer;

/// One shard's replay buffer, and its agents' noise.
class Replay {
 public:
  Replay(kernels::Backend& backend, const kernels::RolloutView& rollout, int slots)
      : slots_(slots),
        rows_(rollout.rows),
        observations_(backend, 2 * entries() * rollout.observation_size),
        actions_(backend, entries() * rollout.action_size),
        rewards_(backend, entries()),
        noise_(backend, static_cast<std::size_t>(rows_) * rollout.action_size),
        outcomes_(backend, entries()),
        active_(backend, entries()) {}

  kernels::ReplayView view() const {
    return {slots_,          rows_,           observations_.data(), observations_.data() + observations_.size() / 2,
            actions_.data(), rewards_.data(), outcomes_.data(),     active_.data()};
  }
  float* noise() const { return noise_.data(); }

  /// Only the slots that `steps` have filled.
  void list(Inventory& inventory, const std::string& name, const Experience& shard, std::int64_t steps) const {
    const kernels::RolloutView& rollout = shard.rollout();
    const auto add = [&](const char* part, auto* values, std::int64_t layers, std::int64_t size) {
      inventory.add_per_env(name + part, values, shard.shard().envs(), layers, size * rollout.agents);
    };
    const kernels::ReplayView ring = view();
    const std::int64_t filled = std::min<std::int64_t>(steps, slots_);
    add(".replay.observations", ring.observations, filled, rollout.observation_size);
    add(".replay.next_observations", ring.next_observations, filled, rollout.observation_size);
    add(".replay.actions", ring.actions, filled, rollout.action_size);
    add(".replay.rewards", ring.rewards, filled, 1);
    add(".replay.outcomes", ring.outcomes, filled, 1);
    add(".replay.active", ring.active, filled, 1);
    add(".noise", noise(), 1, rollout.action_size);
  }

 private:
  std::size_t entries() const { return static_cast<std::size_t>(slots_) * rows_; }

  int slots_, rows_;
  Buffer<float> observations_, actions_, rewards_, noise_;
  Buffer<std::uint8_t> outcomes_, active_;
};

class Ddpg final : public Learner {
 public:
  explicit Ddpg(const Pupil& pupil)
      : pupil_(pupil),
        settings_(pupil.policy.ddpg),
        actor_(pupil, pupil.model.shape().towers[kernels::kActor].parameters),
        critics_(pupil,
                 {pupil.model.shape().towers[kernels::kCritic].parameters.begin, pupil.model.shape().parameters}),
        inputs_(pupil),
        sum_fits_(pupil.peers),
        targets_(pupil.peers.backend, pupil.model.shape().parameters),
        schedule_(pupil.peers.backend, 1) {
    kernels::Backend& backend = pupil.peers.backend;
    backend.copy({targets_.data(), pupil.model.view().parameters, targets_.size()});
    // Each shard holds the same steps of its own rows, and draws its share of a batch.
    const std::int64_t envs = pupil.run.num_envs;
    const auto steps =
        static_cast<int>(kernels::divide_up<std::int64_t>(settings_.replay_size, envs * pupil.policy.team.agents));
    for (const Experience& shard : pupil.shards) {
      const auto share =
          static_cast<int>(kernels::divide_up(std::int64_t{settings_.batch_size} * shard.shard().envs().size(), envs));
      replays_.emplace_back(backend, shard.rollout(), std::max(steps, pupil.run.rollout_steps));
      kernels_.push_back(
          backend.make_ddpg_kernels(backend, pupil.model.shape(), {pupil.model.view(), targets_.data(), share}));
    }
  }

  void prepare(std::int64_t iteration) override {
    const std::int64_t warmup = kernels::divide_up(settings_.warmup_steps, pupil_.run.env_steps_per_iteration());
    const std::int64_t updates = std::max<std::int64_t>(iteration - warmup, 0) * settings_.updates;
    warming_up_ = iteration < warmup;
    const kernels::ReplaySchedule schedule{iteration * pupil_.run.rollout_steps, static_cast<std::uint32_t>(updates),
                                           pupil_.run.scheduled(settings_.noise_std, iteration), warming_up_};
    schedule_.upload(pupil_.peers.backend, {&schedule, 1});
    const std::int64_t actor_updates = updates / settings_.policy_delay;
    actor_.prepare({.updates_done = static_cast<float>(actor_updates),
                    .learning_rate = pupil_.run.scheduled(pupil_.policy.adam.learning_rate, iteration)});
    critics_.prepare({.updates_done = static_cast<float>(updates),
                      .learning_rate = pupil_.run.scheduled(settings_.critic_learning_rate, iteration)});
  }

  void explore(std::size_t shard, const kernels::ActBatch& batch) const override {
    kernels_[shard]->explore({batch, schedule_.data(), settings_.noise_theta, replays_[shard].noise()});
  }

  void update(UpdateReport* report) const override {
    for (std::size_t shard = 0; shard < replays_.size(); ++shard) {
      kernels_[shard]->remember(
          {pupil_.shards[shard].rollout(), replays_[shard].view(), pupil_.policy.team.bounds(), schedule_.data()});
    }
    inputs_.update();
    // A GPU replays one graph for every iteration, so there the updates run, on no samples.
    if (warming_up_ && pupil_.peers.backend.ordinal() < 0) return;
    for (int update = 0; update < settings_.updates; ++update) {
      kernels_.front()->optimize(critics_.gather(update, &report->critics, [&](int shard, float* gradient) {
        kernels_[shard]->compute_critic_gradient(batch(shard, update), gradient);
      }));
      if ((update + 1) % settings_.policy_delay != 0) continue;
      kernels_.front()->optimize(
          actor_.gather(update / settings_.policy_delay, &report->actor, [&](int shard, float* gradient) {
            kernels_[shard]->compute_actor_gradient(batch(shard, update), gradient);
          }));
      kernels_.front()->follow(settings_.tau);
    }
    sum_fits_(&report->advantages, [&](int shard, auto* part) { kernels_[shard]->take_critic_fit(part); });
    for (const Experience& shard : pupil_.shards) shard.network().parameters_changed();
  }

  UpdateMetrics metrics(const UpdateReport& report) const override {
    const kernels::AdvantageSums& fit = report.advantages;
    return {.samples = static_cast<std::int64_t>(fit.count),
            .policy_loss = mean_of(report.actor, kernels::kPolicyLoss),
            .value_loss = mean_of(report.critics, kernels::kValueLoss) / pupil_.model.shape().q_critics,
            .value_target = fit.target / std::max(fit.count, 1.0),
            .explained_variance = explained_variance(fit),
            .gradient_norm = std::hypot(mean_gradient_norm(report.actor), mean_gradient_norm(report.critics)),
            .learning_rate = actor_.schedule().learning_rate};
  }

  void list(Inventory& inventory, const std::string& name, std::int64_t iterations) const override {
    const kernels::NetworkShape& shape = pupil_.model.shape();
    actor_.list(inventory, name);
    critics_.list(inventory, name);
    inventory.add_parameters(name + ".target", targets_.data(), shape, {0, shape.parameters});
    for (std::size_t shard = 0; shard < replays_.size(); ++shard)
      replays_[shard].list(inventory, name, pupil_.shards[shard], iterations * pupil_.run.rollout_steps);
  }

 private:
  kernels::ReplayBatch batch(int shard, int update) const {
    return {.replay = replays_[shard].view(),
            .schedule = schedule_.data(),
            .seed = pupil_.run.seed,
            .first_env = pupil_.shards[shard].shard().envs().begin,
            .first_group = pupil_.policy.team.groups.front(),
            .rollout_steps = pupil_.run.rollout_steps,
            .update = update,
            .n_step = settings_.n_step,
            .gamma = pupil_.policy.gamma,
            .smoothing_std = settings_.smoothing_std,
            .smoothing_clip = settings_.smoothing_clip};
  }

  Pupil pupil_;
  const config::DdpgSettings& settings_;
  Optimizer actor_, critics_;
  InputStatistics inputs_;
  ShardStatistics<kernels::AdvantageSums> sum_fits_;
  bool warming_up_ = false;
  Buffer<float> targets_;
  Buffer<kernels::ReplaySchedule> schedule_;
  std::vector<Replay> replays_;                                 // by shard
  std::vector<std::unique_ptr<kernels::DdpgKernels>> kernels_;  // by shard
};

}  // namespace

std::unique_ptr<Learner> make_ddpg(const Pupil& pupil) { return std::make_unique<Ddpg>(pupil); }

}  // namespace shoal::learn
