#include "kernels/device/cuda/gpus.h"

namespace shoal::kernels::cuda {

/// The probe is a module of its own, so that a machine without a GPU does not load cuBLAS, which takes 160 MiB.
Report probe() {
  if (!has_module("cuda")) return {};
  Report report;
  std::string problem = load_module("cuda_probe");
  if (problem.empty()) report = offered<Probe>().report();
  if (!report.gpus.empty()) problem = load_module("cuda");
  return problem.empty() ? report : Report{.status = Report::Status::kNoLibraries, .error = problem};
}

std::size_t free_memory(int ordinal) { return offered<Probe>().free_memory(ordinal); }

std::unique_ptr<Queue> open_queue(int ordinal, const Options& options) {
  return offered<decltype(&open_queue)>()(ordinal, options);
}

}  // namespace shoal::kernels::cuda
