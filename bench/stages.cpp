// Google Benchmarks of each stage of an iteration of PPO on spread, on the device that a run would take.
//
//   shoal_stages [--benchmark_filter=REGEX] [KEY=VALUE...]
#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <numeric>
#include <random>

#include "learn/training.h"
#include "sim/by_group.h"

namespace shoal::bench {

namespace benchmark = ::benchmark;  // and not shoal's function

namespace {

using distributed::Job;
using kernels::Buffer;

constexpr int kRolloutSteps = 8;
constexpr int kCallsPerReplay = 8;  // spreads the cost of a launch and a wait, as an iteration does

/// Times `work` as training runs it: recorded once, then replayed. Each call does `items` of `unit`.
void time_recorded(benchmark::State& state, kernels::Backend& backend, const char* unit, double items,
                   const std::function<void(int)>& work) {
  const std::function<void()> replay = backend.record([&] {
    for (int call = 0; call < kCallsPerReplay; ++call) work(call);
  });
  const auto run = [&] {
    replay();
    backend.wait();
  };
  run();
  while (state.KeepRunningBatch(kCallsPerReplay)) run();
  state.counters[unit] = {items, benchmark::Counter::kIsIterationInvariantRate};
}

/// One shard after an iteration, so that its rollout and advantages are real ones.
struct Rig {
  explicit Rig(const Config& config)
      : settings(config::read_settings(config)),
        job(settings, {Job::Scope::kOneShard}),
        backend(job.first_backend()),
        worker(settings, learn::starting_weights(settings), backend, {{0, settings.num_envs}}, nullptr),
        experience(worker.experience(0, 0)),
        parameters(kernels::NetworkShape(settings.policies.front().architecture).parameters),
        gradient(backend, parameters + kernels::kLossTerms),
        schedule(backend, std::vector<kernels::Schedule>{{.learning_rate = 2.5e-4f, .clip = 0.2f, .value_weight = 1}}),
        sample_count(backend, std::vector{experience.shuffled_units()}) {
    worker.record();
    worker.iterate(0);
    std::vector<int> samples(experience.shuffled_units());
    std::iota(samples.begin(), samples.end(), 0);
    std::ranges::shuffle(samples, std::mt19937(settings.seed));
    order = {backend, samples};
  }

  int minibatches() const { return settings.policies.front().ppo.minibatches; }

  void compute_gradient(int minibatch) const {
    experience.network().compute_gradient(experience.rollout(),
                                          {order.data(), sample_count.data(), minibatch % minibatches(), minibatches(),
                                           schedule.data(), nullptr, nullptr},
                                          gradient.data());
  }

  config::Settings settings;
  Job job;
  kernels::Backend& backend;
  learn::Worker worker;
  const learn::Experience& experience;
  int parameters;
  Buffer<float> gradient;
  Buffer<kernels::Schedule> schedule;
  Buffer<int> sample_count, order;
};

/// With random actions, observations and resets.
void step(benchmark::State& state, const Config& config) {
  config::Settings settings = config::read_settings(config);
  const Job job(settings, {Job::Scope::kOneShard});
  std::deque<sim::Shard> shards = sim::shards_by_group(settings, job.first_backend(), {{0, settings.num_envs}});
  time_recorded(state, job.first_backend(), "env_steps", settings.num_envs, [&](int time) {
    shards.front().act_uniformly(0, time);
    shards.front().step();
  });
}

void act(benchmark::State& state, const Config& config) {
  const Rig rig(config);
  time_recorded(state, rig.backend, "agent_steps", rig.experience.rollout().rows,
                [&](int call) { rig.experience.act(call % rig.settings.rollout_steps, nullptr); });
}

void gradient(benchmark::State& state, const Config& config) {
  const Rig rig(config);
  time_recorded(state, rig.backend, "samples", static_cast<double>(rig.order.size()) / rig.minibatches(),
                [&](int call) { rig.compute_gradient(call); });
}

void optimizer(benchmark::State& state, const Config& config) {
  const Rig rig(config);
  rig.compute_gradient(0);
  const Buffer<float> parameters(rig.backend, rig.parameters);
  const Buffer<float> first(rig.backend, rig.parameters);
  const Buffer<float> second(rig.backend, rig.parameters);
  const Buffer<kernels::UpdateSums> sums(rig.backend, 1);
  const config::AdamSettings& adam = rig.settings.policies.front().adam;
  time_recorded(state, rig.backend, "parameters", rig.parameters, [&](int call) {
    rig.experience.network().optimize({rig.parameters, parameters.data(), rig.gradient.data(), first.data(),
                                       second.data(), adam.beta1, adam.beta2, adam.epsilon, adam.max_gradient_norm,
                                       rig.schedule.data(), call, sums.data()});
  });
}

/// A gradient, over all devices and ranks; on a lone device, over two of its shards.
void all_reduce(benchmark::State& state, const Config& config) {
  config::Settings settings = config::read_settings(config);
  Job job(settings, {Job::Scope::kTraining});
  const int size = kernels::NetworkShape(settings.policies.front().architecture).parameters + kernels::kLossTerms;
  std::vector<Buffer<float>> gradients(job.size());  // [shard][size]
  job.on_each_device([&](int index) { gradients[index] = {*job.device(index).backend, std::size_t{2} * size}; });
  const auto sum = [&](int index) {
    const Job::Device& device = job.device(index);
    float* own = gradients[index].data();
    for (int call = 0; call < kCallsPerReplay; ++call)
      device.reducer ? device.reducer->sum(own, size) : device.backend->add(own, own + size, size);
    device.backend->wait();
  };
  job.on_each_device(sum);
  while (state.KeepRunningBatch(kCallsPerReplay)) job.on_each_device(sum);
  state.counters["devices"] = job.size() * job.world_size();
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
