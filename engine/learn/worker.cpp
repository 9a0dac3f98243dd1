#include "learn/worker.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace shoal::learn {

namespace {

/// With the options in force, which an algorithm's name only gives defaults for.
std::string describe(const config::PolicySettings& policy) {
  const Architecture& network = policy.architecture;
  std::string text = fmt::format("{}, hidden [{}]", policy.learns() ? config::name_of(policy.algorithm) : "frozen",
                                 fmt::join(network.hidden, ", "));
  if (network.gru_size > 0) text += fmt::format(", GRU {}", network.gru_size);
  if (!policy.learns()) return text;
  if (network.shared_layers) text += ", shared layers";
  if (network.state_size > 0 || policy.algorithm == config::Algorithm::kMappo)
    text += network.state_size > 0 ? ", central critic" : ", no central critic";
  if (network.deterministic())
    text += fmt::format(", {}, policy delay {}", network.q_critics > 1 ? "twin critics" : "one critic",
                        policy.ddpg.policy_delay);
  return text;
}

std::string not_finite(const std::string& what, std::int64_t iteration) {
  return fmt::format("{} is not finite in iteration {}; look for the cause with `shoal check` or train.check=always",
                     what, iteration + 1);
}

}  // namespace

Worker::Worker(const config::Settings& settings, const WeightsByName& weights, kernels::Backend& backend,
               const std::vector<kernels::IndexRange>& shards, distributed::Reducer* reducer)
    : settings_(settings),
      backend_(backend),
      reducer_(reducer),
      stages_(backend),
      first_step_(backend, 1),
      reports_(backend, settings.policies.size() + settings.environment->spec.metrics.size()),
      sum_episodes_({backend, static_cast<int>(shards.size()), reducer, stages_}) {
  const Peers peers{backend, static_cast<int>(shards.size()), reducer, stages_};
  idle_episodes_ = {backend, static_cast<std::size_t>(std::ranges::max(shards, {}, &kernels::IndexRange::size).size())};
  const bool keeps_states = std::ranges::any_of(settings.policies, [](const config::PolicySettings& policy) {
    return policy.learns() && policy.architecture.state_size > 0;
  });
  const bool joins_observations = keeps_states && settings.environment->spec.global_state_size == 0;
  std::vector<sim::Team> teams;
  for (const config::PolicySettings& policy : settings.policies) {
    teams.emplace_back(policy.team).keeps_history = policy.learns() || joins_observations;
  }
  for (const kernels::IndexRange envs : shards) {
    shards_.emplace_back(backend, settings.environment, teams,
                         sim::Shard::Options{.envs = envs,
                                             .seed = settings.seed,
                                             .steps = settings.rollout_steps,
                                             .for_training = true,
                                             .keeps_states = keeps_states});
  }
  for (int team = 0; team < std::ssize(teams); ++team) {
    const config::PolicySettings& policy = settings.policies[team];
    Replica& replica = policies_.emplace_back(Replica{policy});
    const Model* model = policy.has_network() ? &replica.model.emplace(backend, policy.architecture) : nullptr;
    if (weights.contains(policy.name)) model->upload(weights.at(policy.name));
    for (const sim::Shard& shard : shards_) replica.shards.emplace_back(shard, team, policy, model);
    if (!policy.learns()) continue;
    const Pupil pupil{settings, policy, *model, replica.shards, peers};
    replica.learner = config::uses_replay(policy.algorithm) ? make_ddpg(pupil) : make_ppo(pupil);
    replica.before_update.emplace(backend, policy.architecture).copy_from(*model);
    replica.proven.emplace(backend, policy.architecture).copy_from(*model);
  }
}

void Worker::collect_rollout(std::size_t shard) {
  stages_.enter(kernels::kSimulating);
  shards_[shard].observe();
  for (const Replica& policy : policies_) policy.shards[shard].begin_rollout();
  for (int step = 0; step < settings_.rollout_steps; ++step) {
    stages_.enter(kernels::kActing);
    for (Report* report = reports_.data(); const Replica& policy : policies_) {
      // A network would hide a bad value. It shows at no cost in the variance of a normaliser that is learning, and
      // without a normaliser in the first layer's gradient over the whole rollout.
      const bool is_watched = policy.learner && (policy.settings.architecture.normalize_observations ||
                                                 policy.settings.learns_from_rollouts());
      if (policy.model && !is_watched) policy.shards[shard].find_bad_observations(step, &report->has_bad_observation);
      ++report;
      const kernels::ActBatch batch = policy.shards[shard].act(step, first_step_.data());
      if (policy.learner) policy.learner->explore(shard, batch);
    }
    stages_.enter(kernels::kSimulating);
    shards_[shard].step(step);
  }
  stages_.enter(kernels::kOtherWork);
  shards_[shard].join_observations();
}

