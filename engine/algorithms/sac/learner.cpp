// Soft actor-critic with a tuned temperature (Haarnoja et al., 2018). With central critics it is MASAC.
#include "engine/algorithms/actor_critic.h"
#include "engine/algorithms/sac/losses.h"
#include "engine/algorithms/sac/settings.h"
#include "kernels/device/compiled.h"

namespace shoal::engine::sac {
namespace {

class Sac final : public ActorCritic<CompiledDevice> {
 public:
  Sac(const LearnerContext& context, const Settings& settings)
      : ActorCritic(context, settings),
        settings_(settings),
        model_(context.model),
        is_discrete_(!model_.shape().choices.empty()) {}

  void prepare(std::int64_t iterations) override { set_schedules(iterations, 0, 1); }

  void act(int shard, ActBatch batch) override {
    shards_[shard].actor.act(batch);
    device_.for_each(batch.rows(), ExploreUniformly{batch, &plan_.device_clock()->noise});
  }

  UpdateMetrics metrics(UpdateReport storage) const override {
    UpdateMetrics all = ActorCritic::metrics(storage);
    const UpdateSums& actor = storage.as<Report>().actor;
    all.entropy = actor.mean(kEntropy);
    all.others["temperature"] = actor.mean(kTemperature);
    return all;
  }

 private:
  using Critics = QCritics<CompiledDevice>;
  using Chunk = Critics::Chunk;

  void take_step(int update, Report& report) override {
    critics_.step(update, report.critics, [&](int shard, float* gradient) {
      Critics& critics = draw(shard, update);
      critics.critics_gradient(gradient, [&](Chunk& chunk) { return find_next_values(critics, chunk); });
    });
    actor_.step(update, report.actor, [&](int shard, float* gradient) {
      Critics& critics = shards_[shard].critics;
      critics.actor_gradient(gradient, [&](Chunk& chunk, const Gradient& sums) {
        is_discrete_ ? differentiate_discrete(critics, chunk, sums) : differentiate_continuous(critics, chunk, sums);
        chunk.nets[kActor].backward(&sums);
      });
    });
    move_targets();
  }

  PolicyRows kept(const Critics& critics, const Chunk& chunk) const {
    return {chunk.scratch.data(), critics.scratch_width(), model_.shape().heads.total + model_.shape().continuous_size};
  }

  const float* find_next_values(const Critics& critics, Chunk& chunk) const {
    const CompiledDevice& device = critics.device();
    const PolicyRows policy = kept(critics, chunk);
    const ActionSink sink = critics.gather_critic_inputs(chunk, true);
    const OutputRows outputs = critics.run_actor(chunk, model_.parameters(), true);
    if (is_discrete_) {
      device.each_output(outputs, chunk.rows,
                         SampleChoice{sink, policy, critics.draws(), chunk.transitions, chunk.first});
    } else {
      device.each_output(outputs, chunk.rows,
                         SampleContinuous{sink, policy, critics.draws(), Purpose::kSmoothing, chunk.first});
    }
    critics.share_next_actions(chunk);
    critics.find_least_q(chunk, model_.target());
    float* values = chunk.nets[kActor].output_gradient();  // which is free until the actor learns
    device.each(chunk.rows, FindSoftValues{policy, is_discrete_, chunk.least_q.data(), values});
    return values;
  }

  void differentiate_continuous(const Critics& critics, Chunk& chunk, const Gradient& sums) const {
    const CompiledDevice& device = critics.device();
    const PolicyRows policy = kept(critics, chunk);
    const ActionSink sink = critics.gather_critic_inputs(chunk, false);
    const OutputRows outputs = critics.run_actor(chunk, model_.parameters(), false);
    device.each_output(outputs, chunk.rows,
                       SampleContinuous{sink, policy, critics.draws(), Purpose::kActorSample, chunk.first});
    const std::vector<OutputRows> q = critics.find_least_q(chunk, model_.parameters());
    for (int net = kCritic; net < std::ssize(q); ++net) {
      Sequential<CompiledDevice>& critic = chunk.nets[net];
      device.differentiate(q[net], chunk.rows, DifferentiateLeastQ{chunk.least_net.data(), net},
                           critic.output_gradient(), sums);
      device.each(chunk.rows, AddActionGradient{policy, critics.action_columns(critic.backward(nullptr))});
    }
    const DifferentiateContinuousActor loss{chunk.transitions, policy, sink.own, chunk.least_q.data(),
                                            settings_.target_entropy};
    device.differentiate(outputs, chunk.rows, loss, chunk.nets[kActor].output_gradient(), sums);
  }

  void differentiate_discrete(const Critics& critics, Chunk& chunk, const Gradient& sums) const {
    critics.gather_critic_inputs(chunk, false);
    critics.find_least_q(chunk, model_.parameters());
    const DifferentiateDiscreteActor loss{critics.draws().ring, chunk.transitions, chunk.least_q.data(),
                                          settings_.target_entropy};
    critics.device().differentiate(critics.run_actor(chunk, model_.parameters(), false), chunk.rows, loss,
                                   chunk.nets[kActor].output_gradient(), sums);
  }

  const Settings& settings_;
  Model& model_;
  bool is_discrete_;
};

}  // namespace

template <>
std::unique_ptr<Learner> make_learner_on<CompiledDevice>(const LearnerContext& context, const Settings& settings) {
  return std::make_unique<Sac>(context, settings);
}
SHOAL_OFFER(make_learner_on)

}  // namespace shoal::engine::sac
