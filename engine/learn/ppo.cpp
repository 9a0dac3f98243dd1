// Proximal policy optimisation. MAPPO differs only in its networks. A2C is its case of one update on the whole rollout,
// where every probability ratio is 1.
#include "learn/learner.h"

namespace shoal::learn {
namespace {

class Ppo final : public Learner {
 public:
  explicit Ppo(const Pupil& pupil)
      : pupil_(pupil),
        settings_(pupil.policy.ppo),
        optimizer_(pupil, {0, pupil.model.shape().parameters}),
        inputs_(pupil),
        sum_advantages_(pupil.peers),
        sum_successes_(pupil.peers),
        successes_(pupil.peers.backend, 1) {
    kernels::Backend& backend = pupil.peers.backend;
    for (const Experience& shard : pupil.shards) {
      const std::size_t units = shard.shuffled_units();
      const bool has_gaps = shard.agents_leave() || settings_.failures_per_success > 0;
      orders_.push_back({.live{backend, has_gaps && pupil.model.shape().gru_size == 0 ? units : 0},
                         .live_count{backend, std::vector{shard.shuffled_units()}},
                         .shuffled{backend, units}});
    }
  }

  void prepare(std::int64_t iteration) override {
    optimizer_.prepare({.iteration = static_cast<int>(iteration),
                        .updates_done = static_cast<float>(iteration * settings_.epochs * settings_.minibatches),
                        .learning_rate = pupil_.run.scheduled(pupil_.policy.adam.learning_rate, iteration),
                        .clip = pupil_.run.scheduled(settings_.clip, iteration),
                        .entropy_weight = pupil_.run.scheduled(settings_.entropy_weight, iteration),
                        .value_weight = pupil_.run.scheduled(settings_.value_weight, iteration)});
  }

  void update(UpdateReport* report) const override {
    pupil_.peers.stages.enter(kernels::kAdvantages);
    if (settings_.failures_per_success > 0) drop_failures();
    estimate_advantages(&report->advantages);
    if (pupil_.model.shape().normalize_values) rescale_values(&report->advantages);
    for (int epoch = 0; epoch < settings_.epochs; ++epoch) {
      shuffle(epoch);
      for (int minibatch = 0; minibatch < settings_.minibatches; ++minibatch) take_step(epoch, minibatch, report);
    }
    inputs_.update();
  }

  UpdateMetrics metrics(const UpdateReport& report) const override {
    const kernels::AdvantageSums& gae = report.advantages;
    return {.samples = static_cast<std::int64_t>(gae.count),
            .policy_loss = mean_of(report.actor, kernels::kPolicyLoss),
            .value_loss = mean_of(report.actor, kernels::kValueLoss),
            .value_target = gae.target / std::max(gae.count, 1.0),
            .explained_variance = explained_variance(gae),
            .gradient_norm = mean_gradient_norm(report.actor),
            .learning_rate = optimizer_.schedule().learning_rate,
            .entropy = mean_of(report.actor, kernels::kEntropy),
            .approx_kl = mean_of(report.actor, kernels::kDivergence),
            .clip_fraction = mean_of(report.actor, kernels::kClipped)};
  }

  void list(Inventory& inventory, const std::string& name, std::int64_t /*iterations*/) const override {
    optimizer_.list(inventory, name);
  }

 private:
  /// What counts of one shard's rollout.
  struct Order {
    kernels::Buffer<int> live;  // empty where all does
    kernels::Buffer<int> live_count;
    kernels::Buffer<int> shuffled;
  };

  void drop_failures() const {
    sum_successes_(successes_.data(), [&](int index, kernels::SuccessSums* part) {
      pupil_.shards[index].scans().count_successes({pupil_.shards[index].rollout()}, part);
    });
    for (const Experience& shard : pupil_.shards) {
      shard.scans().drop_failures({shard.rollout(), shard.arrays().active.data(), successes_.data(),
                                   settings_.failures_per_success, pupil_.run.seed, shard.shard().envs().begin,
                                   optimizer_.device_schedule()});
    }
  }

  void estimate_advantages(kernels::AdvantageSums* sums) const {
    sum_advantages_(sums, [&](int index, kernels::AdvantageSums* part) {
      const Experience& shard = pupil_.shards[index];
      const Order& order = orders_[index];
      shard.network().estimate_values(shard.rollout());
      shard.scans().estimate_advantages({shard.rollout(), pupil_.policy.gamma, settings_.lambda,
                                         pupil_.model.value_scale(), settings_.bootstrap_time_limit},
                                        part);
      if (order.live.size() > 0) shard.scans().list_live(shard.rollout(), order.live.data(), order.live_count.data());
    });
  }

  void rescale_values(const kernels::AdvantageSums* sums) const {
    const Model& model = pupil_.model;
    pupil_.shards.front().scans().rescale_values({sums, model.value_moments(), model.value_scale(),
                                                  model.view().parameters,
                                                  model.shape().towers[model.shape().value_net()].layers.back()});
    for (const Experience& shard : pupil_.shards) shard.network().parameters_changed();
  }

  void shuffle(int epoch) const {
    pupil_.peers.stages.enter(kernels::kOtherWork);
    for (std::size_t index = 0; index < orders_.size(); ++index) {
      const Experience& shard = pupil_.shards[index];
      const Order& order = orders_[index];
      shard.scans().shuffle({pupil_.run.seed, shard.shard().envs().begin, pupil_.policy.team.groups.front(), epoch,
                             optimizer_.device_schedule(), order.live.data(), order.live_count.data(),
                             order.shuffled.data()});
    }
  }

  void take_step(int epoch, int minibatch, UpdateReport* report) const {
    const auto write_gradient = [&](int index, float* gradient) {
      const Experience& shard = pupil_.shards[index];
      // Shards with fewer units than there are minibatches must not all leave the same ones empty.
      const kernels::IndexRange envs = shard.shard().envs();
      const kernels::Minibatch samples{orders_[index].shuffled.data(),
                                       orders_[index].live_count.data(),
                                       (minibatch + envs.begin / envs.size()) % settings_.minibatches,
                                       settings_.minibatches,
                                       optimizer_.device_schedule(),
                                       settings_.normalize_advantages ? &report->advantages : nullptr,
                                       pupil_.model.value_scale()};
      shard.network().compute_gradient(shard.rollout(), samples, gradient);
    };
    const int update = epoch * settings_.minibatches + minibatch;
    pupil_.shards.front().network().optimize(optimizer_.gather(update, &report->actor, write_gradient));
    for (const Experience& shard : pupil_.shards.subspan(1)) shard.network().parameters_changed();
  }

  Pupil pupil_;
  const config::PpoSettings& settings_;
  Optimizer optimizer_;
  InputStatistics inputs_;
  ShardStatistics<kernels::AdvantageSums> sum_advantages_;
  ShardStatistics<kernels::SuccessSums> sum_successes_;
  kernels::Buffer<kernels::SuccessSums> successes_;
  std::vector<Order> orders_;  // by shard
};

}  // namespace

std::unique_ptr<Learner> make_ppo(const Pupil& pupil) { return std::make_unique<Ppo>(pupil); }

}  // namespace shoal::learn
