// Runs an environment's constructor, checks what it declares, and lays out its state.
#pragma once

#include "engine/sim/environment.h"
#include "engine/sim/variation.h"

namespace shoal::engine {

/// What the constructions of an environment's variants share.
struct Construction {
  Variation variation;
  ParameterValues values = {};  // of the parameters that vary. The first construction fills it in.
  std::map<std::string, NumberTable> matrices = {};
  std::vector<int> constants = {};
  std::vector<Table<int>> latest_tables = {};  // which the next construction uses too, where it has the same numbers
};

/// Its `constants` are left in the construction.
Environment construct(const detail::EnvEntry& entry, Section& section, Construction& construction);

}  // namespace shoal::engine
