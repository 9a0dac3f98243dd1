#pragma once

#include <shoal/detail/env_entry.h>

#include <map>

#include "engine/config/section.h"

namespace shoal::engine {

/// A part of one environment's state.
struct Region {
  StateSpec spec;
  int offset;
  Lifetime lifetime;
  bool set_by_engine;
};

/// A compiled environment, constructed with a config's parameters. All batches of it share this.
struct Environment {
  /// The index in `spec.state`. Throws `std::invalid_argument` for an unknown name.
  int state_index(const std::string& name) const;

  const void* variant(int index) const {
    return static_cast<const std::byte*>(object.get()) + index * kernels.object_bytes;
  }
  int last_level() const { return shape.variants.count / shape.variants.draws - 1; }
  /// Of the parameters' schedules.
  int level_at(std::int64_t env_steps, std::int64_t budget) const {
    return std::min(static_cast<int>(levels.at(env_steps, budget)), last_level());
  }

  EnvSpec spec;
  std::vector<std::string> metric_names;  // as `spec` gives them
  detail::EnvKernels kernels{};
  detail::EnvHooks hooks;
  std::shared_ptr<const void> object;  // an array of `shape.variants.count`
  Schedule levels{{{0, 0}}};
  int shortest_time_limit = 0;  // of any variant; `spec` has the longest
  detail::SimShape shape;
  std::vector<int> constants;
  std::vector<int> state_offsets;                    // by `spec.state`
  std::vector<Region> regions;                       // all of the state, ascending
  std::map<std::string, std::uint64_t> file_hashes;  // of each file's numbers, by the key that names the file
  bool is_built_in = false;
  /// Returns the mistakes found so far. Set only for an `audited` environment.
  std::function<std::vector<std::string>()> problems;
};

/// Reads `name` and `plugin`, then the parameters that the environment declares. `budget` is the env steps that 100%
/// stands for in their schedules. Without it, each parameter has one value, which serves to describe the environment.
std::shared_ptr<const Environment> read_environment(Section& section, std::int64_t budget = 0);

/// Reads `start_states`: a JSON list of states, each an object with the same names of state as its keys.
void read_start_pool(Section& section, Environment& env);

}  // namespace shoal::engine
