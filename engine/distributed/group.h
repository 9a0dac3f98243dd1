// How the ranks of a launch agree that they are one run, and on what will sum their gradients.
#pragma once

#include "config/settings.h"
#include "devices/place.h"
#include "distributed/world.h"

namespace shoal::distributed {

/// This process among the ranks.
struct Group {
  Placement placement;
  int rank = 0;
  int size = 1;
  int sharers = 1;             // ranks that use the memory of this one's GPU, or of this node
  std::string nccl_id = {};    // empty where sums go through MPI
  std::string transport = {};  // for people to read
};

/// Waits for all ranks. Where any has another config, or they have no way to sum, all throw.
Group form_group(const config::Settings& settings, const devices::Machine& machine, World& world);

/// The same check of the configs, for ranks that will not sum.
void expect_same_config(const config::Settings& settings, const devices::Machine& machine, World& world);

}  // namespace shoal::distributed
