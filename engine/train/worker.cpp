#include "engine/train/worker.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace shoal::engine {
namespace {

/// Describes the options in force, since an algorithm's name only sets their defaults.
std::string describe(const PolicySettings& policy) {
  const Architecture& network = policy.architecture;
  std::string text = policy.learns() ? policy.algorithm->name : "frozen";
  if (const std::optional<kernels::ShortForm> form = short_form_of(network)) {
    text += fmt::format(", hidden [{}]{}", fmt::join(form->hidden, ", "),
                        form->gru_size > 0 ? fmt::format(", GRU {}", form->gru_size) : "");
  } else {
    text += ", network " + kernels::describe(network.actor);
    if (policy.learns() && network.critic != network.actor) text += ", critic " + kernels::describe(network.critic);
  }
  return policy.learns() ? text + policy.learner->describe(network) : text;
}

std::string not_finite(const std::string& what, std::int64_t iteration) {
  return fmt::format("{} is not finite in iteration {}; look for the cause with `shoal check` or train.check=always",
                     what, iteration + 1);
}

}  // namespace

Worker::Worker(const Settings& settings, kernels::Backend backend, const std::vector<kernels::IndexRange>& shards,
               Reducer* reducer)
    : settings_(settings),
      backend_(backend),
      reducer_(reducer),
      stages_(backend),
      first_step_(backend, 1),
      shaping_weight_(backend, settings.environment->spec.has_shaped_rewards ? 1 : 0),
      reports_(backend, settings.policies.size() + settings.environment->spec.metrics.size()),
      sum_episodes_({backend, static_cast<int>(shards.size()), reducer, stages_}) {
  const Peers peers{backend, static_cast<int>(shards.size()), reducer, stages_};
  idle_episodes_ = {backend, static_cast<std::size_t>(std::ranges::max(shards, {}, &kernels::IndexRange::size).size())};
  const bool keeps_states = std::ranges::any_of(settings.policies, [](const PolicySettings& policy) {
    return policy.learns() && policy.architecture.state_size > 0;
  });
  const bool joins_observations = keeps_states && settings.environment->spec.global_state_size == 0;
  const bool joins_actions = std::ranges::any_of(settings.policies, [](const PolicySettings& policy) {
    return policy.learns() && policy.architecture.joint_actions > 0;
  });
  std::vector<AgentSet> agent_sets;
  for (const PolicySettings& policy : settings.policies) {
    agent_sets.emplace_back(policy.agent_set).keeps_history = policy.learns() || joins_observations || joins_actions;
  }
  for (const kernels::IndexRange envs : shards) {
    shards_.emplace_back(backend, settings.environment, agent_sets,
                         Shard::Options{.envs = envs,
                                        .seed = settings.seed,
                                        .steps = settings.rollout_steps,
                                        .for_training = true,
                                        .keeps_states = keeps_states});
  }
  for (int agent_set = 0; agent_set < std::ssize(agent_sets); ++agent_set) {
    const PolicySettings& policy = settings.policies[agent_set];
    Replica& replica = policies_.emplace_back(policy);
    Model* model = policy.has_network() ? &replica.model.emplace(backend, policy.architecture) : nullptr;
    for (const Shard& shard : shards_) {
      const int rows = shard.envs().size() * policy.agent_set.agents;
      kernels::NetworkLoad load = acting_load(policy.agent_set, shard.envs().size());
      if (policy.learns()) policy.learner->add_load(model->shape(), shard.agent_sets()[agent_set].frames, load);
      replica.actors.emplace_back(shard, agent_set, model, load);
      replica.episodes.emplace_back(backend, rows);
    }
    views_.push_back({policy.name, policy.learns(), model, replica.actors});
  }
  for (Replica& replica : policies_) {
    const PolicySettings& policy = replica.settings;
    if (!policy.learns() || !replica.model) continue;
    replica.learner = policy.learner->make_learner(
        {.run = settings, .model = *replica.model, .actors = replica.actors, .peers = peers, .policies = views_});
    replica.before_update.emplace(backend, policy.architecture);
    replica.last_good.emplace(backend, policy.architecture);
  }
}

void Worker::start(const WeightsByName& weights) {
  for (const Replica& policy : policies_) {
    if (policy.model) policy.model->upload(weights.at(policy.settings.name));
    if (!policy.learner) continue;
    policy.before_update->copy_from(*policy.model);
    policy.last_good->copy_from(*policy.model);
    policy.learner->start();
  }
}

void Worker::collect_rollout(int shard) {
  stages_.enter(kernels::kSimulating);
  shards_[shard].observe();
  for (int step = 0; step < settings_.rollout_steps; ++step) {
    stages_.enter(kernels::kActing);
    for (Report* report = reports_.data(); const Replica& policy : policies_) {
      const Actor& actor = policy.actors[shard];
      const kernels::ActBatch batch = actor.batch(step, first_step_.data(), step);
      // A network can hide a value that is not finite. A learner detects it for free, in its normaliser's variance or
      // else in the first layer's gradient over the rollout. Other policies need an explicit check.
      const bool is_watched = policy.learner && (policy.settings.architecture.normalize_observations ||
                                                 actor.network().exposes_bad_observations());
      if (policy.model && !is_watched) actor.find_bad_observations(step, batch.rows(), &report->has_bad_observation);
      ++report;
      policy.learner ? policy.learner->act(shard, batch) : actor.act(batch);
    }
    stages_.enter(kernels::kSimulating);
    shards_[shard].step(step);
  }
  stages_.enter(kernels::kOtherWork);
  shards_[shard].finish_rollout();
}

