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
  if (policy.has_network_per_agent) text += ", for each agent";
  return policy.learns() ? text + policy.learner->describe(network) : text;
}

std::string not_finite(const std::string& what, std::int64_t iteration) {
  return fmt::format("{} is not finite in iteration {}; look for the cause with `shoal check` or train.check=always",
                     what, iteration + 1);
}

std::size_t replica_count(const Settings& settings) {
  std::size_t count = 0;
  for (const PolicySettings& policy : settings.policies) count += policy.sets();
  return count;
}

/// Over the agents of a policy that has a network for each.
UpdateMetrics mean_of(const std::vector<UpdateMetrics>& all) {
  UpdateMetrics mean = all.front();
  const auto count = static_cast<double>(all.size());
  for (const UpdateMetrics& each : std::span(all).subspan(1)) {
    const auto add = [&](double& total, double first, double value) { total += (value - first) / count; };
    using M = UpdateMetrics;
    mean.samples += each.samples;
    for (const auto field :
         {&M::policy_loss, &M::value_loss, &M::value_target, &M::explained_variance, &M::gradient_norm})
      add(mean.*field, all.front().*field, each.*field);
    for (const auto field : {&M::entropy, &M::approx_kl, &M::clip_fraction}) {
      if (std::optional<double>& total = mean.*field)
        add(*total, (all.front().*field).value_or(0), (each.*field).value_or(0));
    }
    for (auto& [name, total] : mean.others) add(total, all.front().others.at(name), each.others.at(name));
  }
  return mean;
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
      reports_(backend,
               replica_count(settings) +
                   kernels::divide_up(sizeof(double) * MetricSums::size_for(*settings.environment), sizeof(Report))),
      sum_episodes_({backend, static_cast<int>(shards.size()), reducer, stages_}) {
  const Peers peers{backend, static_cast<int>(shards.size()), reducer, stages_};
  add_shards(shards);
  const std::int64_t most_envs = std::ranges::max(shards, {}, &kernels::IndexRange::size).size();
  sum_metrics_ = std::make_unique<MetricSums>(peers, *settings.environment, most_envs * settings.rollout_steps);
  const auto count = static_cast<int>(settings.policies.size());
  for (int index = 0, next_part = count; index < count; ++index) {
    const PolicySettings& policy = settings.policies[index];
    const auto first = static_cast<int>(replicas_.size());
    policies_.push_back({{first, first + policy.sets()}, {}});
    for (const Shard& shard : shards_) policies_.back().episodes.emplace_back(backend, shard.agent_sets()[index].rows);
    for (int set = 0; set < policy.sets(); ++set)
      add_replica(index, set, policy.plays_per_agent() ? next_part++ : index);
  }
  for (Replica& replica : replicas_) {
    const PolicySettings& policy = replica.settings;
    if (!policy.learns() || !replica.model) continue;
    replica.learner = policy.learner->make_learner(
        {.run = replica.run, .model = *replica.model, .actors = replica.actors, .peers = peers, .policies = views_});
    replica.before_update.emplace(backend, policy.architecture);
    replica.last_good.emplace(backend, policy.architecture);
  }
  if (settings.league.is_on()) league_.emplace(settings, peers, shards_, first_step_.data());
}

void Worker::add_shards(const std::vector<kernels::IndexRange>& shards) {
  const Environment& env = *settings_.environment;
  const bool keeps_states = std::ranges::any_of(settings_.policies, [](const PolicySettings& policy) {
    return policy.learns() && policy.architecture.state_size > 0;
  });
  const bool joins_observations = keeps_states && env.spec.global_state_size == 0;
  const bool joins_actions = std::ranges::any_of(settings_.policies, [](const PolicySettings& policy) {
    return policy.learns() && policy.architecture.joint_actions > 0;
  });
  std::vector<AgentSet> agent_sets;
  for (const PolicySettings& policy : settings_.policies) {
    agent_sets.emplace_back(policy.agent_set).keeps_history = policy.learns() || joins_observations || joins_actions;
    agent_sets.back().has_stand_ins = settings_.league.is_on();
  }
  for (int whole = 0; whole < std::ssize(settings_.policies); ++whole) {
    const PolicySettings& policy = settings_.policies[whole];
    for (int slot = 0; slot < policy.sets() && policy.plays_per_agent(); ++slot)
      agent_sets.push_back(agent_sets[whole].single(env.spec, whole, slot));
  }
  for (const kernels::IndexRange envs : shards) {
    shards_.emplace_back(backend_, settings_.environment, agent_sets,
                         Shard::Options{.envs = envs,
                                        .seed = settings_.seed,
                                        .steps = settings_.rollout_steps,
                                        .for_training = true,
                                        .keeps_states = keeps_states,
                                        .level = 0});
  }
}

void Worker::add_replica(int policy, int set, int agent_set) {
  const PolicySettings& settings = settings_.policies[policy];
  Replica& replica = replicas_.emplace_back(settings, settings.name_of(set), settings_);
  if (settings.has_weights()) replica.model.emplace(backend_, settings.architecture);
  Model* model = settings.has_network() && replica.model ? &*replica.model : nullptr;
  for (const Shard& shard : shards_) {
    const AgentArrays& arrays = shard.agent_sets()[agent_set];
    kernels::NetworkLoad load = acting_load(arrays.agent_set, shard.envs().size());
    if (settings.learns()) settings.learner->add_load(model->shape(), arrays.frames, load);
    replica.actors.emplace_back(shard, agent_set, model, load, settings.script);
    replica.run.seed = arrays.agent_set.seed_for(settings_.seed);
  }
  views_.push_back({replica.name, settings.learns(), model, replica.actors});
}

void Worker::start(const WeightsByName& weights) {
  for (const Replica& replica : replicas_) {
    if (replica.model) replica.model->upload(weights.at(replica.name));
    if (!replica.learner) continue;
    replica.before_update->copy_from(*replica.model);
    replica.last_good->copy_from(*replica.model);
    replica.learner->start();
  }
  if (league_) league_->start();
}

void Worker::for_replicas(kernels::IndexRange replicas,
                          const std::function<void(const Replica&, Report&)>& work) const {
  backend_.queue.share_launches(
      replicas.size(), [&](int set) { work(replicas_[replicas.begin + set], reports_.data()[replicas.begin + set]); });
}

void Worker::collect_rollout(int shard) {
  stages_.enter(kernels::kSimulating);
  shards_[shard].observe();
  for (int step = 0; step < settings_.rollout_steps; ++step) {
    stages_.enter(kernels::kActing);
    if (league_) league_->seat(shard, step);
    for (int index = 0; index < std::ssize(policies_); ++index) {
      int* has_bad_observation = &reports_.data()[policies_[index].replicas.begin].has_bad_observation;
      // Without a network, the first replica acts for all the agents.
      const int first = policies_[index].replicas.begin;
      const bool has_network = settings_.policies[index].has_network();
      for_replicas(has_network ? policies_[index].replicas : kernels::IndexRange{first, first + 1},
                   [&](const Replica& replica, Report&) {
                     const Actor& actor = replica.actors[shard];
                     kernels::ActBatch batch = actor.batch(step, first_step_.data(), step);
                     batch.greedy = replica.settings.greedy && !replica.learner;
                     // A network can hide a value that is not finite. A learner detects it for free, in its
                     // normaliser's variance or else in the first layer's gradient over the rollout. Other policies
                     // need an explicit check.
                     const bool is_watched = replica.learner && (replica.settings.architecture.normalize_observations ||
                                                                 actor.network().exposes_bad_observations());
                     if (has_network && !is_watched)
                       actor.find_bad_observations(step, batch.rows(), has_bad_observation);
                     replica.learner ? replica.learner->act(shard, batch) : actor.act(batch);
                   });
      if (league_) league_->act(shard, index, actor(index, shard).batch(step, first_step_.data(), step));
    }
    stages_.enter(kernels::kSimulating);
    shards_[shard].step(step);
    if (league_) league_->settle(shard, step);
  }
  stages_.enter(kernels::kOtherWork);
  shards_[shard].finish_rollout();
}

void Worker::sum_episodes(int policy) {
  Report& report = reports_.data()[policies_[policy].replicas.begin];
  sum_episodes_(&report.episodes, [&](int index, kernels::EpisodeSums* part) {
    const Shard& shard = shards_[index];
    const AgentArrays& arrays = shard.agent_sets()[policy];
    const kernels::SumEpisodes scan{.steps = settings_.rollout_steps,
                                    .envs = shard.envs().size(),
                                    .agents = arrays.agent_set.agents,
                                    .rewards = arrays.rewards.data(),
                                    .terminated = shard.terminated().data(),
                                    .truncated = shard.truncated().data(),
                                    .running = policies_[policy].episodes[index].data(),
                                    .has_bad_observation = &report.has_bad_observation,
                                    .weights = league_ ? league_->episode_weights(index, policy) : nullptr};
    SHOAL_DISPATCH(backend_, kernels::sum_episodes)(backend_, scan, part);
  });
}

void Worker::add_shaped_rewards(const AgentArrays& arrays) const {
  const auto count = static_cast<int>(arrays.shaped_rewards.size());
  if (count > 0)
    kernels::apply(backend_, kernels::AddWeighted{arrays.rewards.data(), arrays.shaped_rewards.data(),
                                                  shaping_weight_.data(), count});
}

void Worker::learn() {
  if (league_) league_->tally();
  for (int index = 0; index < std::ssize(policies_); ++index) {
    sum_episodes(index);
    for_replicas(policies_[index].replicas, [&](const Replica& replica, Report& report) {
      if (!replica.learner) return;
      for (const Actor& actor : replica.actors) add_shaped_rewards(actor.arrays());  // once the returns are summed
      replica.last_good->copy_from(*replica.before_update);
      replica.before_update->copy_from(*replica.model);
      replica.learner->update(report.learning);
      stages_.enter(kernels::kOtherWork);
      replica.model->find_not_finite(&report.has_bad_weight);
    });
  }
  sum_metrics_->queue(shards_, reinterpret_cast<double*>(reports_.data() + replicas_.size()));
}

bool Worker::rests(int policy, std::int64_t iteration) const {
  const std::vector<PolicySettings>& all = settings_.policies;
  if (settings_.alternate_every == 0 || !all[policy].learns()) return false;
  const auto learns = std::mem_fn(&PolicySettings::learns);
  return iteration / settings_.alternate_every % std::ranges::count_if(all, learns) !=
         std::count_if(all.begin(), all.begin() + policy, learns);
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
  const int level =
      settings_.environment->level_at(iteration * settings_.env_steps_per_iteration(), settings_.schedule_steps());
  for (const Shard& shard : shards_) shard.set_level(level);
  for (Replica& replica : replicas_) {
    if (replica.learner) replica.learner->prepare(iteration);
  }
  if (league_) league_->prepare(iteration, models());

  if (reducer_ != nullptr) reducer_->expect_start();
  timed ? timed_replay_() : replay_();

  const std::vector<Report> reports = reports_.download(backend_);
  Metrics all;
  const auto* sums = reinterpret_cast<const double*>(reports.data() + replicas_.size());
  for (int index = 1; const std::string& name : settings_.environment->metric_names) {
    const double sum = sums[index++];
    if (!std::isfinite(sum)) give_up(not_finite("the metric " + name, iteration));
    if (sums[0] > 0) all.environment[name] = sum / sums[0];
  }
  for (int policy = 0; policy < std::ssize(policies_); ++policy) {
    all.policies.push_back(metrics_of(policy, reports, iteration));
    if (!rests(policy, iteration)) continue;
    // Putting its weights back leaves one graph for all turns, and keeps the rest of its learner up to date.
    all.policies.back().update.reset();
    for (int index = policies_[policy].replicas.begin; index < policies_[policy].replicas.end; ++index) {
      if (const Replica& own = replicas_[index]; own.model && own.before_update)
        own.model->copy_from(*own.before_update);
    }
  }
  const std::optional<double> rating = league_ ? league_->finish_iteration() : std::nullopt;
  for (PolicyMetrics& policy : all.policies) {
    if (rating && policy.update) policy.update->others["rating"] = *rating;
  }
  return all;
}

PolicyMetrics Worker::metrics_of(int policy, std::span<const Report> reports, std::int64_t iteration) const {
  const kernels::IndexRange own = policies_[policy].replicas;
  const kernels::EpisodeSums& episodes = reports[own.begin].episodes;
  PolicyMetrics metrics;
  metrics.name = settings_.policies[policy].name;
  metrics.episodes = static_cast<std::int64_t>(std::ceil(episodes.count / settings_.policies[policy].agent_set.agents));
  if (metrics.episodes > 0) {
    metrics.return_mean = episodes.reward / episodes.count;
    metrics.episode_length = episodes.steps / episodes.count;
  }
  if (episodes.bad_observations > 0) give_up(not_finite("an observation of the policy " + metrics.name, iteration));
  std::vector<UpdateMetrics> updates;
  for (int index = own.begin; index < own.end && replicas_[index].learner; ++index) {
    expect_finite(replicas_[index], reports[index], iteration);
    updates.push_back(replicas_[index].learner->metrics(reports[index].learning));
  }
  if (!std::isfinite(episodes.reward)) give_up(not_finite("a reward of the policy " + metrics.name, iteration));
  if (!updates.empty()) metrics.update = mean_of(updates);
  return metrics;
}

void Worker::expect_finite(const Replica& replica, const Report& report, std::int64_t iteration) const {
  const UpdateMetrics update = replica.learner->metrics(report.learning);
  const bool has_bad_loss = !std::isfinite(update.policy_loss + update.value_loss + update.gradient_norm);
  if (!has_bad_loss && report.has_bad_weight == 0) return;
  give_up(
      fmt::format("{} of the policy {} is not finite in iteration {}; the last good weights are kept; lower its "
                  "learning_rate or the rewards, or look for NaN with `shoal check`",
                  has_bad_loss ? "the loss" : "a weight or an input's variance", replica.name, iteration + 1));
}

void Worker::give_up(const std::string& reason) const {
  for (const Replica& each : replicas_) {
    if (each.learner) each.model->copy_from(*each.last_good);
  }
  throw Diverged(reason);
}

StateDict Worker::state_dict(std::int64_t iterations) {
  StateDict state_dict(backend_);
  for (Shard& shard : shards_) state_dict.add_state(shard);
  for (std::size_t index = 0; index < policies_.size(); ++index) {
    const PolicySettings& policy = settings_.policies[index];
    for (std::size_t shard = 0; shard < shards_.size(); ++shard) {
      state_dict.add_per_env("policies." + policy.name + ".episodes",
                             reinterpret_cast<double*>(policies_[index].episodes[shard].data()), shards_[shard].envs(),
                             1, std::int64_t{kernels::kTerms<kernels::RunningEpisode>} * policy.agent_set.agents);
    }
  }
  for (const Replica& replica : replicas_) {
    const std::string name = "policies." + replica.name;
    for (const Actor& actor : replica.actors) actor.add_to(state_dict, name);
    if (replica.model) replica.model->add_to(state_dict, name);
    if (!replica.learner) continue;
    replica.before_update->add_to(state_dict, name + ".previous");
    replica.learner->add_to(state_dict, name, iterations);
  }
  if (league_) league_->add_to(state_dict);
  return state_dict;
}

void Worker::restore(std::int64_t iterations, const std::function<void(const StateDict::Item&)>& fill) {
  std::ranges::for_each(state_dict(iterations).items(), fill);
  for (const Replica& replica : replicas_) {
    if (replica.model) replica.model->refresh();
  }
  if (league_) league_->refresh();
}

WeightsByName Worker::download_weights() const {
  WeightsByName weights;
  for (const Replica& replica : replicas_) {
    if (replica.model) weights[replica.name] = replica.model->download();
  }
  return weights;
}

std::vector<const Model*> Worker::models() const {
  std::vector<const Model*> all;
  for (const Replica& replica : replicas_) all.push_back(replica.model ? &*replica.model : nullptr);
  return all;
}

std::string Worker::describe_policies() const {
  std::string text;
  for (std::size_t index = 0; index < policies_.size(); ++index) {
    const PolicySettings& policy = settings_.policies[index];
    text += fmt::format("\n  {} ({} of {} agents): ", policy.name, policy.agent_set.agents,
                        settings_.environment->spec.agents);
    if (!policy.has_network()) {
      text += policy.source;
      continue;
    }
    const kernels::Network& network = actor(policies_[index].replicas.begin, 0).network();
    text += describe(policy) + ", " + network.description();
    if (policy.learns() && network.load().steps == 0 && backend_.queue.may_round())
      text += backend_.is_gpu() ? "; updates in tf32" : "; updates in bf16";
  }
  if (const LeagueSettings& league = settings_.league; league.is_on())
    text += fmt::format("\n  league: {} sides, {} snapshots, {} saved opponents", league.sides.size(), league.snapshots,
                        league.saved.size());
  return text;
}

WeightsByName starting_weights(const Settings& settings) {
  WeightsByName weights;
  for (const PolicySettings& policy : settings.policies) {
    for (int set = 0; set < policy.sets() && policy.has_weights(); ++set)
      weights[policy.name_of(set)] = policy.starting_weights(settings.seed, set);
  }
  return weights;
}

}  // namespace shoal::engine
