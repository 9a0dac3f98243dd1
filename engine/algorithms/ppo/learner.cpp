// Proximal policy optimisation. MAPPO differs only in its networks. A2C is its case of one update on the whole rollout,
// where every probability ratio is 1.
#include "engine/algorithms/off_policy.h"
#include "engine/algorithms/ppo/advantages.h"
#include "engine/algorithms/ppo/magnet.h"
#include "engine/algorithms/ppo/settings.h"
#include "engine/algorithms/ppo/successes.h"
#include "kernels/fused/gradient.h"

namespace shoal::kernels {
template GradientFunction<engine::ppo::Loss> make_gradient<CompiledDevice, engine::ppo::Loss>(Backend, Network&);
SHOAL_OFFER(make_gradient, engine::ppo::Loss)
}  // namespace shoal::kernels

namespace shoal::engine::ppo {
namespace {

struct Report {
  ValueFit advantages;
  UpdateSums losses;
};

/// What PPO keeps for one shard, beside the actor's experience.
template <Device D>
struct ShardRollout {
  ShardRollout(const Actor& actor, const NetworkShape& shape, bool has_inactive)
      : actor(actor), rollout{actor.experience()}, units(actor.network().load().sequences()) {
    const Backend backend = actor.shard().backend();
    log_probs = {backend, static_cast<std::size_t>(rollout.sample_count())};
    rollout.values = (values = {backend, static_cast<std::size_t>(rollout.observation_count())}).data();
    rollout.records = actor.network().records();
    hidden_state[kActor] = actor.hidden_state();
    if (!shape.shared_layers)
      hidden_state[kCritic] = {backend, actor.arrays().rows * shape.nets[kCritic].hidden_state_size};
    for (const int net : {kActor, kCritic}) {
      rollout.hidden_state[net] = hidden_state[net].data();
      first_hidden_state[net] = {backend, hidden_state[net].size() * (units / rollout.rows)};
      rollout.first_hidden_state[net] = first_hidden_state[net].data();
    }
    if (has_inactive && !shape.is_recurrent()) {
      select_live = D(backend).selector(units);
      live = {backend, static_cast<std::size_t>(units)};
    }
    live_count = {backend, std::vector{units}};
    order = {backend, static_cast<std::size_t>(units)};
    compute_gradient = make_gradient<D, Loss>(backend, actor.network());
  }

  const Actor& actor;
  Rollout rollout;
  int units;  // that are shuffled into minibatches: samples, or sequences for a recurrent network
  Buffer<float> log_probs, values;
  std::array<Buffer<float>, 2> hidden_state, first_hidden_state;  // by net
  Selector select_live;                                           // empty where every unit takes part in the loss
  Buffer<int> live, live_count, order;
  GradientFunction<Loss> compute_gradient;
};

template <Device D>
class Ppo final : public Learner {
 public:
  Ppo(const LearnerContext& context, const Settings& settings)
      : context_(context),
        settings_(settings),
        model_(context.model),
        device_(context.peers.backend),
        optimizer_(context, settings.adam, {0, model_.shape().parameters()},
                   settings.separate_gradient_clips ? model_.shape().nets[kActor].parameters.end : 0),
        inputs_(context),
        sum_advantages_(context.peers),
        sum_successes_(context.peers),
        scheduled_(device_.backend(), 1),
        successes_(device_.backend(), 1) {
    for (const Actor& actor : context.actors)
      shards_.emplace_back(actor, model_.shape(), actor.has_inactive() || settings.failures_per_success > 0);
    for (const Actor& actor : context.actors) {
      if (settings.magnet_weight > 0) magnets_.emplace_back(actor, model_, settings.magnet_weight);
    }
  }

  void start() override {
    if (!magnets_.empty()) model_.reset_target();
  }

  void prepare(std::int64_t iterations) override {
    const auto now = [&](const Schedule& schedule) { return context_.run.scheduled(schedule, iterations); };
    optimizer_.prepare(now(settings_.adam.learning_rate), iterations * settings_.epochs * settings_.minibatches);
    scheduled_.upload(device_.backend(), Scheduled{.iteration = static_cast<int>(iterations),
                                                   .clip = now(settings_.clip),
                                                   .entropy_weight = now(settings_.entropy_weight),
                                                   .value_weight = now(settings_.value_weight),
                                                   .value_clip = settings_.value_clip});
  }

  void act(int index, ActBatch batch) override {
    const ShardRollout<D>& shard = shards_[index];
    const int length = shard.actor.network().load().sequence_steps;
    if (const int size = model_.shape().nets[kActor].hidden_state_size; size > 0 && batch.step % length == 0) {
      float* first = shard.first_hidden_state[kActor].data() + batch.step / length * shard.hidden_state[kActor].size();
      device_.each_value(batch.rows(), size,
                         CopyState<RowsInOrder>{first, size, batch.hidden_state, size, {0}, batch.ended});
    }
    const std::size_t first = static_cast<std::size_t>(batch.step) * batch.rows();
    batch.log_probs = shard.log_probs.data() + first;
    batch.values = shard.values.data() + first;
    shard.actor.act(batch);
    if (!magnets_.empty()) magnets_[index].compare(batch);
  }

