#pragma once

#include <cublas_v2.h>

#include "kernels/device/backend.h"
#include "kernels/device/cuda/stream.h"

namespace shoal::kernels::cuda {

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
  Blas(Backend backend, const Stream& stream);

  /// c[rows][columns] = a[rows][depth] b[depth][columns], plus c if `accumulate`. Sums are fp32.
  void multiply(int rows, int columns, int depth, Matrix a, Matrix b, Matrix c, bool accumulate, bool tf32) const;

 private:
  const Stream& stream_;
  Buffer<std::byte> workspace_;
  std::shared_ptr<cublasContext> handle_;
};

}  // namespace shoal::kernels::cuda
