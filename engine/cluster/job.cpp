#include "engine/cluster/job.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/cluster/memory_plan.h"
#include "engine/cluster/nccl.h"

namespace shoal::engine {

Job::Job(const Settings& settings, const Options& options) : options_(options) {
  const MachineSettings& requested = settings.machine;
  std::shared_ptr<World>& world = options_.world;
  if (!world && options.scope >= Scope::kRanks) world = std::make_shared<World>(requested, ".");
  Machine machine = survey_machine(requested.device);
  machine.needs_nccl = options.scope == Scope::kTraining;
  if (world && world->size() > 1) {
    machine.launch = world->launch();
    group_ = form_group(settings, machine, *world);
  } else {
    group_.placement = place(machine, requested.device, requested.threads);
  }
  open_devices(settings, machine);
  if (devices_->size() > 1 && options.scope == Scope::kTraining) {
    group_.nccl_id = make_nccl_id();
    group_.transport = "NCCL";
  }
  collectives_.emplace(*devices_, group_, world.get());
}

void Job::open_devices(const Settings& settings, const Machine& machine) {
  const Scope scope = options_.scope;
  const DeviceList list = devices_of(group_.placement);
  if (list.for_index(0) != DeviceList::kCpu && settings.environment->kernels.cuda == nullptr) {
    throw ConfigError(
        fmt::format("the plug-in {} was built without CUDA; build it again with -DSHOAL_CUDA=ON and nvcc on PATH, or "
                    "use --device cpu",
                    settings.environment->spec.name));
  }
  const int most_envs = settings.num_envs > 0 ? settings.num_envs : kMaxEnvs;
  if (most_envs < group_.size) {
    throw ConfigError(
        fmt::format("num_envs is {}, over all ranks, and each of the {} needs one; raise it", most_envs, group_.size));
  }
  if (scope != Scope::kOneShard && settings.shards > most_envs) {
    throw ConfigError(
        fmt::format("shards is {}, and each needs one of the {} environments; lower it, or raise num_envs",
                    *settings.shards, most_envs));
  }
  sharding_.asked = scope == Scope::kOneShard ? 1 : settings.shards;
  const int count = std::min({list.size(), sharding_.asked.value_or(list.size()), most_envs});
  sharding_.devices = count * group_.size;

  kernels::cuda::Options cuda = settings.machine.cuda;
  if (scope == Scope::kTraining && group_.size > 1 && group_.nccl_id.empty()) cuda.graphs = false;
  const bool is_cpu = list.for_index(0) == DeviceList::kCpu;
  const int threads = group_.placement.threads;
  if (is_cpu && options_.sweep_runs == 0) reserve_threads(threads);
  devices_.emplace(list, count, DeviceSet::CpuOptions{threads, settings.machine.cpu_bf16}, cuda);
  if (settings.machine.pin_threads && is_cpu) pinning_.emplace(cpus_to_pin(machine, threads), machine.cpus.allowed);
}

std::string Job::describe(int num_envs) const {
  const Placement& placement = group_.placement;
  std::vector<int> ordinals(devices_->size());
  for (int index = 0; index < devices_->size(); ++index) ordinals[index] = (*devices_)[index].queue.ordinal();
  std::string text = ordinals[0] < 0
                         ? fmt::format("the CPU with {} thread{}", placement.threads, placement.threads > 1 ? "s" : "")
                         : fmt::format("cuda:{} ({})", fmt::join(ordinals, ","), placement.reported[ordinals[0]].name);
  if (pinning_) text += pinning_->succeeded() ? ", pinned" : ", which the system would not pin";
  if (group_.size > 1) text += fmt::format(", as rank {} of {}", rank(), group_.size);
  if (sharding_.count(num_envs) > 1) text += fmt::format(", in {} shards", sharding_.count(num_envs));
  if (!group_.transport.empty()) text += " joined by " + group_.transport;
  const bool leaves_gpus = placement.devices.size() < placement.visible_devices.size() && placement.launcher.empty();
  if (ordinals[0] < 0 || leaves_gpus) text += ": " + placement.message;
  for (const std::string& note : placement.notes) text += "\n  note: " + note;
  return text;
}

}  // namespace shoal::engine
