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

  EnvSpec spec;
  detail::EnvKernels kernels{};
  detail::DrawHook* draw = nullptr;
  std::shared_ptr<const void> object;
  detail::SimShape shape;
  std::vector<int> constants;
  std::vector<int> state_offsets;                    // by `spec.state`
  std::vector<Region> regions;                       // all of the state, ascending
  std::map<std::string, std::uint64_t> file_hashes;  // of each file's numbers, by the key that names the file
  bool is_built_in = false;
  /// Returns the mistakes found so far. Set only for an `audited` environment.
  std::function<std::vector<std::string>()> problems;
};

/// Reads `name` and `plugin`, then the parameters that the environment declares.
std::shared_ptr<const Environment> read_environment(Section& section);

/// Reads `start_states`: a JSON list of states, each an object with the same names of state as its keys.
void read_start_pool(Section& section, Environment& env, Setup& setup);

}  // namespace shoal::engine