  void update(UpdateReport& storage) override {
    Report& report = storage.as<Report>();
    context_.peers.stages.enter(kAdvantages);
    for (const Magnet<D>& magnet : magnets_) magnet.charge();
    if (settings_.failures_per_success > 0) drop_failures();
    estimate_advantages(report.advantages);
    if (model_.shape().normalize_values) rescale_values(report.advantages);
    for (int epoch = 0; epoch < settings_.epochs; ++epoch) {
      shuffle(epoch);
      for (int minibatch = 0; minibatch < settings_.minibatches; ++minibatch) take_step(epoch, minibatch, report);
    }
    if (!magnets_.empty()) polyak_update(device_, model_, settings_.magnet_rate, nullptr);
    inputs_.update();
  }

  UpdateMetrics metrics(UpdateReport storage) const override {
    const auto& [advantages, losses] = storage.as<Report>();
    return {.samples = static_cast<std::int64_t>(advantages.count),
            .policy_loss = losses.mean(kPolicyLoss),
            .value_loss = losses.mean(kValueLoss),
            .value_target = advantages.target_moments().mean,
            .explained_variance = advantages.explained_variance(),
            .gradient_norm = losses.mean_gradient_norm(),
            .learning_rate = optimizer_.learning_rate(),
            .entropy = losses.mean(kEntropy),
            .approx_kl = losses.mean(kApproxKl),
            .clip_fraction = losses.mean(kClipped)};
  }

  void add_to(StateDict& state_dict, const std::string& name, std::int64_t /*iterations*/) const override {
    optimizer_.add_to(state_dict, name);
    if (!magnets_.empty()) model_.add_target_to(state_dict, name);
    for (const Magnet<D>& magnet : magnets_) magnet.add_to(state_dict, name);
    for (const ShardRollout<D>& shard : shards_)
      state_dict.add_per_env(name + ".critic.hidden_state", shard.hidden_state[kCritic], shard.actor.shard().envs());
  }

 private:
  const int* iteration() const { return &scheduled_.data()->iteration; }

  void drop_failures() const {
    const auto counter = [](const ShardRollout<D>& shard) {
      return CountSuccesses{shard.actor.shard().terminated().data(), shard.rollout.frames.steps, shard.rollout.envs()};
    };
    sum_successes_(successes_.data(), [&](int index, SuccessSums* part) {
      device_.sum(shards_[index].rollout.envs(), counter(shards_[index]), part);
    });
    for (const ShardRollout<D>& shard : shards_) {
      device_.for_each(shard.rollout.rows, DropFailures{.count = counter(shard),
                                                        .agents = shard.rollout.agents,
                                                        .active = shard.rollout.active,
                                                        .sums = successes_.data(),
                                                        .ratio = settings_.failures_per_success,
                                                        .seed = context_.run.seed,
                                                        .first_env = shard.actor.shard().envs().begin,
                                                        .iteration = iteration()});
    }
  }

  void estimate_advantages(ValueFit& sums) const {
    sum_advantages_(&sums, [&](int index, ValueFit* part) {
      const ShardRollout<D>& shard = shards_[index];
      shard.actor.network().estimate_values(shard.rollout);
      device_.sum(shard.rollout.rows,
                  EstimateAdvantages{shard.rollout, shard.log_probs.data(), settings_.gamma, settings_.lambda,
                                     model_.value_scale(), settings_.bootstrap_time_limit},
                  part);
      if (shard.select_live) shard.select_live(shard.rollout.active, shard.live.data(), shard.live_count.data());
    });
  }

  void rescale_values(const ValueFit& sums) const {
    const NetworkShape& shape = model_.shape();
    device_.for_each(1, RescaleValues{&sums, model_.value_moments(), model_.value_scale(), model_.parameters().values,
                                      shape.nets[shape.value_net()].head});
    model_.refresh();
  }

  void shuffle(int epoch) const {
    context_.peers.stages.enter(kOtherWork);
    for (const ShardRollout<D>& shard : shards_) {
      device_.for_each(shard.units, Shuffle{.seed = context_.run.seed,
                                            .first_env = shard.actor.shard().envs().begin,
                                            .first_group = shard.actor.arrays().agent_set.groups.front(),
                                            .epoch = epoch,
                                            .iteration = iteration(),
                                            .live = shard.live.data(),
                                            .live_count = shard.live_count.data(),
                                            .order = shard.order.data()});
    }
  }

  void take_step(int epoch, int minibatch, Report& report) const {
    const Loss loss{scheduled_.data(), settings_.normalize_advantages ? &report.advantages : nullptr,
                    model_.value_scale()};
    optimizer_.step(epoch * settings_.minibatches + minibatch, report.losses, [&](int index, float* gradient) {
      const ShardRollout<D>& shard = shards_[index];
      const int part = shard.actor.rotated(minibatch, settings_.minibatches);
      shard.compute_gradient(shard.rollout, {shard.order.data(), shard.live_count.data(), part, settings_.minibatches},
                             loss, gradient);
    });
  }

  LearnerContext context_;
  const Settings& settings_;
  Model& model_;
  D device_;
  Optimizer optimizer_;
  InputStatistics inputs_;
  ShardSum<ValueFit> sum_advantages_;
  ShardSum<SuccessSums> sum_successes_;
  Buffer<Scheduled> scheduled_;
  Buffer<SuccessSums> successes_;
  std::vector<ShardRollout<D>> shards_;
  std::vector<Magnet<D>> magnets_;  // by shard, or none
};

}  // namespace

template <>
std::unique_ptr<Learner> make_learner_on<CompiledDevice>(const LearnerContext& context, const Settings& settings) {
  return std::make_unique<Ppo<CompiledDevice>>(context, settings);
}
SHOAL_OFFER(make_learner_on)

}  // namespace shoal::engine::ppo
