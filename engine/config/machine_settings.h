// The keys that say where and how a run computes, and not what.
#pragma once

#include <shoal/config.h>

#include <chrono>

#include "config/section.h"
#include "cuda/cuda_backend.h"

namespace shoal::config {

struct MachineSettings {
  enum class Transport { kAuto, kMpi, kNccl, kNone };

  std::string device;
  std::optional<int> threads;
  bool pin_threads = false;
  kernels::cuda::Options cuda;
  Transport transport = Transport::kAuto;
  std::chrono::duration<double> timeout{};
};

/// These may differ between the ranks of a run, and do not follow it to another machine.
inline const std::vector<std::string> kLocalKeys{"device", "threads", "pin_threads", "cuda_graphs", "distributed"};

MachineSettings read_machine_settings(Section& root);
/// Ignores all other keys.
MachineSettings read_machine_settings(const Config& config);

}  // namespace shoal::config