void Worker::sum_episodes(int shard, int agents, const float* rewards, kernels::RunningEpisode* running,
                          const Report& report, kernels::EpisodeSums* sums) const {
  const Shard& own = shards_[shard];
  const kernels::SumEpisodes scan{.steps = settings_.rollout_steps,
                                  .envs = own.envs().size(),
                                  .agents = agents,
                                  .rewards = rewards,
                                  .terminated = own.terminated().data(),
                                  .truncated = own.truncated().data(),
                                  .running = running,
                                  .has_bad_observation = &report.has_bad_observation};
  SHOAL_DISPATCH(backend_, kernels::sum_episodes)(backend_, scan, sums);
}

void Worker::add_shaped_rewards(const AgentArrays& arrays) const {
  const auto count = static_cast<int>(arrays.shaped_rewards.size());
  if (count > 0)
    kernels::apply(backend_, kernels::AddWeighted{arrays.rewards.data(), arrays.shaped_rewards.data(),
                                                  shaping_weight_.data(), count});
}

void Worker::learn() {
  Report* report = reports_.data();
  for (const Replica& policy : policies_) {
    sum_episodes_(&report->episodes, [&](int shard, kernels::EpisodeSums* part) {
      const kernels::Experience& rollout = policy.actors[shard].experience();
      sum_episodes(shard, rollout.agents, rollout.rewards, policy.episodes[shard].data(), *report, part);
    });
    if (policy.learner) {
      for (const Actor& actor : policy.actors) add_shaped_rewards(actor.arrays());  // once the returns are summed
      policy.last_good->copy_from(*policy.before_update);
      policy.before_update->copy_from(*policy.model);
      policy.learner->update(report->learning);
      stages_.enter(kernels::kOtherWork);
      policy.model->find_not_finite(&report->has_bad_weight);
    }
    ++report;
  }
  for (std::size_t metric = 0; metric < settings_.environment->spec.metrics.size(); ++metric, ++report) {
    // A metric is summed like the reward of a single agent that is paid only on the last step.
    sum_episodes_(&report->episodes, [&](int shard, kernels::EpisodeSums* part) {
      const Shard& own = shards_[shard];
      sum_episodes(shard, 1, own.metrics().data() + metric * own.terminated().size(), idle_episodes_.data(), *report,
                   part);
    });
  }
}

void Worker::queue_iteration(bool timed) {
  stages_.run(timed, [&] {
    if (reducer_ != nullptr) reducer_->queue_start();
    reports_.zero(backend_);
    for (int shard = 0; shard < std::ssize(shards_); ++shard) collect_rollout(shard);
    learn();
  });
}

void Worker::record(bool timed) {
  (timed ? timed_replay_ : replay_) = backend_.queue.record([this, timed] { queue_iteration(timed); });
}

Metrics Worker::iterate(std::int64_t iteration, bool timed) {
  const auto first_step = static_cast<std::uint32_t>(iteration * settings_.rollout_steps);
  first_step_.upload(backend_, first_step);
  if (shaping_weight_.size() > 0)
    shaping_weight_.upload(backend_, settings_.scheduled(settings_.shaping_weight, iteration));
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
    metrics.episodes = static_cast<std::int64_t>(report.episodes.count) / policy.settings.agent_set.agents;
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
    if (each.learner) each.model->copy_from(*each.last_good);
  }
  throw Diverged(reason);
}

StateDict Worker::state_dict(std::int64_t iterations) {
  StateDict state_dict(backend_);
  for (Shard& shard : shards_) state_dict.add_state(shard);
  for (const Replica& policy : policies_) {
    const std::string name = "policies." + policy.settings.name;
    for (std::size_t shard = 0; shard < shards_.size(); ++shard) {
      policy.actors[shard].add_to(state_dict, name);
      state_dict.add_per_env(name + ".episodes", reinterpret_cast<double*>(policy.episodes[shard].data()),
                             shards_[shard].envs(), 1,
                             std::int64_t{kernels::kTerms<kernels::RunningEpisode>} * policy.settings.agent_set.agents);
    }
    if (policy.model) policy.model->add_to(state_dict, name);
    if (!policy.learner) continue;
    policy.before_update->add_to(state_dict, name + ".previous");
    policy.learner->add_to(state_dict, name, iterations);
  }
  return state_dict;
}

void Worker::restore(std::int64_t iterations, const std::function<void(const StateDict::Item&)>& fill) {
  std::ranges::for_each(state_dict(iterations).items(), fill);
  for (const Replica& policy : policies_) {
    if (policy.model) policy.model->refresh();
  }
}

WeightsByName Worker::download_weights() const {
  WeightsByName weights;
  for (const Replica& policy : policies_) {
    if (policy.model) weights[policy.settings.name] = policy.model->download();
  }
  return weights;
}

std::vector<const Model*> Worker::models() const {
  std::vector<const Model*> all;
  for (const Replica& policy : policies_) all.push_back(policy.model ? &*policy.model : nullptr);
  return all;
}

std::string Worker::describe_policies() const {
  std::string text;
  for (const Replica& policy : policies_) {
    const PolicySettings& settings = policy.settings;
    text += fmt::format("\n  {} ({} of {} agents): ", settings.name, settings.agent_set.agents,
                        settings_.environment->spec.agents);
    text += !policy.model ? "random" : describe(settings) + ", " + policy.actors.front().network().description();
  }
  return text;
}

WeightsByName starting_weights(const Settings& settings) {
  WeightsByName weights;
  for (const PolicySettings& policy : settings.policies) {
    if (policy.has_network()) weights[policy.name] = policy.starting_weights(settings.seed);
  }
  return weights;
}

}  // namespace shoal::engine
