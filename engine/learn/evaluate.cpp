#include <fmt/format.h>
#include <shoal/evaluate.h>

#include "distributed/job.h"
#include "learn/arena.h"

namespace shoal {
namespace {

constexpr int kMaxEpisodes = 100'000'000;
constexpr std::int64_t kValuesAtOnce = 1 << 24;  // observed, over the episodes played side by side

}  // namespace

Evaluation evaluate(const Config& config, const EvalOptions& options) {
  if (options.episodes < 1 || options.episodes > kMaxEpisodes) {
    throw ConfigError(fmt::format("episodes must be from 1 to {}, not {}", kMaxEpisodes, options.episodes));
  }
  config::Settings settings = config::read_settings(config);
  const distributed::Job job(settings, {distributed::Job::Scope::kOneShard});

  const detail::SimShape& shape = settings.environment->shape;
  const std::int64_t values = std::int64_t{shape.agents} * shape.largest_observation + shape.state_words;
  const auto waves = static_cast<int>(kernels::divide_up<std::int64_t>(options.episodes, kValuesAtOnce / values + 1));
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
