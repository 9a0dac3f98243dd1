#include "engine/placement/place.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "engine/base/scalars.h"
#include "engine/placement/machine_settings.h"

namespace shoal::engine {
namespace {

using Outcome = Placement::Outcome;

int default_threads(const Machine& machine) {
  const Cpus& cpus = machine.cpus;
  const std::optional<int> granted = parse_count(machine.variables.text("SLURM_CPUS_PER_TASK"));
  const bool has_grant = granted && machine.launch.kind == Launch::Kind::kSrun;
  const double pool = has_grant ? 1.0 * *granted * machine.launch.local_size : cpus.parent_cpu_count;
  const double share = std::min(pool, cpus.quota.value_or(pool)) / machine.launch.local_size;
  const auto usable = static_cast<int>(std::min(share, static_cast<double>(cpus.allowed.size())));
  const int threads = std::min(usable, cpus.most_threads.value_or(usable));
  const std::optional<int> asked = parse_count(split_list(machine.variables.text("OMP_NUM_THREADS")).front());
  return std::max(1, asked > 0 ? std::min(threads, *asked) : threads);
}

/// Why a GPU named in the request cannot be used, or empty.
std::string refusal(const Machine& machine, const Placement& placement, int ordinal) {
  const auto count = std::ssize(placement.reported);
  if (ordinal < count) {
    const std::string& reason = placement.reported[ordinal].left_out;
    return reason.empty() ? "" : fmt::format("cuda:{} is {}", ordinal, reason);
  }
  const char* mask = "CUDA_VISIBLE_DEVICES";
  return fmt::format("there is no cuda:{}, since CUDA reports {} GPU{}{}; use cuda:{}", ordinal, count,
                     count > 1 ? "s" : "",
                     machine.variables.has(mask) ? " and renumbers " + machine.variables.quote(mask) + " from 0" : "",
                     fmt::join(placement.visible_devices, ","));
}

/// Why one process cannot use all of those GPUs, or empty.
std::string why_not_together(const Machine& machine, const std::vector<int>& ordinals) {
  if (ordinals.size() == 1 || !machine.needs_nccl) return "";
  std::set<std::int64_t> cards;
  for (const int ordinal : ordinals) cards.insert(identify_gpu(machine, ordinal).card);
  return cards.size() < ordinals.size() ? "it refuses MIG slices of one card" : machine.nccl_problem;
}

struct Decision {
  Outcome outcome;
  std::string message;
  std::vector<int> devices = {};
};

Decision choose_gpus(const Machine& machine, const std::vector<int>& candidates, bool were_named,
                     std::vector<std::string>& notes) {
  const Launch& launch = machine.launch;
  const DeviceList list = DeviceList::of(candidates).value();
  if (launch.has_peers()) {
    const std::string gpus = fmt::format("{} GPU{}", list.size(), list.size() > 1 ? "s" : "");
    if (launch.local_size > list.size() && !machine.variables.has("SLURM_GPUS_PER_TASK")) {
      notes.push_back(fmt::format("{} ranks on this node see {}; ranks that share one need MPI, and are slower",
                                  launch.local_size, gpus));
    }
    const std::string reason = fmt::format("local rank {} takes its turn among {}", launch.local_rank, gpus);
    return {Outcome::kGpu, reason, {list.for_index(launch.local_rank)}};
  }
  if (const std::string problem = why_not_together(machine, candidates); !problem.empty()) {
    const std::string reason = "several GPUs need NCCL, but " + problem;
    if (were_named) return {Outcome::kUnavailable, reason};
    return {Outcome::kGpu, reason, {list.for_index(0)}};
  }
  return {Outcome::kGpu, were_named ? "the GPUs that were asked for" : "every GPU that this job may use", candidates};
}

/// May add to the placement's notes.
Decision decide(const Machine& machine, const std::string& device, Placement& placement) {
  Request request;
  try {
    request = parse_request(device);
  } catch (const ConfigError& error) {
    return {Outcome::kBadRequest, std::string("device ") + error.what()};
  }
  if (!machine.launch.problem.empty())
    return {Outcome::kUnavailable, machine.launch.problem + "; correct or unset the launcher's variables"};
  if (request.kind == Request::Kind::kCpu) return {Outcome::kCpu, "the CPU was asked for"};
  if (placement.visible_devices.empty()) {
    const std::string reason = why_no_gpu(machine, placement);
    if (request.kind == Request::Kind::kAuto) return {Outcome::kCpu, reason};
    return {Outcome::kUnavailable, reason + " (or use --device cpu)"};
  }
  for (const int ordinal : request.ordinals) {
    const std::string reason = refusal(machine, placement, ordinal);
    if (!reason.empty()) return {Outcome::kBadRequest, reason};
  }
  const bool were_named = !request.ordinals.empty();
  return choose_gpus(machine, were_named ? request.ordinals : placement.visible_devices, were_named, placement.notes);
}

}  // namespace

Placement place(const Machine& machine, const std::string& device, std::optional<int> threads) {
  Placement placement;
  placement.launcher = machine.launch.name;
  placement.rank = machine.launch.rank;
  placement.world_size = machine.launch.world_size;
  placement.local_rank = machine.launch.local_rank;
  placement.threads = threads.value_or(default_threads(machine));
  discover(machine, placement);
  if (machine.launch.size_unknown)
    placement.notes.emplace_back("the launcher does not say how many ranks there are; MPI will");
  const Decision decision = decide(machine, device, placement);
  placement.outcome = decision.outcome;
  placement.message = decision.message;
  placement.devices = decision.devices;
  for (const int ordinal : placement.visible_devices) {
    if (std::ranges::count(placement.devices, ordinal) == 0)
      placement.reported[ordinal].left_out = "usable, but not taken by this process";
  }
  return placement;
}

DeviceList devices_of(const Placement& placement) {
  if (placement.outcome == Outcome::kBadRequest) throw ConfigError(placement.message);
  if (placement.outcome == Outcome::kUnavailable) throw std::runtime_error(placement.message);
  return DeviceList::of(placement.devices).value_or(DeviceList::cpu());
}

std::vector<int> cpus_to_pin(const Machine& machine, int threads) {
  const std::vector<int>& allowed = machine.cpus.allowed;
  std::vector<int> cpus;
  for (std::size_t thread = 0; std::ssize(cpus) < threads; ++thread) {
    cpus.push_back(allowed[(static_cast<std::size_t>(machine.launch.local_rank) * threads + thread) % allowed.size()]);
  }
  return cpus;
}

}  // namespace shoal::engine
