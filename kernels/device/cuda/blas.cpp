#include "kernels/device/cuda/blas.h"

#include <fmt/format.h>

#include <stdexcept>

#include "kernels/device/cuda/capture_lock.h"

namespace shoal::kernels::cuda {
namespace {

void check(cublasStatus_t status, const char* action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw std::runtime_error(fmt::format("cuBLAS failed to {}: {}", action, cublasGetStatusString(status)));
}

}  // namespace

Blas::Blas(Backend backend, const Stream& stream)
    : stream_(stream), workspace_(backend, stream.capability() >= 90 ? 32 << 20 : 4 << 20) {  // as NVIDIA advises
  const DeviceScope scope(stream.ordinal());
  cublasHandle_t handle = nullptr;
  {
    const std::scoped_lock lock(capture_mutex(stream.ordinal()));  // starting cuBLAS may synchronise the GPU
    check(cublasCreate(&handle), "start");
  }
  handle_.reset(handle, [ordinal = stream.ordinal()](cublasHandle_t own) {
    release_between_captures(
        ordinal, [&] { return cublasDestroy(own) == CUBLAS_STATUS_SUCCESS ? cudaSuccess : cudaErrorUnknown; });
  });
  check(cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION), "keep its sums in fp32");
  check(cublasSetStream(handle, stream.handle()), "take a stream");
  check(cublasSetWorkspace(handle, workspace_.data(), workspace_.size()), "take a workspace");
}

void Blas::multiply(int rows, int columns, int depth, Matrix a, Matrix b, Matrix c, bool accumulate, bool tf32) const {
  if (stream_.skips_launch()) return;
  const DeviceScope scope(stream_.ordinal());
  const float one = 1;
  const float kept = accumulate ? 1 : 0;
  // cuBLAS is column-major, so it sees every matrix transposed: c' = b' a'.
  check(cublasGemmEx(handle_.get(), b.operation, a.operation, columns, rows, depth, &one, b.data, b.type, b.stride,
                     a.data, a.type, a.stride, &kept, const_cast<void*>(c.data), c.type, c.stride,
                     tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
        "multiply");
}

}  // namespace shoal::kernels::cuda
