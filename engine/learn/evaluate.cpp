#include <fmt/format.h>
#include <shoal/evaluate.h>

#include "learn/arena.h"
#include "learn/training.h"

namespace shoal {
namespace {

constexpr int kMaxEpisodes = 100'000'000;
constexpr std::int64_t kValuesAtOnce = 1 << 24;  // observed, over the episodes played side by side

int episodes_at_once(const config::Settings& settings, distributed::Job& job, int episodes) {
  const detail::SimShape& shape = settings.environment->shape;
  const std::int64_t values = std::int64_t{shape.agents} * shape.largest_observation + shape.state_words;
  const auto wanted = static_cast<int>(std::min<std::int64_t>(episodes, kValuesAtOnce / values + 1));
  return job.envs_at_once(wanted, [&](distributed::DryRun& device, const auto& /*shards*/, int envs) {
    const learn::Arena arena(settings, device, envs, /*greedy=*/false);
    const double rewards = 1.0 * sizeof(float) * envs * shape.agents;
    const double returns = 1.0 * sizeof(double) * episodes * static_cast<double>(settings.policies.size());
    device.add_host_copies(2 * (learn::weights_bytes(settings) + rewards + returns));
  });
}

}  // namespace

Evaluation evaluate(const Config& config, const EvalOptions& options) {
  if (options.episodes < 1 || options.episodes > kMaxEpisodes) {
    throw ConfigError(fmt::format("episodes must be from 1 to {}, not {}", kMaxEpisodes, options.episodes));
  }
  config::Settings settings = config::read_settings(config);
  distributed::Job job(settings, {distributed::Job::Scope::kOneShard});

  const int waves = kernels::divide_up(options.episodes, episodes_at_once(settings, job, options.episodes));
  learn::Arena arena(settings, job.first_backend(), kernels::divide_up(options.episodes, waves), options.greedy);
  const auto is_stopped = [&] { return options.stop != nullptr && *options.stop; };
  for (int wave = 0; wave < waves; ++wave) {
    const kernels::IndexRange episodes = kernels::even_part(options.episodes, wave, waves);
    arena.play(episodes.begin, episodes.size(), [&](int) { return !is_stopped(); });
    if (is_stopped()) return {};
  }
  Evaluation result = arena.result();
  result.device = job.description();
  return result;
}

}  // namespace shoal