void Worker::queue_iteration() {
  if (reducer_ != nullptr) reducer_->queue_start();
  reports_.zero(backend_);
  for (std::size_t shard = 0; shard < shards_.size(); ++shard) collect_rollout(shard);
  Report* report = reports_.data();
  for (const Replica& policy : policies_) {
    sum_episodes_(&report->episodes, [&](int shard, kernels::EpisodeSums* part) {
      policy.shards[shard].scans().sum_episodes({policy.shards[shard].rollout(), &report->has_bad_observation}, part);
    });
    if (policy.learner) {
      policy.proven->copy_from(*policy.before_update);
      policy.before_update->copy_from(*policy.model);
      policy.learner->update(&report->learning);
      stages_.enter(kernels::kOtherWork);
      policy.model->find_not_finite(&report->has_bad_weight);
    }
    ++report;
  }
  for (std::size_t metric = 0; metric < settings_.environment->spec.metrics.size(); ++metric, ++report) {
    // A metric is like the reward of one agent that is paid only at the end.
    sum_episodes_(&report->episodes, [&](int shard, kernels::EpisodeSums* part) {
      const Experience& any_policy = policies_.front().shards[shard];
      kernels::RolloutView totals = any_policy.rollout();
      totals.rows = shards_[shard].envs().size();
      totals.agents = 1;
      totals.rewards = shards_[shard].metrics().data() + metric * totals.sample_count();
      totals.running = idle_episodes_.data();
      any_policy.scans().sum_episodes({totals}, part);
    });
  }
}

void Worker::record(bool timed) {
  (timed ? timed_replay_ : replay_) = stages_.record("iteration", timed, [this] { queue_iteration(); });
}

Metrics Worker::iterate(std::int64_t iteration, bool timed) {
  const auto first_step = static_cast<std::uint32_t>(iteration * settings_.rollout_steps);
  first_step_.upload(backend_, {&first_step, 1});
  for (Replica& policy : policies_) {
    if (policy.learner) policy.learner->prepare(iteration);
  }

  if (reducer_ != nullptr) reducer_->expect_start();
  timed ? timed_replay_() : replay_();

  const std::vector<Report> reports = reports_.download(backend_);
  Metrics all;
  for (std::size_t index = policies_.size(); index < reports.size(); ++index) {
    const kernels::EpisodeSums& sums = reports[index].episodes;
    const std::string& name = settings_.environment->spec.metrics[index - policies_.size()].name;
    if (!std::isfinite(sums.reward)) give_up(not_finite("the metric " + name, iteration));
    if (sums.count > 0) all.environment[name] = sums.reward / sums.count;
  }
  for (const Replica& policy : policies_) {
    const Report& report = reports[all.policies.size()];
    PolicyMetrics& metrics = all.policies.emplace_back();
    metrics.name = policy.settings.name;
    metrics.episodes = static_cast<std::int64_t>(report.episodes.count) / policy.settings.team.agents;
    if (metrics.episodes > 0) {
      metrics.return_mean = report.episodes.reward / report.episodes.count;
      metrics.episode_length = report.episodes.steps / report.episodes.count;
    }
    if (report.episodes.bad_observations > 0)
      give_up(not_finite("an observation of the policy " + metrics.name, iteration));
    if (policy.learner) expect_finite(policy, report, iteration);
    if (!std::isfinite(report.episodes.reward))
      give_up(not_finite("a reward of the policy " + metrics.name, iteration));
    if (policy.learner) metrics.update = policy.learner->metrics(report.learning);
  }
  return all;
}

void Worker::expect_finite(const Replica& policy, const Report& report, std::int64_t iteration) const {
  const UpdateMetrics update = policy.learner->metrics(report.learning);
  const bool has_bad_loss = !std::isfinite(update.policy_loss + update.value_loss + update.gradient_norm);
  if (!has_bad_loss && report.has_bad_weight == 0) return;
  give_up(
      fmt::format("{} of the policy {} is not finite in iteration {}; the last good weights are kept; lower its "
                  "learning_rate or the rewards, or look for NaN with `shoal check`",
                  has_bad_loss ? "the loss" : "a weight or an input's variance", policy.settings.name, iteration + 1));
}

void Worker::give_up(const std::string& reason) const {
  for (const Replica& each : policies_) {
    if (each.learner) each.model->copy_from(*each.proven);
  }
  throw Diverged(reason);
}

Inventory Worker::inventory(std::int64_t iterations) {
  Inventory inventory(backend_);
  for (sim::Shard& shard : shards_) inventory.add_state(shard);
  for (const Replica& policy : policies_) {
    const std::string name = "policies." + policy.settings.name;
    for (const Experience& shard : policy.shards) shard.list(inventory, name);
    if (policy.model) policy.model->list(inventory, name);
    if (!policy.learner) continue;
    policy.before_update->list(inventory, name + ".previous");
    policy.learner->list(inventory, name, iterations);
  }
  return inventory;
}

void Worker::restore(std::int64_t iterations, const std::function<void(const Inventory::Item&)>& fill) {
  std::ranges::for_each(inventory(iterations).items(), fill);
  for (const Replica& policy : policies_) {
    if (!policy.model) continue;
    for (const Experience& shard : policy.shards) shard.network().parameters_changed();
  }
}

WeightsByName Worker::download_weights() const {
  WeightsByName weights;
  for (const Replica& policy : policies_) {
    if (policy.model) weights[policy.settings.name] = policy.model->download();
  }
  return weights;
}

std::string Worker::describe_policies() const {
  std::string text;
  for (const Replica& policy : policies_) {
    const config::PolicySettings& settings = policy.settings;
    text += fmt::format("\n  {} ({} of {} agents): ", settings.name, settings.team.agents,
                        settings_.environment->spec.agents);
    text += !policy.model ? "random" : describe(settings) + ", " + policy.shards.front().network().description();
  }
  return text;
}

WeightsByName starting_weights(const config::Settings& settings) {
  WeightsByName weights;
  for (const config::PolicySettings& policy : settings.policies) {
    if (policy.has_network()) weights[policy.name] = starting_weights(policy, settings.seed);
  }
  return weights;
}

}  // namespace shoal::learn
