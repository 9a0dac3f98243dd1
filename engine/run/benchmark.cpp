#include <shoal/benchmark.h>

#include <chrono>

#include "learn/training.h"
#include "sim/by_group.h"

namespace shoal {
namespace {

/// `iterate` returns once its work is done.
Throughput measure(const config::Settings& settings, distributed::Job& job, double seconds,
                   const std::function<void()>& iterate) {
  using Clock = std::chrono::steady_clock;
  iterate();
  job.any_rank(false);  // all start together
  const Clock::time_point start = Clock::now();
  const auto elapsed = [&] { return std::chrono::duration<double>(Clock::now() - start).count(); };
  std::int64_t iterations = 0;
  do {
    iterate();
    ++iterations;
  } while (!job.any_rank(settings.given_iterations ? iterations >= *settings.given_iterations : elapsed() >= seconds));
  const std::int64_t env_steps = iterations * settings.env_steps_per_iteration();
  return {env_steps, env_steps * settings.environment->spec.agents, elapsed(), job.rank(), job.description()};
}

/// One device's shards under random actions.
class RandomPlay {
 public:
  RandomPlay(const config::Settings& settings, const distributed::Job::Device& device)
      : backend_(*device.backend),
        steps_(settings.rollout_steps),
        shards_(sim::shards_by_group(settings, backend_, device.shards)),
        first_step_(backend_, 1),
        replay_(backend_.record([this] {
          for (sim::Shard& shard : shards_) queue_steps(shard);
        })) {}

  void iterate() {
    first_step_.upload(backend_, {&time_, 1});
    replay_();
    backend_.wait();
    time_ += steps_;
  }

 private:
  void queue_steps(sim::Shard& shard) const {
    for (int step = 0; step < steps_; ++step) {
      for (int team = 0; team < std::ssize(shard.teams()); ++team) {
        backend_.act_uniformly(shard.teams()[team].act_batch(0, shard.noise(team, first_step_.data(), step)));
      }
      shard.step();
    }
  }

  kernels::Backend& backend_;
  int steps_;
  std::deque<sim::Shard> shards_;
  kernels::Buffer<std::uint32_t> first_step_;
  std::function<void()> replay_;
  std::uint32_t time_ = 0;
};

}  // namespace

Throughput benchmark(const Config& config, const BenchmarkOptions& options) {
  config::Settings settings = config::read_settings(config);
  if (options.mode == BenchmarkOptions::Mode::kTrain) {
    learn::Training training(std::move(settings), ".");
    Throughput result = measure(training.settings(), training.job(), options.seconds, [&] { training.iterate(); });
    result.device = training.description();
    return result;
  }
  distributed::Job job(settings, {distributed::Job::Scope::kRanks, sim::footprint_by_group(settings)});
  std::vector<std::optional<RandomPlay>> plays(job.size());
  job.on_each_device([&](int index) { plays[index].emplace(settings, job.device(index)); });
  return measure(settings, job, options.seconds,
                 [&] { job.on_each_device([&](int index) { plays[index]->iterate(); }); });
}

}  // namespace shoal
