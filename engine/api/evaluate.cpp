#include <fmt/format.h>
#include <shoal/evaluate.h>

#include "engine/train/evaluator.h"
#include "engine/train/screening.h"
#include "engine/train/training.h"

namespace shoal {
namespace {

constexpr int kMaxEpisodes = 100'000'000;

int episodes_at_once(const engine::Settings& settings, engine::Job& job, int episodes) {
  const detail::SimShape& shape = settings.environment->shape;
  const int wanted = engine::Evaluator::envs_for(settings, episodes);
  return envs_at_once(job, wanted, [&](engine::DryRun& device, const auto& /*shards*/, int envs) {
    const engine::Evaluator evaluator(settings, device.backend(), envs, /*greedy=*/false);
    const double rewards = 1.0 * sizeof(float) * envs * shape.agents;
    const double returns = 1.0 * sizeof(double) * episodes * static_cast<double>(settings.policies.size());
    device.add_host_copies(2 * (engine::weights_bytes(settings) + rewards + returns));
  });
}

}  // namespace

Evaluation evaluate(const Config& config, const EvalOptions& options) {
  if (options.episodes < 1 || options.episodes > kMaxEpisodes) {
    throw ConfigError(fmt::format("episodes must be from 1 to {}, not {}", kMaxEpisodes, options.episodes));
  }
  const engine::Settings settings = engine::read_settings(config);
  screen(settings);
  engine::Job job(settings, {engine::Job::Scope::kOneShard});

  const int waves = kernels::divide_up(options.episodes, episodes_at_once(settings, job, options.episodes));
  engine::Evaluator evaluator(settings, job.first_backend(), kernels::divide_up(options.episodes, waves),
                              options.greedy);
  const auto is_stopped = [&] { return options.stop != nullptr && *options.stop; };
  for (int wave = 0; wave < waves; ++wave) {
    const kernels::IndexRange episodes = kernels::even_part(options.episodes, wave, waves);
    evaluator.play(episodes.begin, episodes.size(), [&](int) { return !is_stopped(); });
    if (is_stopped()) return {};
  }
  Evaluation result = evaluator.result();
  result.device = job.describe(1);
  return result;
}

}  // namespace shoal
