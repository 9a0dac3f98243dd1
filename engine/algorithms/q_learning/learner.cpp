// Deep Q-learning from a replay buffer of joint sequences. Each agent learns from its own reward (IQL; Tan, 1993), or
// the team learns the sum of its agents' values (VDN; Sunehag et al., 2017) or a monotonic mixture of them (QMIX).
#include <deque>

#include "engine/algorithms/off_policy.h"
#include "engine/algorithms/q_learning/mixer.h"
#include "engine/algorithms/q_learning/settings.h"
#include "kernels/device/compiled.h"

namespace shoal::engine::q_learning {
namespace {

using D = CompiledDevice;

struct Report {
  ValueFit fit;
  UpdateSums losses;
};

/// Sequences start at multiples of their length, where the hidden states were kept.
struct DrawSequences {
  ReplayDraws draws;
  int steps;

  SHOAL_FN SequenceStart operator()(int index) const {
    if (!draws.clock->learns) return {};
    auto random = draws.stream(Purpose::kReplay, index);
    const std::int64_t time = draws.end() - steps * (1 + ReplayDraws::below(random, draws.stored() / steps));
    return {time, ReplayDraws::below(random, draws.ring.envs())};
  }
};

struct ShardReplay {
  ShardReplay(const Actor& actor, Model& model, const Settings& settings, const ReplayPlan& plan)
      : actor(actor),
        buffer(actor.shard(), actor.experience(), plan.ring_steps(settings.sequence_steps),
               model.shape().state_size > 0),
        hidden_states(actor.shard().backend(),
                      actor.hidden_state().size() * (buffer.ring().frames.steps / settings.sequence_steps)),
        first_states{hidden_states.data(), settings.sequence_steps,
                     buffer.ring().frames.steps / settings.sequence_steps, buffer.ring().rows,
                     model.shape().nets[kActor].hidden_state_size},
        q(actor.shard().backend(), model, buffer.ring(), first_states,
          {.sequences = plan.share(actor), .steps = settings.sequence_steps, .has_successors = true, .learns = true},
          settings.td) {
    for (int worker = 0; worker < q.device().workers() && model.shape().mixer_width > 0; ++worker)
      mixers.emplace_back(q.device(), model, q.most_joint_steps());
  }

  const Actor& actor;
  ReplayBuffer buffer;
  Buffer<float> hidden_states;
  FirstStates first_states;
  TeamQ<D> q;
  std::deque<Mixer<D>> mixers;  // by worker, or none
};

class QLearning final : public Learner {
 public:
  QLearning(const LearnerContext& context, const Settings& settings)
      : context_(context),
        settings_(settings),
        model_(context.model),
        device_(context.peers.backend),
        plan_(context, settings),
        optimizer_(context, settings.adam, {0, model_.shape().parameters()}),
        inputs_(context),
        sum_fits_(context.peers) {
    device_.prepare(model_.target());
    for (const Actor& actor : context.actors) shards_.emplace_back(actor, model_, settings, plan_);
  }

  void start() override { model_.reset_target(); }

  void prepare(std::int64_t iterations) override {
    plan_.prepare(iterations, context_.run.scheduled(settings_.epsilon, iterations), settings_.target_period);
    optimizer_.prepare(context_.run.scheduled(settings_.adam.learning_rate, iterations), plan_.updates_done());
  }

  void act(int index, ActBatch batch) override {
    const FirstStates& states = shards_[index].first_states;
    if (states.size > 0 && batch.step % states.period == 0)
      device_.each_value(batch.rows(), states.size,
                         KeepFirstStates{states, batch, &plan_.device_clock()->steps_before});
    shards_[index].actor.act(batch);
    device_.for_each(batch.rows(), ExploreUniformly{batch, &plan_.device_clock()->noise});
  }

  void update(UpdateReport& storage) override {
    Report& report = storage.as<Report>();
    for (const ShardReplay& shard : shards_) shard.buffer.store(device_, plan_.device_clock());
    inputs_.update();
    if (plan_.skips_updates()) return;
    for (int update = 0; update < settings_.updates; ++update) {
      optimizer_.step(update, report.losses,
                      [&](int shard, float* gradient) { compute_gradient(shards_[shard], update, gradient); });
    }
    polyak_update(device_, model_, settings_.tau, &plan_.device_clock()->moves_targets);
    sum_fits_(&report.fit, [&](int shard, ValueFit* part) { shards_[shard].q.take_fit(part); });
  }

  UpdateMetrics metrics(UpdateReport storage) const override {
    const auto& [fit, losses] = storage.as<Report>();
    return Settings::metrics_of(fit, losses, optimizer_.learning_rate(), plan_.clock().noise);
  }

  void add_to(StateDict& state_dict, const std::string& name, std::int64_t iterations) const override {
    optimizer_.add_to(state_dict, name);
    model_.add_target_to(state_dict, name);
    const std::optional<std::int64_t> steps = plan_.steps_to_save(iterations);
    if (!steps) return;
    for (const ShardReplay& shard : shards_) {
      const IndexRange envs = shard.actor.shard().envs();
      const FirstStates& states = shard.first_states;
      shard.buffer.add_to(state_dict, name, envs, *steps);
      state_dict.add_per_env(name + ".replay.hidden_states", states.values, envs,
                             std::min<std::int64_t>(*steps / states.period, states.count),
                             std::int64_t{states.size} * shard.buffer.ring().agents);
    }
  }

 private:
  void compute_gradient(ShardReplay& shard, int update, float* gradient) const {
    TeamQ<D>& q = shard.q;
    const DrawSequences source{plan_.draws(shard.actor, shard.buffer, update), settings_.sequence_steps};
    q.sum_chunks(source, gradient, [&](int worker, TeamQ<D>::Chunk& chunk, const Gradient& sums) {
      Mixer<D>* mixer = shard.mixers.empty() ? nullptr : &shard.mixers[worker];
      q.find_values(chunk, &model_.target());
      if (mixer != nullptr) mixer->forward(chunk);
      q.find_targets(q.teams(chunk), mixer != nullptr ? mixer->best() : q.summed(chunk.best));
      q.find_errors(chunk, q.teams(chunk), mixer != nullptr ? mixer->taken() : q.summed(chunk.taken));
      q.backward(chunk, mixer != nullptr ? mixer->backward(chunk.errors.data(), sums) : nullptr, sums);
    });
    if (!shard.mixers.empty()) shard.mixers.front().finish(gradient);
  }

  LearnerContext context_;
  const Settings& settings_;
  Model& model_;
  D device_;
  ReplayPlan plan_;
  Optimizer optimizer_;
  InputStatistics inputs_;
  ShardSum<ValueFit> sum_fits_;
  std::deque<ShardReplay> shards_;
};

}  // namespace

template <>
std::unique_ptr<Learner> make_learner_on<CompiledDevice>(const LearnerContext& context, const Settings& settings) {
  return std::make_unique<QLearning>(context, settings);
}
SHOAL_OFFER(make_learner_on)

}  // namespace shoal::engine::q_learning
