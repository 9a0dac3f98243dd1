#include "learn/arena.h"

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
      shard_(backend, settings.environment, teams_of(settings), {.envs = {0, envs}, .auto_reset = false}) {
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
    for (int team = 0; team < std::ssize(players_); ++team) act(team, step);
    shard_.step();
    steps_ += playing;
    for (int team = 0; team < std::ssize(players_); ++team) {
      const int agents = settings_.policies[team].team.agents;
      const std::vector<float> rewards = shard_.teams()[team].rewards.download(backend);
      for (int row = 0; row < count * agents; ++row) {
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

void Arena::act(int team, int step) {
  if (!players_[team].network) return shard_.act_uniformly(team, step);
  kernels::ActBatch batch = shard_.teams()[team].act_batch(0, shard_.noise(team, nullptr, step));
  batch.greedy = greedy_;
  batch.memory = players_[team].memory.data();
  players_[team].network->act(batch);
}

}  // namespace shoal::learn
