#include <shoal/benchmark.h>

#include <chrono>
#include <cmath>

#include "engine/api/by_group.h"
#include "engine/train/screening.h"
#include "engine/train/training.h"

namespace shoal {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

/// `iterate` returns once its work is done. After `time_stages`, it also times them.
Throughput measure(const engine::Settings& settings, const engine::Job& job, engine::Collectives& ranks, double seconds,
                   const std::function<void()>& iterate, const std::function<void()>& time_stages) {
  const auto repeat = [&](double duration, std::optional<std::int64_t> count) {
    ranks.any_rank(false);  // all start together
    const Clock::time_point start = Clock::now();
    std::int64_t done = 0;
    do {
      iterate();
      ++done;
    } while (!ranks.any_rank(count ? done >= *count : seconds_since(start) >= duration));
    return std::pair(done, seconds_since(start));
  };
  iterate();
  const auto [iterations, elapsed] = repeat(seconds, settings.given_iterations);
  time_stages();
  repeat(settings.given_iterations ? 0 : seconds / 10, {});
  const std::int64_t env_steps = iterations * settings.env_steps_per_iteration();
  const std::int64_t agent_steps = env_steps * settings.environment->spec.agents;
  return {env_steps, agent_steps, elapsed, job.rank(), job.describe(settings.num_envs), /*stages=*/{}};
}

/// One device's shards under random actions.
class RandomPlay {
 public:
  RandomPlay(const engine::Settings& settings, kernels::Backend backend, const std::vector<kernels::IndexRange>& shards)
      : backend_(backend),
        steps_(settings.rollout_steps),
        shards_(engine::shards_by_group(settings, backend_, shards)),
        first_step_(backend_, 1),
        stages_(backend_) {}

  void queue_iteration(bool timed) {
    stages_.run(timed, [this] {
      for (engine::Shard& shard : shards_) queue_steps(shard);
    });
  }
  void record(bool timed) {
    replay_ = backend_.queue.record([this, timed] { queue_iteration(timed); });
  }
  std::vector<StageShare> stage_shares() const { return stages_.shares(); }

  void iterate() {
    first_step_.upload(backend_, time_);
    replay_();
    backend_.queue.wait();
    time_ += steps_;
  }

 private:
  void queue_steps(engine::Shard& shard) {
    for (int step = 0; step < steps_; ++step) {
      stages_.enter(kernels::kActing);
      for (int agent_set = 0; agent_set < std::ssize(shard.agent_sets()); ++agent_set) {
        shard.simulator().act_uniformly(
            shard.agent_sets()[agent_set].act_batch(0, shard.noise(agent_set, first_step_.data(), step)));
      }
      stages_.enter(kernels::kSimulating);
      shard.step();
    }
  }

  kernels::Backend backend_;
  int steps_;
  std::deque<engine::Shard> shards_;
  kernels::Buffer<std::uint32_t> first_step_;
  engine::StageTimer stages_;
  std::function<void()> replay_;
  std::uint32_t time_ = 0;
};

Throughput measure_training(engine::Settings settings, const std::shared_ptr<engine::World>& world, double seconds) {
  const std::optional<int> iterations = settings.given_iterations;
  settings = settings.in_stage(settings.stage_count() - 1);
  settings.given_iterations = iterations;
  engine::Training training(std::move(settings), world, engine::Training::Checkpoints::kNo);
  // A warm-up makes no updates on the CPU, and so is not the work to measure.
  const engine::Settings& run = training.settings();
  std::int64_t warmup = 0;
  for (const engine::PolicySettings& policy : run.policies) {
    if (policy.learns() && !run.given_iterations) warmup = std::max(warmup, policy.learner->steps_before_learning());
  }
  for (std::int64_t done = 0; done < std::min(warmup, run.env_steps); done += run.env_steps_per_iteration())
    training.iterate(false);
  bool timed = false;
  const auto time_stages = [&] {
    training.prepare_timing();
    timed = true;
  };
  Throughput result = measure(
      training.settings(), training.job(), training.ranks(), seconds, [&] { training.iterate(timed); }, time_stages);
  result.stages = training.stage_shares();
  result.device = training.description();
  return result;
}

Throughput measure_simulation(engine::Settings settings, const std::shared_ptr<engine::World>& world, double seconds) {
  const auto footprint = [&](engine::DryRun& device, const auto& shards, int /*num_envs*/) {
    RandomPlay play(settings, device.backend(), shards);
    for (const bool timed : {false, true}) device.add_graph([&] { play.queue_iteration(timed); });
  };
  engine::Job job(settings, {.scope = engine::Job::Scope::kRanks, .world = world});
  settings.set_num_envs(plan_envs(job, settings, footprint));
  engine::Collectives& ranks = job.collectives();
  std::vector<std::optional<RandomPlay>> plays(job.devices().size());
  ranks.on_each_device([&](int index) {
    plays[index].emplace(settings, job.devices()[index], job.shards(index, settings.num_envs)).record(false);
  });
  Throughput result = measure(
      settings, job, ranks, seconds, [&] { ranks.on_each_device([&](int index) { plays[index]->iterate(); }); },
      [&] { ranks.on_each_device([&](int index) { plays[index]->record(true); }); });
  result.stages = plays.front()->stage_shares();
  return result;
}

}  // namespace

Throughput benchmark(const Config& config, const BenchmarkOptions& options) {
  if (std::isnan(options.seconds)) throw ConfigError("seconds must be a number");
  const std::shared_ptr<engine::World> world = engine::World::join(config, ".");
  const auto measure_mode = options.mode == BenchmarkOptions::Mode::kTrain ? measure_training : measure_simulation;
  return world->guard([&] {
    engine::Settings settings = engine::read_settings(config);
    screen(settings);
    return measure_mode(std::move(settings), world, options.seconds);
  });
}

}  // namespace shoal
