#include "learn/ppo.h"

namespace shoal::learn {

Ppo::Ppo(const config::PolicySettings& policy, std::uint64_t seed, const Model& model,
         std::span<const Experience> shards, const Peers& peers)
    : backend_(peers.backend),
      policy_(policy),
      seed_(seed),
      model_(model),
      shards_(shards),
      device_schedule_(backend_, 1),
      gradient_(backend_, model.shape().parameters + kernels::kLossTerms),
      first_moment_(backend_, model.shape().parameters),
      second_moment_(backend_, model.shape().parameters),
      observation_sums_(backend_, model.shape().observation_size),
      sum_gradients_(peers, static_cast<int>(gradient_.size())),
      sum_advantages_(peers),
      sum_observations_(peers, model.shape().observation_size) {
  for (const Experience& shard : shards) {
    const int samples = shard.rollout().sample_count();
    const bool agents_leave = shard.shard().environment().shape.fields.present.count > 0;
    orders_.push_back({.live{backend_, static_cast<std::size_t>(agents_leave ? samples : 0)},
                       .live_count{backend_, std::vector{samples}},
                       .shuffled{backend_, static_cast<std::size_t>(samples)}});
  }
}

void Ppo::prepare(std::int64_t iteration, std::int64_t env_steps) {
  const config::PpoSettings& ppo = policy_.ppo;
  schedule_ = {.iteration = static_cast<int>(iteration),
               .updates_done = static_cast<float>(iteration * ppo.epochs * ppo.minibatches),
               .learning_rate = static_cast<float>(policy_.adam.learning_rate.at(env_steps)),
               .clip = static_cast<float>(ppo.clip.at(env_steps)),
               .entropy_weight = static_cast<float>(ppo.entropy_weight.at(env_steps)),
               .value_weight = static_cast<float>(ppo.value_weight.at(env_steps))};
  device_schedule_.upload(backend_, {&schedule_, 1});
}

void Ppo::update(Sums* sums) const {
  backend_.zero(&sums->updates, sizeof sums->updates);
  estimate_advantages(&sums->advantages);
  for (int epoch = 0; epoch < policy_.ppo.epochs; ++epoch) {
    shuffle(epoch);
    for (int minibatch = 0; minibatch < policy_.ppo.minibatches; ++minibatch) take_step(epoch, minibatch, sums);
  }
  if (model_.normalizes()) update_normalizer(&sums->advantages);
}

void Ppo::estimate_advantages(kernels::AdvantageSums* sums) const {
  sum_advantages_(sums, [&](int index, kernels::AdvantageSums* part) {
    const Experience& shard = shards_[index];
    const Order& order = orders_[index];
    shard.network().estimate_values(shard.rollout());
    shard.scans().estimate_advantages({shard.rollout(), policy_.ppo.gamma, policy_.ppo.lambda}, part);
    if (order.live.size() > 0) shard.scans().list_live(shard.rollout(), order.live.data(), order.live_count.data());
  });
}

void Ppo::shuffle(int epoch) const {
  for (std::size_t index = 0; index < shards_.size(); ++index) {
    const Order& order = orders_[index];
    shards_[index].scans().shuffle({seed_, shards_[index].shard().envs().begin, policy_.team.groups.front(), epoch,
                                    device_schedule_.data(), order.live.data(), order.live_count.data(),
                                    order.shuffled.data()});
  }
}

void Ppo::take_step(int epoch, int minibatch, Sums* sums) const {
  const config::PpoSettings& ppo = policy_.ppo;
  sum_gradients_(gradient_.data(), [&](int index, float* part) {
    const Order& order = orders_[index];
    const kernels::Minibatch samples{
        order.shuffled.data(), order.live_count.data(), minibatch,
        ppo.minibatches,       device_schedule_.data(), ppo.normalize_advantages ? &sums->advantages : nullptr};
    shards_[index].network().compute_gradient(shards_[index].rollout(), samples, part);
  });
  const config::AdamSettings& adam = policy_.adam;
  shards_.front().network().optimize({model_.shape().parameters, model_.view().parameters, gradient_.data(),
                                      first_moment_.data(), second_moment_.data(), adam.beta1, adam.beta2, adam.epsilon,
                                      adam.max_gradient_norm, device_schedule_.data(),
                                      epoch * ppo.minibatches + minibatch, &sums->updates});
  for (const Experience& shard : shards_.subspan(1)) shard.network().parameters_changed();
}

void Ppo::update_normalizer(const kernels::AdvantageSums* counted) const {
  const kernels::Normalizer normalizer = model_.view().normalizer;
  sum_observations_(observation_sums_.data(), [&](int index, kernels::ShiftedSums* part) {
    shards_[index].scans().sum_observations(shards_[index].rollout(), normalizer.mean, part);
  });
  shards_.front().scans().update_normalizer(
      {model_.shape().observation_size, &counted->count, observation_sums_.data(), model_.moments(), normalizer});
}

UpdateMetrics Ppo::metrics(const Sums& sums) const {
  const kernels::AdvantageSums& gae = sums.advantages;
  const auto mean = [&](kernels::LossTerm term) {
    return sums.updates.terms[term] / std::max(sums.updates.terms[kernels::kSampleCount], 1.0);
  };
  const double target_variance = gae.variance(gae.target, gae.target_squares);
  return {.samples = static_cast<std::int64_t>(gae.count),
          .policy_loss = mean(kernels::kPolicyLoss),
          .value_loss = mean(kernels::kValueLoss),
          .entropy = mean(kernels::kEntropy),
          .approx_kl = mean(kernels::kDivergence),
          .clip_fraction = mean(kernels::kClipped),
          .explained_variance =
              target_variance > 0 ? 1 - gae.variance(gae.advantage, gae.advantage_squares) / target_variance : 0,
          .gradient_norm = sums.updates.gradient_norm / std::max(sums.updates.updates, 1.0),
          .learning_rate = schedule_.learning_rate};
}

}  // namespace shoal::learn
