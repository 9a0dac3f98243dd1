#pragma once

#include <optional>

#include "config/machine_settings.h"
#include "distributed/heartbeat.h"
#include "distributed/mpi.h"

namespace shoal::distributed {

/// The config's keys for the machine, with defaults in place of faulty ones. A rank needs them to report that fault.
config::MachineSettings readable_settings(Config config);

/// The ranks that a launcher has started, in touch through MPI or else through a folder; or this process alone.
/// Join it before anything that can be slow or fail, so that the other ranks hear of both.
class World {
 public:
  World(const config::MachineSettings& settings, const std::filesystem::path& meeting_folder);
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

  /// With what MPI adds to the launcher's variables. A process that runs alone is rank 0 of 1.
  const devices::Launch& launch() const { return launch_; }
  int rank() const { return launch_.rank; }
  int size() const { return launch_.world_size; }
  Heartbeat& heartbeat() { return *heartbeat_; }
  /// Null where the ranks do without, for the reason in `why_no_mpi`.
  MpiWorld* mpi() const { return mpi_.get(); }
  const std::string& why_no_mpi() const { return why_no_mpi_; }

  /// Throws because the ranks have neither MPI nor, for that reason, NCCL.
  [[noreturn]] void refuse(const std::string& why_no_nccl) const;

 private:
  std::string try_mpi(const config::MachineSettings& settings);
  void count_local_ranks();

  devices::Launch launch_;
  std::unique_ptr<MpiWorld> mpi_;
  std::string why_no_mpi_;
  std::optional<Heartbeat> heartbeat_;
};

}  // namespace shoal::distributed
