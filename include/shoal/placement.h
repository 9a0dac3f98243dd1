// Which GPUs there are, which of them this job may use, and which this process takes.
#pragma once

#include <shoal/config.h>

#include <cstdint>
#include <vector>

namespace shoal {

struct Gpu {
  int ordinal = 0;  ///< As `cudaSetDevice` counts, after CUDA_VISIBLE_DEVICES.
  std::string name;
  std::string uuid;
  std::uint64_t memory_bytes = 0;
  int compute_capability = 0;  ///< 86 for 8.6.
  std::string left_out;        ///< Why this process does not take it, or empty.
};

struct Placement {
  enum class Outcome {
    kGpu,
    kCpu,
    kUnavailable,  ///< The machine or the launch cannot give what was asked for.
    kBadRequest,   ///< The `device` key is at fault.
  };

  Outcome outcome = Outcome::kCpu;
  std::string message;             ///< One sentence: why, and for a failure the fix.
  std::vector<std::string> notes;  ///< Anything else about the placement that may be unexpected.

  std::vector<Gpu> reported;         ///< Every GPU that CUDA reports.
  std::vector<int> visible_devices;  ///< The ordinals that this job may use.
  std::vector<int> devices;          ///< The ordinals that this process takes.

  std::string launcher;  ///< torchrun, openmpi, mpich, srun, pmi or pmix; empty where none was recognised.
  int rank = 0;
  int world_size = 1;
  int local_rank = 0;
  int threads = 1;
};

/// Explains where a config would run; only its keys for the machine matter. It initialises CUDA whatever the `device`,
/// but starts nothing on a GPU, waits for no other rank, and reports an unavailable device in `outcome`, without
/// throwing.
Placement placement(const Config& config = {});

/// This process's rank as its launcher gives it, or 0. It starts neither CUDA nor MPI.
int launch_rank();

}  // namespace shoal
