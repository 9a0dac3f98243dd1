#include "engine/cluster/memory_plan.h"

#include <fmt/format.h>
#include <shoal/error.h>

#include <cmath>

#include "kernels/device/cpu/thread_pool.h"

namespace shoal::engine {
namespace {

constexpr int kAgentsPerMultiprocessor = 4096;  // twice the threads that a multiprocessor holds
// A recurrent network learns from all the steps of many agents at once. With four minibatches, each is then one chunk.
constexpr int kRecurrentAgentsPerMultiprocessor = 128;
constexpr int kAgentsPerCpuThread = 1024;
// The rest is left to kernels that load late, and on the CPU to the program itself.
constexpr double kUsableShare = 0.97;
constexpr double kAutomaticShare = 0.8;
constexpr double kSundryBytes = 8 << 20;  // logs, the report and the like

std::string format_bytes(double bytes) {
  return bytes >= 10e9 ? fmt::format("{:.1f} GB", bytes / 1e9) : fmt::format("{:.0f} MB", std::ceil(bytes / 1e6));
}

/// The memory that is free for one job.
struct Room {
  double bytes = 0;
  bool is_ulimit = false;  // whether `ulimit`, and not free memory, sets the bound
};

/// How many environments one device has room for.
struct Fit {
  /// For summing over ranks.
  std::vector<double> to_numbers() const {
    return {1.0 * envs, 1.0 * ordinal, needed, graphs, room.bytes, room.is_ulimit ? 1.0 : 0.0};
  }

  static Fit from_numbers(std::span<const double> numbers) {
    return {.envs = static_cast<int>(numbers[0]),
            .ordinal = static_cast<int>(numbers[1]),
            .needed = numbers[2],
            .graphs = numbers[3],
            .room = {numbers[4], numbers[5] != 0}};
  }

  /// Such as "needs 900 MB of memory on cuda:0, where 800 MB is free".
  std::string describe_shortage(const std::string& owner, bool is_shared) const {
    std::string text =
        fmt::format("needs {} of memory on {}{}, where {} is free", format_bytes(needed),
                    ordinal < 0 ? "the CPU" : fmt::format("cuda:{}", ordinal), owner, format_bytes(room.bytes));
    if (room.is_ulimit) text += " under `ulimit -v` or `-d`";
    if (is_shared) text += " for each process or run";
    if (graphs > needed / 10)
      text += fmt::format(" (CUDA graphs take about {}, which cuda_graphs=false saves)", format_bytes(graphs));
    return text;
  }

