#include "engine/placement/discovery.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <sstream>

#include "engine/base/scalars.h"
#include "engine/base/wording.h"

namespace shoal::engine {
namespace {

using Status = kernels::cuda::Report::Status;

constexpr int kOldestCapability = 75;
constexpr const char* kMask = "CUDA_VISIBLE_DEVICES";
constexpr const char* kContainerMask = "NVIDIA_VISIBLE_DEVICES";

std::string dotted(int capability) { return fmt::format("{}.{}", capability / 10, capability % 10); }
std::string cuda_version(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

/// The variable that lists the GPUs that SLURM granted on this node, or empty. A step inherits SLURM_JOB_GPUS, which is
/// right only for the job's first node.
std::string grant_variable(const Variables& variables) {
  if (variables.has("SLURM_STEP_GPUS") && !is_batch_script(variables)) return "SLURM_STEP_GPUS";
  const bool on_first_node = parse_count(variables.text("SLURM_NODEID")).value_or(0) == 0;
  return variables.has("SLURM_JOB_GPUS") && on_first_node ? "SLURM_JOB_GPUS" : "";
}

/// Leaves out the GPUs that SLURM did not grant, counting by position on the PCI bus. Does nothing where
/// CUDA_VISIBLE_DEVICES or a device cgroup has already applied the grant, and renumbered the GPUs.
void apply_grant(const Machine& machine, Placement& placement) {
  const Variables& variables = machine.variables;
  const std::vector<kernels::cuda::Gpu>& gpus = machine.cuda.gpus;
  const std::string name = grant_variable(variables);
  if (variables.has(kMask) || gpus.empty()) return;
  if (name.empty()) {
    if (variables.has("SLURM_JOB_ID"))
      placement.notes.emplace_back("SLURM names no GPUs for this job; ask for some with --gpus if the node is shared");
    return;
  }
  std::set<int> granted;
  for (const std::string& entry : split_list(variables.text(name))) granted.insert(parse_count(entry).value_or(-1));
  if (granted.size() >= gpus.size()) return;
  if (*granted.begin() < 0 || *granted.rbegin() >= std::ssize(gpus)) {
    placement.notes.push_back(variables.quote(name) + " does not fit the GPUs that CUDA reports, and is ignored");
    return;
  }
  std::vector<int> on_bus(gpus.size());
  std::iota(on_bus.begin(), on_bus.end(), 0);
  std::ranges::stable_sort(on_bus, {}, [&](int ordinal) { return gpus[ordinal].pci_address; });
  for (int position = 0; position < std::ssize(on_bus); ++position) {
    if (granted.contains(position)) continue;
    placement.reported[on_bus[position]].left_out =
        fmt::format("not granted to this job ({}); ask SLURM for more", variables.quote(name));
  }
}

/// Why the build cannot run on a card of that capability, or empty.
std::string why_unfit(const Machine& machine, int capability) {
  const kernels::cuda::Report& cuda = machine.cuda;
  if (capability < kOldestCapability) {
    return fmt::format("too old, with compute capability {}; shoal needs a card of 7.5 or later", dotted(capability));
  }
  const Code code = code_for(cuda.architectures, capability);
  // A driver runs the machine code of any toolkit of its major version, but cannot compile the PTX of a later one.
  if (code == Code::kPtx && cuda.driver_version < cuda.runtime_version) {
    return fmt::format(
        "too old in its driver, which supports CUDA {} and cannot compile this build's PTX of CUDA {}; update the "
        "driver, or rebuild with -DCMAKE_CUDA_ARCHITECTURES={}",
        cuda_version(cuda.driver_version), cuda_version(cuda.runtime_version), capability);
  }
  if (code != Code::kNone) return "";
  return fmt::format(
      "too old or too new for this build (compute capability {}, built for {}); rebuild with "
      "-DCMAKE_CUDA_ARCHITECTURES={}",
      dotted(capability), cuda.architectures, capability);
}

/// CUDA has reported no GPU. CUDA_VISIBLE_DEVICES is parsed only to explain why.
std::string why_mask_hides_all(const Variables& variables) {
  const std::vector<std::string> entries = split_list(variables.text(kMask));
  std::string fault = "starts with no GPU that exists here";
  if (variables.text(kMask).empty()) {
    fault = "hides every GPU (Ray does this for a task without num_gpus)";
  } else if (std::set(entries.begin(), entries.end()).size() < entries.size()) {
    fault = "repeats an entry, which hides every GPU";
  }
  return fmt::format("{} {}; unset it, or list GPUs that `nvidia-smi -L` shows, counting from 0",
                     variables.quote(kMask), fault);
}

std::string why_cuda_reports_none(const Machine& machine) {
  const kernels::cuda::Report& cuda = machine.cuda;
  const Variables& variables = machine.variables;
  if (cuda.status == Status::kNotBuilt) {
    return "shoal was built without CUDA, so it can use no GPU; install the CUDA toolkit and build again";
  }
  if (cuda.status == Status::kNoLibraries)
    return fmt::format("CUDA's libraries were not found ({}); to use a GPU, " SHOAL_NVIDIA_ADVICE, cuda.error);
  if (cuda.status == Status::kOldDriver) {
    return fmt::format(
        "the GPU driver is too old: it supports CUDA {} and this build uses {}; update the driver, or "
        "build with an older toolkit",
        cuda_version(cuda.driver_version), cuda_version(cuda.runtime_version));
  }
  if (cuda.status == Status::kFailed) {
    return fmt::format(
        "CUDA cannot reach a GPU: {}; check `nvidia-smi`{}{}", cuda.error,
        variables.has(kMask) ? " and " + variables.quote(kMask) : "",
        machine.cpus.most_threads ? ", and lift `ulimit -v`, since CUDA reserves a vast address space" : "");
  }
  if (cuda.status == Status::kNoGpu && variables.has(kMask)) return why_mask_hides_all(variables);
  // Working containers can have "void" too, so this variable is used only to explain a failure.
  const std::string container = variables.text(kContainerMask);
  if (variables.has(kContainerMask) && (container == "none" || container == "void" || container.empty())) {
    return fmt::format("this container was given no GPU ({}); start it with --gpus all",
                       variables.quote(kContainerMask));
  }
  if (cuda.status == Status::kNoDriver) {
    return "no NVIDIA driver was found; if there is a GPU, install its driver, or start the container with --gpus all";
  }

  if (variables.has("SLURM_JOB_ID")) return "CUDA finds no GPU in this SLURM job; ask for one with --gpus";
  return "the driver finds no GPU; check `nvidia-smi`";
}

}  // namespace

Code code_for(const std::string& architectures, int capability) {
  Code best = Code::kNone;
  std::istringstream words(architectures);
  for (std::string word; words >> word;) {
    const std::size_t digits = std::min(word.find_first_not_of("0123456789"), word.size());
    const std::optional<int> built = parse_count(word.substr(0, digits));
    if (!built) return Code::kMachine;  // "native" or "all": let CUDA decide
    const std::string suffix = word.substr(digits);
    if (suffix.starts_with('a') ? capability != *built : capability < *built) continue;
    const bool same_family = capability / 10 == *built / 10;
    if (same_family && !suffix.ends_with("-virtual")) return Code::kMachine;
    if (same_family || suffix.empty() || suffix == "-virtual") best = Code::kPtx;
  }
  return best;
}

GpuIdentity identify_gpu(const Machine& machine, int ordinal) {
  const kernels::cuda::Gpu& gpu = machine.cuda.gpus[ordinal];
  // CUDA may give every slice its card's UUID, but then the mask names the slice.
  const std::vector<std::string> entries = split_list(machine.variables.text(kMask));
  const bool is_slice = ordinal < std::ssize(entries) && entries[ordinal].starts_with("MIG-");
  return {.card = gpu.pci_address, .memory = is_slice ? entries[ordinal] : gpu.uuid};
}

void discover(const Machine& machine, Placement& placement) {
  for (const kernels::cuda::Gpu& gpu : machine.cuda.gpus) {
    placement.reported.push_back({static_cast<int>(placement.reported.size()), gpu.name, gpu.uuid, gpu.memory,
                                  gpu.capability, why_unfit(machine, gpu.capability)});
  }
  apply_grant(machine, placement);
  for (const Gpu& gpu : placement.reported) {
    if (gpu.left_out.empty()) placement.visible_devices.push_back(gpu.ordinal);
  }

  const std::size_t count = placement.reported.size();
  if (count == 0 || !machine.variables.has(kMask)) return;
  const std::vector<std::string> entries = split_list(machine.variables.text(kMask));
  if (entries.size() <= count || entries[count].empty()) return;
  placement.notes.push_back(fmt::format("CUDA stopped reading {} at {}, which names no GPU",
                                        machine.variables.quote(kMask), quote(entries[count])));
}

std::string why_no_gpu(const Machine& machine, const Placement& placement) {
  if (placement.reported.empty()) return why_cuda_reports_none(machine);
  const auto is_old = [&](const Gpu& gpu) { return gpu.left_out.starts_with("too old"); };
  const auto old = std::ranges::find_if(placement.reported, is_old);
  const Gpu& gpu = old != placement.reported.end() ? *old : placement.reported.front();
  return fmt::format("the GPU cuda:{} ({}) is {}", gpu.ordinal, gpu.name, gpu.left_out);
}

}  // namespace shoal::engine
