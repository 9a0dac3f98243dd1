#pragma once

#include <cublas_v2.h>

#include "kernels/device/backend.h"

namespace shoal::kernels::cuda {

class CudaQueue;

/// A row-major matrix of float or bf16 in device memory.
struct Matrix {
  template <class T>
  Matrix(const T* data, int stride) : data(data), type(sizeof(T) == 4 ? CUDA_R_32F : CUDA_R_16BF), stride(stride) {}

  Matrix transposed() const {
    Matrix other = *this;
    other.operation = CUBLAS_OP_T;
    return other;
  }

  const void* data;
  cudaDataType type;
  int stride;
  cublasOperation_t operation = CUBLAS_OP_N;
};

/// cuBLAS on one stream. Its workspace is set aside beforehand, so a product allocates nothing and can be captured.
class Blas {
 public:
  explicit Blas(CudaQueue& queue);

  /// c[rows][columns] = a[rows][depth] b[depth][columns], plus c if `accumulate`. Sums are fp32.
  /// Matrices of float are rounded to TF32 if the queue may round.
  void multiply(int rows, int columns, int depth, Matrix a, Matrix b, Matrix c, bool accumulate) const;

 private:
  const CudaQueue& queue_;
  Buffer<std::byte> workspace_;
  std::shared_ptr<cublasContext> handle_;
};

}  // namespace shoal::kernels::cuda
