#include "engine/cluster/world.h"

#include <fmt/format.h>

#include <algorithm>

namespace shoal::engine {

using Transport = MachineSettings::Transport;

MachineSettings readable_settings(Config config) {
  for (const std::string& key : local_keys()) {
    try {
      return read_machine_settings(tree_of(config));
    } catch (const ConfigError&) {  // the error recurs when the whole config is read
      config.set(key, "null");
    }
  }
  return read_machine_settings(tree_of(config));
}

World::World(const MachineSettings& settings, const std::filesystem::path& meeting_folder)
    : launch_(recognize_launch(Variables::of_this_process())) {
  if (settings.transport == Transport::kNone || !launch_.has_peers() || !launch_.problem.empty()) {
    launch_ = {};
    heartbeat_.emplace(nullptr, launch_, settings.timeout);
    return;
  }
  const bool lacks_local_ranks = launch_.size_unknown || launch_.kind == Launch::Kind::kPmi;
  why_no_mpi_ = try_mpi(settings);
  if (launch_.size_unknown) refuse("only MPI can count them");
  static std::atomic<int> meetings = 0;  // the ranks make the same calls, so they count alike
  heartbeat_.emplace(uses_mpi() ? open_mpi_channel() : open_folder_channel(meeting_folder, launch_, meetings++),
                     launch_, settings.timeout);
  if (uses_mpi() && lacks_local_ranks) count_local_ranks();
}

void World::refuse(const std::string& why_no_nccl) const {
  throw std::runtime_error(fmt::format(
      "{} started {} ranks, which cannot form a group: {}, and {}; to run alone, set distributed.transport=none",
      launch_.name, launch_.world_size, why_no_mpi_, why_no_nccl));
}

/// Joins MPI's world. Returns the reason if it cannot, and otherwise "".
std::string World::try_mpi(const MachineSettings& settings) {
  if (settings.transport == Transport::kNccl) return "distributed.transport is nccl";
  if (std::string problem = mpi_problem(launch_); !problem.empty()) return problem;
  const MpiRank mpi = join_mpi(settings.timeout);
  if (!launch_.size_unknown && mpi.size != launch_.world_size)
    return fmt::format("MPI counts {} (use the launcher of the MPI that shoal was built with)", mpi.size);
  launch_.rank = mpi.rank;
  launch_.world_size = mpi.size;
  launch_.size_unknown = false;
  return "";
}

void World::count_local_ranks() {
  const std::string own = host_name();
  const std::vector<std::string> hosts = heartbeat_->exchange(own);
  launch_.local_rank = static_cast<int>(std::count(hosts.begin(), hosts.begin() + rank(), own));
  launch_.local_size = static_cast<int>(std::ranges::count(hosts, own));
}

}  // namespace shoal::engine
