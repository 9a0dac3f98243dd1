// Finding and opening GPUs. A build without CUDA has these functions too, and reports no GPU.
#pragma once

#include <optional>
#include <string>

#include "kernels/device/backend.h"

namespace shoal::kernels::cuda {

/// The device memory of a node in an instantiated graph. CUDA does not say; this is the estimate of NVIDIA's CUDASTF.
inline constexpr double kGraphNodeBytes = 10 << 10;

class LaunchGroup;

struct Options {
  bool bf16 = true;  // for matrix products, where the card has it
  bool graphs = true;
  std::optional<void*> stream = {};  // a cudaStream_t to borrow
  LaunchGroup* group = nullptr;      // that replays the queue's graphs
};

struct Gpu {
  std::string name;
  std::string uuid;
  std::size_t memory = 0;  // bytes
  int capability = 0;      // 86 for 8.6
  int multiprocessors = 0;
  std::int64_t pci_address = 0;  // orders the cards as nvidia-smi and SLURM count them
};

/// What the CUDA runtime says of this machine. Versions are CUDA's: 12060 for 12.6.
struct Report {
  enum class Status { kOk, kNotBuilt, kNoLibraries, kNoDriver, kOldDriver, kNoGpu, kFailed };

  Status status = Status::kNotBuilt;
  std::string error = {};  // the loader's words for kNoLibraries, and CUDA's for kFailed
  int driver_version = 0;
  int runtime_version = 0;
  std::string architectures = {};  // this build's, as CMake names them: "80-real 90"
  std::vector<Gpu> gpus = {};      // by ordinal
};

/// Makes no context on any GPU, and never throws. The functions below it need a GPU that it has reported.
Report probe();

std::size_t free_memory(int ordinal);

std::unique_ptr<Queue> open_queue(int ordinal, const Options& options);

/// What the module cuda_probe offers.
struct Probe {
  Report (*report)();
  std::size_t (*free_memory)(int ordinal);
};

}  // namespace shoal::kernels::cuda
