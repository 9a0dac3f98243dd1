#include <shoal/benchmark.h>

#include <chrono>

#include "learn/training.h"
#include "sim/by_group.h"

namespace shoal {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

/// `iterate` returns once its work is done. After `time_stages`, it also times them.
Throughput measure(const config::Settings& settings, distributed::Job& job, double seconds,
                   const std::function<void()>& iterate, const std::function<void()>& time_stages) {
  const auto repeat = [&](double duration, std::optional<std::int64_t> count) {
    job.any_rank(false);  // all start together
    const Clock::time_point start = Clock::now();
    std::int64_t done = 0;
    do {
      iterate();
      ++done;
    } while (!job.any_rank(count ? done >= *count : seconds_since(start) >= duration));
    return std::pair(done, seconds_since(start));
  };
  iterate();
  const auto [iterations, elapsed] = repeat(seconds, settings.given_iterations);
  time_stages();
  repeat(settings.given_iterations ? 0 : seconds / 10, {});
  const std::int64_t env_steps = iterations * settings.env_steps_per_iteration();
  return {env_steps, env_steps * settings.environment->spec.agents, elapsed, job.rank(), job.description(), {}};
}

/// One device's shards under random actions.
class RandomPlay {
 public:
  RandomPlay(const config::Settings& settings, kernels::Backend& backend,
             const std::vector<kernels::IndexRange>& shards)
      : backend_(backend),
        steps_(settings.rollout_steps),
        shards_(sim::shards_by_group(settings, backend_, shards)),
        first_step_(backend_, 1),
        stages_(backend_) {
    record(false);
  }

  void record(bool timed) {
    replay_ = stages_.record("steps", timed, [this] {
      for (sim::Shard& shard : shards_) queue_steps(shard);
    });
  }
  std::vector<StageShare> stage_shares() const { return stages_.shares(); }

  void iterate() {
    first_step_.upload(backend_, {&time_, 1});
    replay_();
    backend_.wait();
    time_ += steps_;
  }

 private:
  void queue_steps(sim::Shard& shard) {
    for (int step = 0; step < steps_; ++step) {
      stages_.enter(kernels::kActing);
      for (int team = 0; team < std::ssize(shard.teams()); ++team) {
        backend_.act_uniformly(shard.teams()[team].act_batch(0, shard.noise(team, first_step_.data(), step)));
      }
      stages_.enter(kernels::kSimulating);
      shard.step();
    }
  }

  kernels::Backend& backend_;
  int steps_;
  std::deque<sim::Shard> shards_;
  kernels::Buffer<std::uint32_t> first_step_;
  learn::StageTimer stages_;
  std::function<void()> replay_;
  std::uint32_t time_ = 0;
};

Throughput measure_training(config::Settings settings, const std::shared_ptr<distributed::World>& world,
                            double seconds) {
  learn::Training training(std::move(settings), world, learn::Training::Checkpoints::kNo);
  bool timed = false;
  const auto time_stages = [&] {
    training.prepare_timing();
    timed = true;
  };
  Throughput result = measure(
      training.settings(), training.job(), seconds, [&] { training.iterate(timed); }, time_stages);
  result.stages = training.stage_shares();
  result.device = training.description();
  return result;
}

Throughput measure_simulation(config::Settings settings, const std::shared_ptr<distributed::World>& world,
                              double seconds) {
  const auto footprint = [&](distributed::DryRun& device, const auto& shards, int /*num_envs*/) {
    RandomPlay(settings, device, shards).record(true);
  };
  distributed::Job job(settings, {.scope = distributed::Job::Scope::kRanks, .footprint = footprint, .world = world});
  std::vector<std::optional<RandomPlay>> plays(job.size());
  job.on_each_device(
      [&](int index) { plays[index].emplace(settings, *job.device(index).backend, job.device(index).shards); });
  Throughput result = measure(
      settings, job, seconds, [&] { job.on_each_device([&](int index) { plays[index]->iterate(); }); },
      [&] { job.on_each_device([&](int index) { plays[index]->record(true); }); });
  result.stages = plays.front()->stage_shares();
  return result;
}

}  // namespace

Throughput benchmark(const Config& config, const BenchmarkOptions& options) {
  const std::shared_ptr<distributed::World> world = distributed::World::join(config, ".");
  const auto measure_mode = options.mode == BenchmarkOptions::Mode::kTrain ? measure_training : measure_simulation;
  return world->guard([&] { return measure_mode(config::read_settings(config), world, options.seconds); });
}

}  // namespace shoal
