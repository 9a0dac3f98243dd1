// Google Benchmarks of each stage of an iteration of PPO on spread, on the device that a run would take.
//
//   shoal_stages [--benchmark_filter=REGEX] [KEY=VALUE...]
#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <numeric>
#include <random>

#include "engine/algorithms/ppo/loss.h"
#include "engine/algorithms/ppo/settings.h"
#include "engine/api/by_group.h"
#include "engine/train/training.h"
#include "kernels/fused/networks.h"

namespace shoal::bench {

namespace benchmark = ::benchmark;  // and not shoal's function

namespace {

using engine::Job;
using kernels::Buffer;

constexpr int kRolloutSteps = 8;
constexpr int kCallsPerReplay = 8;  // spreads the cost of a launch and a wait, as an iteration does

/// Times `work` as training runs it: recorded once, then replayed. Each call does `items` of `unit`.
void time_recorded(benchmark::State& state, kernels::Backend backend, const char* unit, double items,
                   const std::function<void(int)>& work) {
  const std::function<void()> replay = backend.queue.record([&] {
    for (int call = 0; call < kCallsPerReplay; ++call) work(call);
  });
  const auto run = [&] {
    replay();
    backend.queue.wait();
  };
  run();
  while (state.KeepRunningBatch(kCallsPerReplay)) run();
  state.counters[unit] = {items, benchmark::Counter::kIsIterationInvariantRate};
}

/// One shard after an iteration, so that its rollout and advantages are real ones.
struct Rig {
  explicit Rig(const Config& config)
      : settings(engine::read_settings(config)),
        job(settings, {Job::Scope::kOneShard}),
        backend(job.first_backend()),
        worker(settings, backend, {{0, settings.num_envs}}, nullptr),
        actor(worker.actor(0, 0)),
        ppo(dynamic_cast<const engine::ppo::Settings&>(*settings.policies.front().learner)),
        parameters(kernels::NetworkShape(settings.policies.front().architecture).parameters()),
        gradient(backend, parameters + kernels::kLossTerms),
        values(backend, actor.experience().observation_count()),
        log_probs(backend, actor.experience().sample_count()),
        scheduled(backend, std::vector<engine::ppo::Scheduled>{{.clip = 0.2f, .value_weight = 1}}),
        sample_count(backend, std::vector{actor.experience().sample_count()}),
        gradient_function(
            SHOAL_DISPATCH(backend, kernels::make_gradient, engine::ppo::Loss)(backend, actor.network())) {
    worker.start(engine::starting_weights(settings));
    worker.record();
    worker.iterate(0);
    std::vector<int> samples(actor.experience().sample_count());
    std::iota(samples.begin(), samples.end(), 0);
    std::ranges::shuffle(samples, std::mt19937(settings.seed));
    order = {backend, samples};
  }

  void act(int step) const {
    kernels::ActBatch batch = actor.batch(step, nullptr, step);
    batch.log_probs = log_probs.data() + std::ptrdiff_t{step} * batch.rows();
    batch.values = values.data() + std::ptrdiff_t{step} * batch.rows();
    actor.act(batch);
  }

  void compute_gradient(int minibatch) const {
    gradient_function({actor.experience(), values.data(), actor.network().records()},
                      {order.data(), sample_count.data(), minibatch % ppo.minibatches, ppo.minibatches},
                      {scheduled.data(), nullptr}, gradient.data());
  }

