// The `stages` of a config, which docs/economies.md describes.
#pragma once

#include <shoal/config.h>

#include <optional>

#include "engine/config/value.h"

namespace shoal::engine {

/// One entry of the list.
struct StageEntry {
  std::string name;
  std::optional<std::int64_t> env_steps;  // only the last stage may have none
  std::vector<Value> overrides;           // each with its dotted key
};

/// Percentages are of `budget`.
std::vector<StageEntry> stage_entries(const Value& tree, std::int64_t budget);

/// The sum of the stages' budgets, if each has one in env steps.
std::optional<std::int64_t> budget_of_stages(const Value& tree);

/// The config with a stage's overrides and budget, and without `stages`. The last stage takes what the others leave of
/// the run's `budget`.
Config config_of_stage(const Config& config, std::size_t stage, std::int64_t budget);

/// The entry as a resolved config holds it. `resolved` is the stage's own, in which paths are absolute.
Value resolved_entry(const StageEntry& entry, const Value& resolved);

/// Clears the keys of a policy that contradict the one about to be set, of those that `may_clear` accepts.
void clear_other_sources(const std::string& key, const Value& value, Value& tree, bool (*may_clear)(const Value&));

}  // namespace shoal::engine
