// The keys that say where and how a run computes, and not what it computes.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "engine/config/section.h"
#include "kernels/device/cuda/gpus.h"

namespace shoal::engine {

struct MachineSettings {
  enum class Transport { kAuto, kMpi, kNccl, kNone };

  std::string device;
  std::optional<int> threads;
  bool pin_threads = false;
  bool cpu_bf16 = true;  // where the processor has it
  kernels::cuda::Options cuda;
  Transport transport = Transport::kAuto;
  std::chrono::duration<double> timeout{};
};

/// The names of the top-level keys that are `Key::kLocal`.
const std::vector<std::string>& local_keys();

MachineSettings read_machine_settings(Section& root);
/// Reads only the `local_keys()` of a whole config, and ignores the rest.
MachineSettings read_machine_settings(const Value& config);

/// The `device` key.
struct Request {
  enum class Kind { kAuto, kCpu, kCuda };

  Kind kind = Kind::kAuto;
  std::vector<int> ordinals = {};  // none means every GPU that the job may use
};

/// Throws a ConfigError whose message continues the words "device ...".
Request parse_request(const std::string& text);

}  // namespace shoal::engine
