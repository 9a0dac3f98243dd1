// The parallelised Q-network (Gallici et al., 2025), with the team's value summed as in VDN. It finds Q(lambda) targets
// once for each rollout, and regresses on them in minibatches.
#include <deque>

#include "engine/algorithms/off_policy.h"
#include "engine/algorithms/pqn/settings.h"
#include "engine/algorithms/team_q.h"
#include "kernels/device/compiled.h"
#include "kernels/nn/shuffle.h"

namespace shoal::engine::pqn {
namespace {

using namespace kernels;
using D = CompiledDevice;

struct Report {
  ValueFit fit;
  UpdateSums losses;
};

/// The values that change between iterations, in device memory.
struct Scheduled {
  int iteration;
  float epsilon;
};

struct WholeRollouts {
  SHOAL_FN SequenceStart operator()(int env) const { return {0, env}; }
};

/// Sequence k * envs + env starts at that environment's step k * steps.
struct SequencesOfMinibatch {
  Minibatch minibatch;
  int envs, steps;

  SHOAL_FN SequenceStart operator()(int index) const {
    const int sequence = RowsOfMinibatch{minibatch, 0}(index);
    return sequence >= 0 ? SequenceStart{sequence / envs * steps, sequence % envs} : SequenceStart{};
  }
};

struct ShardRollout {
  ShardRollout(const Actor& actor, Model& model, const Settings& settings)
      : actor(actor),
        rollout(actor.experience()),
        starts(rollout.frames.steps / settings.sequence_steps),
        hidden_states(actor.shard().backend(), actor.hidden_state().size() * starts),
        first_states{hidden_states.data(), settings.sequence_steps, starts, rollout.rows,
                     model.shape().nets[kActor].hidden_state_size},
        targets(actor.shard().backend(), rollout.sample_count() / rollout.agents),
        order(actor.shard().backend(), std::size_t{1} * starts * rollout.envs()),
        count(actor.shard().backend(), std::vector{starts * rollout.envs()}),
        valuing(actor.shard().backend(), model, rollout, first_states,
                {.sequences = rollout.envs(), .steps = rollout.frames.steps, .has_successors = true, .learns = false},
                settings.td),
        learning(actor.shard().backend(), model, rollout, first_states,
                 {.sequences = divide_up(starts * rollout.envs(), settings.minibatches),
                  .steps = settings.sequence_steps,
                  .has_successors = false,
                  .learns = true},
                 settings.td) {}

  const Actor& actor;
  Experience rollout;
  int starts;  // of sequences, in each environment
  Buffer<float> hidden_states;
  FirstStates first_states;
  Buffer<float> targets;  // [step][env]
  Buffer<int> order, count;
  TeamQ<D> valuing, learning;
};

class Pqn final : public Learner {
 public:
  Pqn(const LearnerContext& context, const Settings& settings)
      : context_(context),
        settings_(settings),
        device_(context.peers.backend),
        optimizer_(context, settings.adam, {0, context.model.shape().parameters()}),
        inputs_(context),
        sum_fits_(context.peers),
        scheduled_(device_.backend(), 1) {
    for (const Actor& actor : context.actors) shards_.emplace_back(actor, context.model, settings);
  }

  void prepare(std::int64_t iterations) override {
    epsilon_ = context_.run.scheduled(settings_.epsilon, iterations);
    scheduled_.upload(device_.backend(), Scheduled{static_cast<int>(iterations), epsilon_});
    optimizer_.prepare(context_.run.scheduled(settings_.adam.learning_rate, iterations),
                       iterations * settings_.epochs * settings_.minibatches);
  }

  void act(int index, ActBatch batch) override {
    const FirstStates& states = shards_[index].first_states;
    if (states.size > 0 && batch.step % states.period == 0)
      device_.each_value(batch.rows(), states.size, KeepFirstStates{states, batch, nullptr});
    shards_[index].actor.act(batch);
    device_.for_each(batch.rows(), ExploreUniformly{batch, &scheduled_.data()->epsilon});
  }

  void update(UpdateReport& storage) override {
    Report& report = storage.as<Report>();
    context_.peers.stages.enter(kAdvantages);
    for (ShardRollout& shard : shards_) find_targets(shard);
    for (int epoch = 0; epoch < settings_.epochs; ++epoch) {
      shuffle(epoch);
      for (int minibatch = 0; minibatch < settings_.minibatches; ++minibatch) {
        optimizer_.step(epoch * settings_.minibatches + minibatch, report.losses,
                        [&](int shard, float* gradient) { compute_gradient(shards_[shard], minibatch, gradient); });
      }
    }
    sum_fits_(&report.fit, [&](int shard, ValueFit* part) { shards_[shard].learning.take_fit(part); });
    inputs_.update();
  }

  UpdateMetrics metrics(UpdateReport storage) const override {
    const auto& [fit, losses] = storage.as<Report>();
    UpdateMetrics all = Settings::metrics_of(fit, losses, optimizer_.learning_rate(), epsilon_);
    all.samples /= settings_.epochs;
    return all;
  }

  void add_to(StateDict& state_dict, const std::string& name, std::int64_t /*iterations*/) const override {
    optimizer_.add_to(state_dict, name);
  }

 private:
  static void find_targets(ShardRollout& shard) {
    TeamQ<D>& q = shard.valuing;
    q.for_chunks(WholeRollouts{}, [&](TeamQ<D>::Chunk& chunk) {
      q.find_values(chunk, nullptr);
      q.find_targets(q.teams(chunk, shard.targets.data()), q.summed(chunk.best));
    });
  }

  void shuffle(int epoch) const {
    context_.peers.stages.enter(kOtherWork);
    for (const ShardRollout& shard : shards_) {
      device_.for_each(static_cast<int>(shard.order.size()),
                       Shuffle{.seed = context_.run.seed,
                               .first_env = shard.actor.shard().envs().begin,
                               .first_group = shard.actor.arrays().agent_set.groups.front(),
                               .epoch = epoch,
                               .iteration = &scheduled_.data()->iteration,
                               .live = nullptr,
                               .live_count = shard.count.data(),
                               .order = shard.order.data()});
    }
  }

  void compute_gradient(ShardRollout& shard, int minibatch, float* gradient) const {
    TeamQ<D>& q = shard.learning;
    const SequencesOfMinibatch source{{shard.order.data(), shard.count.data(),
                                       shard.actor.rotated(minibatch, settings_.minibatches), settings_.minibatches},
                                      shard.rollout.envs(),
                                      settings_.sequence_steps};
    q.sum_chunks(source, gradient, [&](int /*worker*/, TeamQ<D>::Chunk& chunk, const Gradient& sums) {
      q.find_values(chunk, nullptr);
      q.find_errors(chunk, q.teams(chunk, shard.targets.data()), q.summed(chunk.taken));
      q.backward(chunk, nullptr, sums);
    });
  }

  LearnerContext context_;
  const Settings& settings_;
  D device_;
  Optimizer optimizer_;
  InputStatistics inputs_;
  ShardSum<ValueFit> sum_fits_;
  Buffer<Scheduled> scheduled_;
  float epsilon_ = 0;
  std::deque<ShardRollout> shards_;
};

}  // namespace

template <>
std::unique_ptr<Learner> make_learner_on<CompiledDevice>(const LearnerContext& context, const Settings& settings) {
  return std::make_unique<Pqn>(context, settings);
}
SHOAL_OFFER(make_learner_on)

}  // namespace shoal::engine::pqn
