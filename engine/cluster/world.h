#pragma once

#include <shoal/config.h>

#include <optional>

#include "engine/cluster/heartbeat.h"
#include "engine/cluster/mpi.h"
#include "engine/placement/machine_settings.h"

namespace shoal::engine {

/// The config's machine keys, with defaults in place of invalid values, so that a rank can still report the error.
MachineSettings readable_settings(Config config);

/// The ranks that a launcher has started, in touch through MPI or else through a folder; or this process alone.
/// Join it before anything that can be slow or fail, so that the other ranks hear of both.
class World {
 public:
  World(const MachineSettings& settings, const std::filesystem::path& meeting_folder);
  static std::shared_ptr<World> join(const Config& config, const std::filesystem::path& meeting_folder) {
    return std::make_shared<World>(readable_settings(config), meeting_folder);
  }

  /// Runs `work`. If that throws, the other ranks end with its message.
  template <class Work>
  auto guard(const Work& work) {
    try {
      return work();
    } catch (const std::exception& error) {
      heartbeat_->fail(error);
      throw;
    }
  }

  /// The launcher's variables, completed by MPI. A process that runs alone is rank 0 of 1.
  const Launch& launch() const { return launch_; }
  int rank() const { return launch_.rank; }
  int size() const { return launch_.world_size; }
  Heartbeat& heartbeat() { return *heartbeat_; }
  bool uses_mpi() const { return why_no_mpi_.empty(); }

  /// Throws an error that says why the ranks can use neither MPI nor NCCL.
  [[noreturn]] void refuse(const std::string& why_no_nccl) const;

 private:
  std::string try_mpi(const MachineSettings& settings);
  void count_local_ranks();

  Launch launch_;
  std::string why_no_mpi_ = "it runs alone";
  std::optional<Heartbeat> heartbeat_;
};

}  // namespace shoal::engine
