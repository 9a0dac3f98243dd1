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
// The rest is left to graphs, to kernels that load late, and on the CPU to the program itself.
constexpr double kUsableShare = 0.97;
constexpr double kAutomaticShare = 0.8;

std::string format_bytes(double bytes) {
  return bytes >= 10e9 ? fmt::format("{:.1f} GB", bytes / 1e9) : fmt::format("{:.0f} MB", std::ceil(bytes / 1e6));
}

Group find_group(const config::Settings& settings, devices::Machine& machine, const Job::Options& options) {
  const config::MachineSettings& wishes = settings.machine;
  const bool joins = options.scope >= Scope::kRanks && wishes.transport != config::MachineSettings::Transport::kNone;
  if (joins && machine.launch.has_peers() && machine.launch.problem.empty()) {
    return join_group(settings, machine, options.meeting_folder, options.problem);
  }
  if (options.problem) std::rethrow_exception(options.problem);
  if (options.scope != Scope::kTraining) machine.nccl_problem.clear();
  return {devices::place(machine, wishes.device, wishes.threads)};
}

}  // namespace

Job::Job(config::Settings& settings, const Options& options) {
  const bool wants_cpu = devices::parse_request(settings.machine.device).kind == devices::Request::Kind::kCpu;
  devices::Machine machine = devices::survey_machine(!wants_cpu);
  group_ = find_group(settings, machine, options);
  group_.sharers *= options.runs_per_device;
  open_devices(settings, machine, options.scope);
  connect(settings, options.scope);
  if (options.footprint) {
    fit_memory(settings, settings.num_envs > 0 ? settings.num_envs : envs_that_fill(settings, machine),
               options.footprint);
    for (int index = 0; index < size(); ++index)
      devices_[index].shards = sharding_.of_device(rank() + index, settings.num_envs);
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
  const int threads = group_.placement.threads;
  devices_.resize(count);
  crew_.emplace(count);
  on_each_device([&](int index) {
    const int ordinal = list.for_index(index);
    devices_[index].backend = ordinal == devices::DeviceList::kCpu ? kernels::cpu::make_backend(threads)
                                                                   : kernels::cuda::make_backend(ordinal, cuda);
  });
  if (settings.machine.pin_threads && first_backend().ordinal() < 0) {
    pinning_.emplace(devices::cpus_to_pin(machine, threads), machine.cpus.allowed);
  }
}

void Job::connect(const config::Settings& settings, Scope scope) {
  if (world_size() > 1) {
    gathered_ = {first_backend(), kMostGathered * world_size()};
    if (group_.nccl_id.empty()) {
      devices_.front().reducer = group_.mpi->make_reducer(first_backend());
      return;
    }
  } else if (size() > 1 && scope == Scope::kTraining) {
    group_.nccl_id = make_nccl_id();
    group_.transport = "NCCL";
  } else {
    return;
  }
  std::vector<std::unique_ptr<Reducer>> reducers(size());
  std::vector<kernels::Buffer<float>> probes(size());
  on_each_device([&](int index) {
    probes[index] = {*devices_[index].backend, 1};
    reducers[index] = make_nccl_reducer(*devices_[index].backend, {group_.nccl_id, rank() + index, sharding_.devices,
                                                                   settings.machine.timeout, world_size() > 1});
  });
  for (int index = 0; index < size(); ++index) devices_[index].reducer = std::move(reducers[index]);
  // NCCL connects and takes its memory on the first sum.
  on_each_device([&](int index) {
    devices_[index].reducer->sum(probes[index].data(), 1);
    devices_[index].backend->wait();
  });
}

int Job::envs_that_fill(const config::Settings& settings, const devices::Machine& machine) {
  const int ordinal = first_backend().ordinal();
  const int agents = ordinal < 0 ? group_.placement.threads * kAgentsPerCpuThread
                                 : machine.cuda.gpus[ordinal].multiprocessors * kAgentsPerMultiprocessor;
  const double each =
      std::ranges::min(gather({static_cast<double>(kernels::divide_up(agents, settings.environment->spec.agents))}));
  return static_cast<int>(std::min<double>(each * sharding_.devices, config::kMaxEnvs));
}

void Job::fit_memory(config::Settings& settings, int wanted, const Footprint& footprint) {
  struct Fit {
    double envs, needed, free, ordinal;
  };
  std::vector<Fit> fits(size());
  on_each_device([&](int index) {
    kernels::Backend& backend = *devices_[index].backend;

    const auto needed = [&](int envs) -> double {
      try {
        return static_cast<double>(bytes_needed(backend, footprint, sharding_.of_device(rank() + index, envs), envs));
      } catch (const sim::ShardTooLarge&) {
        return kInfinity;
      }
    };
    Fit& fit = fits[index];
    fit.needed = needed(wanted);  // first, since it starts the libraries that take memory of their own
    fit.ordinal = backend.ordinal();
    fit.free = static_cast<double>(backend.ordinal() < 0 ? devices::available_host_memory()
                                                         : kernels::cuda::free_memory(backend.ordinal())) /
               group_.sharers;
    const double usable = fit.free * (settings.num_envs > 0 ? kUsableShare : kAutomaticShare);
    fit.envs = fit.needed <= usable
                   ? wanted
                   : largest_that_fits(sharding_.devices, wanted, [&](int envs) { return needed(envs) <= usable; });
  });

  Fit worst = std::ranges::min(fits, {}, &Fit::envs);
  std::size_t worst_rank = 0;
  const std::vector<double> all = gather({worst.envs, worst.needed, worst.free, worst.ordinal});
  for (std::size_t i = 0; i < all.size(); i += 4) {
    if (i > 0 && all[i] >= worst.envs) continue;
    worst = {all[i], all[i + 1], all[i + 2], all[i + 3]};
    worst_rank = i / 4;
  }
  if (worst.envs == wanted || (settings.num_envs == 0 && worst.envs > 0)) {
    return settings.set_num_envs(static_cast<int>(worst.envs));
  }
  if (!std::isfinite(worst.needed)) {
    throw ConfigError(
        fmt::format("num_envs={} is more than a shard can index; raise shards, or lower train.rollout_steps; "
                    "num_envs={:.0f} would fit",
                    wanted, worst.envs));
  }
  throw ConfigError(fmt::format(
      "num_envs={} needs {} of memory on {}{}, where {} is free{}; {}", wanted, format_bytes(worst.needed),
      worst.ordinal < 0 ? "the CPU" : fmt::format("cuda:{}", worst.ordinal),
      world_size() > 1 ? fmt::format(" of rank {}", worst_rank) : "", format_bytes(worst.free),
      group_.sharers > 1 ? " for each process or run" : "",
      worst.envs > 0 ? fmt::format("num_envs={:.0f} would fit, and more with a lower train.rollout_steps", worst.envs)
                     : "no num_envs would fit, so lower train.rollout_steps, or the size of the environment, the "
                       "networks or a replay buffer"));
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
    if (reducer != nullptr) reducer->start();
    work(index);
    if (reducer != nullptr) reducer->finish();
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
