// How the processes of a launch find each other, and agree that they are one run.
#pragma once

#include <exception>
#include <filesystem>

#include "config/settings.h"
#include "devices/place.h"
#include "distributed/mpi.h"

namespace shoal::distributed {

/// This process among the ranks.
struct Group {
  Placement placement;
  int rank = 0;
  int size = 1;
  int sharers = 1;  // ranks that use this one's GPU, or this node's memory
  std::unique_ptr<MpiWorld> mpi = {};
  std::string nccl_id = {};    // empty where sums go through MPI
  std::string transport = {};  // for people to read
};

/// Waits for all ranks. Where any has a `problem`, cannot be placed or has another config, all throw. `machine` learns
/// from MPI what the launcher left unsaid.
Group join_group(const config::Settings& settings, devices::Machine& machine,
                 const std::filesystem::path& meeting_folder, const std::exception_ptr& problem);

/// The same checks, through the folder alone, for ranks that will not talk again.
void meet_once(const config::Settings& settings, const devices::Machine& machine,
               const std::filesystem::path& meeting_folder, const std::exception_ptr& problem);

}  // namespace shoal::distributed
