#include "cuda/status.h"

#include <fmt/format.h>

#include <stdexcept>

namespace shoal::kernels::cuda {

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  check_quietly(status);
  throw std::runtime_error(
      fmt::format("CUDA failed to {}: {} ({})", action, cudaGetErrorString(status), cudaGetErrorName(status)));
}

DeviceScope::DeviceScope(int ordinal) {
  check(cudaGetDevice(&previous_), "name the current GPU");
  changed_ = previous_ != ordinal;
  if (changed_) check(cudaSetDevice(ordinal), "select a GPU");
}

DeviceScope::~DeviceScope() {
  if (changed_) check_quietly(cudaSetDevice(previous_));
}

}  // namespace shoal::kernels::cuda
