#pragma once

#include <cuda_runtime.h>

#include <exception>

namespace shoal::kernels::cuda {

/// Throws unless `status` is success. `action` completes "CUDA failed to ...".
void check(cudaError_t status, const char* action);

/// For a destructor, which has no one to tell. Clears the error, lest it be blamed on the next launch.
inline void check_quietly(cudaError_t status) {
  if (status != cudaSuccess) static_cast<void>(cudaGetLastError());
}

/// Makes a GPU the thread's current one for a scope. The one before is restored unless the process has never used it.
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

/// Frees something of a GPU's, from a destructor on any thread. `release` returns CUDA's status.
template <class Release>
void release_on(int ordinal, const Release& release) noexcept {
  try {
    const DeviceScope scope(ordinal);
    check_quietly(release());
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the GPU is lost, and all that it held with it
  }
}

}  // namespace shoal::kernels::cuda
