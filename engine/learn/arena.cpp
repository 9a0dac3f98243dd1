#include "learn/arena.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

namespace shoal::learn {
namespace {

constexpr std::uint64_t kUnseenSeeds = std::uint64_t{1} << 63;  // no config's seed has this bit

std::vector<sim::Team> teams_of(const config::Settings& settings) {
  std::vector<sim::Team> teams;
  for (const config::PolicySettings& policy : settings.policies) teams.push_back(policy.team);
  return teams;
}

}  // namespace

Arena::Arena(const config::Settings& settings, kernels::Backend& backend, int envs, bool greedy)
    : settings_(settings),
      greedy_(greedy),
      shard_(backend, settings.environment, teams_of(settings), {.envs = {0, envs}, .auto_reset = false}),
      found_(backend, 1) {
  for (const config::PolicySettings& policy : settings.policies) {
    Player& player = players_.emplace_back();
    if (!policy.has_network()) continue;
    player.model.emplace(backend, starting_weights(policy, settings.seed));
    player.network = player.model->make_network({.act_rows = envs * policy.team.agents});
    player.memory = {backend, static_cast<std::size_t>(envs) * policy.team.agents * policy.architecture.gru_size};
  }
}

void Arena::play(int first, int count, const Spectator& spectator) {
  kernels::Backend& backend = shard_.backend();
  shard_.restart(settings_.seed | kUnseenSeeds, first);
  for (Player& player : players_) {
    player.returns.resize(first + count);
    player.memory.zero(backend);
  }
  for (int step = 0, playing = count; (!spectator || spectator(step)) && playing > 0; ++step) {
    for (int team = 0; team < std::ssize(players_); ++team) {
      expect_finite_observations(team, step, count);
      act(team, step);
    }
    shard_.step();
    steps_ += playing;
    for (int team = 0; team < std::ssize(players_); ++team) {
      const int agents = settings_.policies[team].team.agents;
      const std::vector<float> rewards = shard_.teams()[team].rewards.download(backend);
      for (int row = 0; row < count * agents; ++row) {
        if (!std::isfinite(rewards[row]))
          refuse("a reward of the policy " + settings_.policies[team].name, rewards[row], row / agents, step + 1);
        players_[team].returns[first + row / agents] += static_cast<double>(rewards[row]) / agents;
      }
    }
    const auto terminated = shard_.terminated().download(backend);
    const auto truncated = shard_.truncated().download(backend);
    playing = 0;
    for (int env = 0; env < count; ++env) playing += (terminated[env] | truncated[env]) == 0 ? 1 : 0;
  }
  const std::vector<float> totals = shard_.metrics().download(backend);
  const float* total = totals.data();
  for (const MetricSpec& metric : settings_.environment->spec.metrics) {
    for (int env = 0; env < count; ++env) {
      if (!std::isfinite(total[env])) refuse("the metric " + metric.name, total[env], env, -1);
    }
    metric_sums_[metric.name] += std::accumulate(total, total + count, 0.0);
    total += shard_.envs().size();
  }
  for (int team = 0; team < std::ssize(players_); ++team) {
    const auto active = shard_.teams()[team].active.download(backend);
    const int rows = count * settings_.policies[team].team.agents;
    players_[team].exits += std::count(active.begin(), active.begin() + rows, 0);
  }
}

Evaluation Arena::result() const {
  Evaluation result;
  result.episodes = static_cast<int>(players_.front().returns.size());
  const double count = result.episodes;
  result.episode_length = static_cast<double>(steps_) / count;
  for (const auto& [name, sum] : metric_sums_) result.environment[name] = sum / count;
  for (const Player& player : players_) {
    const config::PolicySettings& policy = settings_.policies[result.policies.size()];
    const double mean = std::accumulate(player.returns.begin(), player.returns.end(), 0.0) / count;
    double squares = 0;
    for (const double value : player.returns) squares += (value - mean) * (value - mean);
    result.policies.push_back({policy.name, policy.source, mean,
                               count > 1 ? std::sqrt(squares / (count - 1) / count) : std::nan(""),
                               static_cast<double>(player.exits) / count / policy.team.agents});
  }
  return result;
}

void Arena::expect_finite_observations(int team, int step, int count) {
  kernels::Backend& backend = shard_.backend();
  const sim::TeamArrays& arrays = shard_.teams()[team];
  const std::size_t size = arrays.team.observation_size;
  const int rows = count * arrays.team.agents;
  found_.zero(backend);
  backend.find_not_finite({rows, arrays.team.observation_size, arrays.observations.data(), arrays.active.data()},
                          found_.data());
  if (found_.download(backend).front() == 0) return;

  const auto observations = arrays.observations.download(backend);
  const auto active = arrays.active.download(backend);
  const auto outcomes = arrays.outcomes.download(backend);
  for (std::size_t i = 0; i < rows * size; ++i) {
    if (std::isfinite(observations[i]) || active[i / size] == 0 || outcomes[i / size] != 0) continue;
    refuse(fmt::format("value {} of an observation of the policy {}", i % size, settings_.policies[team].name),
           observations[i], static_cast<int>(i / size / arrays.team.agents), step);
  }
}

void Arena::refuse(const std::string& what, double value, int env, int step) const {
  throw std::runtime_error(fmt::format("{} is not finite ({}) {} of episode {}; look for the cause with `shoal check`",
                                       what, value, step < 0 ? "at the end" : fmt::format("after step {}", step),
                                       shard_.envs().begin + env + 1));
}

void Arena::act(int team, int step) {
  if (!players_[team].network) return shard_.act_uniformly(team, step);
  kernels::ActBatch batch = shard_.teams()[team].act_batch(0, shard_.noise(team, nullptr, step));
  batch.greedy = greedy_;
  batch.memory = players_[team].memory.data();
  players_[team].network->act(batch);
}

}  // namespace shoal::learn
