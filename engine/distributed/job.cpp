#include "distributed/job.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cpu/cpu_backend.h"
#include "devices/request.h"
#include "distributed/nccl.h"
#include "sim/shard.h"

namespace shoal::distributed {
namespace {

using Scope = Job::Scope;

constexpr int kAgentsPerMultiprocessor = 4096;  // twice the threads that one holds
constexpr int kAgentsPerCpuThread = 1024;
// The rest is left to kernels that load late, and on the CPU to the program itself.
constexpr double kUsableShare = 0.97;
constexpr double kAutomaticShare = 0.8;

}  // namespace

Job::Job(config::Settings& settings, const Options& options) : world_(options.world) {
  const config::MachineSettings& wishes = settings.machine;
  if (!world_ && options.scope >= Scope::kRanks) world_ = std::make_shared<World>(wishes, ".");
  devices::Machine machine =
      devices::survey_machine(devices::parse_request(wishes.device).kind != devices::Request::Kind::kCpu);
  machine.needs_nccl = options.scope == Scope::kTraining;
  if (world_ && world_->size() > 1) {
    machine.launch = world_->launch();
    group_ = form_group(settings, machine, *world_);
  } else {
    group_.placement = devices::place(machine, wishes.device, wishes.threads);
  }
  sharers_ = {.ranks = group_.sharers, .runs = options.sweep_runs, .threads = group_.placement.threads};
  open_devices(settings, machine, options.scope);
  connect(options.scope);
  if (options.footprint) {
    int num_envs = settings.num_envs > 0 ? settings.num_envs : envs_that_fill(settings, machine);
    num_envs = fit_memory(settings, num_envs, options.footprint);
    if (!group_.nccl_id.empty()) {
      rehearse_sums(measure(0, options.footprint, num_envs));
      num_envs = fit_memory(settings, num_envs, options.footprint);  // NCCL has taken its share by now
    }
    settings.set_num_envs(num_envs);
    for (int index = 0; index < size(); ++index) devices_[index].shards = sharding_.of_device(rank() + index, num_envs);
  }
  description_ = describe(options.footprint ? settings.num_envs : 1);
}

Job::~Job() {
  // NCCL's members within one process close together.
  if (crew_) crew_->run([&](int index) { devices_[index].reducer.reset(); }, [] {});
}

void Job::open_devices(const config::Settings& settings, const devices::Machine& machine, Scope scope) {
  const devices::DeviceList list = devices::devices_of(group_.placement);
  if (list.for_index(0) != devices::DeviceList::kCpu && settings.environment->kernels.cuda == nullptr) {
    throw ConfigError(
        fmt::format("the plug-in {} was built without CUDA; build it again with -DSHOAL_CUDA=ON and nvcc on PATH, or "
                    "use --device cpu",
                    settings.environment->spec.name));
  }
  const int most_envs = settings.num_envs > 0 ? settings.num_envs : config::kMaxEnvs;
  if (most_envs < world_size()) {
    throw ConfigError(
        fmt::format("num_envs is {}, over all ranks, and each of the {} needs one; raise it", most_envs, world_size()));
  }
  if (scope != Scope::kOneShard && settings.shards > most_envs) {
    throw ConfigError(
        fmt::format("shards is {}, and each needs one of the {} environments; lower it, or raise num_envs",
                    *settings.shards, most_envs));
  }
  sharding_.asked = scope == Scope::kOneShard ? 1 : settings.shards;
  const int count = std::min({list.size(), sharding_.asked.value_or(list.size()), most_envs});
  sharding_.devices = count * world_size();

  kernels::cuda::Options cuda = settings.machine.cuda;
  if (scope == Scope::kTraining && world_size() > 1 && group_.nccl_id.empty()) cuda.graphs = false;
  const bool is_cpu = list.for_index(0) == devices::DeviceList::kCpu;
  has_graphs_ = cuda.graphs && !is_cpu;
  const int threads = group_.placement.threads;
  if (is_cpu && sharers_.runs == 0) reserve_threads(threads);
  devices_.resize(count);
  crew_.emplace(count);
  on_each_device([&](int index) {
    devices_[index].backend =
        is_cpu ? kernels::cpu::make_backend(threads) : kernels::cuda::make_backend(list.for_index(index), cuda);
  });
  if (settings.machine.pin_threads && is_cpu) {
    pinning_.emplace(devices::cpus_to_pin(machine, threads), machine.cpus.allowed);
  }
}

void Job::connect(Scope scope) {
  if (world_size() > 1) {
    gathered_ = {first_backend(), kMostGathered * world_size()};
    if (group_.nccl_id.empty()) {
      devices_.front().reducer = world_->mpi()->make_reducer(first_backend(), world_->heartbeat());
      return;
    }
  } else if (size() > 1 && scope == Scope::kTraining) {
    group_.nccl_id = make_nccl_id();
    group_.transport = "NCCL";
  } else {
    return;
  }
  const auto lockstep = size() > 1 && !has_graphs_ ? std::make_shared<Lockstep>(size()) : nullptr;
  std::vector<std::unique_ptr<Reducer>> reducers(size());
  on_each_device([&](int index) {
    reducers[index] = make_nccl_reducer(*devices_[index].backend, {.id = group_.nccl_id,
                                                                   .rank = rank() + index,
                                                                   .size = sharding_.devices,
                                                                   .heartbeat = world_->heartbeat(),
                                                                   .lockstep = lockstep});
  });
  for (int index = 0; index < size(); ++index) devices_[index].reducer = std::move(reducers[index]);
  rehearse_sums({.float_sums = {1}});
}

/// NCCL picks an algorithm by the size of a sum, and connects and allocates for each algorithm on its first use.
void Job::rehearse_sums(const Needs& needs) {
  const auto rehearse = [&]<class T>(T, const std::set<int>& sizes) {
    if (sizes.empty()) return;
    // Allocating and freeing may synchronise a GPU, so all devices do them while no sum is under way.
    std::vector<kernels::Buffer<T>> values(size());
    on_each_device([&](int index) { values[index] = kernels::Buffer<T>(*devices_[index].backend, *sizes.rbegin()); });
    on_each_device([&](int index) {
      for (const int count : sizes) devices_[index].reducer->sum(values[index].data(), count);
      devices_[index].backend->wait();
    });
  };
  rehearse(float{}, needs.float_sums);
  rehearse(double{}, needs.double_sums);
}

int Job::envs_that_fill(const config::Settings& settings, const devices::Machine& machine) {
  const int ordinal = first_backend().ordinal();
  const int agents = ordinal < 0 ? group_.placement.threads * kAgentsPerCpuThread
                                 : machine.cuda.gpus[ordinal].multiprocessors * kAgentsPerMultiprocessor;
  const double each =
      std::ranges::min(gather({static_cast<double>(kernels::divide_up(agents, settings.environment->spec.agents))}));
  return static_cast<int>(std::min<double>(each * sharding_.devices, config::kMaxEnvs));
}

Needs Job::measure(int index, const Footprint& footprint, int num_envs) const {
  DryRun dry_run(*devices_[index].backend, has_graphs_, !group_.nccl_id.empty());
  try {
    footprint(dry_run, sharding_.of_device(rank() + index, num_envs), num_envs);
  } catch (const sim::ShardTooLarge&) {
    return {.buffers = kInfinity};
  }
  return dry_run.needs();
}

/// Among this process's devices, each of which may fill that share of its room.
Fit Job::tightest_fit(int wanted, double share, const Footprint& footprint) {
  std::vector<Fit> fits(size());
  on_each_device([&](int index) {
    const int ordinal = devices_[index].backend->ordinal();
    const Needs needs = measure(index, footprint, wanted);  // first, since it starts libraries that take memory too
    const Room room = find_room(ordinal, sharers_);
    const auto has_room = [&](int envs) {
      return (envs == wanted ? needs : measure(index, footprint, envs)).total() <= share * room.bytes;
    };
    fits[index] = {.envs = largest_that_fits(sharding_.devices, wanted, has_room),
                   .ordinal = ordinal,
                   .needed = needs.total(),
                   .graphs = needs.graphs,
                   .room = room};
  });
  return std::ranges::min(fits, {}, &Fit::envs);
}

/// Returns `wanted`, or for `num_envs: auto` as many of them as fit on every rank.
int Job::fit_memory(const config::Settings& settings, int wanted, const Footprint& footprint) {
  const bool is_automatic = settings.num_envs == 0;
  const std::vector<double> own =
      tightest_fit(wanted, is_automatic ? kAutomaticShare : kUsableShare, footprint).to_numbers();
  const std::vector<double> all = gather(own);
  std::vector<Fit> fits;  // by rank
  for (std::size_t i = 0; i < all.size(); i += own.size()) fits.push_back(Fit::from_numbers(std::span(all).subspan(i)));
  const auto worst = std::ranges::min_element(fits, {}, &Fit::envs);
  if (worst->envs == wanted || (is_automatic && worst->envs > 0)) return worst->envs;

  if (!std::isfinite(worst->needed)) {
    throw ConfigError(
        fmt::format("num_envs={} is more than a shard can index; raise shards, or lower train.rollout_steps; "
                    "num_envs={} would fit",
                    wanted, worst->envs));
  }
  throw ConfigError(fmt::format(
      "num_envs={} {}; {}", wanted,
      worst->describe_shortage(world_size() > 1 ? fmt::format(" of rank {}", worst - fits.begin()) : "",
                               sharers_.ranks > 1 || sharers_.runs > 1),
      worst->envs > 0 ? fmt::format("num_envs={} would fit, and more with a lower train.rollout_steps", worst->envs)
                      : "no num_envs would fit, so lower train.rollout_steps, or the size of the environment, the "
                        "networks or a replay buffer"));
}

int Job::envs_at_once(int wanted, const Footprint& footprint) {
  const int envs = tightest_fit(wanted, kAutomaticShare, footprint).envs;
  if (envs > 0) return envs;
  const Fit single = tightest_fit(1, kUsableShare, footprint);
  if (single.envs == 0) throw ConfigError("even one episode at a time " + single.describe_shortage("", false));
  return 1;
}

std::string Job::describe(int num_envs) const {
  const Placement& placement = group_.placement;
  std::vector<int> ordinals;
  for (const Device& device : devices_) ordinals.push_back(device.backend->ordinal());
  std::string text = ordinals[0] < 0
                         ? fmt::format("the CPU with {} thread{}", placement.threads, placement.threads > 1 ? "s" : "")
                         : fmt::format("cuda:{} ({})", fmt::join(ordinals, ","), placement.reported[ordinals[0]].name);
  if (pinning_) text += pinning_->succeeded() ? ", pinned" : ", which the system would not pin";
  if (world_size() > 1) text += fmt::format(", as rank {} of {}", rank(), world_size());
  if (sharding_.count(num_envs) > 1) text += fmt::format(", in {} shards", sharding_.count(num_envs));
  if (!group_.transport.empty()) text += " joined by " + group_.transport;
  const bool leaves_gpus = placement.devices.size() < placement.visible_devices.size() && placement.launcher.empty();
  if (ordinals[0] < 0 || leaves_gpus) text += ": " + placement.message;
  for (const std::string& note : placement.notes) text += "\n  note: " + note;
  return text;
}

void Job::on_each_device(const std::function<void(int)>& work) {
  const auto watched = [&](int index) {
    Reducer* reducer = devices_[index].reducer.get();
    reducer != nullptr ? reducer->supervise([&] { work(index); }) : work(index);
  };
  crew_->run(watched, [&] {
    for (const Device& device : devices_) {
      if (device.reducer) device.reducer->cancel();
    }
  });
}

std::vector<double> Job::gather(const std::vector<double>& own) {
  if (world_size() == 1) return own;
  std::vector<double> all(gathered_.size());  // zero but for our own, so that a sum gathers
  std::ranges::copy(own, &all[own.size() * rank()]);
  on_each_device([&](int) {
    gathered_.upload(first_backend(), all);
    devices_.front().reducer->sum(gathered_.data(), static_cast<int>(all.size()));
    all = gathered_.download(first_backend());
  });
  all.resize(own.size() * world_size());
  return all;
}

bool Job::any_rank(bool condition) { return std::ranges::max(gather({condition ? 1.0 : 0.0})) > 0; }

}  // namespace shoal::distributed
