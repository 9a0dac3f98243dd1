#include "engine/train/evaluator.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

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

}  // namespace

int Evaluator::envs_for(const Settings& settings, int episodes) {
  const detail::SimShape& shape = settings.environment->shape;
  const std::int64_t values = std::int64_t{shape.agents} * shape.largest_observation + shape.state_words;
  return static_cast<int>(std::min<std::int64_t>(episodes, kValuesAtOnce / values + 1));
}

Evaluator::Evaluator(const Settings& settings, kernels::Backend backend, int envs, bool greedy)
    : settings_(settings),
      greedy_(greedy),
      shard_(backend, settings.environment, agent_sets_of(settings), {.envs = {0, envs}, .auto_reset = false}),
      found_(backend, 1) {
  for (const PolicySettings& policy : settings.policies) {
    const auto agent_set = static_cast<int>(players_.size());
    Player& player = players_.emplace_back();
    Model* model = policy.has_network() ? &player.model.emplace(backend, policy.architecture) : nullptr;
    player.actor.emplace(shard_, agent_set, model, acting_load(policy.agent_set, envs));
    if (model != nullptr && !backend.allocator.only_counts()) model->upload(policy.starting_weights(settings.seed));
  }
}

Evaluation Evaluator::play_held_out(const std::vector<const Model*>& models, int episodes) {
  first_env_ = kFirstHeldOutEnv;
  steps_ = 0;
  metric_sums_.clear();
  for (std::size_t policy = 0; policy < models.size(); ++policy) {
    Player& player = players_[policy];
    player.returns.clear();
    player.exits = 0;
    if (player.model) player.model->copy_from(*models[policy]);
  }
  const int envs = shard_.envs().size();
  for (int first = 0; first < episodes; first += envs) play(first, std::min(envs, episodes - first));
  return result();
}

void Evaluator::play(int first, int count, const Spectator& spectator) {
  kernels::Backend backend = shard_.backend();
  shard_.restart(settings_.seed | kUnseenSeeds, first_env_ + first);
  for (Player& player : players_) {
    player.returns.resize(first + count);
    player.actor->hidden_state().zero(backend);
  }
  for (int step = 0, playing = count; (!spectator || spectator(step)) && playing > 0; ++step) {
    for (int agent_set = 0; agent_set < std::ssize(players_); ++agent_set) {
      expect_finite_observations(agent_set, step, count);
      const Actor& actor = *players_[agent_set].actor;
      kernels::ActBatch batch = actor.batch(0, nullptr, step);
      batch.greedy = greedy_;
      actor.act(batch);
    }
    shard_.step();
    steps_ += playing;
    for (int agent_set = 0; agent_set < std::ssize(players_); ++agent_set) {
      const int agents = settings_.policies[agent_set].agent_set.agents;
      const std::vector<float> rewards = shard_.agent_sets()[agent_set].rewards.download(backend);
      for (int row = 0; row < count * agents; ++row) {
        if (!std::isfinite(rewards[row]))
          refuse("a reward of the policy " + settings_.policies[agent_set].name, rewards[row], row / agents, step + 1);
        players_[agent_set].returns[first + row / agents] += static_cast<double>(rewards[row]) / agents;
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
  for (int agent_set = 0; agent_set < std::ssize(players_); ++agent_set) {
    const auto active = shard_.agent_sets()[agent_set].active.download(backend);
    const int rows = count * settings_.policies[agent_set].agent_set.agents;
    players_[agent_set].exits += std::count(active.begin(), active.begin() + rows, 0);
  }
}

Evaluation Evaluator::result() const {
  Evaluation result;
  result.episodes = static_cast<int>(players_.front().returns.size());
  const double count = result.episodes;
  result.episode_length = static_cast<double>(steps_) / count;
  for (const auto& [name, sum] : metric_sums_) result.environment[name] = sum / count;
  for (const Player& player : players_) {
    const PolicySettings& policy = settings_.policies[result.policies.size()];
    const double mean = std::accumulate(player.returns.begin(), player.returns.end(), 0.0) / count;
    double squares = 0;
    for (const double value : player.returns) squares += (value - mean) * (value - mean);
    result.policies.push_back({policy.name, policy.source, mean,
                               count > 1 ? std::sqrt(squares / (count - 1) / count) : std::nan(""),
                               static_cast<double>(player.exits) / count / policy.agent_set.agents});
  }
  return result;
}

void Evaluator::expect_finite_observations(int agent_set, int step, int count) {
  kernels::Backend backend = shard_.backend();
  const AgentArrays& arrays = shard_.agent_sets()[agent_set];
  const std::size_t size = arrays.agent_set.observation_size;
  const int rows = count * arrays.agent_set.agents;
  found_.zero(backend);
  players_[agent_set].actor->find_bad_observations(0, rows, found_.data());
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
                                       shard_.envs().begin - first_env_ + env + 1));
}

}  // namespace shoal::engine
