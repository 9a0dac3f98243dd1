#include "kernels/device/cuda/status.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <stdexcept>

namespace shoal::kernels::cuda {
namespace {

/// Selecting a GPU creates a context on it, of hundreds of MB. Every thread starts on GPU 0, so always restoring the
/// previous GPU would give each worker of a job a context there. Only the driver can say whether a context exists.
bool has_context(int ordinal) {
  using GetState = int(int device, unsigned* flags, int* active);
  static auto* const get_state = [] {
    void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    return reinterpret_cast<GetState*>(driver != nullptr ? dlsym(driver, "cuDevicePrimaryCtxGetState") : nullptr);
  }();
  unsigned flags = 0;
  int active = 0;
  return get_state == nullptr || get_state(ordinal, &flags, &active) != 0 || active != 0;
}

}  // namespace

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
  if (changed_ && has_context(previous_)) check_quietly(cudaSetDevice(previous_));
}

}  // namespace shoal::kernels::cuda
