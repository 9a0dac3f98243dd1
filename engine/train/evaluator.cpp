#include "engine/train/evaluator.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "kernels/sim/frames.h"

namespace shoal::engine {
namespace {

constexpr std::uint64_t kUnseenSeeds = std::uint64_t{1} << 63;  // no config's seed has this bit
constexpr int kFirstHeldOutEnv = 1 << 30;                       // beyond the episodes of any `evaluate`
constexpr std::int64_t kValuesAtOnce = 1 << 24;  // observation and state words of the episodes played side by side

std::vector<AgentSet> agent_sets_of(const Settings& settings) {
  std::vector<AgentSet> agent_sets;
  for (const PolicySettings& policy : settings.policies) agent_sets.push_back(policy.agent_set);
  return agent_sets;
}

Estimate paired_estimate(const auto& samples, const auto& baseline) {
  std::vector<double> differences(samples.size());
  std::ranges::transform(samples, baseline, differences.begin(), std::minus<double>());
  return estimate_of(differences);
}

void set_metric(Evaluation& evaluation, const std::string& name, Estimate estimate) {
  evaluation.environment[name] = estimate.mean;
  evaluation.environment_stderr[name] = estimate.error;
}

}  // namespace

Estimate estimate_of(std::span<const double> samples) {
  const auto count = static_cast<double>(samples.size());
  const double mean = std::accumulate(samples.begin(), samples.end(), 0.0) / count;
  double squares = 0;
  for (const double value : samples) squares += (value - mean) * (value - mean);
  return {mean, count > 1 ? std::sqrt(squares / (count - 1) / count) : std::nan("")};
}

std::vector<Seat> seats_of(Side agents, const PolicySettings* player) {
  if (player == nullptr || !player->has_network_per_agent) return {{agents, player}};
  std::vector<Seat> seats;
  for (int slot = agents.slots.begin; slot < agents.slots.end; ++slot)
    seats.push_back({{agents.policy, {slot, slot + 1}}, player, slot});
  return seats;
}

int Evaluator::envs_for(const Settings& settings, int episodes) {
  const detail::SimShape& shape = settings.environment->shape;
  const std::int64_t values = std::int64_t{shape.agents} * shape.largest_observation + shape.state_words;
  return static_cast<int>(std::min<std::int64_t>(episodes, kValuesAtOnce / values + 1));
}

Evaluator::Evaluator(const Settings& settings, kernels::Backend backend, int envs, bool greedy, std::vector<Seat> seats)
    : settings_(settings),
      greedy_(greedy),
      shard_(backend, settings.environment, agent_sets_of(settings), {.envs = {0, envs}, .auto_reset = false}),
      exits_(settings.policies.size()),
      found_(backend, 1),
      metrics_(settings.environment->metric_names.size()) {
  for (int policy = 0, count = seats.empty() ? static_cast<int>(exits_.size()) : 0; policy < count; ++policy)
    std::ranges::copy(seats_of({policy, {0, agents_of(policy)}}, &settings.policies[policy]),
                      std::back_inserter(seats));
  for (const Seat& seat : seats) add_player(seat);
}

void Evaluator::add_player(const Seat& seat) {
  const kernels::Backend backend = shard_.backend();
  Player& player = players_.emplace_back();
  player.seat = seat;
  if (seat.player == nullptr || !seat.player->has_network()) return;
  const auto [policy, slots] = seat.agents;
  Model& model = player.model.emplace(backend, seat.player->architecture);
  player.network.emplace(shard_, policy, model);
  if (!backend.allocator.only_counts()) model.upload(seat.player->starting_weights(settings_.seed, seat.set));
  if (slots.size() == agents_of(policy)) return;
  std::vector<std::uint8_t> playing(shard_.agent_sets()[policy].rows);
  for (std::size_t first = 0; first < playing.size(); first += agents_of(policy))
    std::fill_n(&playing[first + slots.begin], slots.size(), 1);
  player.playing = {backend, playing};
  player.acting = {backend, playing.size()};
}

void Evaluator::act(int policy, int step) const {
  kernels::ActBatch batch = shard_.agent_sets()[policy].act_batch(0, shard_.noise(policy, nullptr, step));
  const auto is_random = [&](const Player& player) {
    return player.seat.agents.policy == policy && !player.network &&
           !(player.seat.player && player.seat.player->script);
  };
  if (std::ranges::any_of(players_, is_random)) shard_.simulator().act_uniformly(batch);  // for all rows, so first
  for (const Player& player : players_) {
    const PolicySettings* settings = player.seat.player;
    if (player.seat.agents.policy != policy || settings == nullptr) continue;
    if (settings->script) shard_.act_by_script(policy, player.seat.agents.slots, *settings->script);
    if (!player.network) continue;
    batch.greedy = greedy_ || settings->greedy;
    if (player.playing.size() == 0) return player.network->act(batch);
    kernels::apply(shard_.backend(),
                   kernels::IntersectFlags{player.acting.data(), player.playing.data(), batch.active, batch.rows()});
    player.network->act(batch, player.playing.data(), player.acting.data());
  }
}

void Evaluator::add_rewards(int policy, int step, int first, int count) {
  const int agents = agents_of(policy);
  const std::vector<float> rewards = shard_.agent_sets()[policy].rewards.download(shard_.backend());
  for (Player& player : players_) {
    const kernels::IndexRange slots = player.seat.agents.slots;
    for (int env = 0; env < count && player.seat.agents.policy == policy; ++env) {
      for (int row = env * agents + slots.begin; row < env * agents + slots.end; ++row) {
        if (!std::isfinite(rewards[row]))
          refuse("a reward of the policy " + settings_.policies[policy].name, rewards[row], env, step + 1);
        player.returns[first + env] += static_cast<double>(rewards[row]) / agents;
      }
    }
  }
}

double Evaluator::return_so_far(Side agents, int episode) const {
  double share = 0;
  for (const Player& player : players_) {
    const Side& own = player.seat.agents;
    if (own.policy == agents.policy && own.slots.begin >= agents.slots.begin && own.slots.end <= agents.slots.end)
      share += player.returns[episode];
  }
  return share * (static_cast<double>(agents_of(agents.policy)) / agents.slots.size());
}

void Evaluator::start_at(int first) {
  first_env_ = first;
  steps_ = 0;
  std::ranges::fill(exits_, 0);
  for (std::vector<float>& totals : metrics_) totals.clear();
  for (Player& player : players_) player.returns.clear();
}

Evaluation Evaluator::play_held_out(const std::vector<const Model*>& models, int episodes) {
  start_at(kFirstHeldOutEnv);
  for (std::size_t seat = 0; seat < models.size(); ++seat) {
    if (std::optional<Model>& model = players_[seat].model) model->copy_from(*models[seat]);
  }
  const int envs = shard_.envs().size();
  for (int first = 0; first < episodes; first += envs) play(first, std::min(envs, episodes - first));
  return result();
}

void Evaluator::play(int first, int count, const Spectator& spectator, const std::function<void()>& overrule) {
  kernels::Backend backend = shard_.backend();
  shard_.restart(settings_.seed | kUnseenSeeds, first_env_ + first);
  for (Player& player : players_) {
    player.returns.resize(first + count);
    if (player.network) player.network->hidden_state().zero(backend);
  }
  const auto policies = static_cast<int>(exits_.size());
  for (int step = 0, playing = count; (!spectator || spectator(step)) && playing > 0; ++step) {
    for (int policy = 0; policy < policies; ++policy) {
      expect_finite_observations(policy, step, count);
      act(policy, step);
    }
    if (overrule) overrule();
    shard_.step();
    steps_ += playing;
    for (int policy = 0; policy < policies; ++policy) add_rewards(policy, step, first, count);
    const auto terminated = shard_.terminated().download(backend);
    const auto truncated = shard_.truncated().download(backend);
    playing = 0;
    for (int env = 0; env < count; ++env) playing += (terminated[env] | truncated[env]) == 0 ? 1 : 0;
  }
  const std::vector<float> totals = shard_.metrics().download(backend);
  for (std::size_t metric = 0; metric < metrics_.size(); ++metric) {
    for (int env = 0; env < count; ++env) {
      const float total = metrics_[metric].emplace_back(totals[metric * shard_.envs().size() + env]);
      if (!std::isfinite(total)) refuse("the metric " + settings_.environment->metric_names[metric], total, env, -1);
    }
  }
  for (int policy = 0; policy < policies; ++policy) {
    const auto active = shard_.agent_sets()[policy].active.download(backend);
    exits_[policy] += std::count(active.begin(), active.begin() + std::ptrdiff_t{count} * agents_of(policy), 0);
  }
}

std::vector<double> Evaluator::returns_of(int policy) const {
  std::vector<double> returns(players_.front().returns.size());
  for (int episode = 0; episode < std::ssize(returns); ++episode) returns[episode] = return_so_far(policy, episode);
  return returns;
}

Evaluation Evaluator::result() const {
  Evaluation result;
  result.episodes = static_cast<int>(players_.front().returns.size());
  const double count = result.episodes;
  result.episode_length = static_cast<double>(steps_) / count;
  for (std::size_t metric = 0; metric < metrics_.size(); ++metric) {
    const std::vector<double> totals(metrics_[metric].begin(), metrics_[metric].end());
    set_metric(result, settings_.environment->metric_names[metric], estimate_of(totals));
  }
  for (int index = 0; index < std::ssize(exits_); ++index) {
    const PolicySettings& policy = settings_.policies[index];
    const Estimate estimate = estimate_of(returns_of(index));
    result.policies.push_back({policy.name, policy.source, estimate.mean, estimate.error,
                               static_cast<double>(exits_[index]) / count / policy.agent_set.agents});
  }
  return result;
}

Evaluation Evaluator::result_less(const Evaluator& baseline) const {
  const Evaluation own = result(), theirs = baseline.result();
  Evaluation difference;
  difference.episodes = own.episodes;
  difference.episode_length = own.episode_length - theirs.episode_length;
  for (int index = 0; index < std::ssize(own.policies); ++index) {
    const PolicyScore& score = own.policies[index];
    const auto other = std::ranges::find(theirs.policies, score.name, &PolicyScore::name);
    if (other == theirs.policies.end()) continue;
    const Estimate estimate =
        paired_estimate(returns_of(index), baseline.returns_of(static_cast<int>(other - theirs.policies.begin())));
    difference.policies.push_back({score.name, score.source + " less " + other->source, estimate.mean, estimate.error,
                                   score.exit_rate - other->exit_rate});
  }
  std::map<std::string, const std::vector<float>*> others;
  for (std::size_t metric = 0; metric < baseline.metrics_.size(); ++metric)
    others[baseline.settings_.environment->metric_names[metric]] = &baseline.metrics_[metric];
  for (std::size_t metric = 0; metric < metrics_.size(); ++metric) {
    const std::string& name = settings_.environment->metric_names[metric];
    if (others.contains(name)) set_metric(difference, name, paired_estimate(metrics_[metric], *others.at(name)));
  }
  return difference;
}

void Evaluator::expect_finite_observations(int agent_set, int step, int count) {
  kernels::Backend backend = shard_.backend();
  const AgentArrays& arrays = shard_.agent_sets()[agent_set];
  const std::size_t size = arrays.agent_set.observation_size;
  const int rows = count * arrays.agent_set.agents;
  found_.zero(backend);
  kernels::find_not_finite(backend, {rows, static_cast<int>(size), arrays.observations_from(0), arrays.acting().data()},
                           found_.data());
  if (found_.download(backend).front() == 0) return;

  const auto observations = arrays.download_observations(backend);
  const auto active = arrays.active.download(backend);
  const auto outcomes = arrays.outcomes.download(backend);
  for (std::size_t i = 0; i < rows * size; ++i) {
    if (std::isfinite(observations[i]) || active[i / size] == 0 || outcomes[i / size] != 0) continue;
    refuse(fmt::format("value {} of an observation of the policy {}", i % size, settings_.policies[agent_set].name),
           observations[i], static_cast<int>(i / size / arrays.agent_set.agents), step);
  }
}

void Evaluator::refuse(const std::string& what, double value, int env, int step) const {
  throw std::runtime_error(fmt::format("{} is not finite ({}) {} of episode {}; look for the cause with `shoal check`",
                                       what, value, step < 0 ? "at the end" : fmt::format("after step {}", step),
                                       shard_.envs().begin % kFirstHeldOutEnv + env + 1));
}

}  // namespace shoal::engine
