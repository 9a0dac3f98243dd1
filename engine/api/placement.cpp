#include <shoal/detail/ranks.h>
#include <shoal/placement.h>

#include "engine/base/scalars.h"
#include "engine/cluster/group.h"
#include "engine/cluster/mpi.h"

namespace shoal {

Placement placement(const Config& config) {
  const engine::MachineSettings settings = engine::read_machine_settings(tree_of(config));
  Placement result = place(engine::survey_machine("auto"), settings.device, settings.threads);
  const engine::Value* key = tree_of(config).find("shards");
  const std::size_t shards = std::max(key != nullptr ? engine::parse_count(key->text).value_or(1 << 30) : 1 << 30, 1);
  for (; result.devices.size() > shards; result.devices.pop_back()) {
    result.reported[result.devices.back()].left_out = "usable, but there are too few shards";
  }
  if (engine::has_mpi_module()) {
    const std::string missing = why_mpi_is_missing(recognize_launch(engine::Variables::of_this_process()));
    if (!missing.empty()) result.notes.push_back("ranks cannot use mpirun, since " + missing);
  }
  return result;
}

int launch_rank() { return recognize_launch(engine::Variables::of_this_process()).rank; }

}  // namespace shoal
