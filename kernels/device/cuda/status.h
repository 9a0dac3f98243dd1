#pragma once

#include <cuda_runtime.h>

#include <exception>

namespace shoal::kernels::cuda {

/// Throws unless `status` is success. `action` completes "CUDA failed to ...".
void check(cudaError_t status, const char* action);

/// For destructors, which cannot throw. Clears the error, so that the next launch does not report it.
inline void check_quietly(cudaError_t status) {
  if (status != cudaSuccess) static_cast<void>(cudaGetLastError());
}

/// Makes a GPU the thread's current device for a scope. The previous GPU is restored only if it has a context.
class DeviceScope {
 public:
  explicit DeviceScope(int ordinal);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  int previous_ = 0;
  bool changed_ = false;
};

/// Frees a GPU resource, from a destructor on any thread. `release` returns CUDA's status.
void release_on(int ordinal, const auto& release) noexcept {
  try {
    const DeviceScope scope(ordinal);
    check_quietly(release());
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the GPU is lost, and all that it held with it
  }
}

}  // namespace shoal::kernels::cuda
