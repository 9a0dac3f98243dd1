#include <fmt/format.h>
#include <shoal/check.h>

#include <cmath>

#include "run/hash.h"
#include "sim/by_group.h"

namespace shoal {
namespace {

constexpr std::size_t kMostProblems = 10;

using run::mix;

/// Keeps a hash for each environment, so that the whole does not depend on how they are sharded.
class Inspector {
 public:
  Inspector(const sim::Shard& shard, std::vector<std::string>& problems)
      : shard_(shard), problems_(problems), hashes_(shard.envs().size(), run::kEmptyHash) {}

  const std::vector<std::uint64_t>& hashes() const { return hashes_; }

  void inspect(int step) {
    kernels::Backend& backend = shard_.backend();
    const EnvSpec& spec = shard_.environment().spec;
    step_ = step;
    for (const sim::TeamArrays& arrays : shard_.teams()) {
      const std::string& group = spec.groups[arrays.team.groups.front()].name;
      absorb(arrays.actions.download(backend), "");
      absorb(arrays.rewards.download(backend), "the rewards of " + group);
      absorb(arrays.outcomes.download(backend), "");
      absorb_frames(arrays.observations.download(backend), "observations of " + group);
      absorb_frames(arrays.active.download(backend), "");
      absorb_frames(arrays.masks.download(backend), "");
    }
    absorb(shard_.terminated().download(backend), "");
    absorb(shard_.truncated().download(backend), "");
    absorb_frames(shard_.global_state().download(backend), "global state");
    const std::vector<int> state = shard_.download_state();
    for (int index = 0; index < std::ssize(spec.state); ++index) {
      const std::vector<int> words = shard_.read_state(state, index);
      if (spec.state[index].is_integer) {
        absorb(words, "");
        continue;
      }
      std::vector<float> values(words.size());
      std::ranges::transform(words, values.begin(), detail::bit_cast<float, int>);
      absorb(values, "the state " + spec.state[index].name);
    }
  }

 private:
  /// `values` is [env][...].
  template <class Values>
  void absorb(const Values& values, const std::string& name) {
    const std::size_t size = values.size() / hashes_.size();
    for (std::size_t env = 0; env < hashes_.size(); ++env) {
      for (std::size_t i = 0; i < size; ++i) {
        const auto value = values[env * size + i];
        if constexpr (std::is_floating_point_v<decltype(value)>) {
          hashes_[env] = mix(hashes_[env], detail::bit_cast<std::uint32_t>(value));
          if (std::isfinite(value) || problems_.size() >= kMostProblems) continue;
          problems_.push_back(fmt::format("step {}, environment {}: value {} of {} is {}", step_,
                                          shard_.envs().begin + env, i, name, value));
        } else {
          hashes_[env] = mix(hashes_[env], static_cast<std::uint32_t>(value));
        }
      }
    }
  }

  template <class T>
  void absorb_frames(const std::vector<T>& frames, const std::string& name) {
    absorb(std::span(frames).first(frames.size() / 2), "the " + name);
    absorb(std::span(frames).last(frames.size() / 2), "the final " + name);
  }

  const sim::Shard& shard_;
  std::vector<std::string>& problems_;
  std::vector<std::uint64_t> hashes_;
  int step_ = 0;
};

}  // namespace

CheckResult check(const Config& config, const CheckOptions& options) {
  if (options.steps < 0) throw ConfigError("steps must not be negative");
  config::Settings settings = config::read_settings(config);
  const EnvSpec& spec = settings.environment->spec;
  distributed::Job job(settings, {distributed::Job::Scope::kProcess, sim::footprint_by_group(settings)});
  CheckResult result;
  result.device = job.description();
  result.steps = options.steps > 0 ? options.steps : 2 * std::min(spec.time_limit, 499) + 2;

  std::vector<std::uint64_t> hashes(settings.num_envs);
  std::vector<std::vector<std::string>> problems(job.size());
  job.on_each_device([&](int index) {
    for (sim::Shard& shard : sim::shards_by_group(settings, *job.device(index).backend, job.device(index).shards)) {
      Inspector inspector(shard, problems[index]);
      inspector.inspect(0);
      for (int step = 1; step <= result.steps && problems[index].empty(); ++step) {
        for (int team = 0; team < std::ssize(spec.groups); ++team) shard.act_uniformly(team, step - 1);
        shard.step();
        inspector.inspect(step);
      }
      std::ranges::copy(inspector.hashes(), &hashes[shard.envs().begin]);
    }
  });
  for (const std::uint64_t hash : hashes) result.trajectory_hash = mix(result.trajectory_hash, hash);
  for (const auto& found : problems) result.problems.insert(result.problems.end(), found.begin(), found.end());
  return result;
}

}  // namespace shoal
