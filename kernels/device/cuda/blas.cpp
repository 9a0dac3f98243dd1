#include "kernels/device/cuda/blas.h"

#include <fmt/format.h>

#include <stdexcept>

#include "kernels/device/cuda/cuda_queue.h"

namespace shoal::kernels::cuda {
namespace {

void check(cublasStatus_t status, const char* action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw std::runtime_error(fmt::format("cuBLAS failed to {}: {}", action, cublasGetStatusString(status)));
}

}  // namespace

Blas::Blas(CudaQueue& queue)
    : queue_(queue),
      workspace_(queue,
                 queue.capability() >= 90 ? 32 << 20 : 4 << 20) {  // as NVIDIA advises
  const DeviceScope scope(queue.ordinal());
  cublasHandle_t handle = nullptr;
  {
    const std::scoped_lock lock(capture_mutex(queue.ordinal()));  // starting cuBLAS may synchronise the GPU
    check(cublasCreate(&handle), "start");
  }
  const auto destroy = [](cublasHandle_t own) {
    return cublasDestroy(own) == CUBLAS_STATUS_SUCCESS ? cudaSuccess : cudaErrorUnknown;
  };
  handle_ = queue.own(handle, +destroy, CudaQueue::kBetweenCaptures);
  check(cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION), "keep its sums in fp32");
}

void Blas::multiply(int rows, int columns, int depth, Matrix a, Matrix b, Matrix c, bool accumulate) const {
  const bool tf32 = a.type == CUDA_R_32F && queue_.may_round();
  const auto issue = [=, this](const Command::Table& table) {
    const std::size_t room = workspace_.size() / queue_.branches();
    check(cublasSetStream(handle_.get(), queue_.handle()), "take a stream");  // which also resets the workspace
    check(cublasSetWorkspace(handle_.get(), workspace_.data() + queue_.branch() * room, room), "take a workspace");
    const cublasComputeType_t compute = tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    const float one = 1;
    const float kept = accumulate ? 1 : 0;
    // cuBLAS is column-major, so it sees every matrix transposed: c' = b' a'.
    const auto* all = reinterpret_cast<void* const*>(table.on_device);  // [a, b, c][copy]
    const std::ptrdiff_t copies = table.copies;
    check(copies == 1
              ? cublasGemmEx(handle_.get(), b.operation, a.operation, columns, rows, depth, &one, b.data, b.type,
                             b.stride, a.data, a.type, a.stride, &kept, const_cast<void*>(c.data), c.type, c.stride,
                             compute, CUBLAS_GEMM_DEFAULT)
              : cublasGemmBatchedEx(handle_.get(), b.operation, a.operation, columns, rows, depth, &one, all + copies,
                                    b.type, b.stride, all, a.type, a.stride, &kept, all + 2 * copies, c.type, c.stride,
                                    table.copies, compute, CUBLAS_GEMM_DEFAULT),
          "multiply");
  };
  queue_.submit({.issue = issue,
                 .signature = {rows, columns, depth, a.type, a.stride, a.operation, b.type, b.stride, b.operation,
                               c.type, c.stride, accumulate ? 1 : 0, tf32 ? 1 : 0},
                 .arguments = Command::bytes_of(std::array{a.data, b.data, c.data}),
                 .columns = 3});
}

}  // namespace shoal::kernels::cuda