  engine::Settings settings;
  Job job;
  kernels::Backend backend;
  engine::Worker worker;
  const engine::Actor& actor;
  const engine::ppo::Settings& ppo;
  int parameters;
  Buffer<float> gradient, values, log_probs;
  Buffer<engine::ppo::Scheduled> scheduled;
  Buffer<int> sample_count, order;
  kernels::GradientFunction<engine::ppo::Loss> gradient_function;
};

/// With random actions, observations and resets.
void step(benchmark::State& state, const Config& config) {
  engine::Settings settings = engine::read_settings(config);
  const Job job(settings, {Job::Scope::kOneShard});
  std::deque<engine::Shard> shards = engine::shards_by_group(settings, job.first_backend(), {{0, settings.num_envs}});
  time_recorded(state, job.first_backend(), "env_steps", settings.num_envs, [&](int time) {
    shards.front().act_uniformly(0, time);
    shards.front().step();
  });
}

void act(benchmark::State& state, const Config& config) {
  const Rig rig(config);
  time_recorded(state, rig.backend, "agent_steps", rig.actor.experience().rows,
                [&](int call) { rig.act(call % rig.settings.rollout_steps); });
}

void gradient(benchmark::State& state, const Config& config) {
  const Rig rig(config);
  time_recorded(state, rig.backend, "samples", static_cast<double>(rig.order.size()) / rig.ppo.minibatches,
                [&](int call) { rig.compute_gradient(call); });
}

void optimizer(benchmark::State& state, const Config& config) {
  const Rig rig(config);
  rig.compute_gradient(0);
  engine::Model model(rig.backend, rig.settings.policies.front().architecture);
  model.make_network({});  // for the copies that the step refreshes
  const Buffer<kernels::AdamSchedule> schedule(rig.backend, std::vector<kernels::AdamSchedule>{{2.5e-4f, 0}});
  const Buffer<float> first(rig.backend, rig.parameters);
  const Buffer<float> second(rig.backend, rig.parameters);
  const Buffer<kernels::UpdateSums> sums(rig.backend, 1);
  const engine::AdamSettings& adam = rig.ppo.adam;
  time_recorded(state, rig.backend, "parameters", rig.parameters, [&](int call) {
    const kernels::AdamStep step{rig.parameters,      model.parameters().values,
                                 rig.gradient.data(), first.data(),
                                 second.data(),       adam.options,
                                 schedule.data(),     call,
                                 sums.data()};
    SHOAL_DISPATCH(rig.backend, kernels::take_adam_step)(rig.backend, step, model.parameters());
  });
}

/// A gradient, over all devices and ranks; on a lone device, over two of its shards.
void all_reduce(benchmark::State& state, const Config& config) {
  engine::Settings settings = engine::read_settings(config);
  Job job(settings, {Job::Scope::kTraining});
  engine::Collectives& all = job.collectives();
  const int size = kernels::NetworkShape(settings.policies.front().architecture).parameters() + kernels::kLossTerms;
  std::vector<Buffer<float>> gradients(job.devices().size());  // [shard][size]
  all.on_each_device([&](int index) { gradients[index] = {job.devices()[index], std::size_t{2} * size}; });
  const auto sum = [&](int index) {
    const kernels::Backend backend = job.devices()[index];
    float* own = gradients[index].data();
    for (int call = 0; call < kCallsPerReplay; ++call)
      all.reducer(index) != nullptr ? all.reducer(index)->sum(own, size)
                                    : apply(backend, kernels::AddVector<float>{own, own + size, size});
    backend.queue.wait();
  };
  all.on_each_device(sum);
  while (state.KeepRunningBatch(kCallsPerReplay)) all.on_each_device(sum);
  state.counters["devices"] = job.device_count();
  state.SetBytesProcessed(state.iterations() * size * std::int64_t{sizeof(float)});
}

void iteration(benchmark::State& state, const Config& config) {
  Trainer trainer(config);
  const auto agent_steps = static_cast<double>(trainer.iterate().agent_steps);
  while (state.KeepRunning()) trainer.iterate();
  state.counters["agent_steps"] = {agent_steps, benchmark::Counter::kIsIterationInvariantRate};
}

struct Size {
  int envs, agents = 3, width = 64;
};

void register_sweeps(const Config& base) {
  const int envs = placement(base).outcome == Placement::Outcome::kGpu ? 65'536 : 1024;
  const auto add = [&](const char* stage, auto* run, Size size) {
    Config config = base;
    config.set("num_envs", size.envs).set("env.N", size.agents);
    config.set("policies.agent.hidden", fmt::format("[{0}, {0}]", size.width));
    const std::string name = fmt::format("{}/envs:{}/agents:{}/width:{}", stage, size.envs, size.agents, size.width);
    return benchmark::RegisterBenchmark(name.c_str(), run, config)->UseRealTime()->Unit(benchmark::kMicrosecond);
  };
  const std::vector<Size> crowds{{16}, {envs / 8}, {envs}, {envs * 8}, {envs, 6}, {envs, 12}};
  const std::vector<Size> wider{{envs, 3, 128}, {envs, 3, 256}};
  for (const Size size : crowds) add("step", step, size);
  for (const auto& [stage, run] : {std::pair{"act", &act}, {"gradient", &gradient}, {"iteration", &iteration}}) {
    for (const Size size : crowds) add(stage, run, size);
    for (const Size size : wider) add(stage, run, size);
  }
  for (const int width : {64, 128, 256}) {
    add("optimizer", optimizer, {16, 3, width});
    add("all_reduce", all_reduce, {1024, 3, width})->Iterations(1024);  // ranks must agree on the count
  }
}

Config configure(std::span<char*> overrides) {
  Config config = Config::parse("{env: {name: mpe_spread}, policies: {agent: {epochs: 4, minibatches: 4}}}");
  config.set("train.rollout_steps", kRolloutSteps).set("policies.agent.normalize_observations", false);
  for (const std::string assignment : overrides) {
    const std::size_t equals = assignment.find('=');
    if (equals == std::string::npos) throw ConfigError(fmt::format("'{}' is not of the form KEY=VALUE", assignment));
    config.set(assignment.substr(0, equals), assignment.substr(equals + 1));
  }
  return config;
}

}  // namespace
}  // namespace shoal::bench

int main(int count, char** words) {
  try {
    benchmark::Initialize(&count, words);
    const shoal::Config config = shoal::bench::configure({words + 1, words + count});
    benchmark::AddCustomContext("placement", shoal::placement(config).message);
    shoal::bench::register_sweeps(config);
    benchmark::RunSpecifiedBenchmarks();
    benchmark::Shutdown();
  } catch (const std::exception& error) {
    fmt::print(stderr, "shoal_stages: {}\n", error.what());
    return 1;
  }
}
