// Deep deterministic policy gradients (Lillicrap et al., 2016), with the options of TD3 (Fujimoto et al., 2018). MADDPG
// (Lowe et al., 2017) differs only in its critics.
#include "engine/algorithms/actor_critic.h"
#include "engine/algorithms/ddpg/explore.h"
#include "engine/algorithms/ddpg/gradients.h"
#include "engine/algorithms/ddpg/settings.h"
#include "kernels/device/compiled.h"

namespace shoal::engine::ddpg {
namespace {

class Ddpg final : public ActorCritic<CompiledDevice> {
 public:
  Ddpg(const LearnerContext& context, const Settings& settings) : ActorCritic(context, settings), settings_(settings) {
    for (const Actor& actor : context.actors)
      noise_.emplace_back(device_.backend(), actor.arrays().rows * context.model.shape().continuous_size);
  }

  void prepare(std::int64_t iterations) override {
    set_schedules(iterations, context_.run.scheduled(settings_.noise_std, iterations), settings_.policy_delay);
  }

  void act(int shard, ActBatch batch) override {
    shards_[shard].actor.act(batch);
    if (batch.heads.count > 0)
      return device_.for_each(batch.rows(), ExploreUniformly{batch, &plan_.device_clock()->noise});
    device_.for_each(batch.rows(), Explore{batch, plan_.device_clock(), settings_.noise_theta, noise_[shard].data()});
  }

  void add_to(StateDict& state_dict, const std::string& name, std::int64_t iterations) const override {
    ActorCritic::add_to(state_dict, name, iterations);
    for (std::size_t shard = 0; shard < shards_.size(); ++shard)
      state_dict.add_per_env(name + ".noise", noise_[shard], shards_[shard].actor.shard().envs());
  }

 private:
  void take_step(int update, Report& report) override {
    const Smoothing smoothing{settings_.smoothing_std, settings_.smoothing_clip};
    critics_.step(update, report.critics, [&](int shard, float* gradient) {
      critics_gradient(draw(shard, update, smoothing), smoothing, gradient);
    });
    if ((update + 1) % settings_.policy_delay != 0) return;
    actor_.step(update / settings_.policy_delay, report.actor,
                [&](int shard, float* gradient) { actor_gradient(shards_[shard].critics, gradient); });
    move_targets();
  }

  const Settings& settings_;
  std::vector<Buffer<float>> noise_;  // by shard
};

}  // namespace

template <>
std::unique_ptr<Learner> make_learner_on<CompiledDevice>(const LearnerContext& context, const Settings& settings) {
  return std::make_unique<Ddpg>(context, settings);
}
SHOAL_OFFER(make_learner_on)

}  // namespace shoal::engine::ddpg
