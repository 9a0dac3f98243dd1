#include "engine/train/screening.h"

#include <fmt/format.h>

#include <chrono>

#include "engine/base/hash.h"
#include "engine/placement/machine_settings.h"
#include "engine/sim/shard.h"
#include "engine/sim/state_auditor.h"
#include "kernels/device/cpu/cpu_queue.h"

namespace shoal::engine {
namespace {

using Checking = Settings::Checking;

constexpr std::chrono::milliseconds kScreeningTime{500};
constexpr const char* kTrajectory = "trajectory";

/// A few environments on one CPU thread, under seeded random actions.
class RandomPlay {
 public:
  explicit RandomPlay(const std::shared_ptr<const Environment>& env, int most_envs = 8)
      : shard_(queue_, env, agent_set_per_group(env->spec),
               {.envs = {0, std::clamp(64 / env->spec.agents, 1, most_envs)}}) {}

  void step() {
    for (int agent_set = 0; agent_set < std::ssize(shard_.agent_sets()); ++agent_set)
      shard_.act_uniformly(agent_set, steps_);
    shard_.step();
    ++steps_;
  }

  /// The next `step` replaces their actions.
  void try_scripts() const {
    const EnvSpec& spec = shard_.environment().spec;
    for (int index = 0; index < std::ssize(spec.scripts); ++index) {
      for (const int group : spec.scripts[index].groups)
        shard_.act_by_script(group, {0, shard_.agent_sets()[group].agent_set.agents}, {index});
    }
  }

  int steps() const { return steps_; }
  bool has_played_twice() const { return steps_ / 2 > shard_.environment().spec.time_limit; }
  const Shard& shard() const { return shard_; }

 private:
  kernels::cpu::CpuQueue queue_{1};
  Shard shard_;
  int steps_ = 0;
};

void play_audited(const std::shared_ptr<const Environment>& env) {
  const auto deadline = std::chrono::steady_clock::now() + kScreeningTime;
  const std::shared_ptr<const Environment> watched = audited(env, EmptyMasks::kAllowed);
  RandomPlay play(watched);
  while (watched->problems().empty() && !play.has_played_twice() && std::chrono::steady_clock::now() < deadline) {
    play.try_scripts();
    play.step();
  }
  if (const std::vector<std::string> problems = watched->problems(); !problems.empty()) {
    throw std::runtime_error(fmt::format(
        "{} has a mistake that random play finds: {}; `shoal check --steps {}` lists them all, and train.check=never "
        "goes on regardless",
        env->spec.name, problems.front(), play.steps() + 1));
  }
}

/// An environment trusts its state, so a start state with a value out of range would make it index out of bounds.
void play_start_states(const std::shared_ptr<const Environment>& env) {
  constexpr int kStepsInAll = 1000;
  const auto deadline = std::chrono::steady_clock::now() + 4 * kScreeningTime;
  const auto has_time = [&] { return std::chrono::steady_clock::now() < deadline; };
  const detail::StartPool& pool = env->shape.pool;
  const auto watched = std::make_shared<Environment>(*audited(env, EmptyMasks::kAllowed));
  watched->shape.pool.states = 1;
  for (int state = 0; state < pool.states && has_time(); ++state) {
    watched->shape.pool.values = {pool.values.offset + state * pool.words, pool.words};
    RandomPlay play(watched, 1);
    while (watched->problems().empty() && play.steps() <= kStepsInAll / pool.states && has_time()) play.step();
    if (const std::vector<std::string> problems = watched->problems(); !problems.empty()) {
      throw ConfigError(fmt::format("state {} of env.start_states is not one that {} can play from; correct it: {}",
                                    state, env->spec.name, problems.front()));
    }
  }
}

/// Hashes the observations, rewards, endings and metrics of a few random episodes on the CPU. It leaves out the state,
/// whose layout may change without changing the game.
std::uint64_t hash_short_trajectory(const std::shared_ptr<const Environment>& env) {
  constexpr std::int64_t kMostValues = 1 << 24;  // to hash; a deadline would make the hash depend on the machine
  constexpr int kMostSteps = 2002;
  RandomPlay play(env);
  std::uint64_t hash = kEmptyHash;
  std::int64_t values = 0;
  const auto add_values = [&]<class T>(std::span<const T> array) {
    hash = hash_values<T>(array, hash);
    values += std::ssize(array);
  };
  const auto add = [&]<class T>(const kernels::Buffer<T>& array) {
    add_values(std::span<const T>(array.data(), array.size()));
  };
  while (values < kMostValues && play.steps() < kMostSteps && !play.has_played_twice()) {
    play.step();
    add(play.shard().metrics());
    add(play.shard().global_state());
    for (const AgentArrays& agent_set : play.shard().agent_sets()) {
      const std::vector<float> observations = agent_set.download_observations(play.shard().backend());
      add_values(std::span(observations));
      std::fill_n(agent_set.masks.data() + agent_set.masks.size() / 2, agent_set.masks.size() / 2, 0);
      add(agent_set.masks);  // without the final masks, which the hashes in stored checkpoints leave out
      add(agent_set.rewards);
      add(agent_set.outcomes);
      if (agent_set.agent_set.takes_turns) add(agent_set.deciding);
      if (agent_set.agent_set.has_shaped_rewards) add(agent_set.shaped_rewards);
    }
  }
  return hash;
}

}  // namespace

void screen(const Settings& settings) {
  if (settings.checking == Checking::kNever) return;
  const auto play = [](const std::shared_ptr<const Environment>& env) {
    if (!env->is_built_in)
      play_audited(env);
    else if (env->shape.pool.states > 0)
      play_start_states(env);
  };
  play(settings.environment);
  for (const TrainingStage& stage : settings.stages) {
    if (stage.changes_env) play(stage.settings.environment);
  }
}

void screen_for_training(Settings& settings) {
  if (settings.checking != Checking::kAlways) return screen(settings);
  if (parse_request(settings.machine.device).kind == Request::Kind::kCuda)
    throw ConfigError("train.check is always, which runs on the CPU; use --device cpu");
  settings.machine.device = "cpu";
  settings.environment = audited(settings.environment, EmptyMasks::kAllowed);
  for (TrainingStage& stage : settings.stages)
    stage.settings.environment = audited(stage.settings.environment, EmptyMasks::kAllowed);
}

Fingerprints fingerprints_of(const Settings& settings) {
  Fingerprints fingerprints;
  const auto add = [&](const std::string& key, std::uint64_t hash) {
    fingerprints[key] = fmt::format("{:016x}", hash);
  };
  for (const auto& [name, hash] : settings.environment->file_hashes) add("env." + name, hash);
  for (int number = 1; const TrainingStage& stage : settings.stages) {
    for (const auto& [name, hash] : stage.settings.environment->file_hashes) {
      if (stage.changes_env) add(fmt::format("stages.{}.env.{}", number, name), hash);
    }
    ++number;
  }
  if (!settings.environment->is_built_in) add(kTrajectory, hash_short_trajectory(settings.environment));
  return fingerprints;
}

std::string describe_changes(const Fingerprints& before, const Fingerprints& now) {
  for (const auto& [key, hash] : before) {  // tables sort first, and would change the trajectory too
    if (!now.contains(key) || now.at(key) == hash) continue;
    return key == kTrajectory ? "the environment's code (env.plugin) has changed the way that it plays"
                              : fmt::format("the numbers in {} have changed", key);
  }
  return "";
}

}  // namespace shoal::engine
