#pragma once

#include "engine/sim/shard.h"

namespace shoal::engine {

/// Everything that a shard shows after a step, on the host, in a layout that no back end affects.
class Snapshot {
 public:
  explicit Snapshot(const Shard& shard);

  /// Mixes each environment's words into its own hash, so that the whole does not depend on the sharding.
  void add_to(std::span<std::uint64_t> hashes) const;
  /// Each describes the first such value that it finds, or returns "". `other` must start at the same environment.
  std::string find_not_finite() const;
  std::string find_difference(const Snapshot& other) const;

 private:
  /// [env][owner][width] words.
  struct Column {
    std::string name;
    bool is_real;
    std::vector<int> words;
    std::vector<int> agents;  // the owners; empty for values that do not belong to agents
  };

  template <class T>
  void add(const std::string& name, std::span<const T> values, const std::vector<int>& agents = {});
  template <class T>
  void add_moments(const std::string& name, const std::vector<T>& values, const std::vector<int>& agents = {});
  std::string describe(const Column& column, std::size_t position) const;

  kernels::IndexRange envs_;
  std::vector<Column> columns_;
};

}  // namespace shoal::engine
