#include "check/screening.h"

#include <fmt/format.h>

#include <chrono>

#include "check/state_auditor.h"
#include "cpu/cpu_backend.h"
#include "devices/request.h"
#include "run/hash.h"
#include "sim/shard.h"

namespace shoal::checking {
namespace {

using Checking = config::Settings::Checking;

constexpr std::chrono::milliseconds kScreeningTime{500};
constexpr int kMostSteps = 2002;

/// A few environments on one CPU thread, under seeded random actions.
class RandomPlay {
 public:
  explicit RandomPlay(const std::shared_ptr<const sim::Environment>& env)
      : shard_(*backend_, env, sim::team_per_group(env->spec), {.envs = {0, std::clamp(64 / env->spec.agents, 1, 8)}}) {
  }

  void step() {
    for (int team = 0; team < std::ssize(shard_.teams()); ++team) shard_.act_uniformly(team, steps_);
    shard_.step();
    ++steps_;
  }

  int steps() const { return steps_; }
  /// Enough for two episodes, where they are short.
  int wanted_steps() const { return 2 * std::min(shard_.environment().spec.time_limit, kMostSteps / 2 - 1) + 2; }
  const sim::Shard& shard() const { return shard_; }

 private:
  std::unique_ptr<kernels::Backend> backend_ = kernels::cpu::make_backend(1);
  sim::Shard shard_;
  int steps_ = 0;
};

void play_audited(const std::shared_ptr<const sim::Environment>& env) {
  const auto deadline = std::chrono::steady_clock::now() + kScreeningTime;
  const std::shared_ptr<const sim::Environment> watched = audited(env, EmptyMasks::kAllowed);
  RandomPlay play(watched);
  while (watched->problems().empty() && play.steps() < play.wanted_steps() &&
         std::chrono::steady_clock::now() < deadline) {
    play.step();
  }
  if (const std::vector<std::string> problems = watched->problems(); !problems.empty()) {
    throw std::runtime_error(
        fmt::format("{} has a mistake that random play finds: {}; `shoal check` lists them all, and train.check=never "
                    "trains regardless",
                    env->spec.name, problems.front()));
  }
}

}  // namespace

void screen_for_training(config::Settings& settings) {
  if (settings.checking == Checking::kAtStart && !settings.environment->is_built_in) play_audited(settings.environment);
  if (settings.checking != Checking::kAlways) return;
  if (devices::parse_request(settings.machine.device).kind == devices::Request::Kind::kCuda)
    throw ConfigError("train.check is always, which runs on the CPU; use --device cpu");
  settings.machine.device = "cpu";
  settings.environment = audited(settings.environment, EmptyMasks::kAllowed);
}

std::uint64_t hash_short_trajectory(const std::shared_ptr<const sim::Environment>& env) {
  constexpr std::int64_t kMostValues = 1 << 24;  // hashed; a time limit would make the hash depend on the machine
  RandomPlay play(env);
  std::uint64_t hash = run::kEmptyHash;
  for (std::int64_t values = 0; values < kMostValues && play.steps() < play.wanted_steps();) {
    play.step();
    for (const sim::TeamArrays& team : play.shard().teams()) {
      const auto add = [&]<class T>(const kernels::Buffer<T>& array) {
        hash = run::hash_values<T>({array.data(), array.size()}, hash);
        values += std::ssize(array);
      };
      add(team.observations);
      add(team.masks);
      add(team.rewards);
      add(team.outcomes);
    }
  }
  return hash;
}

}  // namespace shoal::checking