  int envs = 0;
  int ordinal = 0;
  double needed = 0;  // bytes for all the wanted environments; infinite where a shard cannot index them
  double graphs = 0;  // the part of `needed` that CUDA graphs take
  Room room = {};
};

Room find_room(int ordinal, const Job& job) {
  const int runs = std::max(job.sweep_runs(), 1);
  if (ordinal >= 0) return {static_cast<double>(kernels::cuda::free_memory(ordinal)) / job.group().sharers / runs};
  const Room physical{available_host_memory() / job.group().sharers / runs};
  const std::optional<double> left = address_space_left();  // each rank has its own
  if (!left) return physical;
  // Twice, since glibc keeps the stacks of threads that have ended.
  const double threads = job.sweep_runs() > 0 ? 2 * job.group().placement.threads * thread_stack_bytes() : 0;
  const Room limited{std::max(*left / runs - threads - kSundryBytes, 0.0), /*is_ulimit=*/true};
  return limited.bytes < physical.bytes ? limited : physical;
}

/// The largest count in [least, most] that fits, or 0. `fits` holds up to some count, and not beyond.
int largest_that_fits(int least, int most, const std::function<bool(int)>& fits) {
  if (fits(most)) return most;
  if (!fits(least)) return 0;
  while (most - least > 1) {
    const int middle = least + (most - least) / 2;
    (fits(middle) ? least : most) = middle;
  }
  return least;
}

int envs_that_fill(Job& job, int agents_each, Work work) {
  const Placement& placement = job.group().placement;
  const int ordinal = job.first_backend().queue.ordinal();
  const int per_multiprocessor =
      work == Work::kSequences ? kRecurrentAgentsPerMultiprocessor : kAgentsPerMultiprocessor;
  const int agents = ordinal < 0 ? placement.threads * kAgentsPerCpuThread
                                 : kernels::cuda::probe().gpus[ordinal].multiprocessors * per_multiprocessor;
  const double each =
      std::ranges::min(job.collectives().gather({static_cast<double>(kernels::divide_up(agents, agents_each))}));
  return static_cast<int>(std::min<double>(each * job.device_count(), kMaxEnvs));
}

Needs measure(Job& job, int device, const Footprint& footprint, int num_envs) {
  DryRun dry_run(job.devices()[device].queue, job.devices().has_graphs(), !job.group().nccl_id.empty());
  try {
    footprint(dry_run, job.shards(device, num_envs), num_envs);
  } catch (const ShardTooLarge&) {
    return {.buffers = kInfinity};
  }
  return dry_run.needs();
}

/// The fit of the device that has room for the fewest environments, if each may fill `share` of its free memory.
Fit tightest_fit(Job& job, int wanted, double share, const Footprint& footprint) {
  std::vector<Fit> fits(job.devices().size());
  job.collectives().on_each_device([&](int index) {
    const int ordinal = job.devices()[index].queue.ordinal();
    const Needs needs =
        measure(job, index, footprint, wanted);  // first, since it starts libraries that take memory too
    const Room room = find_room(ordinal, job);
    const auto has_room = [&](int envs) {
      return (envs == wanted ? needs : measure(job, index, footprint, envs)).total() <= share * room.bytes;
    };
    fits[index] = {.envs = largest_that_fits(job.device_count(), wanted, has_room),
                   .ordinal = ordinal,
                   .needed = needs.total(),
                   .graphs = needs.graphs,
                   .room = room};
  });
  return std::ranges::min(fits, {}, &Fit::envs);
}

/// Returns `wanted`, or for `num_envs: auto` as many of them as fit on every rank.
int fit_memory(Job& job, const Settings& settings, int wanted, const Footprint& footprint) {
  const bool is_automatic = settings.num_envs == 0;
  const std::vector<double> own =
      tightest_fit(job, wanted, is_automatic ? kAutomaticShare : kUsableShare, footprint).to_numbers();
  const std::vector<double> all = job.collectives().gather(own);
  std::vector<Fit> fits;  // by rank
  for (std::size_t i = 0; i < all.size(); i += own.size()) fits.push_back(Fit::from_numbers(std::span(all).subspan(i)));
  const auto worst = std::ranges::min_element(fits, {}, &Fit::envs);
  if (worst->envs == wanted || (is_automatic && worst->envs > 0)) return worst->envs;

  if (!std::isfinite(worst->needed)) {
    throw ConfigError(fmt::format(
        "num_envs={} is more than a shard can index; raise shards, or lower train.rollout_steps; {}", wanted,
        worst->envs > 0 ? fmt::format("num_envs={} would fit", worst->envs) : "no num_envs would fit"));
  }
  throw ConfigError(fmt::format(
      "num_envs={} {}; {}", wanted,
      worst->describe_shortage(job.group().size > 1 ? fmt::format(" of rank {}", worst - fits.begin()) : "",
                               job.group().sharers > 1 || job.sweep_runs() > 1),
      worst->envs > 0 ? fmt::format("num_envs={} would fit, and more with a lower train.rollout_steps", worst->envs)
                      : "no num_envs would fit, so lower train.rollout_steps, or the size of the environment, the "
                        "networks or a replay buffer"));
}

}  // namespace

int plan_envs(Job& job, const Settings& settings, const Footprint& footprint, Work work) {
  const int wanted =
      settings.num_envs > 0 ? settings.num_envs : envs_that_fill(job, settings.environment->spec.agents, work);
  const int num_envs = fit_memory(job, settings, wanted, footprint);
  if (job.group().nccl_id.empty()) return num_envs;
  job.collectives().warm_up(measure(job, 0, footprint, num_envs).sums);
  return fit_memory(job, settings, num_envs, footprint);  // NCCL has taken its share by now
}

int envs_at_once(Job& job, int wanted, const Footprint& footprint) {
  const int envs = tightest_fit(job, wanted, kAutomaticShare, footprint).envs;
  if (envs > 0) return envs;
  const Fit single = tightest_fit(job, 1, kUsableShare, footprint);
  if (single.envs == 0) throw ConfigError("even one episode at a time " + single.describe_shortage("", false));
  return 1;
}

void reserve_threads(int threads) {
  const std::optional<double> left = address_space_left();
  if (!left) return;
  const double stacks = (threads - 1) * thread_stack_bytes();
  if (stacks > *left) {
    throw ConfigError(
        fmt::format("{} threads need {} for their stacks, where `ulimit -v` or `-d` leaves {}; lower threads", threads,
                    format_bytes(stacks), format_bytes(*left)));
  }
  kernels::cpu::with_threads(threads, [] {});
}

}  // namespace shoal::engine
