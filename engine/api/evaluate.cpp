#include <fmt/format.h>
#include <shoal/evaluate.h>

#include "engine/api/matches.h"
#include "engine/train/screening.h"

namespace shoal {
namespace engine {
namespace {

constexpr int kMaxEpisodes = 100'000'000;

int episodes_at_once(const Settings& settings, Job& job, int episodes, const std::vector<Seat>& seats) {
  const detail::SimShape& shape = settings.environment->shape;
  auto sets = static_cast<double>(seats.size());
  for (const PolicySettings& policy : settings.policies) sets += policy.sets();
  return envs_at_once(job, Evaluator::envs_for(settings, episodes),
                      [&](DryRun& device, const auto& /*shards*/, int envs) {
                        const Evaluator evaluator(settings, device.backend(), envs, /*greedy=*/false, seats);
                        const double rewards = 1.0 * sizeof(float) * envs * shape.agents;
                        const auto metrics = static_cast<double>(settings.environment->metric_names.size());
                        const double returns = episodes * (sizeof(double) * sets + sizeof(float) * metrics);
                        device.add_host_copies(2 * (weights_bytes(settings) + rewards + returns));
                      });
}

}  // namespace

std::unique_ptr<Evaluator> play_episodes(const Settings& settings, Job& job, const EvalOptions& options,
                                         const std::vector<Seat>& seats) {
  if (options.episodes < 1 || options.episodes > kMaxEpisodes)
    throw ConfigError(fmt::format("episodes must be from 1 to {}, not {}", kMaxEpisodes, options.episodes));
  const int waves = kernels::divide_up(options.episodes, episodes_at_once(settings, job, options.episodes, seats));
  auto evaluator = std::make_unique<Evaluator>(settings, job.first_backend(),
                                               kernels::divide_up(options.episodes, waves), options.greedy, seats);
  const auto is_stopped = [&] { return options.stop != nullptr && *options.stop; };
  for (int wave = 0; wave < waves; ++wave) {
    const kernels::IndexRange episodes = kernels::even_part(options.episodes, wave, waves);
    evaluator->play(episodes.begin, episodes.size(), [&](int) { return !is_stopped(); });
    if (is_stopped()) return nullptr;
  }
  return evaluator;
}

}  // namespace engine

Evaluation evaluate(const Config& config, const EvalOptions& options) {
  const engine::Settings settings = engine::read_settings(config);
  screen(settings);
  engine::Job job(settings, {engine::Job::Scope::kOneShard});
  const std::unique_ptr<engine::Evaluator> evaluator = play_episodes(settings, job, options);
  if (!evaluator) return {};
  Evaluation result = evaluator->result();
  result.device = job.describe(1);
  return result;
}

PairedEvaluation evaluate_against(const Config& config, const Config& baseline, const EvalOptions& options) {
  const engine::Settings settings = engine::read_settings(config);
  engine::Settings other = engine::read_settings(baseline);
  other.seed = settings.seed;
  if (const std::string& name = settings.environment->spec.name, &its = other.environment->spec.name; name != its)
    throw ConfigError(fmt::format("{} and {} have no episodes in common; compare runs of one environment", name, its));
  screen(settings);
  screen(other);
  engine::Job job(settings, {engine::Job::Scope::kOneShard});
  const std::unique_ptr<engine::Evaluator> first = play_episodes(settings, job, options);
  const std::unique_ptr<engine::Evaluator> second = first ? play_episodes(other, job, options) : nullptr;
  if (!second) return {};
  PairedEvaluation result{first->result(), second->result(), first->result_less(*second)};
  result.scores.device = result.baseline.device = result.difference.device = job.describe(1);
  return result;
}

}  // namespace shoal
