// How the ranks of a launch agree that they are one run, and on what will sum their gradients.
#pragma once

#include "engine/cluster/world.h"
#include "engine/placement/place.h"
#include "engine/settings/settings.h"

namespace shoal::engine {

/// Queries the operating system, and unless `device` asks for the CPU also CUDA and NCCL.
Machine survey_machine(const std::string& device);

/// This process among the ranks.
struct Group {
  Placement placement;
  int rank = 0;
  int size = 1;
  int sharers = 1;             // how many ranks share this rank's GPU memory, or on the CPU its node
  std::string nccl_id = {};    // empty where sums go through MPI
  std::string transport = {};  // for people to read
};

/// Waits for all ranks. Every rank throws if their configs differ, or if they have no way to sum.
Group form_group(const Settings& settings, const Machine& machine, World& world);

/// The same check of the configs, for ranks that will not sum.
void expect_same_config(const Settings& settings, const Machine& machine, World& world);

}  // namespace shoal::engine
