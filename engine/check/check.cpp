#include <fmt/format.h>
#include <shoal/check.h>

#include "check/snapshot.h"
#include "check/state_auditor.h"
#include "cpu/cpu_backend.h"
#include "run/hash.h"
#include "sim/by_group.h"

namespace shoal {
namespace {

using checking::Snapshot;

constexpr int kAuditedAgents = 2048;     // auditing is some hundred times slower than stepping
constexpr double kCopiesInSnapshot = 3;  // each array is downloaded, and then widened to 32 bits

void play(sim::Shard& shard, int step) {
  for (int team = 0; team < std::ssize(shard.teams()); ++team) shard.act_uniformly(team, step - 1);
  shard.step();
}

std::string likely_causes(const sim::Shard& shard) {
  std::string always = "a phase must not set a variable that it captures, so keep such values in the state";
  if (shard.backend().ordinal() >= 0) return "use shoal's math functions, and make one draw per statement; " + always;
  if (shard.environment().kernels.lanes == 1) return always;
  return "in lockstep a true comparison is -1, both arms of ?: run, and no draw or write may depend on shoal::any; " +
         always;
}

/// Plays one shard on its device, with its first environments a step ahead under the auditor. They stop it before
/// an index out of range could crash it, and give the bits that it must match.
void check_shard(const config::Settings& settings, kernels::Backend& backend, kernels::IndexRange envs, int steps,
                 std::span<std::uint64_t> hashes, std::vector<std::string>& problems) {
  const EnvSpec& spec = settings.environment->spec;
  const std::vector<sim::Team> teams = sim::team_per_group(spec);
  const auto share = static_cast<int>(std::int64_t{kAuditedAgents / spec.agents} * envs.size() / settings.num_envs);
  const auto watched = checking::audited(settings.environment, checking::EmptyMasks::kReported);
  const std::unique_ptr<kernels::Backend> one_thread = kernels::cpu::make_backend(1);
  sim::Shard audited(*one_thread, watched, teams,
                     {.envs = {envs.begin, envs.begin + std::clamp(share, 1, envs.size())}, .seed = settings.seed});
  problems = watched->problems();
  if (!problems.empty()) return;

  sim::Shard shard(backend, settings.environment, teams, {.envs = envs, .seed = settings.seed});
  for (int step = 0;; play(shard, step)) {
    const Snapshot snapshot(shard);
    snapshot.add_to(hashes);
    if (const std::string found = snapshot.find_not_finite(); !found.empty()) {
      return problems.push_back(fmt::format("step {}, {}", step, found));
    }
    if (const std::string found = snapshot.find_difference(Snapshot(audited)); !found.empty()) {
      return problems.push_back(
          fmt::format("step {}, {} on the CPU under the auditor; {}", step, found, likely_causes(shard)));
    }
    if (++step > steps) return;
    play(audited, step);
    problems = watched->problems();
    if (!problems.empty()) return;
  }
}

}  // namespace

CheckResult check(const Config& config, const CheckOptions& options) {
  if (options.steps < 0) throw ConfigError("steps must not be negative");
  config::Settings settings = config::read_settings(config);
  const auto footprint = [&](distributed::DryRun& device, const auto& shards, int /*num_envs*/) {
    sim::shards_by_group(settings, device, shards);
    device.add_host_copies(kCopiesInSnapshot * device.needs().buffers);
  };
  distributed::Job job(settings, {distributed::Job::Scope::kProcess, footprint});
  CheckResult result;
  result.device = job.description();
  result.steps = options.steps > 0 ? options.steps : 2 * std::min(settings.environment->spec.time_limit, 499) + 2;

  std::vector<std::uint64_t> hashes(settings.num_envs, run::kEmptyHash);
  std::vector<std::vector<std::string>> problems(job.size());
  job.on_each_device([&](int index) {
    const distributed::Job::Device& device = job.device(index);
    for (const kernels::IndexRange envs : device.shards) {
      if (problems[index].empty()) check_shard(settings, *device.backend, envs, result.steps, hashes, problems[index]);
    }
  });
  for (const std::uint64_t hash : hashes) result.trajectory_hash = run::mix(result.trajectory_hash, hash);
  for (const auto& found : problems) {
    if (result.problems.empty()) result.problems = found;
  }
  return result;
}

}  // namespace shoal
