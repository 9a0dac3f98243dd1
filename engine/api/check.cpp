#include <fmt/format.h>
#include <shoal/check.h>

#include "engine/api/by_group.h"
#include "engine/base/hash.h"
#include "engine/sim/snapshot.h"
#include "engine/sim/state_auditor.h"
#include "kernels/device/cpu/cpu_queue.h"

namespace shoal {
namespace {

using engine::Snapshot;

constexpr int kAuditedAgents = 2048;     // auditing is some hundred times slower than stepping
constexpr double kCopiesInSnapshot = 3;  // each array is downloaded, and then widened to 32 bits

void play(engine::Shard& shard, int step) {
  for (int agent_set = 0; agent_set < std::ssize(shard.agent_sets()); ++agent_set)
    shard.act_uniformly(agent_set, step - 1);
  shard.step();
}

/// Has each script act in the shard, and under the auditor. Returns how their actions differ, if they do.
std::string check_scripts(const engine::Shard& shard, const engine::Shard& audited) {
  const EnvSpec& spec = shard.environment().spec;
  for (int index = 0; index < std::ssize(spec.scripts); ++index) {
    for (const int group : spec.scripts[index].groups) {
      const auto actions_in = [&](const engine::Shard& own) {
        own.act_by_script(group, {0, own.agent_sets()[group].agent_set.agents}, {index});
        return own.agent_sets()[group].actions.download(own.backend());
      };
      const std::vector<int> expected = actions_in(audited);
      if (!audited.environment().problems().empty()) return "";
      if (!std::ranges::equal(expected, std::span<const int>(actions_in(shard)).first(expected.size())))
        return fmt::format("the script {} acts otherwise", spec.scripts[index].name);
    }
  }
  return "";
}

std::string likely_causes(const engine::Shard& shard) {
  std::string always = "a phase must not set a variable that it captures, so keep such values in the state";
  if (shard.backend().is_gpu()) return "use shoal's math functions, and make one draw per statement; " + always;
  if (!shard.environment().kernels.is_lockstep) return always;
  return "in lockstep a true comparison is -1, both arms of ?: run, and no draw or write may depend on shoal::any; " +
         always;
}

/// Plays one shard on its device. Its first environments also run a step ahead under the auditor, which catches an
/// index out of range before it could crash the shard, and gives the bits that the shard must match.
void check_shard(const engine::Settings& settings, kernels::Backend backend, kernels::IndexRange envs, int steps,
                 std::span<std::uint64_t> hashes, std::vector<std::string>& problems) {
  const EnvSpec& spec = settings.environment->spec;
  const std::vector<engine::AgentSet> agent_sets = engine::agent_set_per_group(spec);
  const auto share = static_cast<int>(std::int64_t{kAuditedAgents / spec.agents} * envs.size() / settings.num_envs);
  const auto watched = engine::audited(settings.environment, engine::EmptyMasks::kReported);
  kernels::cpu::CpuQueue one_thread(1);
  engine::Shard audited(one_thread, watched, agent_sets,
                        {.envs = {envs.begin, envs.begin + std::clamp(share, 1, envs.size())}, .seed = settings.seed});
  problems = watched->problems();
  if (!problems.empty()) return;

  engine::Shard shard(backend, settings.environment, agent_sets, {.envs = envs, .seed = settings.seed});
  for (int step = 0;; play(shard, step)) {
    const Snapshot snapshot(shard);
    snapshot.add_to(hashes);
    if (const std::string fault = snapshot.find_not_finite(); !fault.empty()) {
      return problems.push_back(fmt::format("step {}, {}", step, fault));
    }
    std::string found = snapshot.find_difference(Snapshot(audited));
    if (found.empty() && step < steps) found = check_scripts(shard, audited);
    if (!found.empty()) {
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
  engine::Settings settings = engine::read_settings(config);
  engine::Job job(settings, {engine::Job::Scope::kProcess});
  plan_by_group(job, settings, kCopiesInSnapshot);
  CheckResult result;
  result.device = job.describe(settings.num_envs);
  result.steps = options.steps > 0 ? options.steps : 2 * std::min(settings.environment->spec.time_limit, 499) + 2;

  std::vector<std::uint64_t> hashes(settings.num_envs, engine::kEmptyHash);
  std::vector<std::vector<std::string>> problems(job.devices().size());
  job.collectives().on_each_device([&](int index) {
    for (const kernels::IndexRange envs : job.shards(index, settings.num_envs)) {
      if (problems[index].empty())
        check_shard(settings, job.devices()[index], envs, result.steps, hashes, problems[index]);
    }
  });
  for (const std::uint64_t hash : hashes) result.trajectory_hash = engine::mix(result.trajectory_hash, hash);
  for (const auto& found : problems) {
    if (result.problems.empty()) result.problems = found;
  }
  return result;
}

}  // namespace shoal
