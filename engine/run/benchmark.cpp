#include <shoal/benchmark.h>
#include <shoal/trainer.h>

#include <chrono>

#include "devices/open.h"
#include "sim/shard.h"

namespace shoal {
namespace {

/// `iterate` returns once its work is done.
Throughput measure(const config::Settings& settings, double seconds, const std::function<void()>& iterate) {
  using Clock = std::chrono::steady_clock;
  iterate();
  Throughput result;
  const Clock::time_point start = Clock::now();
  std::int64_t iterations = 0;
  do {
    iterate();
    ++iterations;
    result.seconds = std::chrono::duration<double>(Clock::now() - start).count();
  } while (settings.iterations_given ? iterations < settings.iterations : result.seconds < seconds);
  result.env_steps = iterations * settings.env_steps_per_iteration();
  result.agent_steps = result.env_steps * settings.environment->spec.agents;
  return result;
}

Throughput measure_simulation(const config::Settings& settings, double seconds) {
  const devices::OpenDevice device = devices::open_device(settings);
  kernels::Backend& backend = *device.backend;
  sim::Shard shard(backend, settings.environment, sim::team_per_group(settings.environment->spec),
                   {.envs = {0, settings.num_envs}, .seed = settings.seed});
  const kernels::Buffer<std::uint32_t> first_step(backend, 1);
  const std::function<void()> steps = backend.record([&] {
    for (int step = 0; step < settings.rollout_steps; ++step) {
      for (int team = 0; team < std::ssize(shard.teams()); ++team) {
        backend.act_uniformly(shard.teams()[team].act_batch(0, shard.noise(team, first_step.data(), step)));
      }
      shard.step();
    }
  });
  std::uint32_t time = 0;
  Throughput result = measure(settings, seconds, [&] {
    first_step.upload(backend, {&time, 1});
    steps();
    backend.wait();
    time += settings.rollout_steps;
  });
  result.device = device.description;
  return result;
}

}  // namespace

Throughput benchmark(const Config& config, const BenchmarkOptions& options) {
  const config::Settings settings = config::read_settings(config);
  if (!options.training) return measure_simulation(settings, options.seconds);
  Trainer trainer(config);
  Throughput result = measure(settings, options.seconds, [&] { trainer.iterate(); });
  result.device = trainer.description();
  return result;
}

}  // namespace shoal
